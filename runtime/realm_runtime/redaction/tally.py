"""Hides secrets in several values, and remembers whose they were."""

from realm_grammar.values import Json
from realm_runtime.redaction.redactor import Redactor


class Tally:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._names: set[str] = set()

    def hide(self, value: Json) -> Json:
        hidden = self._redactor.value(value)
        if hidden != value:
            self._names.update(self._redactor.names_in(value))
        return hidden

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self._names))
