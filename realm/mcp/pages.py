"""Keeps a reply within what clients show whole. What is longer is read in pages."""

import json
import secrets
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from realm_grammar.values import Json, JsonObject, compact, well_formed

MAX_REPLY_SIZE = 18_000
_PAGE_SIZE = 16_000
_MOST_KEPT_CHARS = 64_000_000
_START_CHARS = 300
_LEAST_PART_SIZE = 1500
HINT = "A value that is given as {'paged': …} is too long for one reply: read_page has it."


def size_of(value: Json) -> int:
    """Count bytes, as clients do, of the JSON once a client has put it into JSON of its own."""
    return len(json.dumps(compact(value), ensure_ascii=False).encode(errors="replace"))


@dataclass(frozen=True, slots=True)
class Paged:
    pages: list[str]
    is_json: bool


class Pages:
    """The oldest texts are forgotten first. Threads may share it."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Paged] = OrderedDict()
        self._chars, self._lock = 0, threading.Lock()

    def get(self, ref: str) -> Paged | None:
        return self._kept.get(ref)

    def keep(self, value: Json) -> JsonObject:
        """Return what stands in the value's place. The value must have been redacted."""
        text = well_formed(value if isinstance(value, str) else compact(value))
        ref, paged = secrets.token_hex(6), Paged(list(_cut(text)), not isinstance(value, str))
        with self._lock:
            while self._kept and self._chars + len(text) > _MOST_KEPT_CHARS:
                self._chars -= sum(map(len, self._kept.popitem(last=False)[1].pages))
            self._kept[ref] = paged
            self._chars += len(text)
        return {"paged": {"ref": ref, "pages": len(paged.pages), "characters": len(text)}}

    def fitted(self, reply: JsonObject) -> JsonObject:
        """Page the largest values until the reply fits, and what to do next only at the last."""
        if size_of(reply) <= MAX_REPLY_SIZE:
            return reply
        kind, reply = type(reply), json.loads(well_formed(compact(reply))) | {"paging": HINT}
        for spared in (("next_actions",), ()):
            while size_of(reply) > MAX_REPLY_SIZE and self._page_largest(reply, spared):
                pass
        return kind(reply)

    def _page_largest(self, fields: JsonObject, spared: Collection[str]) -> bool:
        holder: Json = fields
        key, size = _largest(fields, spared)
        # Where one part is most of a value, only that part goes.
        while isinstance(value := holder[key], dict | list) and value:
            inner, inner_size = _largest(value, ())
            if inner_size < max(size / 2, _LEAST_PART_SIZE):
                break
            holder, key, size = value, inner, inner_size
        if size < _START_CHARS:
            return False
        start = (
            {"start": value[:_START_CHARS]} if isinstance(value, str) and size > _PAGE_SIZE else {}
        )
        holder[key] = {"paged": self.keep(value)["paged"] | start}
        return True


def _largest(value: Json, spared: Collection[str]) -> tuple[Json, int]:
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    sizes = ((key, size_of(part)) for key, part in parts if key not in spared)
    return max(sizes, key=lambda each: each[1])


def _cut(text: str) -> Iterator[str]:
    at = 0
    while at < len(text):
        page = text[at : at + _PAGE_SIZE]
        while (size := size_of(page)) > _PAGE_SIZE:
            page = page[: len(page) * _PAGE_SIZE // size - 1]
        # A page ends with a line, unless that would leave much of it empty.
        line_end = page.rfind("\n", len(page) * 9 // 10) + 1
        page = page[:line_end] if line_end and at + len(page) < len(text) else page
        at += len(page)
        yield page
