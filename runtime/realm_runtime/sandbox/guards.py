"""Finds the files in a writable folder that something outside the sandbox may later run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from realm_compiler.files.project import is_file, real_path
from realm_grammar.limits import MIB
from realm_runtime.sandbox.survey import REALMS_FILES, Listing

_BESIDE_GIT = (
    ".git",
    ".husky",
    ".githooks",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".mcp.json",
)
_NAMED_PATH = re.compile(r'^\s*(hookspath|path)\s*=\s*"?([^"\n\0]+?)"?\s*(?:[#;].*)?$', re.I | re.M)
_MOST_CONFIGS = 20


@dataclass(slots=True)
class Guards:
    """Whichever of these exists is made read-only."""

    kept: set[Path] = field(default_factory=set)
    """A new one does no harm, as when it comes with a clone."""
    reserved: set[Path] = field(default_factory=set)
    """A new one is taken out of the way afterwards, as a mount cannot guard a missing path."""
    configs: set[Path] = field(default_factory=set)
    """These are git's. Only the lines that could run something are taken out of a new one."""


def guards_in(
    writable: Sequence[Path], found: Mapping[Path, Listing], own_files: Iterable[Path]
) -> Guards:
    guards = Guards(reserved=set(own_files))
    # Git takes any folder with these for a repository's, whatever its name.
    stores = {folder for folder, it in found.items() if {"objects", "refs"} <= it.names}
    for store in stores:
        guards.configs.add(store / "config")
        guards.reserved.update((store / "hooks", *_links_in(store / "hooks")))
    for folder, listing in found.items():
        guards.kept.update(folder / name for name in listing.names & REALMS_FILES)
        pointers = listing.names & {"commondir", "config.worktree"}
        is_in_store = listing.links and not stores.isdisjoint((folder, *folder.parents))
        names = (*pointers, *(listing.links if is_in_store else ()))
        guards.reserved.update(folder / name for name in names)
    around = {each for folder in writable for each in folder.parents}
    trees = {folder for folder, listing in found.items() if ".git" in listing.names}
    for tree in trees.union(each for each in around if os.path.lexists(each / ".git")):
        guards.kept.update(tree / name for name in _BESIDE_GIT if name != ".git")
        guards.kept.update(filter(is_file, [tree / ".git"]))
        guards.reserved.update(_named_by_config(tree))
    guards.reserved.update(list(map(real_path, guards.reserved | guards.configs)))
    guards.reserved -= guards.configs
    return guards


def _named_by_config(tree: Path) -> Iterator[Path]:
    """Yield the folder of hooks and the included files that a work tree's settings name."""
    own = tree / (text_of(tree / ".git").removeprefix("gitdir:").strip() or ".git")
    configs = [own / text_of(own / "commondir").strip() / "config", own / "config.worktree"]
    for config in configs:
        for key, value in _NAMED_PATH.findall(text_of(config)):
            base = config.parent if key.lower() == "path" else tree
            yield (path := Path(os.path.normpath(base / os.path.expanduser(value))))  # noqa: PTH111
            yield from _links_in(path)
            configs += [path] if base != tree and len(configs) < _MOST_CONFIGS else []


def _links_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [real_path(each) for each in folder.iterdir() if each.is_symlink()]
    return []


def text_of(file: Path) -> str:
    """It is empty for whatever is no readable file."""
    with suppress(OSError, ValueError):
        if is_file(file):
            with file.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
                return stream.read(MIB).replace("\0", "")
    return ""
