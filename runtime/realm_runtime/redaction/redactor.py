"""Replaces secrets in text and in JSON values."""

import re
from collections.abc import Mapping
from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json

MASK = "[REDACTED]"


def _forms(secret: str) -> list[str]:
    """Programs trim a value, and print one of several lines a line at a time."""
    lines = [line for line in secret.splitlines() if len(line) >= 8 and line.split() == [line]]
    return [secret, *lines, *([secret.strip()] if len(secret.strip()) > 4 else [])]


class Redactor:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        """`secrets` maps a name to the value that must not be seen."""
        longest_first = sorted(
            {form for value in secrets.values() for form in _forms(value)}, key=len, reverse=True
        )
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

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
