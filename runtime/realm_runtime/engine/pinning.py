"""Holds a drive to the settings and the code with which its run began.

A check gives what is to be recorded first. It has passed once it gives nothing.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from realm_compiler.files.origin import Origin
from realm_compiler.files.project import is_folder
from realm_compiler.program.plan import digest_of
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Actor, Pinned, Warned
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project
from realm_runtime.projects.fingerprint import fingerprint
from realm_runtime.projects.pins import pins_of
from realm_runtime.projects.variables import env_files

if TYPE_CHECKING:
    from realm_runtime.engine.engine import Engine

_FOLDER = "the project's folder"


def differing(pinned: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name, digest in now.items() if pinned.get(name, digest) != digest]


def check_settings(engine: "Engine", run_id: str, project: Project) -> list[Pinned | Warned]:
    """Before a drive's first effect. Pins what is set for the first time. Raises RealmError."""
    with engine.read(run_id) as run:
        plan, recorded, pinned = run.plan, Origin.from_json(run.start.origin), run.pinned_settings
    if engine.projects.is_foreign(project):
        message = f"The run is of the project '{recorded.name}', and this worker is not."
        hint = "Give each project its own REALM_TEMPORAL_TASK_QUEUE and its own store."
        raise RealmError(Diagnostic(Code.PROJECT_NOT_HERE, message, hint))
    if project.root and not is_folder(project.root):
        message = f"The run's project was in {project.root}, which is not a folder here."
        hint = "Continue the run with --project, and the folder in which the project is now."
        raise RealmError(Diagnostic(Code.PROJECT_NOT_HERE, message, hint))
    now = pins_of(plan, project, pinned, with_fallbacks=True)
    if engine.projects.has_moved_unasked(project, recorded):
        now[_FOLDER], pinned = digest_of(str(project.root)), {_FOLDER: ""} | pinned
    if changed := differing(pinned, now):
        then, given = (
            " and ".join(Path(file).name for file in files) or "none"
            for files in (recorded.env_files, env_files(engine.environ))
        )
        why = f" Its --env-file was {then}, and this process has {given}."
        raise _changed(changed, why if then != given else "")
    new = {name: digest for name, digest in now.items() if name not in pinned}
    return [Pinned(settings=new)] if new else []


def check_code(engine: "Engine", run_id: str, project: Project) -> list[Pinned | Warned]:
    """Code may be mended in a run. After a person was asked, only a deployment may change it."""
    with engine.read(run_id) as run:
        plan, pinned, has_asked = run.plan, run.pinned_code, bool(run.gates)
        is_deployed = (
            engine.projects.deployed or run.start.origin.get("project") != project.origin.project
        )
    if not (changed := dict(sorted(fingerprint(plan, project).items() - pinned.items()))):
        return []
    # Earlier releases recorded fewer of the files that a module imports.
    if has_asked and not is_deployed and (edited := sorted(changed.keys() & pinned.keys())):
        raise _changed(edited)
    return [Pinned(code=changed), _new_code(changed)]


def accept_changes(engine: "Engine", run_id: str, actor: Actor) -> None:
    """Pins the settings and the code that this process finds."""
    with engine.read(engine.resolve(run_id)) as run:
        project = engine.project_of(run)
    now = pins_of(run.plan, project, with_fallbacks=False) | {_FOLDER: digest_of(str(project.root))}
    hashes = fingerprint(run.plan, project)
    with engine.edit(run.run_id) as edit:
        changed = dict(sorted(hashes.items() - edit.run.pinned_code.items()))
        if not _is_over(edit.run):
            edit.do(Pinned(settings=now, code=changed or None, actor=actor))
            if changed:
                edit.do(_new_code(changed))


def _is_over(run: RunState) -> bool:
    return bool(run.revised) or (run.phase == "completed" and run.is_finished)


def _changed(names: Iterable[str], why: str = "") -> RealmError:
    listed = list(names)
    message = f"Not as when the run began: {', '.join(listed[:10])}.{why} Nothing more was done."
    hint = "Set that back, or continue the run with --accept-changes."
    return RealmError(Diagnostic(Code.PROJECT_CHANGED, message, hint, details={"changed": listed}))


def _new_code(changed: Mapping[str, str]) -> Warned:
    message = f"The project's code has changed since the run began: {', '.join([*changed][:10])}."
    hint, details = "The run goes on with the new code.", {"code": dict(changed)}
    return Warned(
        warning=Diagnostic(
            Code.PROJECT_CODE_CHANGED, message, hint, "warn", details=details
        ).to_json()
    )
