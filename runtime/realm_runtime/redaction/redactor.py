"""Replaces secrets in text and in JSON values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json
from realm_runtime.redaction.escapes import to_bytes
from realm_runtime.redaction.parts import declared_parts, environment_parts
from realm_runtime.redaction.search import Hit, Owner, Search
from realm_runtime.redaction.spellings import spellings

MASK = "[REDACTED]"

_MASK = MASK.encode()
_BLOT = b"\xff" * len(_MASK)
_NEAR_A_MASK = 512
_MOST_PASSES = 4


class Redactor:
    """Threads may share it. The search is built on first use."""

    def __init__(
        self, secrets: Mapping[str, str], declared: Mapping[str, str] = MappingProxyType({})
    ) -> None:
        """Both map a name to a value: the environment's, and those that a project declares."""
        self._secrets, self._declared = dict(secrets), dict(declared)

    def text(self, text: str) -> str:
        data = to_bytes(text)
        if not (hits := self._hits(data)):
            return text
        for _ in range(_MOST_PASSES):
            kept = list(_between(data, hits))
            data = _MASK.join(kept)
            # A mask that cuts an escape in two changes how the text beside it reads.
            if not self._hits(_MASK.join(map(_ends, kept))) or not (hits := self._hits(data)):
                break
        return data.decode("utf-8", "surrogatepass")

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return self._object(value)
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if _is_number(value) and (hidden := self.text(str(value))) != str(value):
            return hidden
        return value

    def diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        return replace(
            diagnostic,
            message=self.text(diagnostic.message),
            hint=self.text(diagnostic.hint),
            details={key: self.value(item) for key, item in diagnostic.details.items()},
        )

    def names_in(self, value: Json, *, declared_only: bool = False) -> list[str]:
        """The names of the secrets that `value` holds, sorted."""
        if declared_only and not self._declared:
            return []
        owners = {owner for text in _texts(value) for _, _, owner in self._hits(to_bytes(text))}
        return sorted({owner.name for owner in owners if owner.declared or not declared_only})

    def _object(self, value: Mapping[str, Json]) -> dict[str, Json]:
        """Keys that become the same are numbered, so that no entry is lost."""
        hidden: dict[str, Json] = {}
        number = 1
        for key, item in value.items():
            shown = masked = self.text(key)
            while shown in hidden or (shown != key and shown in value):
                number += 1
                shown = f"{masked} ({number})"
            hidden[shown] = self.value(item)
        return hidden

    def _hits(self, data: bytes) -> list[Hit]:
        return self._search.hits(_blotted(data))

    @cached_property
    def _search(self) -> Search:
        owned = [(Owner(n, False), environment_parts(v)) for n, v in self._secrets.items()]
        owned += [(Owner(n, True), declared_parts(v)) for n, v in self._declared.items()]
        return Search(
            (_blotted(spelling), owner)
            for owner, parts in owned
            for spelling in set().union(*map(spellings, parts))
        )


def _blotted(data: bytes) -> bytes:
    """Masks become bytes that no text holds, so that nothing is found in one."""
    return data.replace(_MASK, _BLOT)


def _between(data: bytes, hits: list[Hit]) -> Iterator[bytes]:
    """The text before, between and after the hits, cut between characters."""
    done = 0
    for start, end, _ in sorted(hits):
        while _is_inside_a_character(data, start):
            start -= 1
        while _is_inside_a_character(data, end):
            end += 1
        if start >= done:
            yield data[done:start]
        done = max(done, end)
    yield data[done:]


def _is_inside_a_character(data: bytes, position: int) -> bool:
    return position < len(data) and data[position] & 0xC0 == 0x80


def _ends(piece: bytes) -> bytes:
    if len(piece) <= 2 * _NEAR_A_MASK:
        return piece
    return piece[:_NEAR_A_MASK] + _MASK + piece[-_NEAR_A_MASK:]


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from value
        yield from _texts(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) or _is_number(value):
        yield str(value)
