"""Hashes the files that decide what a project's code does."""

import ast
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from realm_compiler.files.project import is_file, real_path
from realm_compiler.program.plan import Plan
from realm_compiler.program.scripts import scripts_named_by
from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MIB
from realm_runtime.projects.project import Project

MAX_FILES = 2000
MAX_BYTES = 50 * MIB


def fingerprint(plan: Plan, project: Project) -> dict[str, str]:
    """The manifest, the modules that are named, and those of the project that they import."""
    modules = _modules(plan, project)
    base = project.root or next(iter(modules.values()), None)
    files = {project.manifest.path, *modules}
    for module, root in modules.items():
        waiting = [module]
        while waiting and len(files) < MAX_FILES:
            found = set(_imported_by(waiting.pop(), (module.parent, root))) - files
            own = sorted(file for file in found if real_path(file).is_relative_to(root))
            files.update(own)
            waiting += own
    hashes = ((file, digest) for file in files if (digest := file_hash(file)))
    return dict(sorted((_printable(Path(os.path.relpath(f, base))), it) for f, it in hashes))


def _imported_by(file: Path, folders: Sequence[Path]) -> Iterator[Path]:
    """Wherever in the file an import stands. Nothing is run to find them."""
    with suppress(OSError, ValueError, SyntaxError, RecursionError):
        source = file.read_bytes() if file.stat().st_size <= MAX_BYTES else b""
        for level, name in _imports(source):
            for folder in file.parents[level - 1 : level] if level else folders:
                for key in name.split("."):
                    folder /= key
                    yield from filter(is_file, (folder / "__init__.py", folder.with_suffix(".py")))


@lru_cache(MAX_FILES)
def _imports(source: bytes) -> list[tuple[int, str]]:
    found: list[tuple[int, str]] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found += ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)
            found += ((node.level, name) for name in names)
    return found


def programs(plan: Plan, folder: Path) -> dict[str, str]:
    paths = {path for step in plan.step_list for path in scripts_named_by(plan, step)}
    return {path: digest for path in sorted(paths) if (digest := file_hash(folder / path))}


def file_hash(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        if is_file(path) and path.stat().st_size <= MAX_BYTES:
            return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    return None


def _modules(plan: Plan, project: Project) -> dict[Path, Path]:
    """Each module that could be loaded, and its project."""
    files = [entry.file for entry in project.entries if entry.file]
    for path in plan.parts:
        with suppress(RealmError):
            files += project.extensions(plan, path)
    modules = {}
    for file in files:
        with suppress(RealmError):
            modules[file.resolve()] = file.root
    return modules


def _printable(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode("utf-8", "backslashreplace")
