"""What a template reads and which filters it misuses, found without rendering it."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from realm_grammar import expressions as ex
from realm_grammar.evaluation.filters import FILTERS, mapped_filter
from realm_grammar.evaluation.jinja import TESTS, check_test
from realm_grammar.evaluation.spec import IllTyped
from realm_grammar.expressions import Filter, Index, MapOf, Operation
from realm_grammar.spelling import within_few_edits
from realm_grammar.syntax import unsupported
from realm_grammar.templates.parser import Body, For, If, Set, Template


class Need(IntEnum):
    """How much a template rests on a value."""

    HAS_FALLBACK = 0
    """The template says what happens without it, by `or`, `default` or a test for it."""
    SOMETIMES = 1
    ALWAYS = 2


@dataclass(frozen=True)
class Use:
    path: ex.Path
    need: Need
    is_shadowed: bool = False
    """A name of the template's own may hide its first name, or that of its long spelling."""

    @property
    def always_needed(self) -> bool:
        return self.need is Need.ALWAYS


def _walk(body: Body, bound: ChainMap[str, bool], need: Need) -> Iterator[Use | Filter]:
    """`bound` has the template's own names, each with whether it is surely set."""
    sometimes = min(need, Need.SOMETIMES)
    for node in body:
        match node:
            case str():
                continue
            case ex.Path():
                if not bound.get(root := node.segments[0]):
                    is_shadowed = any(name in bound for name in (root, "run", "context"))
                    yield Use(node, sometimes if root in bound else need, is_shadowed)
            case If():
                branches = [*(branch for _, branch in node.branches), node.otherwise]
                ends = [bound.new_child() for _ in branches]
                for test, _ in node.branches:
                    yield from _walk_test(test, bound, sometimes)
                for branch, inner in zip(branches, ends, strict=True):
                    yield from _walk(branch, inner, Need.HAS_FALLBACK)
                for name in {name for inner in ends for name in inner.maps[0]}:
                    bound[name] = all(inner.get(name) for inner in ends)
            case For():
                of_list = Need.HAS_FALLBACK if node.otherwise else sometimes if node.test else need
                yield from _walk((node.source,), bound, of_list)
                inner = bound.new_child(dict.fromkeys(node.names, True))
                yield from _walk((node.test or "",), inner, sometimes)
                yield from _walk(node.body, inner.new_child({"loop": True}), sometimes)
                yield from _walk(node.otherwise, bound.new_child(), sometimes)
            case Set(value=tuple() as block):
                yield from _walk(block, bound.new_child(), need)
            case Set(value=ex.Expression() as value):
                yield from _walk((value,), bound, sometimes)
            case Filter():
                is_default = node.name == "default"
                yield from _walk(node.children, bound, Need.HAS_FALLBACK if is_default else need)
                if not isinstance(node, Operation):
                    yield mapped_filter(node) or node
            case ex.ListOf() | ex.Binary(operator="~") | Index() | MapOf():
                yield from _walk(node.children, bound, need)
            case ex.Choice(test, then, otherwise):
                yield from _walk_test(test, bound, sometimes)
                yield from _walk((then, otherwise), bound, Need.HAS_FALLBACK)
            case ex.Not() | ex.Binary(operator="!=" | "not in") if not _allows_absence(node):
                # It would hold of a missing value, which no `or` around it says is meant.
                yield from _walk(node.children, bound, Need.SOMETIMES)
            case ex.Expression():
                of_parts = Need.HAS_FALLBACK if _allows_absence(node) else sometimes
                yield from _walk(node.children, bound, of_parts)
        if isinstance(node, Set):
            bound.update(dict.fromkeys(node.names, True))


def _walk_test(
    test: ex.Expression, bound: ChainMap[str, bool], need: Need
) -> Iterator[Use | Filter]:
    """In `{% if review %}`, the bare path asks whether there is a value."""
    for part in ex.operands_of(test, "and"):
        tested = part.operand if isinstance(part, ex.Not) else part
        is_bare = isinstance(tested, ex.Path)
        yield from _walk(
            (tested if is_bare else part,), bound, Need.HAS_FALLBACK if is_bare else need
        )


def _allows_absence(node: ex.Expression) -> bool:
    if isinstance(node, ex.Is):
        return node.test in ("defined", "undefined", "none")
    return isinstance(node, ex.Binary) and (node.operator == "or" or ex.is_null_test(node))


def uses(template: Template) -> Iterator[Use]:
    """Every data path. What a loop or a `set` names is read whole, so its name is not followed."""
    found = _walk(template.body, ChainMap(), Need.ALWAYS)
    return (item for item in found if isinstance(item, Use))


def _filters(template: Template) -> Iterator[Filter]:
    may_have_one = "|" in template.text or "(" in template.text
    found = _walk(template.body if may_have_one else (), ChainMap(), Need.ALWAYS)
    return (item for item in found if isinstance(item, Filter))


def reads_clock(template: Template) -> bool:
    return any(
        each.name in FILTERS and FILTERS[each.name].needs_clock for each in _filters(template)
    )


def filter_faults(template: Template) -> Iterator[ex.SyntaxFault]:
    """Find unknown filters and wrong arguments."""
    for node in _filters(template) if "|" in template.text or "(" in template.text else ():
        try:
            if fault := _argument_fault(node) if node.name in FILTERS else _unknown(node):
                yield fault
        except IllTyped as error:
            message = f"Filter '{node.name}' {error}"
            yield ex.SyntaxFault(message, "Correct its arguments.", node.name_span[0], node.end)


def _unknown(node: Filter) -> ex.SyntaxFault:
    if instead := unsupported.FILTERS.get(node.name):
        message = f"Jinja's filter '{node.name}' is not supported"
        return ex.SyntaxFault(message, instead, *node.name_span)
    guess = unsupported.MEANT.get(node.name) or within_few_edits(node.name, list(FILTERS))
    hint = f"The filters are {', '.join(sorted(FILTERS))}."
    return ex.SyntaxFault(f"Unknown filter '{node.name}'", hint, *node.name_span, guess)


def _argument_fault(node: Filter) -> ex.SyntaxFault | None:
    spec = FILTERS[node.name]
    if node.name == "map" and len(node.arguments) > len(node.keywords):
        raise IllTyped("takes attribute=..., or another filter's name in quotes")
    named = spec.bind(node.arguments, node.keywords)
    for name, argument in named.items():
        if isinstance(argument, ex.Literal):
            value = spec.convert(name, argument.value)
            if name == "test" and name in spec.parameters:
                if value not in TESTS:
                    return unsupported.unknown_test(
                        value, list(TESTS), argument.start, argument.end
                    )
                check_test(value, "other" in named)
    return None
