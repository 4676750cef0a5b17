"""What loading a project gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from realm_grammar.diagnostics import Diagnostic

Section: TypeAlias = Literal["adapters", "handlers"]
SECTIONS: tuple[Section, ...] = ("adapters", "handlers")

Placeholders: TypeAlias = bool | Literal["always"]
"""Whether a placeholder stands in for each secret that is not set, or "always" for all of them."""


@dataclass(frozen=True, slots=True)
class Extensions:
    """A project's code, once it is loaded."""

    handlers: Mapping[str, Callable[..., Any]]
    adapters: Mapping[str, object]
    warnings: tuple[Diagnostic, ...] = ()
    skipped: frozenset[tuple[Section, str]] = frozenset()
    """The entries of realm.yaml that are left out because they refused a placeholder."""
