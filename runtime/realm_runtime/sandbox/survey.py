"""Finds what needs guarding below some folders. One that has not changed is not listed again."""

import errno
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from realm_compiler.files.lock import LOCK_NAME
from realm_compiler.files.project import DOTENV, MANIFEST, WORKFLOW_FILE_NAMES
from realm_grammar.limits import MAX_SANDBOX_FOLDERS
from realm_runtime.sandbox.watching import Watched

REALMS_FILES = frozenset({MANIFEST, LOCK_NAME, *WORKFLOW_FILE_NAMES})
_NAMES = REALMS_FILES | {
    ".git",
    "HEAD",
    "objects",
    "refs",
    "worktrees",
    "commondir",
    "config.worktree",
}
_LONGEST_PATH = 3000
_SETTLED_NS = 50_000_000
"""A change within the same tick of the clock would leave a folder's time as it was."""


class Listing(NamedTuple):
    names: frozenset[str] = frozenset()
    """Only those that mean something to Realm or to git are kept."""
    dotenvs: tuple[str, ...] = ()
    pipes: tuple[str, ...] = ()
    """These are sockets, pipes and devices, each of which leads to something outside."""
    links: tuple[str, ...] = ()
    is_closed: bool = False
    """It cannot be listed, so what it holds is not known."""
    is_too_deep: bool = False
    """The system takes no path that is much longer."""


class TooManyFolders(Exception):
    """This holds the folder below which the limit was passed."""


_NOTHING = Listing()
_SURVEYING = threading.Lock()
_roots: dict[Path, tuple[int, int] | None] = {}
_known: dict[str, tuple[tuple[int, int], list[str], Listing]] = {}


@cache
def _watched(_process: int) -> Watched[tuple[list[str], Listing]]:
    """A forked process must not take its parent's events."""
    return Watched()


def survey(roots: Iterable[Path], *, may_open: bool = False) -> dict[Path, Listing]:
    """Follow no link. With `may_open`, a folder that its owner has closed is opened again."""
    found, tops = dict[Path, Listing](), set(roots)
    with _SURVEYING:
        (watched := _watched(os.getpid())).catch_up()
        for root in (each for each in tops if tops.isdisjoint(each.parents)):
            # No watch tells of a change above the root.
            if _roots.get(root) != (identity := _identity(root)):
                _roots[root] = identity
                watched.forget(str(root))
            found |= _below(root, watched, may_open)
    return found


def _identity(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (facts := folder.lstat()).st_dev, facts.st_ino
    return None


def _below(
    root: Path, watched: Watched[tuple[list[str], Listing]], may_open: bool
) -> dict[Path, Listing]:
    found, folders, unchanged = {}, [str(root)], watched.unchanged
    for folder in folders:
        if (known := unchanged.get(folder)) is None:
            if len(folders) > MAX_SANDBOX_FOLDERS and not may_open:
                raise TooManyFolders(root)
            is_watched, known = watched.watch(folder), _listed(folder, may_open)
            if is_watched and not known[1].is_closed:
                unchanged[folder] = known
        folders += known[0]
        if known[1] is not _NOTHING:
            found[Path(folder)] = known[1]
    return found


def _listed(folder: str, may_open: bool) -> tuple[list[str], Listing]:
    if len(folder) > _LONGEST_PATH // 4 and len(os.fsencode(folder)) > _LONGEST_PATH:
        return [], Listing(is_closed=True, is_too_deep=True)
    try:
        facts = os.lstat(f"{folder}/.")  # This also tells whether it can be entered.
        stamp, known = (facts.st_ino, facts.st_ctime_ns), _known.get(folder)
        if known and known[0] == stamp:
            return known[1:]
        is_settled = time.time_ns() - facts.st_ctime_ns > _SETTLED_NS
        below, listing = _scanned(folder)
    except PermissionError:
        is_open = may_open and open_to_owner(Path(folder))
        return _listed(folder, False) if is_open else ([], Listing(is_closed=True))
    except OSError:  # It is a file, or has gone.
        return [], _NOTHING
    if len(_known) > 2 * MAX_SANDBOX_FOLDERS:
        _known.clear()
    if is_settled:
        _known[folder] = stamp, below, listing
    return below, listing


def _scanned(folder: str) -> tuple[list[str], Listing]:
    with os.scandir(folder) as scan:
        entries = list(scan)
    names = [each.name for each in entries]
    others = [each for each in entries if not each.is_file(follow_symlinks=False)]
    below = {each.name for each in others if each.is_dir(follow_symlinks=False)}
    links = {each.name for each in others if each.is_symlink()}
    may_be_dotenv = names if ".env" in "/".join(names).lower() else ()
    listing = Listing(
        _NAMES.intersection(names),
        tuple(name for name in may_be_dotenv if DOTENV.fullmatch(name) and name not in below),
        tuple({each.name for each in others} - below - links),
        tuple(links),
    )
    return [f"{folder}/{name}" for name in below], listing if any(listing) else _NOTHING


@contextmanager
def held(folder: Path) -> Iterator[Path]:
    """Give a path that stays this folder's, though a program puts a link in its place.

    Raises OSError if one is there already.
    """
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        if (path := Path(f"/proc/self/fd/{descriptor}")).readlink() != folder:
            raise OSError(errno.ELOOP, "another program is moving it")
        yield path
    finally:
        os.close(descriptor)


def open_to_owner(folder: Path) -> bool:
    with suppress(OSError), held(folder) as path:
        path.chmod(path.stat().st_mode | 0o700)
        return True
    return False
