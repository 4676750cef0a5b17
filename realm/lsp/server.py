"""Answers an editor: it turns the protocol's messages into questions to the compiler, and back."""

import asyncio
import gc
from collections.abc import Callable, Generator, Iterable
from functools import cache, reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method
from pygls.uris import to_fs_path

from realm.lsp import navigation
from realm.lsp.completion import offers_at
from realm.lsp.edits import Edit
from realm.lsp.fixes import fix_for
from realm.lsp.half_typed import readable
from realm.lsp.outline import flattened, symbols_in
from realm.lsp.positions import Positions
from realm.lsp.renaming import renamed
from realm.lsp.workspace import Spot, Workspace, spot_of
from realm_compiler.files.project import real_path
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, RealmError
from realm_grammar.source import Site, Source

_BURST_SECONDS = 0.002
"""Edits that are already on their way are taken in before a check."""
_QUIET_SECONDS = 1
_MOST_DIAGNOSTICS, _MOST_FIXES = 1000, 5
_WATCHED = "**/*.{yaml,yml,json,md,txt,j2,lock}"


class _Protocol(LanguageServerProtocol):
    @lsp_method(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: Any) -> Generator[Any, Any, None]:
        """pygls would apply the change to its own lines, and alter its range to fit them."""
        yield self.fm.features[lsp.TEXT_DOCUMENT_DID_CHANGE], (params,), None


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("realm", version("realm-workflows"), protocol_cls=_Protocol)
        self._files, self._positions = Workspace(), Positions()
        self._open: dict[Path, lsp.VersionedTextDocumentIdentifier] = {}
        self._published: dict[Path, list[lsp.Diagnostic]] = {}
        self.was_shut_down = False
        self._edited: set[Path] = set()
        self._next: asyncio.TimerHandle | None = None
        quick_fixes = lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix])
        triggers = lsp.CompletionOptions(trigger_characters=[".", "|", "[", "{", "'"])
        self._on(lsp.INITIALIZE, self._begin)
        self._on(lsp.INITIALIZED, self._watch_files)
        self._on(lsp.SHUTDOWN, lambda _: setattr(self, "was_shut_down", True))
        self._on(lsp.TEXT_DOCUMENT_DID_OPEN, self._opened)
        self._on(lsp.TEXT_DOCUMENT_DID_CHANGE, self._changed)
        self._on(lsp.TEXT_DOCUMENT_DID_CLOSE, self._closed)
        self._on(lsp.TEXT_DOCUMENT_DID_SAVE, self._disk_changed)
        self._on(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._disk_changed)
        self._on(lsp.TEXT_DOCUMENT_COMPLETION, self._complete, triggers)
        self._on(lsp.TEXT_DOCUMENT_HOVER, self._hover)
        self._on(lsp.TEXT_DOCUMENT_DEFINITION, self._definition)
        self._on(lsp.TEXT_DOCUMENT_REFERENCES, self._references)
        self._on(lsp.TEXT_DOCUMENT_PREPARE_RENAME, self._prepare_rename)
        self._on(lsp.TEXT_DOCUMENT_RENAME, self._rename)
        self._on(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL, self._outline)
        self._on(lsp.TEXT_DOCUMENT_CODE_ACTION, self._quick_fixes, quick_fixes)

    def _on(self, method: str, handle: Callable[[Any], object], options: object = None) -> None:
        def handler(params: Any) -> object:  # pygls marks it, and a method takes no marks.
            try:
                return handle(params)
            except RealmError as error:
                raise JsonRpcException(str(error), lsp.LSPErrorCodes.RequestFailed) from None

        self.feature(method, options)(handler)

    def _begin(self, _params: object) -> None:
        self._positions = Positions(
            lsp.PositionEncodingKind(self.workspace.position_encoding).value
        )
        uris = [*self.workspace.folders, *filter(None, [self.workspace.root_uri])]
        self._files.folders = [_path_of(uri) for uri in uris]

    def _watch_files(self, _params: object) -> None:
        abilities = self.client_capabilities.workspace
        if getattr(abilities and abilities.did_change_watched_files, "dynamic_registration", False):
            options = {"watchers": [{"globPattern": _WATCHED}]}
            watching = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.client_register_capability(lsp.RegistrationParams([watching]))

    def _opened(self, params: lsp.DidOpenTextDocumentParams) -> None:
        it = params.text_document
        self._set_text(lsp.VersionedTextDocumentIdentifier(it.version, it.uri), it.text)

    def _changed(self, params: lsp.DidChangeTextDocumentParams) -> None:
        text = self._files.texts.get(_path_of(params.text_document.uri), "")
        self._set_text(
            params.text_document, reduce(self._positions.changed, params.content_changes, text)
        )

    def _set_text(self, document: lsp.VersionedTextDocumentIdentifier, text: str) -> None:
        if not document.uri.startswith(("file:", "untitled:")):
            return  # As in a diff, whose other files are not where it says.
        file = _path_of(document.uri)
        self._open[file], self._files.texts[file] = document, text
        self._edited.add(file)
        self._soon(_BURST_SECONDS, self._publish)

    def _closed(self, params: lsp.DidCloseTextDocumentParams) -> None:
        self._files.texts.pop(_path_of(params.text_document.uri), None)
        self._soon(_BURST_SECONDS, self._publish)

    def _disk_changed(self, _params: object) -> None:
        self._files.forget_disk()
        self._soon(_BURST_SECONDS, self._publish)

    def _soon(self, seconds: float, do: Callable[[], object]) -> None:
        if self._next:
            self._next.cancel()
        self._next = asyncio.get_running_loop().call_later(seconds, do)

    def _publish(self) -> None:
        files = self._files
        workflows = list(dict.fromkeys(it for file in files.texts for it in files.readers_of(file)))
        found = files.diagnostics(workflows)
        files.keep_only(workflows)
        for file in sorted({*found, *self._published}, key=lambda it: it not in self._edited):
            faults = found.get(file, [])[:_MOST_DIAGNOSTICS]
            source = self._source(file) if faults else Source(file, "")
            shown = [self._shown(source, fault) for fault in faults]
            is_answer = file in self._edited and file in found
            if is_answer or shown != self._published.get(file, []):
                version = self._open[file].version if file in files.texts else None
                report = lsp.PublishDiagnosticsParams(self._uri(file), shown, version)
                self.text_document_publish_diagnostics(report)
            self._published[file] = shown
        self._published = {file: shown for file, shown in self._published.items() if shown}
        self._edited.clear()
        self._soon(_QUIET_SECONDS, gc.collect)

    def _shown(self, source: Source, found: Diagnostic) -> lsp.Diagnostic:
        is_error = found.severity == "error"
        return lsp.Diagnostic(
            self._positions.range_of(source, found.span or WHOLE_FILE),
            f"{found.message}\n{found.hint}".rstrip(),
            lsp.DiagnosticSeverity.Error if is_error else lsp.DiagnosticSeverity.Warning,
            code=str(found.code),
            source="realm",
        )

    def _complete(self, params: lsp.CompletionParams) -> lsp.CompletionList:
        source, offset = self._cursor(params)
        offers, start, end = offers_at(self._files, source, offset)
        replaced = self._positions.range_of(source, source.span(start, end))
        items = [
            lsp.CompletionItem(
                offer.label,
                kind=offer.kind,
                detail=offer.detail or None,
                sort_text=f"{number:05}",
                text_edit=lsp.TextEdit(replaced, offer.text or offer.label),
            )
            for number, offer in enumerate(offers)
        ]
        return lsp.CompletionList(is_incomplete=False, items=items)

    def _hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        if not (found := navigation.explanation(self._files, *self._cursor(params))):
            return None
        text = lsp.MarkupContent(lsp.MarkupKind.PlainText, found[0])
        return lsp.Hover(text, self._location(found[1]).range)

    def _definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        spot = navigation.definition(self._files, *self._cursor(params))
        return self._location(spot) if spot else None

    def _step_at(self, params: Any) -> tuple[Site, Spot] | None:
        self._files.forget_disk()  # Not every client tells of a new caller.
        found = navigation.mention_at(self._files, *self._cursor(params))
        return (step, found[1]) if found and (step := found[0].step) else None

    def _references(self, params: lsp.ReferenceParams) -> list[lsp.Location]:
        found = self._step_at(params)
        uses = navigation.references(self._files, found[0]) if found else {}
        wanted = params.context.include_declaration
        return self._locations(spot for spot, is_key in uses.items() if wanted or not is_key)

    def _prepare_rename(
        self, params: lsp.PrepareRenameParams
    ) -> lsp.PrepareRenamePlaceholder | None:
        if not (found := self._step_at(params)):
            return None
        return lsp.PrepareRenamePlaceholder(self._location(found[1]).range, str(found[0].keys[-1]))

    def _rename(self, params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
        found = self._step_at(params)
        return self._edit(renamed(self._files, found[0], params.new_name)) if found else None

    def _outline(
        self, params: lsp.DocumentSymbolParams
    ) -> list[lsp.DocumentSymbol] | list[lsp.SymbolInformation]:
        source = self._source(_path_of(params.text_document.uri))
        document = readable(source) if self._files.is_workflow(source.path) else None
        root = document and document.root
        symbols = symbols_in(root, source, self._positions) if root else []
        abilities = self.client_capabilities.text_document
        taken = abilities and abilities.document_symbol
        if taken and taken.hierarchical_document_symbol_support:
            return symbols
        return list(flattened(symbols, params.text_document.uri))

    def _quick_fixes(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        source, asked = self._source(_path_of(params.text_document.uri)), params.range
        here = [
            (workflow, found)
            for workflow in self._files.readers_of(source.path)
            for found in self._files.checked(workflow).diagnostics
            if (spot := spot_of(workflow, found)).file == source.path
            and asked.start.line < spot.span.end_line
            and spot.span.line <= asked.end.line + 1
        ]
        fixes = ((fix_for(self._files, workflow, it), it) for workflow, it in here[:_MOST_FIXES])
        return [
            lsp.CodeAction(
                title,
                lsp.CodeActionKind.QuickFix,
                [self._shown(source, found)],
                edit=self._edit(list(edits)),
            )
            for (title, edits), found in {fix: found for fix, found in fixes if fix}.items()
        ]

    def _edit(self, edits: list[Edit]) -> lsp.WorkspaceEdit:
        changes: dict[str, list[lsp.TextEdit]] = {}
        for edit, at in zip(edits, self._locations(edit.spot for edit in edits), strict=True):
            changes.setdefault(at.uri, []).append(lsp.TextEdit(at.range, edit.text))
        return lsp.WorkspaceEdit({**changes})

    def _cursor(self, params: Any) -> tuple[Source, int]:
        source = self._source(_path_of(params.text_document.uri))
        return source, self._positions.offset_in(source, params.position)

    def _location(self, spot: Spot) -> lsp.Location:
        return self._locations([spot])[0]

    def _locations(self, spots: Iterable[Spot]) -> list[lsp.Location]:
        source = cache(self._source)
        return [
            lsp.Location(self._uri(file), self._positions.range_of(source(file), span))
            for file, span in spots
        ]

    def _source(self, file: Path) -> Source:
        return self._files.source(file) or Source(file, "")

    def _uri(self, file: Path) -> str:
        """As the client spells it, if it has opened the file."""
        return self._open[file].uri if file in self._open else file.as_uri()


def _path_of(uri: str) -> Path:
    """A text that has no file yet is taken for a workflow file in the current folder."""
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return real_path(Path(path.replace("\0", "") if path else f"{quote(uri, safe='')}.yaml"))
