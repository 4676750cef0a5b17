"""The files that a workflow names: profiles and context are read into it, code is only located."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.files.project_files import ProjectFiles, nearest_file
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, RealmError
from realm_grammar.documents.workflow import ContextDocument, WorkflowDocument
from realm_grammar.expressions import lookup
from realm_grammar.limits import MAX_FILE_BYTES, MIB

_CONTEXT_NAME = re.compile(r"\w[\w.]*")
_RELATIVE = "Write it relative to the workflow file."


@dataclass(eq=False, repr=False)
class Attachments:
    folder: Path
    files: ProjectFiles
    diagnostics: list[Diagnostic] = field(default_factory=list)
    _characters: int = 0

    def context(
        self, top: Part[WorkflowDocument], entries: dict[str, Part[ContextDocument]]
    ) -> dict[str, str]:
        texts = {}
        for name, entry in entries.items():
            if not _CONTEXT_NAME.fullmatch(name) or name.endswith(".raw"):
                message = f"The context name '{name}' is not allowed"
                hint = "Use letters, digits, '_' and '.', and do not end it in '.raw'."
                place = entry.place(on_key=True)
                self.diagnostics.append(entry.fault(Code.INVALID_VALUE, place, message, hint))
            path, keys = entry.fields.source.path, ("source", "path")
            texts[name] = "" if entry.damaged else self._read(entry, keys, path, "context file")
        if "schema" not in texts and self.files.has(self.folder / "schema.json"):
            texts["schema"] = self._read(top, (), "schema.json", "context file")
        return texts

    def profiles(
        self, top: Part[WorkflowDocument], steps: Iterable[DeclaredStep]
    ) -> dict[str, str]:
        folder, texts = top.fields.profiles_dir, dict[str, str]()
        if "profiles_dir" in top.damaged or not self._is_relative(top, ("profiles_dir",), folder):
            return texts
        for step in steps:
            name = step.fields.agent_profile
            if name is not None and name not in texts:
                texts[name] = self._read(step, ("agent_profile",), f"{folder}/{name}.md", "profile")
        return texts

    def http_adapters(self) -> frozenset[str]:
        """The names that realm.yaml gives to `http`."""
        entries = lookup(self.files.manifest, ["adapters"])
        named = entries.items() if isinstance(entries, dict) else ()
        uses = {"http": "http"} | {name: lookup(entry, ["use"]) for name, entry in named}
        return frozenset(name for name, use in uses.items() if use == "http")

    def check_extensions(self, top: Part[WorkflowDocument]) -> None:
        named = top.fields.extensions
        for index, path in enumerate([named] if isinstance(named, str) else named):
            keys = ("extensions",) if isinstance(named, str) else ("extensions", index)
            if self._is_relative(top, keys, path):
                self._is_allowed(top, keys, path, "extension")

    def check_data_paths(self, steps: Iterable[DeclaredStep]) -> None:
        """A path that is written out is checked now. One that is not, when its step runs."""
        for step in (step for step in steps if step.data_settings):
            for keys in step.templated.keys() & {("read",), ("list",), ("write", "path")}:
                path, folders = step.templated[keys], self.files.folders
                check = folders.writable if keys[0] == "write" else folders.allowed
                try:
                    if "{" not in path and not self.files.has_variable_folders:
                        check(self.folder / path, f"the path '{path}'")
                except RealmError as error:
                    self._report(step, keys, error.diagnostic)

    def _is_allowed(self, part: Part[Any], keys: KeyPath, relative: str, what: str) -> bool:
        try:
            if "\0" not in relative:
                self.files.folders.allowed(
                    self.folder / relative, f"the {what} '{relative}'", "plan"
                )
        except RealmError as error:
            self._report(part, keys, error.diagnostic)
            return False
        return True

    def _report(self, part: Part[Any], keys: KeyPath, fault: Diagnostic) -> None:
        place = part.place(*keys)
        self.diagnostics.append(part.fault(Code(fault.code), place, fault.message, fault.hint))

    def _is_relative(self, part: Part[Any], keys: KeyPath, path: str) -> bool:
        if is_absolute := bool(PureWindowsPath(path).anchor):
            message = f"the path '{path}' is absolute"
            self.diagnostics.append(
                part.fault(Code.INVALID_FILE_PATH, part.place(*keys), message, _RELATIVE)
            )
        return not is_absolute

    def _read(self, part: Part[Any], keys: KeyPath, relative: str, what: str) -> str:
        if not self._is_relative(part, keys, relative) or self._characters > MAX_FILE_BYTES:
            return ""
        if not self._is_allowed(part, keys, relative, what):
            return ""
        path, place = self.folder / relative, part.place(*keys)
        is_file = self.files.has(path)
        if not is_file and os.path.exists(path):  # noqa: PTH110
            message, hint = f"the {what} '{relative}' is not a regular file", "Name a text file."
            self.diagnostics.append(part.fault(Code.FILE_UNREADABLE, place, message, hint))
            return ""
        if not is_file:
            message, hint = f"the {what} '{relative}' does not exist", f"Create it. {_RELATIVE}"
            guess = nearest_file(path, stem_only=what == "profile")
            self.diagnostics.append(part.fault(Code.FILE_NOT_FOUND, place, message, hint, guess))
            return ""
        try:
            text = self.files.read(path, what).text
        except RealmError as error:
            self._report(part, keys, error.diagnostic)
            return ""
        self._characters += len(text)
        if self._characters > MAX_FILE_BYTES:
            message = f"profiles and context files pass the limit of {MAX_FILE_BYTES // MIB} MiB"
            self.diagnostics.append(part.fault(Code.LIMIT_EXCEEDED, place, message, "Use less."))
        return text
