"""Replaces secrets in text and in JSON values."""

import re
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json

MASK = "[REDACTED]"


def _forms(secret: str) -> list[str]:
    """Programs trim a value, and print one of several lines a line at a time."""
    lines = [line for line in secret.splitlines() if len(line) >= 8 and line.split() == [line]]
    return [secret, *lines, *([secret.strip()] if len(secret.strip()) > 4 else [])]


class Redactor:
    def __init__(
        self, secrets: Mapping[str, str], declared: Mapping[str, str] = MappingProxyType({})
    ) -> None:
        """Both map a name to a value that must not be seen."""
        self._declared = [(name, value) for name, value in declared.items() if len(value) > 3]
        self._all = [*secrets.items(), *self._declared]
        longest_first = sorted(
            {form for _, value in self._all for form in _forms(value)}, key=len, reverse=True
        )
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def names_in(self, value: Json, *, declared_only: bool = False) -> list[str]:
        """The names of the secrets that `value` holds, sorted."""
        wanted = self._declared if declared_only else self._all
        plain = Redactor({}).value(value)
        return sorted({n for n, secret in wanted if Redactor({n: secret}).value(value) != plain})

    def text(self, text: str) -> str:
        return self._pattern.sub(MASK, text)

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, int | float) and self._pattern.search(str(value)):
            return self.text(str(value))
        return value

    def diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        return replace(
            diagnostic,
            message=self.text(diagnostic.message),
            hint=self.text(diagnostic.hint),
            details={key: self.value(item) for key, item in diagnostic.details.items()},
        )
