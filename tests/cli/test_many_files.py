"""A large folder is validated on several cores, with the results of one file at a time."""

import json
import os
import shutil
from pathlib import Path

import pytest

from realm.cli import cores
from support.cli import CHECKOUT, eventually


@pytest.mark.parametrize("flags", [[], ["--audit"], ["--explain"]])
def test_many_files_give_what_each_gives_alone(cli, flags):
    for copy in range(5):
        shutil.copytree(CHECKOUT / "examples", cli.folder / f"all/{copy}")
        (cli.folder / f"all/{copy}/workflow.yaml").write_text("steps: {a: {prompt: '{{ b.c }}'}}")

    def report(folder):
        return cli("validate", folder, *flags, "--json", status=1, fresh=True).stdout

    whole = json.loads(report("all"))["files"]
    assert len(whole) >= 50
    assert whole == [it for n in range(5) for it in json.loads(report(f"all/{n}"))["files"]]


@pytest.mark.skipif(os.cpu_count() < 2, reason="One core starts no workers.")
def test_killing_the_command_leaves_no_worker_holding_its_output(cli):
    steps = "".join(f"  s{n}: {{command: [pwd]}}\n" for n in range(200))
    for number in range(300):
        (cli.folder / f"w{number}.yaml").write_text(f"steps:\n{steps}")
    command = cli.spawn("validate", ".")
    eventually(Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text)
    command.kill()
    assert command.communicate(timeout=60)[0] == ""


def test_a_machine_without_shared_memory_uses_one_core(monkeypatch):
    def refuse(*_arguments, **_keys):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr("multiprocessing.synchronize.SemLock.__init__", refuse)
    assert cores.map_on_cores(lambda n: (n, os.getpid()), range(100)) == [
        (n, os.getpid()) for n in range(100)
    ]
