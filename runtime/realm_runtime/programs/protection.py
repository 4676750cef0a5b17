"""Holds the files that a check names under `protect` to what they were when the run began."""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from realm_compiler.files.project import is_file
from realm_compiler.program.names import Work
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_PROTECTED_FILES
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.state import RunState

_CACHE = "__pycache__"
_MOST_NAMED = 10


def key_of(run: RunState, work: Work, cwd: str, patterns: Sequence[str]) -> str:
    """Rounds and steps that protect the same files share one record of them."""
    home = Path(run.plan.path_of(work.step)).parent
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
        now = digests(folder, self.patterns, most=2 * MAX_PROTECTED_FILES)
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
        return ", ".join(named[:_MOST_NAMED]) + more


def digests(
    folder: Path, patterns: Sequence[str], most: int = MAX_PROTECTED_FILES
) -> dict[str, str]:
    """Give a digest of each file that the patterns name. Raises RealmError."""
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", each) for each in patterns)
    names = sorted(name for name in _names_in(folder) if name[-1] == "/" or spec.match_file(name))
    if len(names) > most:
        message = f"The check's 'protect' names more than {most:,} files in '{folder}'."
        hint = "Narrow it, or leave a folder out, as with '!node_modules/**'."
        raise RealmError(Diagnostic(Code.ARGUMENT_REFUSED, message, hint))
    return {os.fsencode(it).decode(errors="backslashreplace"): _digest(folder / it) for it in names}


def _names_in(folder: Path) -> Iterator[str]:
    """A link is not followed. A folder that cannot be listed is given with a slash at its end."""
    waiting = [""]
    while waiting:
        within = waiting.pop()
        try:
            entries = list(os.scandir(folder / within))
        except OSError:
            yield from [within] if within else ()
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield within + entry.name
            elif entry.name not in (".git", _CACHE):
                waiting.append(f"{within}{entry.name}/")


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with suppress(OSError):
        if path.is_symlink():
            digest.update(b"link " + bytes(path.readlink()))
        if is_file(path):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
