"""A sandbox with its folders filled in, and the rules that those folders must meet."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from realm_compiler.files.project import DOTENV, Folders, real_path
from realm_compiler.program.settings import Sandbox
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

HOME = Path("/home/sandbox")
_TAG = re.compile(r"\{[{%]")
_SETTINGS = re.compile(r"~/\.[\w-][\w.-]*")
_A_FILE = re.compile(r"[^/]\.[a-z]{1,4}\Z")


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
    in_home: Mapping[str, Path]
    """What is listed from the user's home has these names in the sandbox's too."""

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
        home, user = real_path(home), _users_home(environ)

        def filled(text: str) -> str:
            return f"{user}{fill(text[1:])}" if text.partition("/")[0] == "~" else fill(text)

        # A file of settings, such as ~/.gitconfig, may be missing, or a link to one's dotfiles.
        own = {it[2:]: real_path(user / it[2:]) for it in sandbox.read if _SETTINGS.fullmatch(it)}
        others = [text for text in sandbox.read if not _SETTINGS.fullmatch(text)]
        write, read = (
            [_folder(text, filled, home, off_limits) for text in listed]
            for listed in (sandbox.write, others)
        )
        for text, path in zip(sandbox.write, write, strict=True):
            if _A_FILE.search(text) and not os.path.lexists(path):
                message = f"The sandbox lists '{text}' under 'write', and there is no such file."
                raise _refused(message, "List its folder. If it is a folder, end it with '/'.")
        in_home = {str(it.relative_to(user)): it for it in (*write, *read) if user in it.parents}
        in_home |= {name: path for name, path in own.items() if os.path.lexists(path)}
        only_read = dict.fromkeys(it for it in (*read, *in_home.values()) if it not in write)
        return cls(
            sandbox, (*dict.fromkeys(write),), (*only_read,), home, off_limits, environ, in_home
        )

    def require_folder(self, folder: Path) -> None:
        """A program can start only where it can see. Raises RealmError."""
        if not (self.can_see(real := real_path(folder)) or real == self.workflow_folder):
            message = f"The sandbox does not show '{self.shown(real)}', where its program starts."
            hint = f"To allow that, add '{self.shown(real)}' to its 'read'."
            raise RealmError(Diagnostic(Code.COMMAND_CANNOT_START, message, hint))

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
        try:
            real = off_limits.folders.allowed(path, what)
        except RealmError as error:
            raise _refused(f"{error.diagnostic.message}.", error.diagnostic.hint) from None
        parts = real.relative_to(off_limits.folders.holding(real) or "/").parts
        hidden = {part for part in parts if part.startswith(".") or DOTENV.fullmatch(part)}
        if hidden.difference(written.split("/")):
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
