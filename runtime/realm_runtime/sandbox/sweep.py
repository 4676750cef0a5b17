"""Sets aside what a confined program made for something outside to run, once it has ended.

It follows nothing that the program wrote. If Realm dies first, the watchdog runs this module.
"""

import hashlib
import json
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from realm_compiler.files.project import MANIFEST, is_file, is_folder, real_path
from realm_grammar.limits import MIB
from realm_runtime.sandbox import git
from realm_runtime.sandbox.confinement import Confinement, is_within
from realm_runtime.sandbox.guards import Guards, known_by_name
from realm_runtime.sandbox.survey import Listing, held, open_to_owner, survey

_PLAIN = ""
_WORK_TREE = re.compile(r"\tworktree = \.\./[\w./-]+")
_ARGUMENT_CHARS, _MOST_FILES = 100_000, 200


@dataclass(frozen=True, slots=True)
class Sweep:
    """This has how things stood before the program."""

    writable: Sequence[Path]
    spared: Sequence[Path]
    """These are listed, or the store. They and the folders above them keep their names."""
    secrets: Sequence[Path]
    """These files are hidden by their paths, and must stay so under a new name."""
    guarded: Mapping[Path, str | None]
    """Each was missing (None), plain, or a link to this."""
    in_trees: Sequence[str]
    known: frozenset[str]
    """There is a digest of each line of git's config, and of each file that may be copied."""

    @classmethod
    def before(
        cls,
        box: Confinement,
        hidden: Iterable[Path],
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
                known.update(
                    _digest(path, line.heading, line.text.strip()) for line in git.lines_of(path)
                )
            elif path.name == MANIFEST or str(path).endswith(tuple(guards.in_trees)):
                known.update(_contents(path))
        spared, files = [*box.listed, box.off_limits.store], list(filter(is_file, hidden))
        return cls(box.write, spared, files, guarded, sorted(guards.in_trees), frozenset(known))

    @property
    def command(self) -> list[str]:
        guarded = list(self.guarded.items())
        fields = self.writable, self.spared, self.secrets, guarded, self.in_trees, list(self.known)
        text = json.dumps(fields, default=str)
        parts = (text[at : at + _ARGUMENT_CHARS] for at in range(0, len(text), _ARGUMENT_CHARS))
        return [sys.executable, "-I", "-m", __name__, *parts]

    def run(self) -> Iterator[tuple[Path, Path | OSError | None]]:
        """Yield each path that was put right, with where its content is now, or why that failed."""
        found = survey(self.writable, may_open=True)
        # Git could reach a repository by links at a depth at which nothing else can look.
        while deep := next((it for it, listing in found.items() if listing.is_too_deep), None):
            top = next(filter(deep.is_relative_to, self.writable))
            try:
                yield top / deep.relative_to(top).parts[0], _set_aside(deep, into=top)
            except OSError as error:
                yield top, error
                break
            found = survey(self.writable, may_open=True)
        stores, paths = git.stores_in(found), {*self.guarded, *known_by_name(found)}
        # A new work tree has the hooks of its repository, which a clone and a submodule have not.
        for tree in (it for it, listing in found.items() if ".git" in listing.names):
            is_old = tree / ".git" in stores or self.guarded.get(tree / ".git") == _PLAIN
            own = tree if is_old else real_path(git.own_folder(tree))
            if not (is_old or (own in stores and own.name != ".git")):
                paths.update(tree / name for name in self.in_trees)
        # The deepest go first, as they could not be found once a folder above is renamed.
        for path in sorted(set(map(self._first_link_to, paths)), reverse=True):
            try:
                is_config = path.name == "config" and path.parent in stores
                if is_config and _is_small_file(path) and path not in (*self.spared, *self.secrets):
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
            with held(path.parent) as folder:
                (folder / path.name).symlink_to(link)
        elif path in self.spared or self._is_harmless(path):
            return
        elif any(path in each.parents for each in (*self.spared, *self.secrets)):
            for inner in sorted(path.iterdir()):
                yield from self._put_back(inner, None)
        else:
            yield path, _set_aside(path, ".env" if path in self.secrets else "")

    def _is_harmless(self, path: Path) -> bool:
        """Git makes these itself, for a new repository or work tree."""
        if path.is_symlink() or path.name == ".git":
            return False
        if path.name == "commondir":
            return git.text_of(path) in ("../..\n", "") and path.parents[1].name == "worktrees"
        if is_folder(path) and path.name in (".env", "config"):  # Only such a file would count.
            return True
        if path.name == MANIFEST:
            mark = next((it / ".git" for it in path.parents if os.path.lexists(it / ".git")), None)
            is_in_new_tree = mark and {mark, mark / "config"}.isdisjoint(self.guarded)
            if path in self.guarded or not (
                mark and is_in_new_tree and is_within(mark, self.writable)
            ):
                return False
        return self.known.issuperset(_contents(path))

    def _mended_config(self, path: Path) -> Iterator[tuple[Path, Path]]:
        def is_kept(line: git.Line) -> bool:
            if line.is_harmless or _digest(path, line.heading, line.text.strip()) in self.known:
                return True
            # A submodule's config names its work tree.
            tree = git.at(path.parent, line.value)
            is_plain = (
                _WORK_TREE.fullmatch(line.text) and real_path(path.parent / line.value) == tree
            )
            return bool(line.key == "core.worktree" and is_plain and is_within(tree, self.writable))

        lines, mode = list(git.lines_of(path)), path.stat().st_mode & 0o777
        if len(kept := [line.text for line in lines if is_kept(line)]) < len(lines):
            yield path, _set_aside(path)
            with held(path.parent) as folder, (folder / path.name).open("xb") as file:
                os.fchmod(file.fileno(), mode)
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


def _set_aside(path: Path, ending: str = "", into: Path | None = None) -> Path:
    """A link is kept as a file that has its target."""
    for folder in (path.parent, into or path.parent, *([path] if into else ())):
        if not os.access(folder, os.W_OK):
            open_to_owner(folder)
    name = f"{path.name[:50]}.refused-{secrets.token_hex(3)}{ending}"
    with held(path.parent) as folder, held(into or path.parent) as target:
        if (inner := folder / path.name).is_symlink():
            with (target / name).open("xb") as file:
                file.write(os.readlink(bytes(inner)))  # noqa: PTH115
            inner.unlink()
        else:
            inner.rename(target / name)
    return (into or path.parent) / name


if __name__ == "__main__":
    *_lists, _guarded, _in_trees, _known = json.loads("".join(sys.argv[1:]))
    _writable, _spared, _secrets = (list(map(Path, each)) for each in _lists)
    _states = {Path(path): state for path, state in _guarded}
    list(Sweep(_writable, _spared, _secrets, _states, _in_trees, frozenset(_known)).run())
