"""A sandbox with its folders filled in, and the rules that those folders must meet."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from realm_compiler.files.project import Folders, real_path
from realm_compiler.program.settings import Sandbox
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

HOME = Path("/home/sandbox")
_TAG = re.compile(r"\{[{%]")


@dataclass(frozen=True, slots=True)
class OffLimits:
    """These things of a project stay out of reach even within a listed folder."""

    folders: Folders
    """A folder that comes from data must lie within these."""
    store: Path
    secrets: Sequence[Path]
    own_files: Callable[[], Sequence[Path]]
    """These decide what later runs do. Some may not exist, and must then not be made."""


@dataclass(frozen=True, slots=True)
class Confinement:
    sandbox: Sandbox
    write: tuple[Path, ...]
    read: tuple[Path, ...]
    workflow_folder: Path
    off_limits: OffLimits
    environ: Mapping[str, str] = field(repr=False)
    """These are Realm's own variables, which the program does not get."""

    @classmethod
    def of(
        cls,
        sandbox: Sandbox,
        fill: Callable[[str], str],
        home: Path,
        off_limits: OffLimits,
        environ: Mapping[str, str],
    ) -> Self:
        """`fill` gives a text its values, and `home` is the workflow's. Raises RealmError."""
        home, user = real_path(home), str(_users_home(environ))

        def filled(text: str) -> str:
            return user + fill(text[1:]) if text.partition("/")[0] == "~" else fill(text)

        write, read = (
            tuple(dict.fromkeys(_folder(text, filled, home, off_limits) for text in listed))
            for listed in (sandbox.write, sandbox.read)
        )
        # Not every user has each file of settings, such as ~/.gitconfig.
        absent = [it for it in read if str(it).startswith(f"{user}/.") and not os.path.lexists(it)]
        only_read = tuple(path for path in read if path not in (*write, *absent))
        return cls(sandbox, write, only_read, home, off_limits, environ)

    @property
    def listed(self) -> tuple[Path, ...]:
        return (*self.write, *self.read)

    @property
    def users_home(self) -> Path:
        return _users_home(self.environ)

    @property
    def first_folder(self) -> Path:
        """A model's tools start here."""
        folders = (path for path in self.listed if not os.path.isfile(path))  # noqa: PTH113
        return next(folders, self.workflow_folder)

    def can_see(self, path: Path) -> bool:
        return is_within(path, self.listed)

    def can_write(self, path: Path) -> bool:
        """The innermost listed folder decides."""
        around = filter(path.is_relative_to, self.listed)
        return max(around, key=lambda each: len(each.parts), default=None) in self.write

    def shown(self, path: Path) -> str:
        """Spell a path as the workflow would list it."""
        if path.is_relative_to(self.workflow_folder):
            return str(path.relative_to(self.workflow_folder))
        is_users = path.is_relative_to(self.users_home) and self.users_home != Path("/")
        return f"~/{path.relative_to(self.users_home)}" if is_users else str(path)


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _users_home(environ: Mapping[str, str]) -> Path:
    return real_path(Path(environ.get("HOME") or os.path.expanduser("~")))  # noqa: PTH111


def _folder(written: str, fill: Callable[[str], str], home: Path, off_limits: OffLimits) -> Path:
    text = fill(written)
    path, what = _as_written(home, text), f"The sandbox's folder '{text[:300]}'"
    if not text.strip():
        raise _refused(f"The sandbox's folder {written!r} is empty.", "Name one, such as '.'.")
    if tag := _TAG.search(written):
        fixed = "".join(fill(written[: tag.start()]).rpartition("/")[:2])
        # The fixed start keeps the elements of a list apart, so no value may climb out of it.
        if fixed and (".." in text[len(fixed) :].split("/") or path == _as_written(home, fixed)):
            raise _refused(f"{what} is not below '{fixed}'.", "Give it a plain name.")
        real = off_limits.folders.allowed(path, what)
        parts = real.relative_to(off_limits.folders.holding(real) or "/").parts
        if any(part.startswith(".") and part not in written.split("/") for part in parts):
            raise _refused(f"{what} is hidden, and comes from data.", "Write it in the workflow.")
    # An earlier program may have put a link in its place.
    if (real := real_path(path)) != path:
        message = f"{what} leads through a link, to '{real}'."
        raise _refused(message, "If that is meant, list the folder that it leads to.")
    return path


def _as_written(home: Path, text: str) -> Path:
    """A link at the very top, such as /bin, is the system's, and is followed."""
    root, top, *rest = (*Path(os.path.normpath(home / text)).parts, "")
    return real_path(Path(root, top)).joinpath(*rest)


def _refused(message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.ARGUMENT_REFUSED, message, hint))
