"""Keeps secrets out of what a template shows, while its tests see true values."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from realm_grammar.evaluation.filters import OWN_FILTERS
from realm_grammar.evaluation.spec import IllTyped
from realm_grammar.evaluation.text import RenderLimit, as_text
from realm_grammar.expressions import json_type
from realm_grammar.values import Json, JsonObject

COUNTS = frozenset({"count", "length", "wordcount"})
_MOVE_VALUES = frozenset(
    {"default", "first", "last", "limit", "pluck", "compact", "flatten", "sort", "unique", "safe"}
    | {"map", "select", "reject", "selectattr", "rejectattr", "min", "max", "batch", "groupby"}
    | {"items", "values", "dictsort"}
)
"""After these, a secret can still be found when it is shown."""
_MOVE_ITEMS = frozenset({"list", "reverse", "[:]", "+", "*"})
"""The same, unless they are given text or a number."""

_STAND_IN = re.compile("[\ud800-\udfff]")


class _Veiled:
    """The true result of rewriting a secret, and what is shown for it."""

    shown: str


_VEILED: dict[type, Any] = {kind: type("Veiled", (kind, _Veiled), {}) for kind in (str, int, float)}


class Hiding:
    def __init__(self, hide: Callable[[Json], Json]) -> None:
        """`hide` puts one lone surrogate for each secret: no data has one, no filter cuts one."""
        self._hide = hide
        self._has_veiled = False

    def shown(self, value: Json) -> Json:
        return self._hide(_as_shown(value) if self._has_veiled else value)

    def joined(self, true: str, *parts: Json) -> Json:
        if not self._has_veiled:
            return true
        return self.veiled(true, "".join(as_text(_as_shown(part)) for part in parts))

    def filtered(
        self, true: Json, name: str, value: Json, named: JsonObject, apply: Callable[..., Json]
    ) -> Json:
        """A filter's true result, which shows as its result for the hidden inputs."""
        if name in COUNTS or name in _MOVE_VALUES:
            return true
        if name in ("int", "float") and json_type(true) != "number":
            return true  # It is the default, as it was given.
        if name in _MOVE_ITEMS and isinstance(true, list) and not isinstance(value, str):
            return true
        inputs = [value, *named.values()]
        # A total is true, as a count is, unless it would undo the hiding of what it adds.
        if name == "sum" and "start" not in named and _as_shown(value) == value:
            return true
        own = OWN_FILTERS.get(name)
        hidden = [
            each if own and own.parameters.get(key) in ("count", "places") else self.shown(each)
            for key, each in zip(["", *named], inputs, strict=True)
        ]
        if hidden == inputs:
            return true
        marks = "".join(dict.fromkeys(_STAND_IN.findall(as_text(hidden))))
        try:
            shown = apply(hidden[0], dict(zip(named, hidden[1:], strict=True)))
        except (IllTyped, RenderLimit):
            # It is no longer a number or a date.
            shown = as_text(hidden[0]) if own and name != "sum" else marks
        is_marked = isinstance(true, str | list) and _STAND_IN.search(as_text(shown))
        if not own and shown != true and not is_marked:
            shown = marks
        if not isinstance(true, list):
            return self.veiled(true, as_text(shown))
        if name == "range":
            return [self.veiled(each, marks) for each in true]
        return list(self._pieces(true, shown if isinstance(shown, list) else [shown]))

    def _pieces(self, true: list[str], shown: list[str]) -> Iterator[str]:
        """Where `split` cut a secret, the surplus pieces show as its stand-in."""
        surplus, at, stand_in = len(true) - len(shown), 0, ""
        for piece in true:
            upcoming = shown[at] if at < len(shown) else None
            marks = _STAND_IN.findall(upcoming or "")
            if upcoming is None or (surplus > 0 and stand_in and upcoming != piece and not marks):
                surplus -= 1
                yield self.veiled(piece, stand_in)
            else:
                at, stand_in = at + 1, marks[-1] if marks else stand_in
                yield self.veiled(piece, upcoming)

    def veiled(self, true: Json, shown: str) -> Json:
        if as_text(true) == shown:
            return true
        self._has_veiled = True
        kind = next((kind for kind in _VEILED if isinstance(true, kind)), str)
        veiled = _VEILED[kind](true)
        veiled.shown = shown
        return veiled


def _as_shown(value: Json) -> Json:
    if isinstance(value, list):
        return list(map(_as_shown, value))
    if type(value) is dict:
        return {_as_shown(key): _as_shown(item) for key, item in value.items()}
    return value.shown if isinstance(value, _Veiled) else value
