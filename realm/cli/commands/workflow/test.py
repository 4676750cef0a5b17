import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import print_json, say
from realm.cli.env_files import withhold_dotenv
from realm.cli.junit import Tested, check_junit, write_junit
from realm.cli.workflow_files import load_workflow
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.drive.runtime import Runtime
from realm_runtime.fixtures.running import run_fixture


def main(
    path: opt.WorkflowPath,
    fixtures: Annotated[
        Path | None,
        typer.Option(
            "--fixtures", "-f", help="Their folder. Default: fixtures, beside the workflow."
        ),
    ] = None,
    junit: opt.Junit = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    workflow = load_workflow(path)
    check_junit(junit)
    plan, origin = workflow.plan, workflow.origin
    files = _fixture_files(fixtures or Path(origin.folder or ".") / "fixtures")
    runtime = Runtime(opt.projects(project, extensions_module), in_memory=True)
    withhold_dotenv()
    with closing(runtime), redirect_stdout(sys.stderr):
        outcomes = [run_fixture(runtime, file, plan, origin) for file in files]
    unreached = [
        s.name
        for s in plan.step_list
        if not s.is_scaffolding and all(s.name not in o.reached for o in outcomes)
    ]
    passed = sum(not outcome.problems for outcome in outcomes)
    if junit:
        tested = [
            Tested(o.name, o.seconds, "failure" if o.problems else None, o.problems)
            for o in outcomes
        ]
        write_junit(junit, {plan.id: tested})
    if as_json:
        rows = [
            {"name": o.name, "passed": not o.problems, "problems": o.problems} for o in outcomes
        ]
        print_json({"passed": passed, "fixtures": rows, "unreached_steps": unreached})
    else:
        for outcome in outcomes:
            say(f"{'FAIL' if outcome.problems else 'PASS'} {outcome.name}")
            for problem in outcome.problems:
                say(f"  {problem}")
        if unreached:
            say(f"No fixture reached: {', '.join(unreached)}")
        say(f"{passed}/{len(outcomes)} passed")
    return 0 if passed == len(outcomes) else 1


def _fixture_files(folder: Path) -> list[Path]:
    files = (file for file in folder.glob("*") if file.suffix.lower() in (".yaml", ".yml"))
    found = [folder] if folder.is_file() else sorted(files)
    if not found:
        message, hint = f"There are no fixtures in {folder}.", "Name their folder with --fixtures."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    return found
