"""Keeps secrets out of what a template shows, while its tests see true values."""

import re
from collections.abc import Callable, Iterator
from typing import Self

from realm_grammar.templates.filters import FilterSpec, IllTyped
from realm_grammar.templates.text import as_text
from realm_grammar.values import Json

LEAVES_TEXT_WHOLE = frozenset(
    {"default", "first", "last", "limit", "pluck", "compact", "flatten", "sort", "unique"}
    | {"count", "sum"}
)
"""After these filters, a secret can still be found when it is shown."""

_STAND_IN = re.compile("[\ud800-\udfff]")


class _Veiled(str):
    """The true result of rewriting a secret, and what is shown for it."""

    shown: str

    def __new__(cls, true: str, shown: str) -> Self:
        veiled = super().__new__(cls, true)
        veiled.shown = shown
        return veiled


class Hiding:
    def __init__(self, hide: Callable[[Json], Json]) -> None:
        """`hide` puts one lone surrogate for each secret: no data has one, no filter cuts one."""
        self._hide = hide
        self._has_veiled = False

    def shown(self, value: Json) -> Json:
        return self._hide(_as_shown(value) if self._has_veiled else value)

    def joined(self, true: str, left: Json, right: Json) -> str:
        if not self._has_veiled:
            return true
        return self._veiled(true, as_text(_as_shown(left)) + as_text(_as_shown(right)))

    def filtered(
        self, true: Json, spec: FilterSpec, inputs: list[Json], apply: Callable[..., Json]
    ) -> Json:
        """A filter's true result, which shows as its result for the hidden inputs."""
        kinds = ("text", *spec.arguments)
        hidden = [
            self.shown(value) if kind in ("text", "nonempty") else value
            for kind, value in zip(kinds, inputs, strict=False)
        ]
        if hidden == inputs:
            return true
        try:
            shown = apply(*hidden)
        except IllTyped:
            # It is no longer a number or a date.
            shown = as_text(hidden[0])
        if isinstance(true, str):
            return self._veiled(true, shown)
        return list(self._pieces(true, shown if isinstance(shown, list) else [shown]))

    def _pieces(self, true: list[str], shown: list[str]) -> Iterator[str]:
        """Where `split` cut a secret, the surplus pieces show as its stand-in."""
        surplus, at, stand_in = len(true) - len(shown), 0, ""
        for piece in true:
            upcoming = shown[at] if at < len(shown) else None
            marks = _STAND_IN.findall(upcoming or "")
            if upcoming is None or (surplus > 0 and stand_in and upcoming != piece and not marks):
                surplus -= 1
                yield self._veiled(piece, stand_in)
            else:
                at, stand_in = at + 1, marks[-1] if marks else stand_in
                yield self._veiled(piece, upcoming)

    def _veiled(self, true: str, shown: str) -> str:
        if true == shown:
            return shown
        self._has_veiled = True
        return _Veiled(true, shown)


def _as_shown(value: Json) -> Json:
    """Templates make lists but no maps, so no map holds veiled text."""
    if isinstance(value, list):
        return list(map(_as_shown, value))
    return value.shown if isinstance(value, _Veiled) else value
