"""The template language of prompts: parse, inspect and render."""

from importlib import import_module
from typing import TYPE_CHECKING

from realm_grammar.templates.analysis import Use, filter_faults, reads_clock, uses
from realm_grammar.templates.parser import Template, parse_template
from realm_grammar.templates.text import RenderLimit

if TYPE_CHECKING:
    from realm_grammar.templates.rendering import Rendered, render

__all__ = [
    "RenderLimit",
    "Rendered",
    "Template",
    "Use",
    "filter_faults",
    "parse_template",
    "reads_clock",
    "render",
    "uses",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loaded at first use, as a compile renders nothing."""
        if name not in ("Rendered", "render"):
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.rendering"), name)
