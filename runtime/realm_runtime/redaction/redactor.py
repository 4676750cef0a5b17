"""Replaces secrets in text and in JSON values."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, compact
from realm_runtime.redaction.escapes import to_bytes
from realm_runtime.redaction.parts import declared_parts, environment_parts
from realm_runtime.redaction.search import Hit, Owner, Search
from realm_runtime.redaction.spellings import spellings

MASK = "[REDACTED]"

_MASK = MASK.encode()
_BLOT = b"\xff" * len(_MASK)
_NEAR_A_MASK = 512
_MOST_PASSES = 4
_LOW_SURROGATES = range(0xDC00, 0xE000)


class Redactor:
    """Threads may share it. The search is built on first use."""

    def __init__(
        self,
        secrets: Mapping[str, str],
        declared: Mapping[str, str] = MappingProxyType({}),
        settings: Mapping[str, str] = MappingProxyType({}),
        doubtful: Collection[str] = (),
    ) -> None:
        """By name: the environment's secrets, a project's, and values that only errors hide.

        The `doubtful` among the secrets are hidden only because nothing says what they are.
        """
        self._secrets, self._declared = dict(secrets), dict(declared)
        self._settings, self._doubtful = dict(settings), doubtful
        self._narrower: dict[frozenset[str], Redactor] = {frozenset(): self}

    def beside(self, public: Callable[[], Json]) -> "Redactor":
        """One to which a doubtful value is a setting if it stands in what is public anyway."""
        text = compact(public()) if self._doubtful else ""
        shown = frozenset(
            n for n in self._doubtful if compact(self._secrets[n].strip())[1:-1] in text
        )
        if shown not in self._narrower:
            secrets = {name: value for name, value in self._secrets.items() if name not in shown}
            settings = self._settings | {name: self._secrets[name] for name in shown}
            self._narrower[shown] = Redactor(secrets, self._declared, settings)
        return self._narrower[shown]

    def also(self, secrets: Mapping[str, str]) -> "Redactor":
        """Return one that hides these too."""
        return Redactor(
            self._secrets, self._declared | dict(secrets), self._settings, self._doubtful
        )

    @cached_property
    def for_errors(self) -> "Redactor":
        """One that hides settings too, as whole words."""
        return _ErrorRedactor(self, self._settings) if self._settings else self

    def text(self, text: str) -> str:
        data = to_bytes(text)
        if not (hits := self._hits(data)):
            return text
        for _ in range(_MOST_PASSES):
            kept = [text for text, _ in _cut_at(data, hits)]
            data = _MASK.join(kept)
            # A mask that cuts an escape in two changes how the text beside it reads.
            if not self._hits(_MASK.join(map(_ends, kept))) or not (hits := self._hits(data)):
                break
        return data.decode("utf-8", "surrogatepass")

    def outline(self, answer: Mapping[str, Json]) -> dict[str, Json]:
        """All that is kept of a refused answer: its first keys, of which one may be a secret."""
        return dict.fromkeys(map(self.text, list(answer)[:100]))

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {key: self.value(item) for key, item in self._with_hidden_keys(value).items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if _is_number(value) and (hidden := self.text(str(value))) != str(value):
            return hidden
        return value

    def error_text(self, text: str) -> str:
        return self.for_errors.text(text)

    def diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        # Programs look details up by key, so a setting such as `status` must not rename one.
        details = self._with_hidden_keys(diagnostic.details)
        return replace(
            diagnostic,
            message=self.error_text(diagnostic.message),
            hint=self.error_text(diagnostic.hint),
            details={key: self.for_errors.value(item) for key, item in details.items()},
        )

    def names_in(
        self, value: Json, *, declared_only: bool = False, in_error: bool = False
    ) -> list[str]:
        """The names of the variables that would be hidden in `value`, sorted."""
        if declared_only and not self._declared:
            return []
        redactor = self.for_errors if in_error else self
        owners = {owner for text in set(_texts(value)) for owner in redactor._owners(text)}
        return sorted({owner.name for owner in owners if owner.declared or not declared_only})

    def _owners(self, text: str) -> set[Owner]:
        return {owner for _, _, owner in self._hits(to_bytes(text))}

    def _with_hidden_keys(self, value: Mapping[str, Json]) -> dict[str, Json]:
        """Keys that become the same are numbered, so that no entry is lost."""
        hidden: dict[str, Json] = {}
        number = 1
        for key, item in value.items():
            shown = masked = self.text(key)
            while shown in hidden or (shown != key and shown in value):
                number += 1
                shown = f"{masked} ({number})"
            hidden[shown] = item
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


class _ErrorRedactor(Redactor):
    """Settings are found only as they are written, since nothing is lost if one gets through."""

    def __init__(self, plain: Redactor, settings: Mapping[str, str]) -> None:
        super().__init__({}, plain._declared)
        self._plain = plain
        self._owners_of: dict[str, set[Owner]] = {MASK: set()}
        for name, value in settings.items():
            self._owners_of.setdefault(value.strip(), set()).add(Owner(name, False))
        longest_first = sorted(self._owners_of, key=len, reverse=True)
        self._words = re.compile("|".join(map(_whole_word, longest_first)))

    def text(self, text: str) -> str:
        return self._words.sub(MASK, self._plain.text(text))

    def _owners(self, text: str) -> set[Owner]:
        words = self._words.findall(self._plain.text(text))
        return self._plain._owners(text).union(*(self._owners_of[word] for word in words))


class StandIns(Redactor):
    """For text that filters will rewrite: a secret becomes one character, and a mask afterwards."""

    def __init__(self, plain: Redactor) -> None:
        super().__init__({})
        self._plain = plain
        self._characters: dict[frozenset[str], str] = {}
        self._done: dict[str, str] = {}

    def text(self, text: str) -> str:
        if text not in self._done:  # A loop shows the same values again.
            self._done[text] = self._with_stand_ins(text)
        return self._done[text]

    def _with_stand_ins(self, text: str) -> str:
        data = to_bytes(text)
        if not (hits := self._plain._hits(data)):
            return text
        pieces = (kept + to_bytes(self._character(names)) for kept, names in _cut_at(data, hits))
        return self._plain.text(b"".join(pieces).decode("utf-8", "surrogatepass"))

    def masked(self, text: str) -> tuple[str, set[str]]:
        """The text with masks, and the variables whose stand-ins were left in it."""
        found = set[str]()
        for names, character in self._characters.items():
            if character in text:
                found |= names
        masks = dict.fromkeys(map(ord, self._characters.values()), MASK)
        return text.translate(masks) if found else text, found

    def _character(self, names: set[str]) -> str:
        unused = chr(_LOW_SURROGATES[len(self._characters) % len(_LOW_SURROGATES)])
        return self._characters.setdefault(frozenset(names), unused) if names else ""


def _whole_word(value: str) -> str:
    """`admin` is not in `administrator`, nor the folder `/root` in `/root-ca` or `</root>`."""
    literal = re.escape(value)
    if value == MASK:
        return literal
    before, after = (r"[\w<-]", r"[\w-]") if value.startswith("/") else (r"\w", r"\w")
    # The literal comes first, which lets the search skip ahead.
    return f"{literal}(?<!{before}{literal})" + ("" if value.endswith("/") else f"(?!{after})")


def _blotted(data: bytes) -> bytes:
    """Masks become bytes that no text holds, so that nothing is found in one."""
    return data.replace(_MASK, _BLOT)


def _cut_at(data: bytes, hits: list[Hit]) -> list[tuple[bytes, set[str]]]:
    """The text around the hits, cut between characters, each with the names hidden after it."""
    done, pieces = 0, list[tuple[bytes, set[str]]]()
    for start, end, owner in sorted(hits):
        while _is_inside_a_character(data, start):
            start -= 1
        while _is_inside_a_character(data, end):
            end += 1
        if start >= done:
            pieces.append((data[done:start], set()))
        pieces[-1][1].add(owner.name)
        done = max(done, end)
    return [*pieces, (data[done:], set())]


def _is_inside_a_character(data: bytes, position: int) -> bool:
    return position < len(data) and data[position] & 0xC0 == 0x80


def _ends(piece: bytes) -> bytes:
    if len(piece) <= 2 * _NEAR_A_MASK:
        return piece
    return piece[:_NEAR_A_MASK] + _MASK + piece[-_NEAR_A_MASK:]


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from value
        yield from _texts(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif _is_number(value):
        yield str(value)
