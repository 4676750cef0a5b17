"""The texts that are open, and the workflows that read them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from realm_compiler.discovery import find_workflows, is_workflow_text
from realm_compiler.files.project import WORKFLOW_FILE_NAMES, project_root, real_path
from realm_compiler.files.project_files import ProjectFiles
from realm_compiler.pipeline import Checked, check_edited
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, Place, RealmError, Span
from realm_grammar.source import Source
from realm_grammar.yaml_syntax import Document
from realm_runtime.system.bugs import internal_error

_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_SPARE = 200
"""Workflows that are kept though no open file needs them, as each save asks them again."""
_FILE_REF = re.compile(r"""\$ref["']?\s*:\s*["']?[^#"'\s]""")
_READ_UNNAMED = ("realm.lock", "schema.json")


class Spot(NamedTuple):
    """A stretch of a file, by its real path."""

    file: Path
    span: Span


class _Known(NamedTuple):
    checked: Checked
    others: dict[Path, Source | None]
    """The other files that it named, as they were."""
    last_readable: Checked | None


class Workspace:
    """Every path in it is a real one."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self.texts: dict[Path, str] = {}
        self.folders = folders
        self._known: dict[Path, _Known] = {}
        self._found: dict[Path, list[Path]] = {}
        self._callers: dict[Path, list[Path]] = {}

    def forget_disk(self) -> None:
        """Files may have come or gone."""
        self._found.clear()
        self._callers.clear()

    def source(self, file: Path) -> Source | None:
        files = ProjectFiles(file, self.texts)
        with suppress(RealmError):
            return files.read(file) if files.has(file) else None
        return None

    def is_workflow(self, file: Path) -> bool:
        return file.suffix.lower() in _SUFFIXES and is_workflow_text(
            file.name, self.texts.get(file, "")
        )

    def checked(self, file: Path) -> Checked:
        """As its text, and those of the files that it names, are now."""
        files, known = ProjectFiles(file, self.texts), self._known.get(file)
        if known and any(self.source(path) != was for path, was in known.others.items()):
            known = None
        try:
            source = files.read(file)
            if known and known.checked.document.source == source:
                return known.checked
            checked = check_edited(source, self.texts, known.last_readable if known else None)
        except Exception as error:
            fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
            return Checked(Document(Source(file, ""), None, ()), files, (fault,))
        if known and not checked.workflow:  # It still reads them, once its YAML is mended.
            self._known[file] = known._replace(checked=checked)
        else:
            others = {path: self.source(path) for path in checked.files.named - {file}}
            self._known[file] = _Known(checked, others, checked if checked.workflow else None)
        return checked

    def trying(self, file: Path, texts: Mapping[Path, str]) -> Checked:
        """As it would be with these texts. Raises RealmError."""
        known, unsaved = self._known.get(file), {**self.texts, **texts}
        earlier = known.last_readable if known and texts.keys() == {file} else None
        return check_edited(ProjectFiles(file, unsaved).read(file), unsaved, earlier)

    def readers_of(self, file: Path) -> list[Path]:
        """The workflows that read a file, open or not. A workflow comes first among its own."""
        if file not in self._callers:
            self._callers[file] = [it for it in self._may_name(file) if self._reads(it, file)]
        own = [file] if self.is_workflow(file) else []
        others = (*filter(self.is_workflow, self.texts), *self._callers[file])
        return own + [
            other for other in dict.fromkeys(others) if other != file and self._reads(other, file)
        ]

    def may_read(self, file: Path) -> list[Path]:
        """Its readers, and those that may be but whose YAML is broken."""
        broken = (other for other in self._may_name(file) if not self.checked(other).workflow)
        return list(dict.fromkeys([file, *self.readers_of(file), *broken]))

    def diagnostics(self, workflows: Sequence[Path]) -> dict[Path, list[Diagnostic]]:
        """By file. One that several workflows find in a file that they share comes once."""
        found: dict[Path, dict[object, Diagnostic]] = {file: {} for file in workflows}
        for workflow in workflows:
            for each in self.checked(workflow).diagnostics:
                file, span = spot_of(workflow, each)
                found.setdefault(file, {})[each.code, span, each.message] = replace(each, span=span)
        return {file: list(each.values()) for file, each in found.items()}

    def keep_only(self, workflows: Sequence[Path]) -> None:
        if len(self._known) > len(workflows) + _MOST_SPARE:
            self._known = {file: self._known[file] for file in workflows if file in self._known}

    def _reads(self, workflow: Path, file: Path) -> bool:
        self.checked(workflow)
        return workflow in self._known and file in self._known[workflow].others

    def _may_name(self, file: Path) -> Iterator[Path]:
        """Judged by their text, as compiling every workflow of a project would take long."""
        within = (folder for folder in self.folders if file.is_relative_to(folder))
        top = next(within, None) or project_root(file.parent)
        if top not in self._found:
            self._found[top] = list(map(real_path, find_workflows(top, lambda _: None)))
        sources = {other: self.source(other) for other in self._found[top] if other != file}
        waiting = [file]
        while waiting:
            named = waiting.pop()
            for other, source in list(sources.items()):
                is_schema = (
                    named == file
                    and file.suffix.lower() in _SUFFIXES
                    and not self.is_workflow(file)
                )
                # A schema file may be reached through another.
                if source and (
                    _may_name(source, named) or (is_schema and _FILE_REF.search(source.text))
                ):
                    del sources[other]
                    waiting.append(other)
                    yield other


def _may_name(source: Source, file: Path) -> bool:
    if file.name in WORKFLOW_FILE_NAMES:
        way = os.path.relpath(file.parent, source.path.parent)
        return "uses" in source.text and (Path(way).name or ".") in source.text
    is_beside = file.name in _READ_UNNAMED and file.parent == source.path.parent
    return is_beside or file.stem in source.text


def spot_of(workflow: Path, found: Diagnostic) -> Spot:
    return Spot(real_path(Path(found.file)) if found.file else workflow, found.span or WHOLE_FILE)


def locate(checked: Checked, place: Place) -> Spot:
    """It may lie in a prompt or schema file."""
    located = (checked.includes or checked.document).locate(Diagnostic("", "", place=place))
    return spot_of(checked.document.source.path, located)
