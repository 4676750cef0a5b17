"""What a filter takes and gives, and how its arguments are matched and converted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from realm_grammar.evaluation.text import as_text
from realm_grammar.expressions import json_type
from realm_grammar.values import Json

DATE_FORMS = ("short", "long", "iso", "time", "datetime")
_CHOICES = {"form": DATE_FORMS, "method": ("common", "ceil", "floor"), "by": ("key", "value")}

_T = TypeVar("_T")


class IllTyped(Exception):
    """A filter cannot work with its input or arguments. The text holds no value."""


class Absent(IllTyped):
    """A missing value, which `default` can replace."""


@dataclass(frozen=True)
class FilterSpec:
    function: Callable[..., Json]
    input: str
    """`any`, or JSON types with blanks between them."""
    result: str = "string"
    signature: str = ""
    """Each parameter as `name:kind`, or as `name` if it takes anything. `*` takes any others."""
    required: int = 0
    needs_clock: bool = False

    @cached_property
    def parameters(self) -> dict[str, str]:
        named = (each.partition(":") for each in self.signature.split() if each != "*")
        return {name: kind or "any" for name, _, kind in named}

    def takes(self, kind: str) -> bool:
        return self.input == "any" or kind in self.input

    def bind(self, arguments: Sequence[_T], keywords: Sequence[str]) -> dict[str, _T]:
        """The arguments by name. Under `*`, those that have none are named by their place."""
        names, unnamed = list(self.parameters), len(arguments) - len(keywords)
        is_open = self.signature.endswith("*")
        if unnamed > len(names) and not is_open:
            raise IllTyped(f"takes at most {len(names)} argument(s), and has {len(arguments)}")
        given = [*[*names, *map(str, range(unnamed))][:unnamed], *keywords]
        if len(set(given)) < len(given):
            raise IllTyped("is given an argument twice")
        if unknown := [name for name in keywords if name not in names and not is_open]:
            raise IllTyped(f"has no argument '{unknown[0]}' (it has {', '.join(names) or 'none'})")
        if not set(names[: self.required]) <= set(given):
            raise IllTyped(
                f"needs {self.required} argument(s): {', '.join(names[: self.required])}"
            )
        return dict(zip(given, arguments, strict=True))

    def convert(self, name: str, value: Json) -> Json:
        kind = self.parameters.get(name, "any")
        if kind == "any":
            return value
        if kind == "flag":
            if json_type(value) not in ("boolean", "number"):
                raise IllTyped(f"takes true or false for '{name}'")
            return bool(value)
        text = as_text(value)
        if kind in _CHOICES and text not in _CHOICES[kind]:
            raise IllTyped(f"takes one of {', '.join(_CHOICES[kind])}")
        if kind == "nonempty" and not text:
            raise IllTyped("needs an argument that is not empty")
        if kind not in ("count", "places"):
            return text
        if not re.fullmatch(r"[0-9]{1,18}", text):
            raise IllTyped("needs a whole number, 0 or more")
        if kind == "places" and int(text) > 100:
            raise IllTyped("takes at most 100 places")
        return int(text)

    def converted(self, value: Json, named: dict[str, Json]) -> tuple[Json, dict[str, Json]]:
        if not self.takes(json_type(value)):
            raise IllTyped(f"takes {' or '.join(self.input.split())} input, not {json_type(value)}")
        return value, {name: self.convert(name, each) for name, each in named.items()}


def placed(named: dict[str, _T]) -> tuple[list[_T], dict[str, _T]]:
    """What `*` took: the arguments without a name, and those with one."""
    keywords = {name: each for name, each in named.items() if not name.isdecimal()}
    return [each for name, each in named.items() if name.isdecimal()], keywords
