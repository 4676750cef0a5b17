"""Finds the project that a workflow belongs to, and says which files the workflow may use."""

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError

MANIFEST = "realm.yaml"
WORKFLOW_FILE_NAMES = ("workflow.yaml", "workflow.yml")
_MARKERS = ("pyproject.toml", "package.json", ".git")
_OWN_FILES = (MANIFEST, "realm.lock", "makefile", *WORKFLOW_FILE_NAMES, *_MARKERS)
_CODE_ENDINGS = (
    ".py",
    ".pyc",
    ".pth",
    ".so",
    ".sh",
    ".bash",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rb",
    ".pl",
)
DOTENV = re.compile(r".*\.env|\.env\.(?!example$|sample$|template$).*", re.IGNORECASE)


def project_root(folder: Path) -> Path:
    """A workflow with no project has its own folder as one. `folder` has no links in it."""
    return marked_root(folder) or folder


def marked_root(folder: Path) -> Path | None:
    """The closest folder with a realm.yaml in this repository, else the closest with a marker."""
    marked = None
    for below, candidate in zip(
        (None, folder, *folder.parents), (folder, *folder.parents), strict=False
    ):
        names = [name for name in (MANIFEST, *_MARKERS) if os.path.lexists(candidate / name)]
        if not names or (below and _is_shared(candidate, below)):
            continue
        if MANIFEST in names:
            return candidate
        # A repository of dotfiles would otherwise make one project of all that a user has.
        if candidate != real_path(Path(os.path.expanduser("~"))):  # noqa: PTH111
            marked = marked or candidate
        if ".git" in names:
            break
    return marked


def _is_shared(folder: Path, below: Path) -> bool:
    """Like /tmp, and unlike a checkout that a CI system leaves open to all from top to bottom."""
    mode = folder.stat().st_mode
    is_open_below = is_folder(below) and below.stat().st_mode & stat.S_IWOTH
    return bool(mode & stat.S_IWOTH and (mode & stat.S_ISVTX or not is_open_below))


@dataclass(frozen=True, slots=True)
class Folders:
    """Where a workflow's files may lie: its project first, then the folders under `paths`."""

    roots: tuple[Path, ...]

    @classmethod
    def of(cls, root: Path, paths: Iterable[str]) -> Self:
        listed = (root / os.path.expanduser(path) for path in paths if path and "\0" not in path)  # noqa: PTH111
        return cls((root, *map(real_path, listed)))

    def holding(self, path: Path) -> Path | None:
        """The innermost, so that listing a hidden folder opens it."""
        return max(
            filter(path.is_relative_to, self.roots), key=lambda r: len(r.parts), default=None
        )

    def allowed(
        self, path: Path, what: str, use: Literal["plan", "named", "data"] = "named"
    ) -> Path:
        """The path with links followed. Raises RealmError, whose message begins with `what`.

        A file is copied into the `plan`, or is read by a run under a path that the workflow has
        `named` or that came from its `data`.
        """
        real = real_path(path)
        root = self.holding(real)
        if root is None:
            fault = "lies outside the project"
            hint = f"Move it in, or list its folder under 'paths' in {MANIFEST}."
        elif use != "named" and any(DOTENV.fullmatch(each.name) for each in (path, real)):
            fault, hint = "is a dotenv file, which holds secrets", "Use another file."
        elif use == "data" and any(part.startswith(".") for part in real.relative_to(root).parts):
            fault = "is hidden, and its path comes from the run's data"
            hint = f"Write the path in the workflow, or list it under 'paths' in {MANIFEST}."
        else:
            return real
        raise RealmError(Diagnostic(Code.INVALID_FILE_PATH, f"{what} {fault}", hint))

    def writable(self, path: Path, what: str) -> Path:
        """As `allowed`, and refusing what its name shows to be hidden, a workflow or code."""
        real = self.allowed(path, what)
        root = self.holding(real)
        assert root
        is_code = real.suffix.lower() in _CODE_ENDINGS and real.is_relative_to(self.roots[0])
        if any(part.startswith(".") for part in real.relative_to(root).parts):
            fault = "is hidden"
        elif is_code or real.name.lower() in _OWN_FILES or DOTENV.fullmatch(real.name):
            fault = "is part of the project's workflows, settings or code"
        else:
            return real
        raise not_writable(what, fault)


def not_writable(what: str, fault: str) -> RealmError:
    hint = "A run cannot change what later runs do. Write to another path."
    return RealmError(Diagnostic(Code.INVALID_FILE_PATH, f"{what} {fault}", hint))


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this takes a loop of links, and one that cannot be read."""
    try:
        return Path(os.path.realpath(path))
    except (OSError, RecursionError):
        return Path(os.path.abspath(path))  # noqa: PTH100


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path's method raises in an unreadable folder.


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112
