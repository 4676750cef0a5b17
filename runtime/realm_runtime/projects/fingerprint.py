"""Hashes the files that decide what a project's code does."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from realm_compiler.plan import Plan, Step
from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MIB
from realm_runtime.projects.layout import CodeFile, Layout, is_file, is_folder, real
from realm_runtime.projects.manifest import read_manifest

MAX_FILES = 2000
MAX_BYTES = 50 * MIB
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jq", ".awk", ".sql")
_NOT_THE_PROJECTS = ("node_modules", "site-packages", "__pycache__")


def fingerprint(plan: Plan, layout: Layout) -> dict[str, str]:
    """The manifest and the named modules come first, so that a limit cuts other files."""
    manifest, modules = layout.manifest, _modules(plan, layout)
    named = [*([manifest] if manifest else []), *modules]
    if not named:
        return {}
    base = manifest.parent if manifest else layout.origin.project or next(iter(modules.values()))
    folders = {path.parent: root for path, root in modules.items()}
    nearby = (file for folder, root in folders.items() for file in _python_files(folder, root))
    hashes: dict[str, str] = {}
    bytes_left = MAX_BYTES
    for path in chain(named, nearby):
        if len(hashes) == MAX_FILES:
            break
        with suppress(OSError, ValueError):
            key = _printable(Path(os.path.relpath(path, base)))
            if key not in hashes and is_file(path) and (size := path.stat().st_size) <= bytes_left:
                hashes[key] = "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
                bytes_left -= size
    return dict(sorted(hashes.items()))


def scripts_named_by(plan: Plan, step: Step) -> list[str]:
    """Paths from the plan's folder, for the words of its programs that may name a script."""
    servers = [plan.home_of(step.name).servers[id] for id in step.server_ids]
    lines = [(each.cwd, (each.command, *each.args)) for each in servers if each.command]
    lines += [(each.cwd, each.argv) for each in (step.command, step.check) if each]
    home = Path(plan.path_of(step.name)).parent
    return [
        _printable(home / (cwd or "") / name) for cwd, words in lines for name in _scripts(words)
    ]


def _scripts(argv: Sequence[str]) -> Iterator[str]:
    """A word may be a whole line, for a shell."""
    for words in (argv, *(word.split() for word in argv if " " in word and "{{" not in word)):
        for before, word in zip(["", *words], words, strict=False):
            if before == "-m":
                yield from (word.replace(".", "/") + end for end in (".py", "/__main__.py"))
            elif word.endswith(_SCRIPTS) or (not before and word.find("/") > 0):
                yield word


def programs(plan: Plan, folder: Path) -> dict[str, str]:
    paths = {path for step in plan.step_list for path in scripts_named_by(plan, step)}
    return {path: digest for path in sorted(paths) if (digest := file_hash(folder / path))}


def file_hash(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        if is_file(path) and path.stat().st_size <= MAX_BYTES:
            return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    return None


def _modules(plan: Plan, layout: Layout) -> dict[Path, Path]:
    """Each module that could be loaded, and its project."""
    files: list[CodeFile] = []
    with suppress(RealmError):
        files += layout.extensions(plan)
    if manifest := layout.manifest:
        with suppress(RealmError):
            files += [entry.file for entry in read_manifest(manifest).entries() if entry.file]
    modules = {}
    for file in files:
        with suppress(RealmError):
            modules[file.resolve()] = file.root
    return modules


def _python_files(top: Path, root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if _holds_own_code(Path(folder, name)))
        files = (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
        yield from (file for file in files if real(file).is_relative_to(root))


def _holds_own_code(folder: Path) -> bool:
    is_environment = is_file(folder / "pyvenv.cfg") or is_folder(folder / "conda-meta")
    return not (folder.name.startswith(".") or folder.name in _NOT_THE_PROJECTS or is_environment)


def _printable(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode("utf-8", "backslashreplace")
