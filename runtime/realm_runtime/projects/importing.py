"""Imports a project's Python files, apart from every other project's.

Each project is a package with a name of its own, so nothing is added to `sys.path`. Its modules get
an `__import__` that turns `import helpers` into an import of that package's `helpers`.
"""

import builtins
import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from realm_compiler.files.project import is_file, is_folder, real_path
from realm_grammar.source import read_source
from realm_runtime.projects.fingerprint import file_hash

_INIT = "__init__.py"
_NEVER_SHADOWED = sys.stdlib_module_names | {
    "realm",
    "realm_compiler",
    "realm_grammar",
    "realm_runtime",
}
_packages: dict[Path, "_Package"] = {}
_packages_lock = threading.Lock()
_hashes: dict[Path, str | None] = {}
"""Of each file, as it was imported."""


def import_file(path: Path, root: Path) -> ModuleType:
    """Run a file inside `root`, unless this process has. One that failed is tried again."""
    with _packages_lock:
        if root not in _packages:
            _packages[root] = _Package(root)
            sys.meta_path.insert(0, _packages[root])
    return _packages[root].load(path)


def is_outdated(folder: Path) -> bool:
    """Whether this process runs a file there that has changed since it was imported."""
    own = [(path, then) for path, then in list(_hashes.items()) if path.is_relative_to(folder)]
    return any(file_hash(path) != then for path, then in own)


class _Package:
    """The finder of one project's modules. A package's path is its folder."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._name = f"_realm_project_{_label(root)}"
        self._paths = {self._name: root}
        self._entry_folders: set[Path] = set()

    def load(self, path: Path) -> ModuleType:
        self._entry_folders.add(path.parent)
        is_package = path.name == _INIT and path.parent != self._root
        return importlib.import_module(self._name_of(path.parent if is_package else path))

    def find_spec(self, name: str, _path: object, _target: object = None, /) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        path = self._paths.get(name)
        if path is None and parent in self._paths:
            path = _module_in(self._paths[parent], last)
        if path is None:
            return None
        self._paths[name] = path
        file = _file_of(path)
        if not real_path(file).is_relative_to(self._root):
            raise ImportError(f"'{file}' leads outside the project '{self._root}'")
        if path == self._root or (file != path and not is_file(file)):
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [str(path)]
            return spec
        _hashes[file] = file_hash(file)
        loader = _Loader(name, str(file))
        loader.importer = partial(self._import, file)
        return importlib.util.spec_from_file_location(name, file, loader=loader)

    def _name_of(self, path: Path) -> str:
        if path == self._root:
            return self._name
        stem = path.name.removesuffix(".py")
        if "." in stem or _module_in(path.parent, stem) != path:
            stem = f"_{_label(path)}"
        name = f"{self._name_of(path.parent)}.{stem}"
        self._paths[name] = path
        return name

    def _import(
        self,
        importer: Path,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        first, dot, rest = name.partition(".")
        path = None if level else self._own_module(first, importer)
        if path is None:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        head = self._name_of(path)
        module = builtins.__import__(head + dot + rest, fromlist=fromlist or ())
        return module if fromlist else sys.modules[head]

    def _own_module(self, name: str, importer: Path) -> Path | None:
        """What a plain name means in the project, looking from the importer's folder upwards."""
        if name in _NEVER_SHADOWED or name == self._name:
            return None
        for folder in (f for f in importer.parents if f.is_relative_to(self._root)):
            is_searched = folder in {self._root, *self._entry_folders} or not is_file(
                folder / _INIT
            )
            path = _module_in(folder, name) if is_searched else None
            if path is None:
                continue
            file = _file_of(path)
            # Neither a bare folder, nor github.py saying `import github`, hides a library.
            if (path == importer or not is_file(file)) and _is_installed(name):
                continue
            # A program that embeds Realm shares the modules that it has imported itself.
            imported = getattr(sys.modules.get(name), "__file__", None)
            return None if imported and real_path(Path(imported)) == real_path(file) else path
        return None


class _Loader(SourceFileLoader):
    importer: Any

    def get_code(self, fullname: str) -> CodeType:
        """No bytecode is read or written."""
        data = self.get_data(self.path)
        is_utf16_or_32 = b"\0" in data[:4]
        source = read_source(Path(self.path), "module").text if is_utf16_or_32 else data
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.importer}
        super().exec_module(module)


def _module_in(folder: Path, name: str) -> Path | None:
    """In Python's own order: a package, a file, a bare folder."""
    bare, file = folder / name, folder / f"{name}.py"
    if is_file(file) and not is_file(bare / _INIT):
        return file
    return bare if is_folder(bare) else None


def _file_of(path: Path) -> Path:
    return path / _INIT if is_folder(path) else path


def _is_installed(name: str) -> bool:
    """Whether an ordinary import finds it other than through the current folder."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return True
    if spec is None:
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return any(real_path(Path(place).parent) != real_path(Path()) for place in places)


def _label(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
