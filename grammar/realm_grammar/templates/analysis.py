"""What a template reads and which filters it misuses, found without rendering it."""

from collections.abc import Iterator
from dataclasses import dataclass

from realm_grammar import expressions as ex
from realm_grammar.spelling import nearest
from realm_grammar.templates.filters import FILTERS, IllTyped
from realm_grammar.templates.parser import Body, For, If, Template


@dataclass(frozen=True)
class Use:
    path: ex.Path
    always_needed: bool


def _walk(body: Body, bound: tuple[str, ...], needed: bool) -> Iterator[Use | ex.Filter]:
    for node in body:
        match node:
            case If():
                for test, branch in node.branches:
                    yield from _walk((test, *branch), bound, False)
                yield from _walk(node.otherwise, bound, False)
            case For():
                yield from _walk((node.source,), bound, needed)
                yield from _walk(node.body, (*bound, *node.names, "loop"), False)
                yield from _walk(node.otherwise, bound, False)
            case ex.Path() if node.segments[0] not in bound:
                yield Use(node, needed)
            case ex.Filter():
                yield from _walk(node.children, bound, needed and node.name != "default")
                yield node
            case ex.ListOf() | ex.Binary(operator="~"):
                yield from _walk(node.children, bound, needed)
            case ex.Expression():
                yield from _walk(node.children, bound, False)


def uses(template: Template) -> Iterator[Use]:
    """Every data path that is not a loop variable."""
    return (item for item in _walk(template.body, (), True) if isinstance(item, Use))


def reads_clock(template: Template) -> bool:
    names = (node.name for node in _walk(template.body, (), True) if isinstance(node, ex.Filter))
    return any(name in FILTERS and FILTERS[name].needs_clock for name in names)


def filter_faults(template: Template) -> Iterator[ex.SyntaxFault]:
    """Unknown filters and wrong arguments."""
    for node in _walk(template.body, (), True):
        if isinstance(node, Use):
            continue
        if not (spec := FILTERS.get(node.name)):
            guess = nearest(node.name, FILTERS)
            hint = f"The filters are {', '.join(sorted(FILTERS))}."
            yield ex.SyntaxFault(f"Unknown filter '{node.name}'", hint, *node.name_span, guess)
            continue
        try:
            spec.check_count(len(node.arguments))
            for kind, argument in zip(spec.arguments, node.arguments, strict=False):
                if isinstance(argument, ex.Literal):
                    spec.convert(kind, argument.value)
        except IllTyped as error:
            yield ex.SyntaxFault(
                f"Filter '{node.name}' {error}",
                "Correct its arguments.",
                node.name_span[0],
                node.end,
            )
