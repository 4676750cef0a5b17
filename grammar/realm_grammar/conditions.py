"""Conditions: the expressions of `when`, `preconditions`, `abort_unless` and their kin."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from realm_grammar import expressions as ex
from realm_grammar.evaluation.evaluator import Evaluation, FlawIn
from realm_grammar.evaluation.spec import IllTyped
from realm_grammar.evaluation.text import RenderLimit
from realm_grammar.evaluation.truth import Undecidable
from realm_grammar.syntax import words
from realm_grammar.syntax.parsing import parse_expression, parse_stored
from realm_grammar.templates.analysis import filter_faults, reads_clock
from realm_grammar.templates.parser import Template
from realm_grammar.values import Json

_HINT = (
    "Write a test such as \"review.verdict == 'pass'\", and put text of several words in quotes."
)


def parse_condition(text: str, names_data: Callable[[ex.Path], bool]) -> ex.Expression:
    """`names_data` says whether a dotted word on the right is a path. Raises SyntaxFault."""
    ex.check_length(0, len(text))
    if text.lstrip().startswith(("{{", "${{")):
        at, hint = text.index("{{"), "A condition is not a template: leave out the braces."
        raise ex.SyntaxFault("unexpected '{{'", hint, at, at + 2)
    found = words.text_words(text, names_data)
    tree = parse_expression(words.masked(text, found), 0, len(text), _HINT)
    if found:
        tree = ex.rewritten(tree, lambda node: words.unmasked(node, found))
    if fault := next(filter_faults(Template(text, (tree,))), None):
        raise fault
    if "|" in text and reads_clock(Template(text, (tree,))):
        hint = "Work the value out in an earlier step's 'output_map', and test that."
        raise ex.SyntaxFault("a condition cannot read the clock", hint, 0, len(text))
    return tree


@lru_cache(maxsize=4096)
def compiled(canonical_text: str) -> ex.Expression:
    """The tree of a plan's condition, in which all text is quoted."""
    return parse_stored(canonical_text)


def conjuncts(node: ex.Expression) -> Iterator[ex.Expression]:
    """The parts that must all hold."""
    return ex.operands_of(node, "and")


def holds(node: ex.Expression, data: ex.Data, flaw_in: FlawIn | None = None) -> bool:
    """Raises Undecidable, unless a part that can be decided settles the whole."""
    try:
        return Evaluation(data, None, flaw_in).holds(node, {})
    except RenderLimit as limit:
        raise Undecidable(str(limit)) from None


def value_of(node: ex.Expression, data: ex.Data) -> Json:
    """The value of a part of a condition, or MISSING. Raises Undecidable."""
    try:
        return Evaluation(data, None, None).optional(node, {}, None)
    except (IllTyped, RenderLimit) as error:
        raise Undecidable(str(error)) from None
