"""Render a template by walking its tree. It can reach nothing but the data."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import accumulate

from realm_grammar import expressions as ex
from realm_grammar.evaluation.evaluator import Evaluation, FlawIn
from realm_grammar.evaluation.filters import FORMAT_FILTERS
from realm_grammar.evaluation.hiding import Hiding
from realm_grammar.evaluation.spec import IllTyped
from realm_grammar.evaluation.text import RenderLimit, as_text, check_size
from realm_grammar.evaluation.truth import Undecidable
from realm_grammar.limits import MAX_DEPTH
from realm_grammar.templates.analysis import filter_faults
from realm_grammar.templates.parser import Body, For, If, Set, parse_template
from realm_grammar.values import Json, JsonObject


@dataclass(frozen=True)
class Rendered:
    text: str
    problems: tuple[str, ...]
    is_undecided: bool = False
    """The first problem is a test that has no answer, and not a missing value."""
    formats: tuple[tuple[int, int, str], ...] = ()
    """Each part of the text whose tag names a format has its start, its end and that format."""


class Halt(Exception):
    """The data raises this to end the text at the tag that asked for it."""


class _Loop(dict[str, Json]):
    """The neighbours can be looked up, but `{{ loop }}` shows only the counters."""

    def __init__(self, items: list[Json], index: int) -> None:
        left = len(items) - index
        super().__init__(
            index=index + 1,
            index0=index,
            revindex=left,
            revindex0=left - 1,
            first=index == 0,
            last=left == 1,
            length=len(items),
        )
        self._items = items

    def get(self, key: str, default: Json = None, /) -> Json:
        if key not in ("previtem", "nextitem"):
            return super().get(key, default)
        at = self["index0"] + (1 if key == "nextitem" else -1)
        return self._items[at] if 0 <= at < len(self._items) else default


def _measured(value: Json) -> tuple[str, int]:
    text = as_text(value)
    return text, len(text.encode(errors="replace"))


def _format_of(node: ex.Expression) -> str | None:
    if not isinstance(node, ex.Filter):
        return None
    return FORMAT_FILTERS.get(node.name) or _format_of(node.operand)


@lru_cache(maxsize=256)
def _sound_body(text: str) -> Body:
    template = parse_template(text)
    if fault := next(filter_faults(template), None):
        raise fault
    return template.body


def render(
    text: str,
    data: ex.Data,
    *,
    now: datetime,
    hide: Callable[[Json], Json] | None = None,
    flaw_in: FlawIn | None = None,
) -> Rendered:
    """Fill a template in. `hide` is as for `Hiding`. Raises SyntaxFault or RenderLimit."""
    body, hiding = _sound_body(text), Hiding(hide) if hide else None
    run = _Rendering(text, data, now, hiding, flaw_in)
    try:
        with suppress(Halt):
            run.write(body, {})
        is_undecided = next(iter(run.problems.values()), False)
        return Rendered(run.output(), tuple(run.problems), is_undecided, run.formatted())
    except RecursionError:
        message = f"Blocks and values together are nested past the limit of {MAX_DEPTH} levels"
        raise RenderLimit(message) from None


@dataclass(frozen=True)
class Computed:
    value: Json
    """MISSING if the expression has none."""
    gap: Rendered | None = None


def compute(
    text: str, node: ex.Expression, data: ex.Data, now: datetime | None, flaw_in: FlawIn | None
) -> Computed:
    """The value of the expression `node`, which was parsed from `text`. Raises RenderLimit."""
    try:
        return Computed(Evaluation(data, now, flaw_in).value(node, {}, None))
    except (IllTyped, Undecidable) as error:
        problem = f"{text[node.start : node.end]}: {error}"
        return Computed(ex.MISSING, Rendered("", (problem,), isinstance(error, Undecidable)))


class _Rendering(Evaluation):
    def __init__(
        self,
        text: str,
        data: ex.Data,
        now: datetime,
        hiding: Hiding | None,
        flaw_in: FlawIn | None,
    ) -> None:
        super().__init__(data, now, flaw_in)
        self.text, self.hiding = text, hiding
        self.problems: dict[str, bool] = {}
        self.size = 0
        self.pieces: list[str] = []
        self.values: dict[int, Json] = {}
        """What each tag gave, by its place in `pieces`."""
        self.formats: dict[int, str] = {}

    def output(self) -> str:
        if self.hiding:
            for place, value in self.values.items():
                shown = self.work.once(self.hiding.shown, value)
                if shown is not value:
                    self.pieces[place] = as_text(shown)
        return "".join(self.pieces)

    def formatted(self) -> tuple[tuple[int, int, str], ...]:
        starts = [0, *accumulate(map(len, self.pieces))] if self.formats else []
        return tuple((starts[at], starts[at + 1], name) for at, name in self.formats.items())

    def write(self, body: Body, scope: JsonObject) -> None:
        for node in body:
            if isinstance(node, str):
                if node:
                    self.add(node, len(node.encode(errors="replace")))
            elif isinstance(node, For):
                self.loop(node, scope)
            elif isinstance(node, Set):
                self.assign(node, scope)
            elif isinstance(node, If):
                self.write(self.branch(node, scope), scope)
            elif (value := self.attempt(node, scope)) is ex.MISSING:
                self.work.operations += 1
            else:
                self.values[len(self.pieces)] = self.read(node, value)
                if format := _format_of(node):
                    self.formats[len(self.pieces)] = format
                self.add(*self.work.once(_measured, value))

    def add(self, piece: str, size: int) -> None:
        self.work.operations += 1
        self.size += size
        check_size(self.size)
        self.pieces.append(piece)

    def decided(self, test: ex.Expression, scope: JsonObject) -> bool:
        try:
            return self.holds(test, scope)
        except (IllTyped, Undecidable) as error:
            self.report(test, error)
            return False

    def branch(self, node: If, scope: JsonObject) -> Body:
        taken = (body for test, body in node.branches if self.decided(test, scope))
        return next(taken, node.otherwise)

    def assign(self, node: Set, scope: JsonObject) -> None:
        if isinstance(node.value, tuple):
            scope[node.names[0]] = self.captured(node.value, scope)
            return
        try:
            # A missing value is a gap only where the name is shown.
            value = self.optional(node.value, scope, self.hiding)
        except (IllTyped, Undecidable) as error:
            self.report(node.value, error)
            value = ex.MISSING
        scope.update(self.named(node.names, value, node.value))

    def captured(self, body: Body, scope: JsonObject) -> Json:
        outer = self.pieces, self.values, self.formats, self.size
        self.pieces, self.values, self.formats, self.size = [], {}, {}, 0
        try:
            self.write(body, self.within(scope))
            text = self.work.handle("".join(self.pieces))
            return self.hiding.veiled(text, self.output()) if self.hiding else text
        finally:
            self.pieces, self.values, self.formats, self.size = outer

    def named(self, names: tuple[str, ...], value: Json, source: ex.Expression) -> JsonObject:
        if len(names) == 1:
            return {names[0]: value}
        if ex.json_type(value) == "array" and len(value) == len(names):
            return dict(zip(names, value, strict=True))
        self.report(source, f"it does not give {len(names)} values for {', '.join(names)}")
        return dict.fromkeys(names, ex.MISSING)

    def within(self, scope: JsonObject) -> JsonObject:
        """A block's own names, which end with it."""
        self.work.operations += 1 + len(scope) // 256
        self.work.check()
        return dict(scope)

    def loop(self, node: For, scope: JsonObject) -> None:
        source = self.attempt(node.source, scope)
        if ex.json_type(source) not in ("object", "array"):
            if source is not ex.MISSING:
                self.report(node.source, f"cannot loop over a value of type {ex.json_type(source)}")
            source = ()
        self.work.operations += 1

        def turn(item: Json) -> JsonObject:
            inner = self.within(scope)
            if len(node.names) == 1:
                inner[node.names[0]] = item
            else:
                inner.update(self.named(node.names, item, node.source))
            return inner

        test = node.test
        items = [item for item in source if self.decided(test, turn(item))] if test else [*source]
        may_count = "loop" in self.text
        for index, item in enumerate(items):
            inner = turn(item)
            if may_count:
                inner["loop"] = _Loop(items, index)
            self.write(node.body, inner)
        if not items:
            self.write(node.otherwise, self.within(scope))

    def report(self, node: ex.Expression, why: str | Exception) -> None:
        self.problems[f"{self.text[node.start : node.end]}: {why}"] = isinstance(why, Undecidable)

    def attempt(self, node: ex.Expression, scope: JsonObject) -> Json:
        try:
            return self.value(node, scope, self.hiding)
        except (IllTyped, Undecidable) as error:
            self.report(node, error)
            return ex.MISSING
