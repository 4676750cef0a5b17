"""The files that one compile may read into a plan: those inside the project, each read once."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath

from realm_compiler.files.project import MANIFEST, Folders, is_file, project_root, real_path
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import lookup
from realm_grammar.limits import MAX_FILE_BYTES, MIB
from realm_grammar.source import Source, read_source, unsaved_source
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json
from realm_grammar.yaml_syntax import Document, parse_yaml


@dataclass(eq=False, repr=False)
class ProjectFiles:
    top: Path
    """The workflow file that was asked for."""
    unsaved: Mapping[Path, str] = field(default_factory=dict)
    """An editor's texts by their real paths. They stand in for the files."""
    named: set[Path] = field(default_factory=set)
    """For an editor: the real path of each file that was read, or looked for."""
    were_read: set[Path] = field(default_factory=set)
    sources: dict[str, Source] = field(default_factory=dict)
    """They are keyed by the `file` that their diagnostics name."""
    _shown: dict[Path, Path] = field(default_factory=dict)
    _documents: dict[Path, Document] = field(default_factory=dict)
    _characters: int = 0

    @cached_property
    def root(self) -> Path:
        return project_root(real_path(self.top.parent))

    @cached_property
    def manifest(self) -> Json:
        """Its faults are reported when a run loads it."""
        with suppress(RealmError):
            if self.has(self.root / MANIFEST):
                return parse_yaml(self.read(self.root / MANIFEST)).value
        return None

    @cached_property
    def folders(self) -> Folders:
        """A plan is the same in every environment, so a folder that has a variable is left out."""
        listed = lookup(self.manifest, ["paths"])
        paths = listed if isinstance(listed, list) else []
        return Folders.of(self.root, (p for p in paths if isinstance(p, str) and "${" not in p))

    @property
    def has_variable_folders(self) -> bool:
        return "${" in str(lookup(self.manifest, ["paths"]))

    def find(self, written: str, path: Path, what: str) -> Path:
        """The one path under which the file is known. Raises RealmError."""
        if (
            PureWindowsPath(written).anchor
            or "://" in written
            or "{{" in written
            or "\0" in written
        ):
            message = f"the {what} '{written}' is not a path in the project"
            raise _refusal(Code.INVALID_FILE_PATH, message, "Write it relative to this file.")
        real = self.folders.allowed(path, f"the {what} '{written}'", "plan")
        if not self.has(real):
            guess = nearest_file(real)
            hint = suggest(guess, "Write its path relative to this file.")
            raise _refusal(
                Code.FILE_NOT_FOUND, f"the {what} '{written}' is no file that exists", hint, guess
            )
        tidy = Path(os.path.normpath(path))
        return self._shown.setdefault(
            real, tidy if real_path(tidy.parent) == real.parent and tidy.name == real.name else real
        )

    def has(self, path: Path) -> bool:
        """Whether it is a regular file. Opening a pipe would wait for ever."""
        if "\0" in str(path):
            return False
        if self.unsaved:
            self.named.add(path := real_path(path))
        return path in self.unsaved or is_file(path)

    def read(self, path: Path, what: str = "workflow file") -> Source:
        """Raises RealmError."""
        self.were_read.add(path)
        text = self.unsaved.get(real_path(path)) if self.unsaved else None
        return read_source(path, what) if text is None else unsaved_source(path, text, what)

    def source(self, file: Path, what: str) -> Source:
        """Raises RealmError."""
        if str(file) not in self.sources:
            source = self.read(file, what)
            self._characters += len(source.text)
            if self._characters > MAX_FILE_BYTES:
                message = f"prompt and schema files pass the limit of {MAX_FILE_BYTES // MIB} MiB"
                raise _refusal(Code.LIMIT_EXCEEDED, message, "Use less.")
            self.sources[str(file)] = source
        return self.sources[str(file)]

    def document(self, file: Path, what: str) -> Document:
        if file not in self._documents:
            habit = misread_json(source := self.source(file, what))
            self._documents[file] = (
                Document(source, None, (habit,)) if habit else parse_yaml(source)
            )
        return self._documents[file]


def misread_json(source: Source) -> Diagnostic | None:
    """A JSON file is read as YAML, which makes something else of a comment or a curly quote."""
    if source.path.suffix.lower() != ".json":
        return None
    from realm_grammar.json_habits import habit_misread_as_yaml

    if (habit := habit_misread_as_yaml(source.text)) is None:
        return None
    span = source.span(habit.offset, habit.offset + 1)
    message = f"Invalid JSON: it has {habit.cause}"
    return Diagnostic(Code.JSON_SYNTAX, message, habit.hint, span=span)


def nearest_file(path: Path, stem_only: bool = False) -> str | None:
    try:
        names = [file.stem if stem_only else file.name for file in path.parent.iterdir()]
    except (OSError, ValueError):
        return None
    return nearest(path.stem if stem_only else path.name, names)


def _refusal(code: Code, message: str, hint: str, guess: str | None = None) -> RealmError:
    return RealmError(Diagnostic(code, message, hint, did_you_mean=guess))
