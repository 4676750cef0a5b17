import sys
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from realm.cli import options as opt
from realm.cli.console.diagnostics import report_error
from realm.cli.console.terminal import print_json, say, tell
from realm.cli.env_files import withhold_dotenv
from realm.cli.junit import Tested, check_junit, write_junit
from realm.cli.workflow_files import load_workflow
from realm.text.plain import one_line, some_of
from realm_compiler.discovery import find_workflows
from realm_compiler.files.project import WORKFLOW_FILE_NAMES
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.drive.runtime import Runtime
from realm_runtime.fixtures.running import Outcome, run_fixture
from realm_runtime.projects import Projects


class _Suite(NamedTuple):
    file: Path
    id: str
    outcomes: list[Outcome]
    unreached: list[str]

    @property
    def tested(self) -> list[Tested]:
        return [
            Tested(it.name, it.seconds, "failure" if it.problems else None, it.problems)
            for it in self.outcomes
        ]


def main(
    path: Annotated[Path, typer.Argument(help="A workflow file, or a folder to search for them.")],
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
    check_junit(junit)
    found = _searched(path) if path.is_dir() and not fixtures else {}
    is_single = len(found) < 2 and all(file.parent == path for file in found)
    withhold_dotenv()
    suites, invalid = list[_Suite](), list[Path]()
    for file, folder in (found or {path: fixtures}).items():
        try:
            suites.append(_tested(file, folder, opt.projects(project, extensions_module)))
        except RealmError as error:
            if is_single:
                raise
            report_error(error)
            invalid.append(file)
        else:
            if not as_json:
                _show(suites[-1], has_heading=not is_single)
    outcomes = [outcome for suite in suites for outcome in suite.outcomes]
    passed = sum(not outcome.problems for outcome in outcomes)
    if junit:
        tested = {(it.id if is_single else str(it.file)): it.tested for it in suites}
        unread = [Tested("workflow", 0, "error", ["It could not be tested."])]
        write_junit(junit, tested | dict.fromkeys(map(str, invalid), unread))
    if as_json:
        print_json(
            _as_json(suites, passed, is_single)
            | ({"untested": list(map(str, invalid))} if invalid else {})
        )
    else:
        untested = f"; could not be tested: {', '.join(map(str, invalid))}" if invalid else ""
        say(f"{passed}/{len(outcomes)} passed{untested}")
    return 0 if passed == len(outcomes) and not invalid else 1


def _searched(top: Path) -> dict[Path, Path | None]:
    """Map each workflow that has fixtures to their folder."""
    files = find_workflows(top, lambda note: tell(one_line(note)))
    found: dict[Path, Path | None] = {}
    for file in files:
        shared, beside = file.parent / "fixtures", [it for it in files if it.parent == file.parent]
        main_files = [it for it in beside if it.name.lower() in WORKFLOW_FILE_NAMES]
        if _fixtures_in(shared / file.stem):
            found[file] = shared / file.stem
        elif _fixtures_in(shared) and (main_files or beside) == [file]:
            found[file] = shared
        elif _fixtures_in(shared) and not main_files:
            message = f"The fixtures in {shared} could be those of several workflows."
            hint = f"Name one workflow, or give each a folder such as {shared / file.stem}."
            raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    if files and not found and [file.parent for file in files] != [top]:
        message = f"None of the workflows under {top} has fixtures."
        hint = "Put them in a folder called fixtures, beside their workflow."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    if found and (others := [str(file) for file in files if file not in found]):
        tell(one_line(f"These have no fixtures: {some_of(others)}"))
    return found


def _tested(path: Path, folder: Path | None, projects: Projects) -> _Suite:
    workflow = load_workflow(path)
    plan, origin = workflow.plan, workflow.origin
    if folder is None:
        shared = origin.path / "fixtures"
        own = shared / Path(origin.file or "").stem
        folder = own if _fixtures_in(own) else shared
    if not (files := [folder] if folder.is_file() else _fixtures_in(folder)):
        message, hint = f"There are no fixtures in {folder}.", "Name their folder with --fixtures."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    with closing(Runtime(projects, in_memory=True)) as runtime, redirect_stdout(sys.stderr):
        outcomes = [run_fixture(runtime, file, plan, origin) for file in files]
    written = (step.name for step in plan.step_list if not step.is_scaffolding)
    unreached = [name for name in written if all(name not in it.reached for it in outcomes)]
    return _Suite(path, plan.id, outcomes, unreached)


def _fixtures_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in (".yaml", ".yml"))


def _show(suite: _Suite, has_heading: bool) -> None:
    if has_heading:
        say(one_line(f"{suite.file}:"))
    for outcome in suite.outcomes:
        say(f"{'FAIL' if outcome.problems else 'PASS'} {outcome.name}")
        for problem in outcome.problems:
            say(f"  {problem}")
    if suite.unreached:
        say(f"No fixture reached: {', '.join(suite.unreached)}")
    if has_heading:
        say()


def _as_json(suites: Sequence[_Suite], passed: int, is_single: bool) -> JsonObject:
    rows = [
        {"name": it.name, "passed": not it.problems, "problems": it.problems}
        | ({} if is_single else {"workflow": str(suite.file)})
        for suite in suites
        for it in suite.outcomes
    ]
    unreached = [
        name if is_single else f"{suite.file}: {name}"
        for suite in suites
        for name in suite.unreached
    ]
    return {"passed": passed, "fixtures": rows, "unreached_steps": unreached}
