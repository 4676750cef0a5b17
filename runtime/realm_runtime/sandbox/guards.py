"""Finds the files in a writable folder that something outside the sandbox may later run."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from realm_compiler.files.project import MANIFEST, is_file, real_path
from realm_runtime.sandbox import git
from realm_runtime.sandbox.confinement import Confinement, is_within
from realm_runtime.sandbox.survey import REALMS_FILES, Listing

_BESIDE_GIT = (".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".mcp.json")
_MOST_LINKS = 40


class Guards(NamedTuple):
    paths: set[Path]
    """Each that exists is made read-only. The sweep sees to those that are missing, or links."""
    in_trees: set[str]
    """These names lead from any work tree to what its hooks run."""


def known_by_name(found: Mapping[Path, Listing]) -> Iterator[Path]:
    """No link or setting is followed, so this is safe to ask of what a program has written."""
    stores = git.stores_in(found)
    yield from (store / name for store in stores for name in ("config", "hooks"))
    for folder, listing in found.items():
        pointers = ("commondir", "config.worktree") if "HEAD" in listing.names else ()
        yield from (folder / name for name in listing.names.intersection((MANIFEST, *pointers)))
        if listing.links and not stores.isdisjoint((folder, *folder.parents)):
            yield from (folder / name for name in listing.links)


def guards_in(box: Confinement, found: Mapping[Path, Listing]) -> Guards:
    """`found` is what the writable folders hold before the program starts."""
    paths, in_trees = {*box.off_limits.own_files(), *known_by_name(found)}, set(_BESIDE_GIT)
    paths.update(git.users_settings(box.users_home))
    for folder, listing in found.items():
        linked_dotenvs = set(listing.dotenvs).intersection(listing.links)
        paths.update(folder / name for name in listing.names & REALMS_FILES | linked_dotenvs)
        # Git would prune the record of a work tree that it cannot see.
        place = git.text_of(folder / "gitdir").strip() if "commondir" in listing.names else ""
        paths.update([folder] if place and not box.can_see(git.at(folder, place)) else ())
    around = {each for folder in box.write for each in folder.parents}
    trees = {folder for folder, listing in found.items() if ".git" in listing.names}
    for tree in trees.union(each for each in around if os.path.lexists(each / ".git")):
        named = set(git.named_by_config(git.own_folder(tree), tree))
        in_trees.update(str(it.relative_to(tree)) for it in named if tree in it.parents)
        paths.update(named, (tree / name for name in _BESIDE_GIT), filter(is_file, [tree / ".git"]))
    for store in (each for each in git.stores_in(found) if each.suffix == ".git"):
        paths.update(git.named_by_config(store, store))
    paths.update([link for path in paths for link in _links_at(path, box)])
    paths.update(list(map(real_path, paths)))
    return Guards(
        {it for it in paths if is_within(it, box.write) and it not in box.write}, in_trees
    )


def _links_at(path: Path, box: Confinement) -> Iterator[Path]:
    """Yield those on the way to it, and those in it, as a hook may be a link to its script."""
    hop = path
    with suppress(OSError):
        for _ in range(_MOST_LINKS):
            if box.can_see(hop):
                yield from filter(os.path.islink, filter(box.can_see, hop.parents))
            yield (hop := git.at(real_path(hop.parent), str(hop.readlink())))
    with suppress(OSError):
        yield from (real_path(each) for each in path.iterdir() if each.is_symlink())
