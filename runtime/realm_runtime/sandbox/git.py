"""What git may run from a folder, as far as a sandbox must know it."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from realm_compiler.files.project import is_file
from realm_grammar.limits import MIB
from realm_runtime.sandbox.survey import Listing

_SECTION = re.compile(r'\[(\w+)( "[^"\\\r]*")?\]')
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf)"
    r"|remote\.(url|fetch|tagopt|promisor|partialclonefilter)|branch\.(remote|merge)"
    r"|user\.(name|email)|submodule\.(url|active)|extensions\.(objectformat|refstorage)"
)
_QUOTED_OR_COMMENT = re.compile(r'"([^"]*)"?|[#;].*')
_GLOBAL_CONFIGS = (".config/git/config", ".gitconfig")
_MOST_CONFIGS, _LONGEST_PATH = 20, 4096


class Line(NamedTuple):
    text: str
    heading: str
    key: str
    """It is written as `core.bare`, and is empty for a heading or a blank line."""
    value: str

    @property
    def is_harmless(self) -> bool:
        is_one_line = not {"\\", "\r"} & set(self.text.removesuffix("\r"))
        return not self.key or bool(_HARMLESS.fullmatch(self.key) and is_one_line)


def lines_of(config: Path) -> Iterator[Line]:
    section = heading = ""
    for text in text_of(config).split("\n"):
        if opened := _SECTION.fullmatch(line := text.strip(" \t\r")):
            section, heading = opened[1], line
        name, _, value = line.partition("=")
        key = "" if opened or not line else f"{section}.{name.strip()}".lower()
        yield Line(text, heading, key, _QUOTED_OR_COMMENT.sub(r"\1", value).strip())


def stores_in(found: Mapping[Path, Listing]) -> set[Path]:
    """Git takes any folder of this shape for a repository's, whatever its name."""
    shaped = (it for it, listing in found.items() if {"objects", "refs"} <= listing.names)
    stores = {it for it in shaped if found[it].names & {"HEAD", "worktrees"}}
    return stores.union(it for it in found if it.name == ".git")


def own_folder(tree: Path) -> Path:
    """A linked work tree or a submodule has a file that says where that is."""
    return tree / (text_of(tree / ".git")[:_LONGEST_PATH].removeprefix("gitdir:").strip() or ".git")


def named_by_config(own: Path, tree: Path) -> Iterator[Path]:
    """Yield the hooks, the included files and the scripts that a repository's settings name."""
    configs = [own / text_of(own / "commondir").strip() / "config", own / "config.worktree"]
    for config in configs:
        for line in (line for line in lines_of(config) if not line.is_harmless):
            if line.key in ("include.path", "includeif.path"):
                yield (included := at(config.parent, line.value))
                configs += [included] if len(configs) < _MOST_CONFIGS else []
            elif line.key == "core.hookspath":
                yield at(tree, line.value)
            else:
                words = re.findall(r"[\w~./-]*[./][\w./-]+", line.value[:1000])
                yield from filter(is_file, (at(tree, word) for word in words))


def committed_among(files: Collection[Path], tree: Path) -> set[Path]:
    """Give those whose content git has. Nobody could put its hash there without knowing it."""
    found, index = set[Path](), own_folder(tree) / "index"
    with suppress(OSError):
        if files and is_file(index) and not index.is_symlink():
            with index.open("rb") as stream:
                entries = stream.read(64 * MIB)
            for file in files:
                content = text_of(file).encode(errors="surrogateescape")
                digest = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).digest()
                name = bytes(file.relative_to(tree))
                # Only the first entry of that name counts, or a program could try many guesses.
                at = entries.find(len(name).to_bytes(2) + name + b"\0")
                found.update([file] if at > 20 and entries[at - 20 : at] == digest else ())
    return found


def users_settings(home: Path) -> list[Path]:
    """List the files that decide what git ignores everywhere."""
    return [*(home / name for name in _GLOBAL_CONFIGS), _ignore_file(home)]


def users_ignore_file(home: Path) -> Path | None:
    return file if is_file(file := _ignore_file(home)) else None


def _ignore_file(home: Path) -> Path:
    lines = (line for name in _GLOBAL_CONFIGS for line in lines_of(home / name))
    named = [line.value for line in lines if line.key == "core.excludesfile"]
    return home / (named[-1].removeprefix("~/") if named else ".config/git/ignore")


def at(folder: Path, written: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111


def text_of(file: Path) -> str:
    """It is empty for whatever is no readable file."""
    with suppress(OSError, ValueError):
        if is_file(file):
            with file.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
                return stream.read(MIB).replace("\0", "\\0")
    return ""
