"""An editor's side of `realm lsp`. In a text, `‸` is the cursor."""

import asyncio
from urllib.parse import unquote

from lsprotocol import types as lsp

HEAD = "id: sample\nname: Sample\nversion: 1\n"


class Editor:
    def __init__(self, client, folder, encoding):
        self.client, self.folder, self.texts = client, folder, {}
        self._codec, self._size = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}[encoding]

    def uri(self, name):
        return (self.folder / name).as_uri()

    def save(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def type(self, text, name="workflow.yaml"):
        """Gives the cursor's place, as the keyword arguments of a request."""
        uri, plain = self.uri(name), text.replace("‸", "")
        if name in self.texts:
            self.change(lsp.TextDocumentContentChangeWholeDocument(plain), name)
        else:
            item = lsp.TextDocumentItem(uri, "yaml", 1, plain)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[name] = plain
        *above, line = text.partition("‸")[0].split("\n")
        position = lsp.Position(len(above), len(line.encode(self._codec, "replace")) // self._size)
        return {"text_document": lsp.TextDocumentIdentifier(uri), "position": position}

    def change(self, change, name="workflow.yaml"):
        document = lsp.VersionedTextDocumentIdentifier(2, self.uri(name))
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))

    def close(self, name):
        del self.texts[name]
        document = lsp.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(document))

    async def faults(self, name="workflow.yaml", count=None):
        """Each one's code and marked text, once the file has been reported with that many."""
        async with asyncio.timeout(20):
            while (found := self.client.diagnostics.get(self.uri(name))) is None or count not in (
                None,
                len(found),
            ):
                await asyncio.sleep(0.005)
        self.latest = self.client.diagnostics.pop(self.uri(name))
        return [(each.code, self.marked(name, each.range)) for each in found]

    def text_of(self, name):
        return self.texts[name] if name in self.texts else (self.folder / name).read_text()

    def _offset(self, name, at):
        lines = self.text_of(name).split("\n")
        before = lines[at.line].encode(self._codec)[: at.character * self._size].decode(self._codec)
        return sum(len(line) + 1 for line in lines[: at.line]) + len(before)

    def marked(self, name, stretch):
        start, end = (self._offset(name, at) for at in (stretch.start, stretch.end))
        return self.text_of(name)[start:end]

    def name_of(self, uri):
        return unquote(uri.removeprefix(f"{self.folder.as_uri()}/"))

    def edited(self, name, edits):
        text = self.text_of(name)
        for edit in sorted(edits, key=lambda it: it.range.start, reverse=True):
            start, end = (self._offset(name, at) for at in (edit.range.start, edit.range.end))
            text = text[:start] + edit.new_text + text[end:]
        return text

    def applied(self, edit):
        names = {self.name_of(uri): edits for uri, edits in edit.changes.items()}
        return {name: self.edited(name, edits) for name, edits in names.items()}
