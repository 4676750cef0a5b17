"""Which realm.yaml and which extension files a workflow has."""

import os
from dataclasses import dataclass
from pathlib import Path

from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_compiler.project import project_root
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code as RunCode

MANIFEST = "realm.yaml"
JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


def real(path: Path) -> Path:
    """With links followed. Unlike `Path.resolve`, a loop of links raises nothing."""
    return Path(os.path.realpath(path))


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path's method raises in an unreadable folder.


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


@dataclass(frozen=True, slots=True)
class CodeFile:
    written: str
    """As its author named it."""
    folder: Path
    root: Path
    """The folder that it may not leave."""

    def resolve(self) -> Path:
        """The real path. Raises RealmError unless that is a Python file inside the project."""
        if self.written.lower().endswith(JAVASCRIPT_SUFFIXES):
            hint = "Rewrite it as a Python file."
            raise self._refusal(Code.NOT_SUPPORTED, "is not supported: only Python is loaded", hint)
        if not self.written.endswith(".py") or "\0" in self.written:
            raise self._refusal(Code.INVALID_FILE_PATH, "is not a Python file", "Name a .py file.")
        path = real(self.folder / self.written)
        if not path.is_relative_to(self.root):
            fault = f"leads to '{path}', outside the project '{self.root}'"
            raise self._refusal(Code.INVALID_FILE_PATH, fault, "Move the file into the project.")
        if not is_file(path):
            fault = f"does not exist: there is no file '{path}'"
            raise self._refusal(Code.FILE_NOT_FOUND, fault, "Check the path.")
        return path

    def _refusal(self, code: Code, fault: str, hint: str) -> RealmError:
        return RealmError(Diagnostic(code, f"The module '{self.written}' {fault}.", hint))


@dataclass(frozen=True, slots=True)
class Layout:
    origin: Origin
    fallback: Path | None
    """The project of a workflow that has none of its own."""
    extensions_module: Path | None

    @property
    def root(self) -> Path | None:
        """The folder whose realm.yaml is in force."""
        if self.origin.project is None:
            return self.fallback
        own = Path(self.origin.project)
        # Asked about a file's path, `project_root` gives the folder only if that has a marker.
        is_project = project_root(own / MANIFEST) == own or os.path.lexists(own / MANIFEST)
        return own if is_project else self.fallback or own

    @property
    def manifest(self) -> Path | None:
        root = self.root
        return root / MANIFEST if root and os.path.lexists(root / MANIFEST) else None

    def faults(self) -> list[Diagnostic]:
        faults = [
            Diagnostic(
                RunCode.MANIFEST_MISPLACED,
                f"'{folder / MANIFEST}' would not be read: only the {MANIFEST} at the project's "
                f"root, '{self.origin.project}', is.",
                "Move it there, or make its folder a project by adding a pyproject.toml.",
            )
            for folder in self._folders_below_root()
            if os.path.lexists(folder / MANIFEST)
        ]
        if self.fallback and self.root == self.fallback and not is_folder(self.fallback):
            message = f"The project '{self.fallback}' is not a folder."
            hint = f"Name the folder that holds {MANIFEST}."
            faults.append(Diagnostic(Code.FILE_NOT_FOUND, message, hint))
        return faults

    def extensions(self, plan: Plan) -> list[CodeFile]:
        """Raises RealmError if the plan names extensions and no folder holds the plan."""
        if plan.origin == "agent":
            return []
        if module := self.extensions_module:
            path = real(module)
            projects = [Path(root) for root in (self.origin.project, self.root) if root]
            root = next(filter(path.is_relative_to, projects), None) or project_root(path.parent)
            return [CodeFile(str(module), module.parent, root)]
        if not plan.extensions:
            return []
        if self.origin.folder is None:
            message = f"The workflow '{plan.id}' has extensions, but its folder is not known."
            hint = "Start it from its file, or name its code with --extensions-module."
            raise RealmError(Diagnostic(RunCode.EXTENSION_LOAD_FAILED, message, hint))
        folder = Path(self.origin.folder)
        root = real(Path(self.origin.project or folder))
        return [CodeFile(written, folder, root) for written in plan.extensions]

    def _folders_below_root(self) -> list[Path]:
        if not (self.origin.folder and self.origin.project):
            return []
        folder, root = Path(self.origin.folder), Path(self.origin.project)
        return [below for below in (folder, *folder.parents) if root in below.parents]
