"""Holds the files that a check names under `protect` to what they were when the run began."""

import glob
import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from realm_compiler.files.project import DOTENV, is_file, is_folder, real_path
from realm_compiler.program.names import Work
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.file_patterns import matcher
from realm_grammar.limits import MAX_PROTECTED_FILES
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.state import RunState

_CACHE = "__pycache__"
_LEFT_OUT = {".git", ".pytest_cache"}
_MOST_NAMED = 10


def key_of(run: RunState, work: Work, cwd: str, patterns: Sequence[str]) -> str:
    """Rounds and steps that protect the same files share one record of them."""
    home = Path(work.step and run.plan.path_of(work.step)).parent
    return compact([os.path.normpath(home / cwd), *patterns])


@dataclass(frozen=True, slots=True)
class Protected:
    patterns: Sequence[str]
    before: Mapping[str, str]
    """It is empty if the folder was not there to be recorded, so that all in it is new."""

    @classmethod
    def of(cls, run: RunState, work: Work, cwd: str, patterns: Sequence[str]) -> Self:
        return cls(patterns, run.pinned_files.get(key_of(run, work, cwd, patterns), {}))

    def changes(self, folder: Path) -> str:
        """Name what differs. Compiled copies go, as Python would run a forged one unseen."""
        now = digests(folder, self.patterns, self.before)
        changed = {name: "changed" for name in now if now[name] != self.before.get(name)}
        changed |= dict.fromkeys(now.keys() - self.before.keys(), "added")
        changed |= dict.fromkeys(self.before.keys() - now.keys(), "removed")
        for source in (folder / name for name in now if name.endswith(".py")):
            if (cache := source.with_name(_CACHE)).is_symlink():
                changed[str(cache.relative_to(folder))] = "added"
                continue
            for compiled in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
                try:
                    compiled.unlink(missing_ok=True)
                except OSError:
                    changed[str(compiled.relative_to(folder))] = "added"
        named = [f"{name} was {how}" for name, how in sorted(changed.items())]
        more = f", and {len(named) - _MOST_NAMED:,} more" if named[_MOST_NAMED:] else ""
        return ", ".join(named[:_MOST_NAMED]) + more + "." * bool(named)


def digests(
    folder: Path, patterns: Sequence[str], before: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Give a digest of each file that the patterns name. Raises RealmError.

    A link that they name is followed, unless it is not as it was `before`.
    """
    fits, top, found = matcher(patterns), real_path(folder), {}
    most = MAX_PROTECTED_FILES * (1 if before is None else 2)
    starts = [""]
    for start in starts:
        for name, is_link in _names_in(folder, start):
            is_named, is_way_in = fits(name), False
            if is_link and is_named is not False:
                is_on_the_way = any(it.lstrip("./").startswith(f"{name}/") for it in patterns)
                is_way_in = is_folder(folder / name) and bool(is_on_the_way or fits(f"{name}/x"))
                is_named = is_named or is_way_in or _may_conceal(top, name, fits)
            if is_named or name.endswith("/"):
                shown = os.fsencode(name).decode(errors="backslashreplace")
                found[shown] = _digest(folder / name)
                if (
                    is_way_in
                    and not start
                    and (before is None or before.get(shown) == found[shown])
                ):
                    starts.append(f"{name}/")
            if len(found) > most:
                message = f"The check's 'protect' names more than {most:,} files in '{folder}'."
                hint = "Narrow it, or leave a folder out, as with '!node_modules/**'."
                raise RealmError(Diagnostic(Code.ARGUMENT_REFUSED, message, hint))
    return dict(sorted(found.items()))


def _may_conceal(top: Path, link: str, fits: Callable[[str], bool | None]) -> bool:
    """Say whether the link could show the check a file that is not looked at, or hide one."""
    if not is_folder(real := real_path(top / link)):
        # A sandbox hides what a dotenv file links to.
        return bool(DOTENV.fullmatch(link.rpartition("/")[2]))
    if not real.is_relative_to(top):
        return True
    inner = real.relative_to(top)
    return not _LEFT_OUT.isdisjoint(inner.parts) or fits(f"{inner}/x") is False


def _names_in(folder: Path, start: str) -> Iterator[tuple[str, bool]]:
    """Yield each with whether it is a link. A folder that cannot be listed ends with a slash."""
    waiting = [start]
    while waiting:
        within = waiting.pop()
        try:
            entries = list(os.scandir(folder / within))
        except OSError:
            yield from [(within, False)] if within else ()
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                waiting += [] if entry.name in _LEFT_OUT else [f"{within}{entry.name}/"]
            elif not (within.endswith(f"{_CACHE}/") and entry.name.endswith(".pyc")):
                yield within + entry.name, entry.is_symlink()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with suppress(OSError):
        if path.is_symlink():
            digest.update(b"link " + bytes(path.readlink()))
        if is_file(path):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
