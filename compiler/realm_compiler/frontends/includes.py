"""Reads prompt and schema files into a workflow's value, and finds the way back to each."""

from dataclasses import replace

from realm_compiler.files.project_files import ProjectFiles
from realm_compiler.frontends.parts import at_key
from realm_compiler.frontends.schema_files import Bundle, Spot, has_file_refs
from realm_compiler.frontends.step_nodes import steps_in
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, RealmError
from realm_grammar.source import Source
from realm_grammar.yaml_syntax import Document
from realm_grammar.yaml_syntax.document import Node

_SCHEMAS = ("input_schema", "output_schema", "trace_schema")


class Includes:
    def __init__(self, document: Document, files: ProjectFiles) -> None:
        self._document, self._files = document, files
        self.faults: list[Diagnostic] = []
        self._prompts: dict[KeyPath, Source] = {}
        self._schemas: dict[KeyPath, Spot] = {}
        self._may_refer = "$ref" in document.source.text

    def read(self) -> None:
        """This changes the document's value in place."""
        root = self._document.root
        assert root is not None
        self._read_schema(root, (), "params_schema")
        self._read_fields(root, (), "params")
        for path, step in steps_in(root):
            self._read_prompt(step, path)
            self._read_fields(step, path, "returns")
            for key in _SCHEMAS:
                self._read_schema(step, path, key)
            if (gate := step.entry("gate")) and (forms := gate[1].entry("data_schemas")):
                for choice in forms[1].entries or ():
                    self._read_schema(forms[1], (*path, "gate", "data_schemas"), choice)

    def locate(self, found: Diagnostic) -> Diagnostic:
        """With a span, in the file in which its cause was written."""
        place = found.place
        if found.span or not (place and (self._prompts or self._schemas)):
            return self._document.locate(found)
        if source := self._prompts.get(place.path):
            key = Place((*place.path[:-1], "prompt_file"))
            if not place.offsets:
                return self._document.locate(replace(found, place=key))
            span = source.span(*place.offsets)
            return replace(found, place=key, span=span, file=str(source.path))
        for length in range(len(place.path), 0, -1):
            if spot := self._schemas.get(place.path[:length]):
                inner = replace(place, path=(*spot.path, *place.path[length:]))
                return self._in(spot.document, replace(found, place=inner))
        return self._document.locate(found)

    def holder_of(self, found: Diagnostic) -> Document:
        """Where a comment can silence it. A prompt file has none."""
        documents = (spot.document for spot in self._schemas.values()) if found.file else ()
        return next((d for d in documents if str(d.source.path) == found.file), self._document)

    def _in(self, document: Document, found: Diagnostic) -> Diagnostic:
        file = None if document is self._document else str(document.source.path)
        return replace(document.locate(found), file=file)

    def _read_prompt(self, step: Node, path: KeyPath) -> None:
        written = entry[1].value if (entry := step.entry("prompt_file")) else None
        if not (written and isinstance(written, str)):
            return
        if step.value.get("execution", "agent") not in ("agent", "auto"):
            return
        if step.entry("prompt"):
            message = f"Step '{path[-1]}': 'prompt_file' is not allowed beside 'prompt'"
            self.faults.append(
                at_key(Code.KEY_NOT_ALLOWED, path, "prompt_file", message, "Keep one.")
            )
            return
        try:
            file = self._files.find(
                written, self._document.source.path.parent / written, "prompt file"
            )
            source = self._prompts[*path, "prompt"] = self._files.source(file, "prompt file")
            step.value["prompt"] = source.text
        except RealmError as error:
            fault, place = error.diagnostic, Place((*path, "prompt_file"))
            message = f"Step '{path[-1]}': {fault.message}"
            self.faults.append(replace(fault, message=message, place=place, span=None))

    def _read_fields(self, holder: Node, path: KeyPath, key: str | int) -> None:
        """Read the files that each `$json_schema` in a short form names."""
        if self._may_refer and (entry := holder.entry(key)):
            node, inside = entry[1], (*path, key)
            self._read_schema(node, inside, "$json_schema")
            for name in [*(node.entries or ()), *([0] if node.items else [])]:
                if name != "$json_schema":
                    self._read_fields(node, inside, name)

    def _read_schema(self, holder: Node, path: KeyPath, key: str) -> None:
        entry = holder.entry(key)
        if entry and self._may_refer and has_file_refs(entry[1].value):
            holder.value[key] = entry[1].value  # Under an alias, it has been replaced once.
            bundle = Bundle(Spot(self._document, (*path, key)), self._files)
            holder.value[key] = bundle.schema
            self._schemas |= {(*path, key, *at): spot for at, spot in bundle.spots.items()}
            self.faults += (self._in(*fault) for fault in bundle.faults)
