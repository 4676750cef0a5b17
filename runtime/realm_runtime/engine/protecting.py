"""Records the files that checks protect, before a model or an assistant can change them.

That is when the run begins. A folder that the run makes or names later is recorded as soon as
an agent step could be answered.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from realm_compiler.files.project import is_folder
from realm_compiler.program.names import Work, beside
from realm_compiler.program.plan import Plan
from realm_compiler.program.settings import Command
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Pinned, Warned
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.arguments import Values
from realm_runtime.programs.protection import digests, key_of
from realm_runtime.projects import Project

if TYPE_CHECKING:
    from realm_runtime.engine.engine import Engine

_Wanted = Mapping[str, tuple[Path, Command]]


def record_protected(engine: "Engine", run_id: str, work: Work | None = None) -> None:
    """Do it for this work, or else for all that is ready. Raises RealmError."""
    with engine.read(run_id) as run:
        works = [work] if work else [it for it in run.ready if not run.plan.steps[it.step].acts]
        wanted = unrecorded(run, engine.project_of(run), works)
    if events := list(recorded(wanted)):
        with engine.edit(run_id) as edit:
            for event in events:
                edit.do(event)


def unrecorded(run: RunState, project: Project, works: Iterable[Work]) -> _Wanted:
    """Find the folders that can be named now, within the elements of these works."""
    plan, wanted = run.plan, {}
    acting = [work.step for work in run.claims if plan.steps[work.step].acts]
    for near, step in ((near, step) for near in works for step in plan.protecting):
        assert step.check
        name = beside(step.name, near.step) if near.step and plan.has_groups else step.name
        work = Work(name, near.element if name == near.step else None)
        # A step before it may be making the folder just now.
        if any(plan.is_ancestor(it, of=name) and _is_beside(plan, it, name) for it in acting):
            continue
        with suppress(RealmError):
            cwd = Values.of("", run, work).setting(step.check.cwd, project.variables.values)
            folder = project.origin.of_part(plan.path_of(name)).path / cwd
            key = key_of(run, work, cwd, step.check.protect)
            if key not in run.pinned_files and is_folder(folder):
                wanted[key] = folder, step.check
    return wanted


def _is_beside(plan: Plan, one: str, other: str) -> bool:
    return not plan.has_groups or beside(plan.as_planned(one), other) == one


def recorded(wanted: _Wanted) -> Iterator[Pinned | Warned]:
    for key, (folder, check) in wanted.items():
        yield Pinned(files={key: (files := digests(folder, check.protect))})
        if not files:
            message = f"No file fits what a check protects: {', '.join(check.protect)}."
            hint = "Write the patterns as from the check's 'cwd'."
            yield Warned(warning=Diagnostic(Code.PROTECTS_NOTHING, message, hint, "warn").to_json())
