"""Records the files that checks protect, before a model or an assistant can change them.

That is when the run begins. A folder that the run makes or names later is recorded as soon as
an agent step could be answered. If it has no name even then, the whole project is recorded.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from realm_compiler.files.project import real_path
from realm_compiler.program.names import Work, beside
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.file_patterns import matcher
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Pinned, Warned
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.arguments import Unset, Values, filled
from realm_runtime.programs.protection import digests, key_of
from realm_runtime.projects import Project

if TYPE_CHECKING:
    from realm_runtime.engine.engine import Engine


class Wanted(NamedTuple):
    folder: Path
    patterns: Sequence[str]
    earlier: Mapping[str, str] | None
    """A record of the whole project has this of the folder. It is None for such a record."""
    is_settled: bool = False
    """There is such a record, and no command can have made the folder since."""


def record_protected(engine: "Engine", run_id: str, work: Work | None = None) -> None:
    """Do it for this work, or else for all that is ready. Raises RealmError."""
    with engine.read(run_id) as run:
        ready = (it for it in run.ready if run.plan.steps[it.step].execution == "agent")
        wanted = unrecorded(run, engine.project_of(run), [work] if work else ready)
    if events := list(recorded(wanted)):
        with engine.edit(run_id) as edit:
            for event in events:
                edit.do(event)


def at_start(run: RunState, project: Project) -> dict[str, Wanted]:
    """An assistant may add any of the project's checks to its plan later."""
    wanted, nobody = unrecorded(run, project, [Work("")]), Work("")
    may_add = run.plan.origin == "agent" and all(it.severity != "error" for it in project.faults)
    for check in project.manifest.checks.values() if may_add else ():
        with suppress(Unset):
            cwd = filled(check.as_map.cwd or "", project.variables.values)
            key = key_of(run, nobody, cwd, patterns := check.as_map.protect)
            if patterns and key not in run.pinned_files:
                wanted[key] = Wanted(project.origin.path / cwd, patterns, {})
    return wanted


def unrecorded(run: RunState, project: Project, works: Iterable[Work]) -> dict[str, Wanted]:
    """Find the folders that these works could change, within their own elements."""
    plan, wanted = run.plan, dict[str, Wanted]()
    for near, step in ((near, step) for near in works for step in plan.protecting):
        assert step.check
        name = beside(step.name, near.step) if near.step and plan.has_groups else step.name
        work, patterns = Work(name, near.element if name == near.step else None), step.check.protect
        wide = {compact([n, *patterns]): root for n, root in enumerate(project.folders.roots)}
        try:
            cwd = Values.of("", run, work).setting(step.check.cwd, project.variables.values)
        except RealmError:
            anywhere = [_at_any_depth(each) for each in patterns]
            is_exposed = near.step and not plan.is_ancestor(name, of=near.step)
            wanted |= {
                key: Wanted(root, anywhere, None) for key, root in wide.items() if is_exposed
            }
            continue
        if (own := key_of(run, work, cwd, patterns)) in run.pinned_files:
            continue
        folder = real_path(project.origin.of_part(plan.path_of(name)).path / cwd)
        # The first call before the check may be making the folder just now, as a clone does.
        has_acted = _has_call_before(run, run.settled, name)
        if has_acted or not _has_call_before(run, run.claims, name):
            earlier = {
                str(path.relative_to(folder)): digest
                for key, root in wide.items()
                for inner, digest in run.pinned_files.get(key, {}).items()
                if folder in (path := root / inner).parents
            }
            wanted[own] = Wanted(
                folder,
                patterns,
                earlier,
                not (has_acted or run.pinned_files.keys().isdisjoint(wide)),
            )
    return {key: each for key, each in wanted.items() if key not in run.pinned_files}


def _at_any_depth(pattern: str) -> str:
    is_negated = pattern.startswith("!")
    return "!" * is_negated + "**/" + pattern[is_negated:].removeprefix("./").lstrip("/")


def _has_call_before(run: RunState, works: Iterable[Work], name: str) -> bool:
    plan = run.plan
    calls = (work.step for work in works if plan.steps[work.step].writes_directly)
    return any(plan.is_ancestor(it, of=name) and _is_beside(plan, it, name) for it in calls)


def _is_beside(plan: Plan, one: str, other: str) -> bool:
    return not plan.has_groups or beside(plan.as_planned(one), other) == one


def recorded(wanted: Mapping[str, Wanted]) -> Iterator[Pinned | Warned]:
    """A folder that is missing or empty has yet to be made."""
    for key, (folder, patterns, earlier, is_settled) in wanted.items():
        if not (earlier or (os.access(folder, os.R_OK) and any(folder.glob("*")))):
            continue
        files, fits = digests(folder, patterns), matcher(patterns)
        before = {name: it for name, it in (earlier or {}).items() if fits(name)}
        if before or is_settled:
            # Links that no pattern names are recorded too, and not alike from another folder.
            files = {name: it for name, it in files.items() if not fits(name)} | before
        yield Pinned(files={key: files})
        if not files and earlier is not None:
            message = f"No file fits what a check protects: {', '.join(patterns)}."
            hint = "Write the patterns as from the check's 'cwd'."
            yield Warned(warning=Diagnostic(Code.PROTECTS_NOTHING, message, hint, "warn").to_json())
