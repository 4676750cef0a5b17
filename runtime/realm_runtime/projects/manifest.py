"""Reads realm.yaml. Of a faulty one it keeps what is sound, so that secrets stay hidden."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from realm_compiler.files.project import Folders
from realm_compiler.frontends.words import keep_words_of
from realm_compiler.program.named_checks import NamedCheck
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, RealmError
from realm_grammar.documents.base import NO_NUL, Count, DocumentModel, Filled, VariableName, as_list
from realm_grammar.expressions import lookup
from realm_grammar.models import Block, read_model
from realm_grammar.source import Source, read_source
from realm_grammar.values import Json, JsonObject
from realm_grammar.yaml_syntax import Document, parse_yaml
from realm_runtime.codes import Code as RunCode
from realm_runtime.projects.checks import check_faults
from realm_runtime.projects.code_files import JAVASCRIPT_SUFFIXES, CodeFile
from realm_runtime.projects.references import Reference, references
from realm_runtime.projects.values import SECTIONS, Section

Value = TypeVar("Value")
Occasion = Literal["gate", "failed", "stopped", "aborted"]

_UNSUPPORTED = {
    "processors": "Remove it, and do the work in a handler.",
    "notifiers": "Write 'notify', as in: notify: [{url: '${secret:ALERT_URL}'}]",
    "runner": "Remove it.",
}
_TOP = Block("The manifest", other_keys=tuple(_UNSUPPORTED), stand_ins={"version": 1})


def _first_version(version: int) -> int:
    if version != 1:
        raise ValueError("must be 1")
    return version


_TAKE_VARIABLES = (("name",), ("paths",), ("models",), ("secrets", "dotenv"))


class SecretSettings(DocumentModel):
    sources: list[Literal["dotenv", "env"]] = Field(default=["dotenv"], min_length=1)
    dotenv: Annotated[Filled, NO_NUL] | None = None
    redact: list[VariableName] = Field(default=[])


class Disclosure(DocumentModel):
    not_secret: list[VariableName] = Field(default=[])


class EntryDocument(DocumentModel):
    use: Filled = Field(description="It names a built-in adapter, or a factory as file.py#name.")
    config: dict[str, Any] | None = None


class NotifyDocument(DocumentModel):
    url: Annotated[Filled, NO_NUL, Field(max_length=4000)]
    on: Annotated[list[Occasion], BeforeValidator(as_list), Field(min_length=1)] = Field(
        default=["gate", "failed", "stopped"]
    )

    @property
    def id(self) -> str:
        return hashlib.sha256(self.url.encode(errors="replace")).hexdigest()[:16]


class ManifestDocument(DocumentModel):
    version: Annotated[Count, AfterValidator(_first_version)] = Field(description="It is 1.")
    name: Annotated[Filled, NO_NUL, Field(max_length=200)] | None = None
    paths: list[Annotated[Filled, NO_NUL]] = Field(default=[], max_length=100)
    secrets: SecretSettings | None = None
    adapters: dict[str, EntryDocument] | None = None
    handlers: dict[str, EntryDocument] | None = None
    models: dict[str, Any] | None = None
    checks: dict[str, Any] | None = None
    disclosure: Disclosure | None = None
    notify: list[NotifyDocument] = Field(default=[], max_length=20)


@dataclass(frozen=True, slots=True)
class Entry:
    section: Section
    name: str
    use: str
    config: JsonObject
    file: CodeFile | None
    """The factory's module. None if `use` is the name of something built in."""
    export: str

    @property
    def path(self) -> KeyPath:
        return self.section, self.name


