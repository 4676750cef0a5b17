"""The new kind of step that CONTRIBUTING.md shows is added to a copy of the source, and used."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("realm", "grammar/realm_grammar", "compiler/realm_compiler", "runtime/realm_runtime")
FIXTURE = """
name: mocked
params: {ticket: leak}
mocks: {checksum: {sha256: {data: {hex: abc}}}}
expected: {final_state: completed, outputs: {hex: abc}}
"""


def block(language):
    section = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8").split("### A kind of step")[1]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def patch(file, hunks):
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    for hunk in hunks.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != skip) for skip in "+-")
        assert text.count(old) == 1, f"{file.name} has changed, so mend CONTRIBUTING.md"
        text = text.replace(old, new)
    file.write_text(text, encoding="utf-8")


def test_a_new_kind_of_step_takes_six_files(tmp_path):
    source, project = tmp_path / "source", tmp_path / "project"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package)
    changes = dict(re.findall(r"^\+\+\+ (\S+)\n((?:(?!\+\+\+).*\n)+)", block("diff"), re.MULTILINE))
    assert len(changes) <= 6
    for path, hunks in changes.items():
        patch(source / path, hunks)

    (project / "fixtures").mkdir(parents=True)
    (project / "fixtures/mocked.yaml").write_text(FIXTURE)
    head = "id: stamp\nname: Stamp\nversion: 1\noutputs: {hex: context.resources.stamp.hex}\n"
    (project / "workflow.yaml").write_text(head + block("yaml"))
    (project / "other.yaml").write_text(head + block("yaml").replace("sha256", "sha512"))
    folders = os.pathsep.join(str((source / package).parent) for package in PACKAGES)
    environment = os.environ | {"PYTHONPATH": folders, "REALM_HOME": str(tmp_path / "home")}

    def realm(*words):
        command = [sys.executable, "-m", "realm", *words]
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "checksum: sha256" in realm("compile", "workflow.yaml")
    assert "other checksum sha512" in realm("diff", "workflow.yaml", "other.yaml")
    realm("workflow", "test", "workflow.yaml", "--fixtures", "fixtures")
    params = '{"ticket":"leak"}'
    run_id = json.loads(realm("run", "start", "workflow.yaml", "--params", params, "--json"))[
        "run_id"
    ]
    realm("run", "advance", run_id)
    assert hashlib.sha256(params.encode()).hexdigest() in realm("run", "inspect", run_id, "--json")
    realm("run", "verify", run_id)
