"""Render a template by walking its tree. It can reach nothing but the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from realm_grammar import expressions as ex
from realm_grammar.limits import MAX_DEPTH
from realm_grammar.templates.analysis import filter_faults
from realm_grammar.templates.filters import FILTERS, IllTyped
from realm_grammar.templates.hiding import LEAVES_TEXT_WHOLE, Hiding
from realm_grammar.templates.parser import Body, For, If, parse_template
from realm_grammar.templates.text import RenderLimit, as_text, check_size
from realm_grammar.templates.work import Work
from realm_grammar.values import Json, JsonObject

# These take no longer for a long list.
_GLANCES = ("count", "first", "last", "limit")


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


def _compared(node: ex.Binary, left: Json, right: Json) -> bool:
    if "number" in (ex.json_type(left), ex.json_type(right)):
        left, right = _counted(node.left, left), _counted(node.right, right)
    # Python's equality is looser than ours and far quicker, so it narrows a search first.
    if node.operator in ("in", "not in") and isinstance(right, list):
        right = [item for item in right if item == left or item is None]
    elif node.operator == "contains" and isinstance(left, list) and not isinstance(right, list):
        left = [item for item in left if item == right]
    return ex.compare(node.operator, left, right)


def _measured(value: Json) -> tuple[str, int]:
    text = as_text(value)
    return text, len(text.encode(errors="replace"))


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
    hide: Callable[[Json], Json] | None = None,
) -> Rendered:
    """Fill a template in. `hide` is as for `Hiding`. Raises SyntaxFault or RenderLimit."""
    body, run = _sound_body(text), _Rendering(text, data, now, Hiding(hide) if hide else None)
    try:
        run.write(body, {})
        return Rendered(run.output(), tuple(run.problems))
    except RecursionError:
        message = f"Blocks and values together are nested past the limit of {MAX_DEPTH} levels"
        raise RenderLimit(message) from None


class _Rendering:
    """Values are true throughout. `hiding` is None in an expression that cannot be shown."""

    def __init__(
        self, text: str, data: Mapping[str, Json], now: datetime, hiding: Hiding | None
    ) -> None:
        self.text, self.data, self.now, self.hiding = text, data, now, hiding
        self.problems: dict[str, None] = {}
        self.work = Work()
        self.size = 0
        self.pieces: list[str] = []
        self.values: dict[int, Json] = {}
        """What each tag gave, by its place in `pieces`."""

    def output(self) -> str:
        if self.hiding:
            for place, value in self.values.items():
                shown = self.work.once(self.hiding.shown, value)
                if shown is not value:
                    self.pieces[place] = as_text(shown)
        return "".join(self.pieces)

    def write(self, body: Body, scope: JsonObject) -> None:
        for node in body:
            if isinstance(node, str):
                if node:
                    self.add(node, len(node.encode(errors="replace")))
            elif isinstance(node, For):
                self.loop(node, scope)
            elif isinstance(node, If):
                self.write(self.branch(node, scope), scope)
            elif (value := self.attempt(node, scope)) is ex.MISSING:
                self.work.operations += 1
            else:
                self.values[len(self.pieces)] = self.read(node, value)
                self.add(*self.work.once(_measured, value))

    def read(self, node: ex.Expression, value: Json) -> Json:
        """Counts reading a value from end to end, unless it was counted as it was made."""
        return value if isinstance(node, ex.Filter | ex.ListOf) else self.work.handle(value)

    def add(self, piece: str, size: int) -> None:
        self.work.operations += 1
        self.size += size
        check_size(self.size)
        self.pieces.append(piece)

    def branch(self, node: If, scope: JsonObject) -> Body:
        for test, body in node.branches:
            try:
                if self.holds(test, scope):
                    return body
            except IllTyped as error:
                self.report(test, str(error))
        return node.otherwise

    def loop(self, node: For, scope: JsonObject) -> None:
        source, names = self.attempt(node.source, scope), node.names
        if ex.json_type(source) not in (("object",) if len(names) == 2 else ("object", "array")):
            if source is not ex.MISSING:
                self.report(node.source, f"cannot loop over a value of type {ex.json_type(source)}")
            source = ()
        self.work.operations += 1
        inner, length = dict(scope), len(source)
        for index, item in enumerate(source):
            self.work.operations += 1
            self.work.check()
            inner["loop"] = {
                "index": index + 1,
                "index0": index,
                "revindex": length - index,
                "revindex0": length - index - 1,
                "first": index == 0,
                "last": index == length - 1,
                "length": length,
            }
            inner[names[0]] = item
            if len(names) == 2:
                inner[names[1]] = source[item]
            self.write(node.body, inner)
        if not length:
            self.write(node.otherwise, scope)

    def report(self, node: ex.Expression, why: str) -> None:
        self.problems[f"{self.text[node.start : node.end]}: {why}"] = None

    def attempt(self, node: ex.Expression, scope: JsonObject) -> Json:
        try:
            return self.value(node, scope, self.hiding)
        except IllTyped as error:
            self.report(node, str(error))
            return ex.MISSING

    def holds(self, node: ex.Expression, scope: JsonObject) -> bool:
        return _holds(node, self.optional(node, scope, None))

    def optional(self, node: ex.Expression, scope: JsonObject, hiding: Hiding | None) -> Json:
        try:
            return self.value(node, scope, hiding)
        except _Absent:
            return ex.MISSING

    def value(self, node: ex.Expression, scope: JsonObject, hiding: Hiding | None) -> Json:
        self.work.operations += 1
        if isinstance(node, ex.Path):
            found = ex.lookup(scope if node.segments[0] in scope else self.data, node.segments)
            if found is ex.MISSING:
                raise _Absent(f"{'.'.join(node.segments)} is missing")
            return found
        if isinstance(node, ex.Literal):
            return node.value
        if isinstance(node, ex.Filter):
            return self.work.handle(self.filtered(node, scope, hiding))
        if isinstance(node, ex.Binary):
            return self.binary(node, scope, hiding)
        if isinstance(node, ex.ListOf):
            return [self.read(item, self.value(item, scope, hiding)) for item in node.items]
        if isinstance(node, ex.Not):
            return not self.holds(node.operand, scope)
        if isinstance(node, ex.Choice):
            chosen = node.then if self.holds(node.test, scope) else node.otherwise
            return self.value(chosen, scope, hiding)
        assert isinstance(node, ex.Is)
        found = self.optional(node.operand, scope, None)
        return found is not ex.MISSING if node.test == "defined" else found is None

    def binary(self, node: ex.Binary, scope: JsonObject, hiding: Hiding | None) -> Json:
        work = self.work
        if node.operator == "~":
            left = self.read(node.left, self.value(node.left, scope, hiding))
            right = self.read(node.right, self.value(node.right, scope, hiding))
            text = work.once(as_text, left) + work.once(as_text, right)
            return hiding.joined(text, left, right) if hiding else text
        if node.operator in ("and", "or"):
            left = self.optional(node.left, scope, hiding)
            if _holds(node.left, left) == (node.operator == "and"):
                return _counted(node.right, self.value(node.right, scope, hiding))
            return False if left is ex.MISSING else _counted(node.left, left)
        left = self.read(node.left, self.optional(node.left, scope, None))
        right = self.read(node.right, self.optional(node.right, scope, None))
        return work.once(_compared, node, left, right)

    def filtered(self, node: ex.Filter, scope: JsonObject, hiding: Hiding | None) -> Json:
        if node.name == "default":
            value = self.optional(node.operand, scope, hiding)
            if value is not None and value is not ex.MISSING:
                return value
            return self.value(node.arguments[0], scope, hiding) if node.arguments else ""
        value = self.value(node.operand, scope, None if node.name == "count" else hiding)
        if node.name not in _GLANCES:
            self.read(node.operand, value)
        arguments = [self.read(each, self.value(each, scope, hiding)) for each in node.arguments]
        result = self.work.once(self.result_of, node.name, hiding, value, *arguments)
        if isinstance(result, IllTyped):
            raise IllTyped(*result.args)
        return result

    def result_of(self, name: str, hiding: Hiding | None, *inputs: Json) -> Json:
        """A fault is returned, so that it too is found once."""
        spec = FILTERS[name]

        def apply(value: Json, *arguments: Json) -> Json:
            return spec.apply(value, list(arguments), self.now)

        try:
            result = apply(*inputs)
        except IllTyped as error:
            return IllTyped(f"'{name}' {error}")
        except (ArithmeticError, ValueError):
            return IllTyped(f"the number is too large for '{name}'")
        if hiding is None or name in LEAVES_TEXT_WHOLE:
            return result
        return hiding.filtered(result, spec, list(inputs), apply)
