"""Writes out the steps that a `use_template` entry stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from realm_compiler.declarations.parts import Part
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.steps import TemplateUseDocument
from realm_grammar.documents.workflow import TemplateDocument
from realm_grammar.evaluation.text import as_text
from realm_grammar.expressions import lookup
from realm_grammar.limits import MAX_FILE_VALUES
from realm_grammar.spelling import nearest
from realm_grammar.values import Json

_PLACEHOLDER = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")
_CHARACTERS_PER_VALUE = 32


class TooLarge(Exception):
    """The templates, written out, pass the limit on a file's values."""


class Budget:
    def __init__(self) -> None:
        self._left: float = MAX_FILE_VALUES

    def spend(self, values: float) -> None:
        self._left -= values
        if self._left < 0:
            raise TooLarge


@dataclass(frozen=True)
class Substitution:
    """One step of a template, with the values of one use."""

    written: Json
    values: dict[str, str]

    def apply(self, value: Json, budget: Budget) -> Json:
        budget.spend(1)
        if isinstance(value, dict):
            return {key: self.apply(item, budget) for key, item in value.items()}
        if isinstance(value, list):
            return [self.apply(item, budget) for item in value]
        if not isinstance(value, str):
            return value

        def filled(found: re.Match[str]) -> str:
            text = self.values.get(found[1], found[0])
            budget.spend(len(text) / _CHARACTERS_PER_VALUE)
            return text

        budget.spend(len(value) / _CHARACTERS_PER_VALUE)
        return _PLACEHOLDER.sub(filled, value)

    def written_offsets(self, keys: KeyPath, offsets: tuple[int, int]) -> tuple[int, int]:
        """From offsets in a text with its values filled in, to those in the text as written."""
        text = lookup(self.written, [str(key) for key in keys])
        start, end = offsets
        for found in _PLACEHOLDER.finditer(text if isinstance(text, str) else ""):
            if found[1] in self.values:
                filled_end = found.start() + len(self.values[found[1]])
                growth = found.end() - filled_end
                start = start + growth if start >= filled_end else min(start, found.start())
                end = end if end <= found.start() else max(end + growth, found.end())
        return start, end


def use_faults(
    use: Part[TemplateUseDocument], templates: dict[str, Part[TemplateDocument]]
) -> Iterator[Diagnostic]:
    def fault(keys: KeyPath, message: str, hint: str, guess: str | None = None) -> Diagnostic:
        place = use.place(*keys, on_key=keys[0] == "params")
        message = f"Step '{use.path[-1]}': {message}"
        return use.fault(Code.INVALID_TEMPLATE_USE, place, message, hint, guess)

    name, given = use.fields.use_template, use.fields.params
    if name not in templates:
        hint = "Define it under 'templates'."
        yield fault(
            ("use_template",), f"there is no template '{name}'", hint, nearest(name, templates)
        )
        return
    declared = templates[name].fields.params
    guesses = {key: nearest(key, declared) for key in given if key not in declared}
    for key, guess in guesses.items():
        yield fault(("params", key), f"template '{name}' has no param '{key}'", "Remove it.", guess)
    for key, param in declared.items():
        if param and param.required and key not in given and key not in guesses.values():
            yield fault(
                ("params",), f"template '{name}' needs the param '{key}'", "Give it a value."
            )


def substitutions(
    use: TemplateUseDocument, template: Part[TemplateDocument]
) -> Iterator[tuple[str, KeyPath, Substitution]]:
    """Each step's name, where it was written, and how to fill it in."""
    values = {"prefix": use.prefix}
    for key, param in template.fields.params.items():
        value = use.params.get(key, param.default if param else None)
        values[key] = "" if value is None else as_text(value)
    for name, written in template.fields.steps.items():
        yield f"{use.prefix}_{name}", (*template.path, "steps", name), Substitution(written, values)
