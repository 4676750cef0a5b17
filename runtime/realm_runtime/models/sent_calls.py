"""Finds the calls that a model meant in what a server sent, however it cut or repeated them."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise

from realm_grammar.values import Json, JsonObject, compact, parse_json
from realm_runtime.models.conversation import ToolCall

_PLACEHOLDER = re.compile(r"\A\s*(?:(?:\{\s*\}|null)\s*)*")
_DECODER = json.JSONDecoder()


def distinct_calls(sent: Iterable[ToolCall], taken: Collection[str] = ()) -> tuple[ToolCall, ...]:
    """A repeat of an id and a name, with no other arguments, is left out.

    A missing or used id is replaced.
    """
    kept = list[ToolCall]()
    for call in sent:
        for at, earlier in enumerate(kept):
            is_alike = call.id and (call.id, call.name) == (earlier.id, earlier.name)
            if is_alike and (fuller := _fuller(earlier.arguments, call.arguments)) is not None:
                kept[at] = replace(earlier, arguments=fuller)
                break
        else:
            kept.append(call)
    used, calls = set(taken), []
    # Mistral's chat templates take only ids of nine letters and digits.
    fresh = (name for number in count(1) if (name := f"call{number:05}") not in used)
    for call in kept:
        calls.append(call if call.id and call.id not in used else replace(call, id=next(fresh)))
        used.add(calls[-1].id)
    return tuple(calls)


def joined(pieces: Iterable[str]) -> str:
    """A piece may end between the halves of a surrogate pair."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def arguments_in(pieces: Sequence[Json]) -> Json:
    """Return the one object that the pieces spell, or else their text."""
    texts = [
        each if isinstance(each, str) else compact(each) for each in pieces if each is not None
    ]
    texts = list(filter(None, texts))
    whole = joined(texts)
    if (plain := _object_in(whole)) is not None:
        return plain
    while texts and _PLACEHOLDER.fullmatch(texts[0]):
        del texts[0]
    readings = [joined(texts)]
    # Each piece may hold all that came before it, and so may one that begins again.
    if all(later.startswith(earlier) for earlier, later in pairwise(texts)):
        readings += texts[-1:]
    for at in range(1, len(texts)):
        if texts[at].lstrip()[:1] == "{" and (rest := joined(texts[at:])).startswith(
            joined(texts[:at])
        ):
            readings.append(rest)
    found = (_only_object(reading) for reading in readings)
    return next((each for each in found if each is not None), whole)


def _object_in(text: str) -> JsonObject | None:
    try:
        value = parse_json(text.strip() or "{}")
        value = parse_json(value) if isinstance(value, str) else value  # It was encoded twice.
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _only_object(text: str) -> JsonObject | None:
    """It may stand there several times, and beside empty ones."""
    objects: list[JsonObject] = []
    while text := _PLACEHOLDER.sub("", text):
        try:
            end = _DECODER.raw_decode(text)[1]
        except (ValueError, RecursionError):
            return None
        if (value := _object_in(text[:end])) is None or value not in (objects or [value]):
            return None
        objects, text = [value], text[end:]
    return objects[0] if objects else {}


@dataclass(slots=True)
class _Call:
    index: Json
    id: str = ""
    name: str = ""
    pieces: list[Json] = field(default_factory=list)
    extra: JsonObject = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        last = next((each for each in reversed(self.pieces) if str(each).strip()), "")
        return str(last).rstrip().endswith("}") and isinstance(arguments_in(self.pieces), dict)


