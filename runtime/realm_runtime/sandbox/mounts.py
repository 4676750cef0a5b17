"""Lays out the files that a confined program sees, as bubblewrap's arguments."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from realm_compiler.files.project import is_file, is_folder, real_path
from realm_grammar.limits import MIB
from realm_runtime.sandbox import git
from realm_runtime.sandbox.confinement import HOME, Confinement, is_within
from realm_runtime.sandbox.survey import Listing
from realm_runtime.system.settings import LOGINS

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")))
# The rest of /etc holds passwords and keys, which root could read.
_SETTINGS = (
    "alternatives", "ld.so.cache", "passwd", "group", "nsswitch.conf", "hosts", "localtime",
    "os-release", "mime.types", "protocols", "services", "fonts", "ssl/openssl.cnf", "java*",
    "maven/m2.conf", "maven/logging",
)  # fmt: skip
_FOR_NETWORK = ("resolv.conf", "ssl/cert*", "ca-certificates", "pki/ca-trust", "pki/tls/cert*")
_CERTIFICATES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "PIP_CERT", "NPM_CONFIG_CAFILE",
)  # fmt: skip
_OF_AN_INSTALLATION = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_OF_PACKAGES = {"node_modules", "site-packages"}
GIT_IGNORE = "/etc/gitignore"
_TMP = Path("/tmp")


@cache
def python_environment() -> list[Path]:
    """Only these parts of it are shown, as a project's own folder may be its environment."""
    programs = (real_path(Path(sys.executable)), Path(getattr(sys, "_base_executable", "")))
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), *(it.parent.parent for it in programs)}
    return _installed_in(each for each in prefixes if each.is_absolute())


def _installed_in(prefixes: Iterable[Path]) -> list[Path]:
    parts = (prefix / name for prefix in prefixes for name in _OF_AN_INSTALLATION)
    return [each for each in parts if os.path.lexists(each) and not is_within(each, SYSTEM)]


@cache
def _settings(patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in Path("/etc").glob(pattern)]


def installation_of(program: str, path: str, confinement: Confinement) -> list[Path]:
    """A program that the workflow names comes with its libraries, as one from nvm needs."""
    found = None if "/" in program else shutil.which(program, path=path)
    if not found or not Path(found).is_absolute() or confinement.can_see(real_path(Path(found))):
        return []
    folders = {Path(found).parent, real_path(Path(found)).parent}
    return _installed_in(it.parent for it in folders if it.name == "bin" and real_path(it) == it)


def _dotenvs_in(found: Mapping[Path, Listing]) -> set[Path]:
    """Git cannot work beside a hidden file that it tracks, and would show its content anyway."""
    own = {it: listing for it, listing in found.items() if _OF_PACKAGES.isdisjoint(it.parts)}
    dotenvs = {folder / name for folder, listing in own.items() for name in listing.dotenvs}
    dotenvs = {each for each in dotenvs if not is_folder(each)}
    for tree in (folder for folder, listing in own.items() if ".git" in listing.names):
        samples = [it for it in dotenvs if it.name != ".env" and tree in it.parents]
        dotenvs -= git.committed_among(samples, tree)
    return dotenvs


def hidden_in(confinement: Confinement, found: Mapping[Path, Listing]) -> set[Path]:
    off_limits = confinement.off_limits
    hidden = {off_limits.store, *off_limits.secrets}
    if any(folder.is_relative_to(off_limits.store) for folder in confinement.listed):
        hidden = {*off_limits.secrets, *off_limits.store.glob("realm.db*")}
        hidden |= {off_limits.store / "workflows", off_limits.store / LOGINS}
    hidden |= _dotenvs_in(found).difference(confinement.listed)
    for folder, listing in found.items():
        hidden.update(folder / name for name in listing.pipes)
        hidden.update([folder] if listing.is_closed else ())
    # A folder called .env is commonly a virtual environment.
    hidden -= {path for path in off_limits.secrets if is_folder(path)}
    visible = {it for it in map(real_path, hidden) if confinement.can_see(it) and os.access(it, 0)}
    return {path for path in visible if visible.isdisjoint(path.parents)}


