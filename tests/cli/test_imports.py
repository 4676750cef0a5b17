"""Start-up time is mostly imports, so the quick commands may load only these packages."""

import subprocess
import sys

import pytest

from support.cli import CHECKOUT

_TYPER = {"typer", "annotated_doc", "shellingham", "typing_extensions"}
_PYDANTIC = {"pydantic", "pydantic_core", "annotated_types", "typing_inspection"}
FOR_HELP = {"realm", "realm_grammar", "realm_runtime", *_TYPER, *_PYDANTIC}
FOR_VALIDATE = {*FOR_HELP, "realm_compiler", "yaml", "cython_runtime", "jsonschema_rs", "lark"}

_LIST_MODULES = """
import atexit, sys
from realm.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [(["--help"], FOR_HELP), (["validate", CHECKOUT / "examples/refund"], FOR_VALIDATE)],
)
def test_a_quick_command_loads_only_what_it_needs(cli, arguments, allowed):
    command = [sys.executable, "-c", _LIST_MODULES, *arguments]
    done = subprocess.run(command, env=cli.env, cwd=cli.folder, capture_output=True, check=True)
    modules = done.stderr.decode().split()
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}

    assert "realm" in packages
    assert packages - sys.stdlib_module_names - allowed == set()
    assert {name.split(".")[1] for name in modules if "realm_runtime." in name} <= {
        "codes",
        "system",
    }


def test_listing_runs_and_answering_a_gate_load_no_compiler_worker_or_sdk(cli):
    (cli.folder / "workflow.yaml").write_text("steps: {ask: {gate: Go?}}")
    run_id = cli.json("agent", ".", "--no-wait", status=3)["run_id"]
    for arguments in (["list"], ["respond", run_id, "--choice", "approve"]):
        command = [sys.executable, "-c", _LIST_MODULES, "run", *arguments]
        done = subprocess.run(command, env=cli.env, cwd=cli.folder, capture_output=True, check=True)
        heavy = {"realm_compiler.pipeline", "realm_runtime.workers.agent.loop", "anthropic", "mcp"}
        assert heavy.isdisjoint(done.stderr.decode().split())
