"""Sets aside what a confined program made for something outside to run, once it has ended.

If Realm dies first, the program's watchdog runs this module.
"""

import hashlib
import json
import os
import re
import secrets
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from realm_compiler.files.project import is_file, is_folder
from realm_grammar.limits import MIB
from realm_runtime.sandbox.guards import Guards, guards_in, text_of
from realm_runtime.sandbox.survey import open_to_owner, survey

_SECTION = re.compile(r'\s*\[(\w+)( "[^"\\\r]*")?\]\s*')
_SETTING = re.compile(r"\s*(\w+)\s*=[^\\\r]*\r?")
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf)"
    r"|remote\.(url|fetch|tagopt|promisor|partialclonefilter)|branch\.(remote|merge)"
    r"|user\.(name|email)|submodule\.(url|active)|extensions\.(objectformat|refstorage)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Sweep:
    writable: Sequence[Path]
    own_files: Sequence[Path]
    before: Collection[str] = ()
    """There is a digest of each guarded thing that was there before the program."""

    def digests(self, guards: Guards) -> set[str]:
        found = {_digest(each) for each in self._present(guards.reserved | guards.configs)}
        for config in filter(self._is_ours, guards.configs):
            found.update(digest for _, digest in _lines(config) if digest)
        return found

    @property
    def command(self) -> list[str]:
        paths = [list(map(str, each)) for each in (self.writable, self.own_files)]
        return [sys.executable, "-I", "-m", __name__, json.dumps(paths), *self.before]

    def run(self) -> list[tuple[Path, Path]]:
        """Give each path that was new, with where it is now."""
        guards = guards_in(self.writable, survey(self.writable, may_open=True), self.own_files)
        moved = []
        for path in self._present(guards.reserved | guards.configs):
            with suppress(OSError):  # It is another user's, and so not the program's.
                if aside := self._judge(path, is_config=path in guards.configs):
                    moved.append((path, aside))
        return moved

    def _judge(self, path: Path, *, is_config: bool) -> Path | None:
        if not (is_config and _is_small_file(path)):
            is_sound = _digest(path) in self.before or _is_harmless(path)
            return None if is_sound else _set_aside(path)
        lines = list(_lines(path))
        kept = [line for line, digest in lines if not digest or digest in self.before]
        if len(kept) == len(lines):
            return None
        aside = _set_aside(path)
        with path.open("xb") as file:
            file.write("\n".join(kept).encode(errors="surrogateescape"))
        return aside

    def _is_ours(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.writable))

    def _present(self, paths: set[Path]) -> Iterator[Path]:
        """A link on the way stands for the path, so that nothing outside is ever touched."""
        for path in sorted(filter(self._is_ours, paths)):
            on_the_way = filter(self._is_ours, reversed(path.parents))
            if os.path.lexists(path):
                yield next(filter(os.path.islink, on_the_way), path)


def _digest(path: Path, *more: str) -> str:
    facts = more or (os.readlink(path) if path.is_symlink() else "",)  # noqa: PTH115
    return hashlib.sha256(json.dumps([str(path), *facts]).encode()).hexdigest()[:24]


def _is_small_file(path: Path) -> bool:
    is_readable = is_file(path) and not path.is_symlink() and os.access(path, os.R_OK)
    return is_readable and path.stat().st_size < MIB


def _lines(config: Path) -> Iterator[tuple[str, str | None]]:
    """Yield each line, with a digest unless it is known to be harmless."""
    section, heading = "", ""
    for line in text_of(config).split("\n"):
        if opened := _SECTION.fullmatch(line):
            section, heading = opened[1], line.strip()
        setting = _SETTING.fullmatch(line)
        is_harmless = setting and _HARMLESS.fullmatch(f"{section}.{setting[1]}")
        is_plain = opened or is_harmless or not line.strip()
        yield line, None if is_plain else _digest(config, heading, line.strip())


def _is_harmless(path: Path) -> bool:
    """Git makes these itself for a new repository or work tree."""
    if path.is_symlink():
        return False
    if path.name == "commondir":
        return text_of(path).strip() == "../.." and path.parents[1].name == "worktrees"
    return is_folder(path) and all(each.suffix == ".sample" for each in path.iterdir())


def _set_aside(path: Path) -> Path:
    """Within a repository's own folder a link is guarded too, so that one is removed."""
    if not os.access(path.parent, os.W_OK):
        open_to_owner(path.parent)
    aside = path.with_name(f"{path.name[:200]}.refused-{secrets.token_hex(3)}")
    if path.is_symlink():
        aside.write_bytes(os.readlink(bytes(path)))  # noqa: PTH115
        path.unlink()
        return aside
    return path.rename(aside)


if __name__ == "__main__":
    _writable, _own_files = (list(map(Path, each)) for each in json.loads(sys.argv[1]))
    Sweep(_writable, _own_files, set(sys.argv[2:])).run()