@dataclass(frozen=True)
class Manifest:
    document: Document
    read_faults: tuple[Diagnostic, ...] = ()
    """Why it has no text, if it could not be read."""

    @property
    def path(self) -> Path:
        return self.document.source.path

    @cached_property
    def faults(self) -> tuple[Diagnostic, ...]:
        found = [*self.document.diagnostics]
        if self.document.root is not None:
            found += [*self._key_faults(), *self._reference_faults()]
            found += check_faults(self.get("checks", dict))
        return self.read_faults or tuple(map(self.located, found))

    @cached_property
    def secrets(self) -> SecretSettings:
        return read_model(SecretSettings, self.get("secrets", dict)).model or SecretSettings()

    @cached_property
    def disclosure(self) -> Disclosure:
        return read_model(Disclosure, self.get("disclosure", dict)).model or Disclosure()

    @cached_property
    def notify(self) -> list[NotifyDocument]:
        """Give the entries that are well formed."""
        entries = (read_model(NotifyDocument, each).model for each in self.get("notify", list))
        return [each for each in entries if each]

    def get(self, key: str, kind: type[Value]) -> Value:
        """It is empty if the key is absent or faulty."""
        found = lookup(self.document.value, [key])
        return found if isinstance(found, kind) else kind()

    @cached_property
    def checks(self) -> dict[str, NamedCheck]:
        """Ask this only of a file that has no fault."""
        return {
            name: NamedCheck.model_validate(it) for name, it in self.get("checks", dict).items()
        }

    @cached_property
    def uses(self) -> tuple[Reference, ...]:
        """The well-formed references, but for those of a check, which its command fills in."""
        found = references(self.document.value)
        return tuple(each for each in found if each.name and (each.is_secret or _is_filled(each)))

    def entries(self, folders: Folders) -> Iterator[Entry]:
        """Give the entries that are well formed."""
        for section in SECTIONS:
            for name, value in self.get(section, dict).items():
                reading = read_model(EntryDocument, value)
                faults = [*reading.diagnostics, *self._reference_faults((section, name))]
                if (fields := reading.model) and not faults:
                    written, _, export = fields.use.partition("#")
                    is_code = "/" in written or written.endswith((".py", *JAVASCRIPT_SUFFIXES))
                    file = CodeFile(written, self.path.parent, folders) if is_code else None
                    config = fields.config or {}
                    yield Entry(section, name, fields.use, config, file, export or "create")

    def position(self, place: Place) -> str:
        span = self.document.locate(Diagnostic("", "", place=place)).span
        return f"{self.path}:{span.line}:{span.column}" if span else str(self.path)

    def located(self, fault: Diagnostic) -> Diagnostic:
        """The position moves into the message, as a span would be taken for the workflow's."""
        span = self.document.locate(fault).span
        position = f":{span.line}:{span.column}" if span else ""
        message = f"{self.path}{position}: {fault.message}"
        return replace(fault, message=message, place=None, span=None)

    def _key_faults(self) -> Iterator[Diagnostic]:
        for fault in read_model(ManifestDocument, self.document.value, block=_TOP).diagnostics:
            path = fault.place.path if fault.place else ()
            if len(path) == 1 and (hint := _UNSUPPORTED.get(str(path[0]))):
                message = f"'{path[0]}' is not supported"
                yield Diagnostic(Code.NOT_SUPPORTED, message, hint, place=fault.place)
            elif path not in self.document.damaged:
                yield fault

    def _reference_faults(self, under: KeyPath = ()) -> Iterator[Diagnostic]:
        value: Json = self.document.value
        for key in under:
            value = value[key]
        code = RunCode.SECRET_REFERENCE_INVALID
        for place, name, *_ in (each for each in references(value, under) if each.is_secret):
            if place.path and place.path[0] in _UNSUPPORTED:
                continue
            if not _is_in_config(place):
                message = (
                    "A secret can be used only under an entry's 'config', or in a notify 'url'"
                )
                yield Diagnostic(code, message, "Move it there, or remove it.", place=place)
            elif not name:
                hint = "Write ${secret:NAME}, with A-Z, 0-9 and _ in the name, or $$ for a plain $."
                yield Diagnostic(code, "This reference to a secret is malformed", hint, place=place)


def _is_in_config(place: Place) -> bool:
    is_config = place.path[2:3] == ("config",) and place.path[0] in SECTIONS
    return not place.on_key and (is_config or place.path[::2] == ("notify", "url"))


def _is_filled(variable: Reference) -> bool:
    place = variable.place
    is_setting = any(place.path[: len(start)] == start for start in _TAKE_VARIABLES)
    return _is_in_config(place) or (is_setting and not place.on_key)


def read_manifest(path: Path | None) -> Manifest:
    """With no file there, it is one that says nothing."""
    if not (path and os.path.lexists(path)):
        return _parsed(Source(path or Path(), "version: 1"))
    try:
        return _parsed(read_regular_file(path, "manifest"))
    except RealmError as error:
        faults = tuple(replace(fault, span=None) for fault in error.diagnostics)
        return Manifest(parse_yaml(Source(path, "version: 1")), faults)


def read_regular_file(path: Path, what: str) -> Source:
    """These files are read again and again, and opening a pipe would wait for ever."""
    if os.path.exists(path) and path.is_fifo():  # noqa: PTH110 - Path's method can raise.
        message = f"The {what} '{path}' is a pipe."
        raise RealmError(Diagnostic(Code.FILE_UNREADABLE, message, "Use an ordinary file."))
    return read_source(path, what)


# Keyed by the text: a file's size and time can stay the same across an edit.
@lru_cache(maxsize=64)
def _parsed(source: Source) -> Manifest:
    document = parse_yaml(source)
    block = document.root and document.root.entry("checks")
    for _, check in (block[1].entries or {}).values() if block else ():
        keep_words_of(check, document)
    return Manifest(document)
