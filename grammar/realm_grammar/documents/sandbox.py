"""This model gives the shape of a `sandbox`, on a step or on a tool server."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.base import Count, DocumentModel, FilePath, about, as_list, without
from realm_grammar.file_patterns import checked_pattern
from realm_grammar.hosts import Host
from realm_grammar.limits import MAX_SANDBOX_ENTRIES
from realm_grammar.values import Json

_AS_LIST = BeforeValidator(as_list, json_schema_input_type=list[str] | str)
_MOST = Field(max_length=MAX_SANDBOX_ENTRIES)
_Path = Annotated[FilePath, without(r"^[^{]*\*", "must be a folder or a file, and no pattern")]
Paths = Annotated[list[_Path], _MOST, _AS_LIST]
Patterns = Annotated[list[Annotated[FilePath, AfterValidator(checked_pattern)]], _MOST, _AS_LIST]
_Host = Annotated[str, AfterValidator(lambda text: str(Host.parse(text)))]
_Hosts = Annotated[list[_Host], _MOST]


class SandboxDocument(DocumentModel):
    write: Paths = about("Folders that it can change, relative to the workflow. Templates.", [])
    read: Paths | None = about("Folders that it can see. With no folder listed, the workflow's.")
    network: _Hosts | bool = about("The hosts that it can reach, or true for all.", False)
    memory_mb: Count | None = about("It is stopped if its processes hold more. Usually 4096.")
    max_processes: Count | None = about("It is stopped if it has more. Usually 512.")


def folder_texts(sandbox: SandboxDocument | None) -> dict[KeyPath, str]:
    listed = {"write": sandbox.write, "read": sandbox.read or []} if sandbox else {}
    return {("sandbox", key, n): text for key in listed for n, text in enumerate(listed[key])}


def _as_settings(written: Json) -> Json:
    if not (written is True or isinstance(written, dict)):
        raise ValueError("must be true or a map of settings. For no sandbox, leave it out")
    return {} if written is True else written


Sandboxed = Annotated[
    SandboxDocument,
    BeforeValidator(_as_settings, json_schema_input_type=SandboxDocument | Literal[True]),
]