class StreamedCalls:
    """Puts the `tool_calls` fragments of a Chat Completions stream together.

    Neither `index` nor `id` can be relied on: each may be missing, the same for all calls, or new
    in every fragment. So only a name begins a call.
    """

    def __init__(self, fragments: Sequence[JsonObject], tools: Collection[str]) -> None:
        self._tools, self._calls = tools, list[_Call]()
        ids = [fragment.get("id") for fragment in fragments]
        self._has_passing_ids = _has_new_id_within_a_call(fragments)
        self._has_no_id_twice = all(ids) and len(set(ids)) == len(ids)
        named = (each for each in fragments if (each.get("function") or {}).get("name"))
        self._named_indexes = {each.get("index") for each in named}
        for fragment in fragments:
            self._add(fragment)

    def whole(self) -> list[JsonObject]:
        kept: list[tuple[_Call, Json]] = []
        for call in self._calls:
            arguments = arguments_in(call.pieces)
            for at, (earlier, had) in enumerate(kept):
                is_named_late = (
                    call.id and not earlier.id and (earlier.name, had) == (call.name, arguments)
                )
                is_same = is_named_late or self._is_same(earlier, call)
                fuller = _fuller(had, arguments) if is_same else None
                if fuller is None and _has_grown(earlier, call, had, arguments):
                    fuller = arguments
                if fuller is not None:
                    kept[at] = replace(earlier, extra=call.extra | earlier.extra), fuller
                    break
            else:
                kept += [(call, arguments)] if call.name or arguments else []
        return [
            {"id": call.id, "function": {"name": call.name or None, "arguments": sent}} | call.extra
            for call, sent in kept
        ]

    def _add(self, fragment: JsonObject) -> None:
        index, given_id, function = (
            fragment.get("index"),
            fragment.get("id"),
            fragment.get("function"),
        )
        name, piece = (function or {}).get("name") or "", (function or {}).get("arguments") or ""
        call = self._continued(index, given_id, name, piece)
        if call is None or (name and call.name and self._begins(call, given_id, name, piece)):
            self._calls.append(call := _Call(index))
        call.id = call.id or given_id or ""
        call.name = self._longer_name(call, name) or call.name or name
        call.pieces.append(piece)
        call.extra |= {key: fragment[key] for key in ("extra_content",) if fragment.get(key)}

    def _continued(self, index: Json, given_id: str | None, name: str, piece: Json) -> _Call | None:
        """Return the call that a fragment belongs to, unless it begins one."""
        at_index = [call for call in self._calls if call.index == index]
        if by_id := [call for call in at_index or self._calls if given_id and call.id == given_id]:
            is_more = not name or (piece and not by_id[-1].is_whole)
            return by_id[-1] if at_index or is_more else None
        if at_index:
            return at_index[-1]
        return None if index in self._named_indexes or not self._calls else self._calls[-1]

    def _begins(self, call: _Call, given_id: str | None, name: str, piece: Json) -> bool:
        """Say whether a fragment with a name is another call, and not more of this one."""
        has_other_id = given_id and call.id not in ("", given_id) and not self._has_passing_ids
        # With a new id on each fragment, a call's head looks like a call without arguments.
        may_be_head = self._has_no_id_twice and name == call.name and not any(call.pieces)
        if has_other_id and not (may_be_head and piece):
            return True
        if name != call.name:
            return not self._longer_name(call, name)
        return str(piece).lstrip()[:1] in ("", "{") and call.is_whole

    def _longer_name(self, call: _Call, piece: str) -> str | None:
        """A name may come in pieces too, before any argument."""
        if not (call.name and piece) or piece == call.name or any(call.pieces):
            return None
        names = (call.name + piece, *([piece] if call.name not in self._tools else ()))
        longer = (name for name in names if name.startswith(call.name))
        return next((name for name in longer if any(t.startswith(name) for t in self._tools)), None)

    def _is_same(self, one: _Call, other: _Call) -> bool:
        """Two calls that only look alike have two ids or, where ids say nothing, two indexes."""
        if self._has_passing_ids or not (one.id or other.id):
            return (one.index, one.name) == (other.index, other.name)
        return one.name == other.name and other.id in ("", one.id)


def _has_new_id_within_a_call(fragments: Sequence[JsonObject]) -> bool:
    seen = set[Json]()
    for earlier, fragment in pairwise(fragments):
        seen.add(earlier.get("id"))
        function = fragment.get("function") or {}
        piece = str(function.get("arguments") or "")
        goes_on = not function.get("name") or (piece and not re.match(r'\s*("?\{|null)', piece))
        is_new = fragment.get("id") and fragment["id"] not in seen and earlier.get("id")
        if goes_on and is_new and fragment.get("index") == earlier.get("index"):
            return True
    return False


def _has_grown(earlier: _Call, call: _Call, had: Json, has: Json) -> bool:
    """Some servers close the arguments so far into a whole object, in each fragment."""
    is_one = call.id and (earlier.id, earlier.index, earlier.name) == (
        call.id,
        call.index,
        call.name,
    )
    return bool(is_one) and compact(has).startswith(compact(had).rstrip('"]}'))


def _fuller(one: Json, other: Json) -> Json:
    """Return the arguments that complete the others. It is None if they are of two calls."""
    for part, whole in ((one, other), (other, one)):
        begun = isinstance(part, str) and compact(whole).replace(" ", "")
        if part in ({}, whole) or (begun and begun.startswith(part.replace(" ", ""))):
            return whole
    return None
