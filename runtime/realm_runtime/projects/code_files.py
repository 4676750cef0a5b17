"""The Python files that a workflow or a project names."""

from dataclasses import dataclass
from pathlib import Path

from realm_compiler.files.project import Folders, is_file
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError

JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


@dataclass(frozen=True, slots=True)
class CodeFile:
    written: str
    """This is the path as its author wrote it."""
    folder: Path
    folders: Folders

    @property
    def root(self) -> Path:
        """The folder in which its imports are looked for. Raises RealmError."""
        path = self.resolve()
        return next(filter(path.is_relative_to, self.folders.roots))

    def resolve(self) -> Path:
        """The real path. Raises RealmError unless that is a Python file inside the project."""
        if self.written.lower().endswith(JAVASCRIPT_SUFFIXES):
            hint = "Rewrite it as a Python file."
            raise self._refusal(Code.NOT_SUPPORTED, "is not supported: only Python is loaded", hint)
        if not self.written.endswith(".py") or "\0" in self.written:
            raise self._refusal(Code.INVALID_FILE_PATH, "is not a Python file", "Name a .py file.")
        path = self.folders.allowed(self.folder / self.written, f"The module '{self.written}'")
        if not is_file(path):
            fault = f"does not exist: there is no file '{path}'"
            raise self._refusal(Code.FILE_NOT_FOUND, fault, "Check the path.")
        return path

    def _refusal(self, code: Code, fault: str, hint: str) -> RealmError:
        return RealmError(Diagnostic(code, f"The module '{self.written}' {fault}.", hint))
