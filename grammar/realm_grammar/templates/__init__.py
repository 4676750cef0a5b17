"""The template language of prompts: parse, inspect and render."""

from realm_grammar.evaluation.text import RenderLimit
from realm_grammar.templates.analysis import Use, filter_faults, reads_clock, uses
from realm_grammar.templates.parser import Template, parse_template
from realm_grammar.templates.rendering import Halt, Rendered, render

__all__ = [
    "Halt",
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
