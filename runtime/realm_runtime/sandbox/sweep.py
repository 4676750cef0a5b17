"""Sets aside what a confined program made for something outside to run, once it has ended.

It follows nothing that the program wrote. If Realm dies first, the watchdog runs this module.
"""

import hashlib
import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from realm_compiler.files.project import MANIFEST, is_file, is_folder, real_path
from realm_grammar.limits import MIB
from realm_runtime.sandbox import git
from realm_runtime.sandbox.confinement import is_within
from realm_runtime.sandbox.guards import Guards, known_by_name
from realm_runtime.sandbox.survey import Listing, open_to_owner, survey

_PLAIN = ""
_ARGUMENT_CHARS, _MOST_FILES = 100_000, 200


@dataclass(frozen=True, slots=True)
class Sweep:
    """This has how things stood before the program."""

    writable: Sequence[Path]
    pinned: Sequence[Path]
    """These are listed or hidden. To rename a folder above one would undo that."""
    guarded: Mapping[Path, str | None]
    """Each was missing (None), plain, or a link to this."""
    in_trees: Sequence[str]
    known: frozenset[str]
    """There is a digest of each line of git's config, and of each file that may be copied."""

    @classmethod
    def before(
        cls,
        writable: Sequence[Path],
        pinned: Iterable[Path],
        guards: Guards,
        found: Mapping[Path, Listing],
        running: Iterable["Sweep"],
    ) -> Self:
        """What a program that is still `running` has planted must not pass for the user's."""
        guarded = {path: _state(path) for path in guards.paths}
        own, known = set(guarded), set[str]()
        for other in running:
            doubted = {*other.guarded, *known_by_name(found)}.intersection(guarded)
            doubted = {path for path in doubted if is_within(path, other.writable)}
            guarded |= {path: other.guarded.get(path) for path in doubted}
            own, known = own - doubted, known.union(other.known if doubted else ())
        for path in (each for each in own if guarded[each] == _PLAIN):
            if path.name == "config":
                known.update(_digest(path, *line[1:]) for line in git.lines_of(path))
            elif path.name == MANIFEST or str(path).endswith(tuple(guards.in_trees)):
                known.update(_contents(path))
        return cls(writable, list(pinned), guarded, sorted(guards.in_trees), frozenset(known))

    @property
    def command(self) -> list[str]:
        guarded = list(self.guarded.items())
        fields = self.writable, self.pinned, guarded, self.in_trees, list(self.known)
        text = json.dumps(fields, default=str)
        parts = (text[at : at + _ARGUMENT_CHARS] for at in range(0, len(text), _ARGUMENT_CHARS))
        return [sys.executable, "-I", "-m", __name__, *parts]

    def run(self) -> Iterator[tuple[Path, Path | OSError | None]]:
        """Yield each path that was put right, with where its content is now, or why that failed."""
        found = survey(self.writable, may_open=True)
        stores, paths = git.stores_in(found), {*self.guarded, *known_by_name(found)}
        # A new work tree has the hooks of its repository, which a clone and a submodule have not.
        for tree in (it for it, listing in found.items() if ".git" in listing.names):
            is_linked = tree / ".git" not in stores
            if is_linked and "modules" not in real_path(git.own_folder(tree)).parts:
                paths.update(tree / name for name in self.in_trees)
        # The deepest go first, as they could not be found once a folder above is renamed.
        for path in sorted(set(map(self._first_link_to, paths)), reverse=True):
            try:
                is_config = path.name == "config" and path.parent in stores
                if is_config and _is_small_file(path) and path not in self.pinned:
                    yield from self._mended_config(path)
                elif (was := self.guarded.get(path)) != _PLAIN and _state(path) != was:
                    yield from self._put_back(path, was)
            except OSError as error:
                yield path, error

    def _first_link_to(self, path: Path) -> Path:
        """A link on the way stands for the path, so that nothing outside is ever touched."""
        ours = (each for each in reversed(path.parents) if is_within(each, self.writable))
        return next(filter(os.path.islink, ours), path)

    def _put_back(self, path: Path, link: str | None) -> Iterator[tuple[Path, Path | None]]:
        if link:
            yield path, _set_aside(path) if os.path.lexists(path) else None
            path.symlink_to(link)
        elif self._is_harmless(path):
            return
        elif not any(each.is_relative_to(path) for each in self.pinned):
            yield path, _set_aside(path)
        elif path.name in ("config", "hooks") and os.path.lexists(refs := path.with_name("refs")):
            yield from self._put_back(refs, None)  # Git then takes it for no repository.

    def _is_harmless(self, path: Path) -> bool:
        """Git makes these itself, for a new repository or work tree."""
        if path.is_symlink() or path.name in (".git", "refs"):
            return False
        if path.name == "commondir":
            return (
                git.text_of(path).strip() in ("../..", "") and path.parents[1].name == "worktrees"
            )
        if is_folder(path) and path.name == ".env":  # It is a virtual environment.
            return True
        return self.known.issuperset(_contents(path))

    def _mended_config(self, path: Path) -> Iterator[tuple[Path, Path]]:
        def is_kept(line: git.Line) -> bool:
            is_ours = line.key == "core.worktree" and "modules" in path.parts
            is_ours = is_ours and is_within(real_path(path.parent / line.value), self.writable)
            return line.is_harmless or is_ours or _digest(path, *line[1:]) in self.known

        lines = list(git.lines_of(path))
        if len(kept := [line.text for line in lines if is_kept(line)]) < len(lines):
            yield path, (aside := _set_aside(path))
            with path.open("xb") as file:
                shutil.copymode(aside, path)
                file.write("\n".join(kept).encode(errors="surrogateescape"))


def _state(path: Path) -> str | None:
    if os.path.islink(path):  # noqa: PTH114
        return os.readlink(path)  # noqa: PTH115
    return _PLAIN if os.path.lexists(path) else None


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()[:24]


def _contents(path: Path) -> Iterator[str]:
    """Yield a digest of each file at or below the path, but for git's samples of hooks."""
    below = (Path(top, name) for top, dirs, names in os.walk(path) for name in (*dirs, *names))
    for number, each in enumerate(islice(below, _MOST_FILES + 1) if is_folder(path) else [path]):
        is_plain = _is_small_file(each) and number < _MOST_FILES
        if is_plain and each.suffix != ".sample":
            yield _digest(each.relative_to(path.parent), git.text_of(each))
        elif not is_plain and (number == _MOST_FILES or _state(each) or not is_folder(each)):
            yield secrets.token_hex()  # It can be taken for nothing that is known.


def _is_small_file(path: Path) -> bool:
    is_readable = is_file(path) and not path.is_symlink() and os.access(path, os.R_OK)
    return is_readable and path.stat().st_size < MIB


def _set_aside(path: Path) -> Path:
    """A link is kept as a file that has its target."""
    if not os.access(path.parent, os.W_OK):
        open_to_owner(path.parent)
    aside = path.with_name(f"{path.name[:50]}.refused-{secrets.token_hex(3)}")
    if path.is_symlink():
        with aside.open("xb") as file:
            file.write(os.readlink(bytes(path)))  # noqa: PTH115
        path.unlink()
        return aside
    return path.rename(aside)


if __name__ == "__main__":
    _writable, _pinned, _guarded, _in_trees, _known = json.loads("".join(sys.argv[1:]))
    _states = {Path(path): state for path, state in _guarded}
    _folders = [*map(Path, _writable)], [*map(Path, _pinned)]
    list(Sweep(*_folders, _states, _in_trees, frozenset(_known)).run())