class Mounts:
    """Later mounts cover earlier ones. `opened` gives a descriptor that is to be passed on."""

    def __init__(self, confinement: Confinement, opened: Callable[[Path], int | None]) -> None:
        self._confinement, self._opened = confinement, opened
        self._sealed = [Path("/dev"), Path("/proc"), Path("/")]
        """Each of these is made read-only once all that lies on it is in place."""

    def arguments(
        self, programs: Iterable[Path], guarded: Iterable[Path], hidden: Iterable[Path]
    ) -> list[str]:
        box, programs = self._confinement, {*python_environment(), *programs}
        guarded = {*guarded, *python_environment()}
        guarded = {it for it in guarded if box.can_write(it)}
        programs |= set(self._certificates())
        shown = [it for it in sorted(programs) if not box.can_see(it)]
        words = [*self._system(), *self._scratch([*shown, *box.listed, box.workflow_folder])]
        for path in shown:
            words += _shown(path)
        words += ["--dir", box.workflow_folder, *self._pins([*guarded, *hidden, *box.listed])]
        for path in sorted({*box.listed, *guarded}):
            words += self._bind(path, is_writable=path in box.write and path not in guarded)
        for path in hidden:
            words += self._empty(path) if is_folder(path) else ("--ro-bind", os.devnull, path)
        for name, path in box.in_home.items():
            is_outermost = box.in_home.keys().isdisjoint(map(str, Path(name).parents))
            words += ("--symlink", path, HOME / name) * (is_outermost and box.users_home != HOME)
        words += (word for path in self._sealed for word in ("--remount-ro", path))
        return list(map(str, words))

    def _certificates(self) -> Iterator[Path]:
        box = self._confinement
        for name in _CERTIFICATES if box.sandbox.network else ():
            path = Path(box.environ.get(name, ""))
            is_there = is_file(path) or is_folder(path)
            if path.is_absolute() and is_there and not is_within(path, [*SYSTEM, Path("/etc/ssl")]):
                yield path

    def _system(self) -> Iterator[object]:
        box = self._confinement
        for path in filter(os.path.lexists, SYSTEM):
            yield from _shown(path)
        for path in _settings(_SETTINGS + _FOR_NETWORK * bool(box.sandbox.network)):
            yield from ("--ro-bind-try", path, path)
        if ignored := git.users_ignore_file(box.users_home):
            yield from ("--ro-bind", ignored, GIT_IGNORE)
        # A container often has its project in /usr/src.
        own = {
            Path("/usr/src"),
            box.users_home,
            box.off_limits.store,
            *box.off_limits.folders.roots,
        }
        own = {it for it in own if it.is_relative_to("/usr") and it.parts[2:] and is_folder(it)}
        for path in own:
            is_needed = path.name in _OF_AN_INSTALLATION or path.name in ("sbin", "local")
            if own.isdisjoint(path.parents) and not (is_needed or box.can_see(path)):
                yield from self._empty(path)
        yield from ("--proc", "/proc", "--dev", "/dev")

    def _scratch(self, paths: Iterable[Path]) -> Iterator[object]:
        box = self._confinement
        for path in (_TMP, HOME, "/dev/shm"):
            yield from ("--size", box.sandbox.memory_mb * MIB // 4, "--tmpfs", path)
        # A write beside a listed folder must fail, and not vanish with the sandbox.
        for top in {Path(*path.parts[:3]) for path in paths if _TMP in path.parents}:
            yield from self._empty(top) if is_folder(top) and not box.can_see(top) else ()

    def _empty(self, folder: Path) -> tuple[object, ...]:
        self._sealed.insert(0, folder)
        return "--tmpfs", folder

    def _pins(self, paths: Iterable[Path]) -> Iterator[object]:
        """Keep the folders above these from being renamed, which would free their names.

        A folder with a mount on it cannot be renamed, even once that mount is covered. Being
        covered, it puts no boundary in the way of moving a file.
        """
        box = self._confinement
        pinned = {it for path in paths for it in path.parents if box.can_write(it.parent)}
        for root in box.write:
            if below := sorted((it for it in pinned if root in it.parents), reverse=True):
                yield from self._bind(root, is_writable=False)
                yield from (word for folder in below for word in ("--tmpfs", folder))

    def _bind(self, path: Path, *, is_writable: bool) -> tuple[object, ...]:
        descriptor = self._opened(path)
        flag = "--bind-fd" if is_writable else "--ro-bind-fd"
        return () if descriptor is None else (flag, descriptor, path)


def _shown(path: Path) -> tuple[object, ...]:
    is_link = path.is_symlink() and is_folder(path)
    return ("--symlink", path.readlink(), path) if is_link else ("--ro-bind", path, path)
