"""Keeps a `write` step and a sandbox from the files that decide what later runs do.

`Folders.writable` judges a file by its name. These rules look at what is on the disk.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from realm_compiler.discovery import is_workflow_text
from realm_compiler.files.lock import LOCK_NAME
from realm_compiler.files.project import (
    MANIFEST,
    WORKFLOW_FILE_NAMES,
    is_file,
    is_folder,
    not_writable,
    real_path,
)
from realm_compiler.files.project_files import ProjectFiles
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MAX_FILE_BYTES
from realm_grammar.source import Source, decode, read_source
from realm_runtime.programs.arguments import Site
from realm_runtime.projects.project import Project
from realm_runtime.projects.variables import env_files
from realm_runtime.sandbox.confinement import OffLimits
from realm_runtime.system import settings

if TYPE_CHECKING:
    from realm_compiler.pipeline import Checked

_YAML = (".yaml", ".yml")
_ANY_YAML = "*.[yY]*[mM][lL]"
_A_WORKFLOW = "is a workflow, or a file that one is made of"


def require_unprotected(project: Project, path: Path, folder: Path, name: str) -> None:
    """`folder` is that of the step's workflow. Raises RealmError."""
    what, home = f"The file '{name[:300]}'", real_path(settings.home(project.variables.environ))
    if not {home / "workflows", home / settings.LOGINS}.isdisjoint((path, *path.parents)) or (
        path.parent == home and path.name.startswith("realm.db")
    ):
        raise not_writable(what, "is part of Realm's store")
    if not is_file(path):
        return
    with path.open("rb") as file:
        start = file.read(MAX_FILE_BYTES if path.suffix.lower() in _YAML else 4)
    if start.startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK):
        raise not_writable(what, "is a program")
    require_no_workflow(path, start, name)
    # A folder of outputs may hold thousands of YAML files, so only the usual name is tried there.
    files = {file for place in (folder, project.origin.path) for file in place.glob(_ANY_YAML)}
    files |= {place / name for place in path.parents[:2] for name in WORKFLOW_FILE_NAMES}
    if any(_is_part_of(path, each) for each in _workflows_among(files, project)):
        raise not_writable(what, _A_WORKFLOW)


def site_of(project: Project, plan: Plan, path: str = "") -> Site:
    """Give where the programs start of the plan, or of its used workflow at `path`."""
    home = project.origin.of_part(path).path
    return Site(home, project.variables.values, partial(_off_limits, project, plan))


def _off_limits(project: Project, plan: Plan) -> OffLimits:
    root, environ = project.root or project.origin.path, project.variables.environ
    named = (".env", project.filled(project.manifest.secrets.dotenv or ".env"))
    secrets = [root / name for name in (*named, *project.origin.env_files, *env_files(environ))]
    own_files = partial(_own_files, project, plan)
    return OffLimits(project.folders, real_path(settings.home(environ)), secrets, own_files)


def _own_files(project: Project, plan: Plan) -> list[Path]:
    root = real_path(project.root or project.origin.path)
    found = [root / name for name, _ in project.origin.code]
    found += [] if is_folder(root / ".env") else [root / ".env"]
    for path, part in plan.parts.items():
        folder = real_path(project.origin.of_part(path).path)
        found += (each / MANIFEST for each in (folder, *folder.parents))
        # A new repository around the workflow would become its project.
        marks = (each / ".git" for each in (folder, *folder.parents) if root in each.parents)
        found += (each for each in marks if not os.path.lexists(each))
        found += (folder / name for name in (LOCK_NAME, *WORKFLOW_FILE_NAMES))
        for workflow in _workflows_among(folder.glob(_ANY_YAML), project):
            is_it = (
                workflow.path.name in WORKFLOW_FILE_NAMES
                or part.id in workflow.path.name + workflow.text
            )
            found += [workflow.path, *(_parts_of(workflow.path, workflow.text) if is_it else ())]
    return [Path(os.path.normpath(each)) for each in found]


@lru_cache(64)
def _parts_of(path: Path, text: str) -> list[Path]:
    return list(map(real_path, _checked(Source(path, text)).files.were_read))


def _checked(workflow: Source) -> "Checked":
    from realm_compiler.pipeline import check_source  # Most drives never need the compiler.

    return check_source(workflow, ProjectFiles(workflow.path))


def require_no_workflow(path: Path, content: bytes, name: str) -> None:
    """A listener would take up a new workflow in the project. Raises RealmError."""
    if path.suffix.lower() in _YAML and is_workflow_text(path.name, decode(content, "replace")):
        raise not_writable(f"The file '{name[:300]}'", _A_WORKFLOW)


def _workflows_among(files: Iterable[Path], project: Project) -> list[Source]:
    found = []
    for file in (file for file in files if project.folders.holding(file.parent)):
        with suppress(RealmError):
            found += [read_source(file)] if is_file(file) else []
    return [source for source in found if is_workflow_text(source.path.name, source.text)]


def _is_part_of(path: Path, workflow: Source) -> bool:
    if path.stem not in workflow.text and path.name != "schema.json":
        return False
    found = _checked(workflow)
    files, checked = found.files, found.workflow
    words = (
        word
        for step in (checked.steps.values() if checked else ())
        for keys, word in step.command_texts.items()
        if keys[-1] == 0
    )
    programs = (workflow.path.parent / word for word in words if "/" in word)
    return path in map(real_path, (*files.were_read, *programs))
