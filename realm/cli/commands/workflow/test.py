import os
import sys
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree as xml

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import print_json, say
from realm.cli.workflow_files import load_workflow
from realm.text.plain import printable
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.drive.runtime import Runtime
from realm_runtime.fixtures.running import Outcome, run_fixture


def main(
    path: opt.WorkflowPath,
    fixtures: Annotated[
        Path | None,
        typer.Option(
            "--fixtures", "-f", help="Their folder. Default: fixtures, beside the workflow."
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write JUnit XML to this file.")] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    workflow = load_workflow(path)
    plan, origin = workflow.plan, workflow.origin
    files = _fixture_files(fixtures or Path(origin.folder or ".") / "fixtures")
    runtime = Runtime(dict(os.environ), project or Path.cwd(), extensions_module, in_memory=True)
    with closing(runtime), redirect_stdout(sys.stderr):
        outcomes = [run_fixture(runtime, file, plan, origin) for file in files]
    unreached = [
        s.name
        for s in plan.step_list
        if not s.is_scaffolding and all(s.name not in o.reached for o in outcomes)
    ]
    passed = sum(not outcome.problems for outcome in outcomes)
    if junit:
        _write_junit(junit, plan.id, outcomes)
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
    found = (
        [folder] if folder.is_file() else sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")])
    )
    if not found:
        message, hint = f"There are no fixtures in {folder}.", "Name their folder with --fixtures."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    return found


def _write_junit(path: Path, suite_name: str, outcomes: Sequence[Outcome]) -> None:
    failures = sum(bool(outcome.problems) for outcome in outcomes)
    counts = {"tests": str(len(outcomes)), "failures": str(failures), "errors": "0"}
    root = xml.Element("testsuites", counts)
    suite = xml.SubElement(root, "testsuite", counts, name=suite_name)
    for outcome in outcomes:
        names = {"name": printable(outcome.name), "classname": suite_name}
        case = xml.SubElement(suite, "testcase", names, time=f"{outcome.seconds:.3f}")
        if outcome.problems:
            failure = xml.SubElement(case, "failure", message=printable(outcome.problems[0]))
            failure.text = printable("\n".join(outcome.problems))
    path.parent.mkdir(parents=True, exist_ok=True)
    xml.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
