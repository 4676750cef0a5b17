"""Only the platform's name is changed, after the imports: no test runs on Windows itself."""

import json
import sys

import pytest

import realm
from support.forked import run_forked
from support.workflows import auto, write_workflow


def run(cli, line):
    write_workflow(cli.folder, {"a": auto()})
    return run_forked(line.split(), cli.folder, cli.env, module="support.as_on_windows")


@pytest.mark.parametrize(
    "line",
    ["agent --workflow .", "validate . --probe", "lock .", "workflow test .", "db restore x"],
)
def test_what_would_fail_is_refused(cli, home, line):
    done = run(cli, line)
    assert (done.returncode, home.exists()) == (1, False)
    assert "PLATFORM_UNSUPPORTED" in done.stderr and "WSL" in done.stderr


def test_the_refusal_as_json(cli):
    (found,) = json.loads(run(cli, "run list --json").stdout)["diagnostics"]
    assert found["code"] == "PLATFORM_UNSUPPORTED"


@pytest.mark.parametrize("line", ["workflow validate .", "compile .", "agent --help", "--version"])
def test_what_runs_nothing_works(cli, line):
    done = run(cli, line)
    assert done.returncode == 0, done.stderr


def test_the_python_api_is_refused(home, monkeypatch):
    opener = realm.Realm
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(realm.RealmError) as raised:
        opener(home, environ={})
    assert raised.value.code == "PLATFORM_UNSUPPORTED"
