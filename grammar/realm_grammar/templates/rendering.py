"""Render a template in the sandbox, which can reach nothing but the data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from realm_grammar import expressions as ex
from realm_grammar.limits import MAX_DEPTH
from realm_grammar.templates.analysis import filter_faults
from realm_grammar.templates.filters import FILTERS, IllTyped
from realm_grammar.templates.parser import Body, For, If, parse_template
from realm_grammar.templates.text import RenderLimit, as_text, check_size
from realm_grammar.values import Json, JsonObject

_MAX_WORK = 1_000_000
_CHARS_PER_OPERATION = 32


@dataclass(frozen=True)
class Rendered:
    text: str
    problems: tuple[str, ...]


class _Absent(IllTyped):
    """A missing value, which `default` can replace."""


def _counted(node: ex.Expression, value: Json) -> Json:
    """`count` gives text, yet a test of `items | count` must mean what it says."""
    is_count = isinstance(node, ex.Filter) and node.name == "count"
    return int(value) if is_count and value is not ex.MISSING else value


def _holds(node: ex.Expression, value: Json) -> bool:
    """As in Jinja, and unlike in a condition, an empty list or map is false."""
    return value is not ex.MISSING and bool(_counted(node, value))


@lru_cache(maxsize=256)
def _sound_body(text: str) -> Body:
    template = parse_template(text)
    if fault := next(filter_faults(template), None):
        raise fault
    return template.body


def render(
    text: str,
    data: Mapping[str, Json],
    *,
    now: datetime,
    hide: Callable[[Json], Json] = lambda value: value,
) -> Rendered:
    """Fill a template in. Raises SyntaxFault or RenderLimit."""
    from realm_grammar.templates.sandbox import PROGRAM

    body, run = _sound_body(text), _Rendering(text, data, now, hide)
    try:
        output = PROGRAM.render(body=body, show=run.show, branch=run.branch, scopes=run.scopes)
    except RecursionError:
        message = f"Blocks and values together are nested past the limit of {MAX_DEPTH} levels"
        raise RenderLimit(message) from None
    return Rendered(output, tuple(run.problems))


@dataclass
class _Rendering:
    text: str
    data: Mapping[str, Json]
    now: datetime
    hide: Callable[[Json], Json]
    problems: dict[str, None] = field(default_factory=dict)
    size: int = 0
    work: int = 0

    def spend(self, value: Json = None) -> Json:
        self.work += 1
        if isinstance(value, str | list | dict):
            self.work += (
                len(value if isinstance(value, str) else str(value)) // _CHARS_PER_OPERATION
            )
        if self.work > _MAX_WORK:
            raise RenderLimit(f"Rendering takes more than the limit of {_MAX_WORK:,} operations")
        return value

    def show(self, node: str | ex.Expression, scope: JsonObject) -> str:
        self.spend()
        value = node if isinstance(node, str) else self.attempt(node, scope)
        piece = "" if value is ex.MISSING else as_text(value)
        self.size += len(piece.encode(errors="replace"))
        check_size(self.size)
        return piece

    def branch(self, node: If, scope: JsonObject) -> Body:
        for test, body in node.branches:
            if _holds(test, self.attempt(test, scope, test=True)):
                return body
        return node.otherwise

    def scopes(self, node: For, scope: JsonObject) -> Iterator[JsonObject]:
        source, pairs = self.attempt(node.source, scope), len(node.names) == 2
        rows: list[tuple[Json, ...]] = []
        if ex.json_type(source) in (("object",) if pairs else ("object", "array")):
            rows = list(source.items()) if pairs else [(item,) for item in source]
        elif source is not ex.MISSING:
            self.report(node.source, f"cannot loop over a value of type {ex.json_type(source)}")
        for index, row in enumerate(rows):
            left = len(rows) - index
            loop = {"index": index + 1, "index0": index, "revindex": left, "revindex0": left - 1}
            loop |= {"first": index == 0, "last": left == 1, "length": len(rows)}
            self.spend()
            yield {**scope, "loop": loop, **dict(zip(node.names, row, strict=True))}

    def report(self, node: ex.Expression, why: str) -> None:
        self.problems[f"{self.text[node.start : node.end]}: {why}"] = None

    def attempt(self, node: ex.Expression, scope: JsonObject, test: bool = False) -> Json:
        try:
            return self.optional(node, scope) if test else self.value(node, scope)
        except IllTyped as error:
            self.report(node, str(error))
            return ex.MISSING

    def optional(self, node: ex.Expression, scope: JsonObject) -> Json:
        try:
            return self.value(node, scope)
        except _Absent:
            return ex.MISSING

    def value(self, node: ex.Expression, scope: JsonObject) -> Json:
        self.spend()
        match node:
            case ex.Path(segments):
                local = segments[0] in scope
                found = ex.lookup(scope if local else self.data, segments)
                if found is ex.MISSING:
                    raise _Absent(f"{'.'.join(segments)} is missing")
                return self.spend(found if local else self.hide(found))
            case ex.Literal(value):
                return self.spend(value)
            case ex.ListOf(items):
                return [self.value(item, scope) for item in items]
            case ex.Not(operand):
                return not _holds(operand, self.optional(operand, scope))
            case ex.Is(operand, name):
                found = self.optional(operand, scope)
                return found is not ex.MISSING if name == "defined" else found is None
            case ex.Choice(test, then, otherwise):
                return self.value(
                    then if _holds(test, self.optional(test, scope)) else otherwise, scope
                )
            case ex.Binary():
                return self.binary(node, scope)
        assert isinstance(node, ex.Filter)
        return self.spend(self.filtered(node, scope))

    def binary(self, node: ex.Binary, scope: JsonObject) -> Json:
        if node.operator == "~":
            return self.spend(
                as_text(self.value(node.left, scope)) + as_text(self.value(node.right, scope))
            )
        left = self.optional(node.left, scope)
        if node.operator in ("and", "or"):
            if _holds(node.left, left) == (node.operator == "and"):
                return _counted(node.right, self.value(node.right, scope))
            return False if left is ex.MISSING else _counted(node.left, left)
        sides = [left, self.optional(node.right, scope)]
        if "number" in map(ex.json_type, sides):
            sides = list(map(_counted, node.children, sides))
        return ex.compare(node.operator, *sides)

    def filtered(self, node: ex.Filter, scope: JsonObject) -> Json:
        if node.name == "default":
            value = self.optional(node.operand, scope)
            if value is not None and value is not ex.MISSING:
                return value
            value = None
        else:
            value = self.value(node.operand, scope)
        arguments = [self.value(argument, scope) for argument in node.arguments]
        try:
            return FILTERS[node.name].apply(value, arguments, self.now)
        except IllTyped as error:
            raise IllTyped(f"'{node.name}' {error}") from None
        except (ArithmeticError, ValueError):
            raise IllTyped(f"the number is too large for '{node.name}'") from None
