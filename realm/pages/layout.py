"""Where a plan's steps go in a drawing: top to bottom, with each group as a box around its own."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from textwrap import wrap

from realm.text.plain import visible
from realm.text.plans import about_group
from realm_compiler.program.names import join_of, scopes_of
from realm_compiler.program.plan import Plan, Step

LINE = 16
_LETTER = 7.4
"""The widest that a letter of a 12 px monospace font is."""
_LEAST_LETTERS, _MOST_LETTERS = 18, 30
_GAP_X, _GAP_Y, PADDING = 18, 30, 10
_WIDEST_ROW = 640
"""A wider layer goes on in further rows."""


@dataclass(frozen=True, slots=True)
class Edge:
    path: str
    is_conditional: bool


@dataclass(slots=True)
class Shape:
    """A step, or a group with its shapes and the edges between them. Places are in its parent."""

    step: Step | None
    """It is None for the whole plan."""
    name: list[str] = field(default_factory=list)
    about: list[str] = field(default_factory=list)
    """Both in lines."""
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    shapes: list["Shape"] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


def laid_out(plan: Plan) -> Shape:
    """A loop's steps are drawn once, as those of its first round."""
    members: dict[str, list[Step]] = {}
    for step in (plan.steps[name] for name in plan.dag.order):
        scopes = scopes_of(step.name) if plan.has_groups else ()
        if not step.is_scaffolding and all((scope.round or 1) == 1 for scope in scopes):
            members.setdefault(scopes[0].group if scopes else "", []).append(step)

    def shape_of(step: Step) -> Shape:
        shape = Shape(step, _wrapped(plan.own_name(step.name), _MOST_LETTERS))
        if not step.is_join:
            shape.width = _width(shape.name, _LEAST_LETTERS)
            shape.height = (len(shape.name) + 1) * LINE + 1.5 * PADDING
            return shape
        rows = _rows(plan, list(map(shape_of, members[step.name])))
        room = max(_MOST_LETTERS, int(max(map(_row_width, rows)) / _LETTER))
        shape.about = _wrapped(about_group(step), room)
        label = [*shape.name, *shape.about]
        return _filled(plan, shape, rows, len(label) * LINE + PADDING, _width(label))

    return _filled(plan, Shape(None), _rows(plan, list(map(shape_of, members[""]))), 0, 0)


def _opener(plan: Plan, shape: Shape) -> Step:
    """A group's dependencies and conditions are on the join that opens it."""
    assert shape.step
    return plan.steps[join_of(shape.step.name, 0)] if shape.shapes else shape.step


def _by_name(shapes: Sequence[Shape]) -> dict[str, Shape]:
    return {shape.step.name: shape for shape in shapes if shape.step}


def _rows(plan: Plan, shapes: Sequence[Shape]) -> list[list[Shape]]:
    """Each shape comes after those that it depends on. It is given its `x`, from the middle."""
    named, depths = _by_name(shapes), dict[str, int]()
    layers: dict[int, list[Shape]] = {}
    for name, shape in named.items():
        before = (depths[other] for other in _opener(plan, shape).depends_on if other in depths)
        is_finalizer = plan.steps[name].execution == "finalizer"
        depths[name] = len(shapes) if is_finalizer else max(before, default=-1) + 1
        layers.setdefault(depths[name], []).append(shape)

    def under_its_dependencies(shape: Shape) -> tuple[float, int]:
        opener = _opener(plan, shape)
        before = (named[name] for name in opener.depends_on if name in named)
        return fmean([it.x + it.width / 2 for it in before] or [0]), plan.dag.position[opener.name]

    rows: list[list[Shape]] = []
    for depth in sorted(layers):
        for row in _packed(sorted(layers[depth], key=under_its_dependencies)):
            x = -_row_width(row) / 2
            for shape in row:
                shape.x, x = x, x + shape.width + _GAP_X
            rows.append(row)
    return rows


def _packed(layer: Sequence[Shape]) -> Iterator[list[Shape]]:
    row: list[Shape] = []
    for shape in layer:
        if row and _row_width([*row, shape]) > _WIDEST_ROW:
            yield row
            row = []
        row.append(shape)
    yield row


def _row_width(row: Sequence[Shape]) -> float:
    return sum(shape.width + _GAP_X for shape in row) - _GAP_X


def _filled(plan: Plan, box: Shape, rows: list[list[Shape]], top: float, least: float) -> Shape:
    box.width = max(least, max(map(_row_width, rows)) + 2 * _GAP_X)
    y, row_of = top + PADDING, {}
    for number, row in enumerate(rows):
        for shape in row:
            shape.x, shape.y, row_of[id(shape)] = shape.x + box.width / 2, y, number
        y += max(shape.height for shape in row) + _GAP_Y
    box.height, box.shapes = y - _GAP_Y + PADDING, [shape for row in rows for shape in row]
    named = _by_name(box.shapes)
    for target in box.shapes:
        opener = _opener(plan, target)
        for source in (named[name] for name in opener.depends_on if name in named):
            passed = rows[row_of[id(source)] : row_of[id(target)] + 1]
            box.edges.append(Edge(_path(source, target, passed), bool(opener.when)))
    return box


def _path(source: Shape, target: Shape, rows: list[list[Shape]]) -> str:
    """`rows` go from the source's to the target's."""
    x, y, end_x = source.x + source.width / 2, rows[1][0].y - _GAP_Y, target.x + target.width / 2
    path = f"M{x:g} {source.y + source.height:g}V{y:g}"
    if between := [shape for row in rows[1:-1] for shape in row]:
        lane = _free_lane(between, near=end_x if len(rows[-1]) > 1 else x)
        path += f"{_curve(x, y, lane, y + _GAP_Y)}V{target.y - _GAP_Y:g}"
        x, y = lane, target.y - _GAP_Y
    return path + _curve(x, y, end_x, target.y - 2)


def _free_lane(shapes: Sequence[Shape], near: float) -> float:
    """The nearest upright line that passes through none of these."""
    spans = {(shape.x, shape.x + shape.width) for shape in shapes}
    beside = (x for left, right in spans for x in (left - _GAP_X / 2, right + _GAP_X / 2))
    free = (x for x in (near, *beside) if not any(left <= x <= right for left, right in spans))
    return min(free, key=lambda x: (abs(x - near), x))


def _curve(x: float, y: float, end_x: float, end_y: float) -> str:
    middle = (y + end_y) / 2
    return f"C{x:g} {middle:g} {end_x:g} {middle:g} {end_x:g} {end_y:g}"


def _letters(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def _width(lines: Sequence[str], least_letters: int = 0) -> float:
    return round(max(least_letters, *map(_letters, lines)) * _LETTER + 2 * PADDING)


def _wrapped(text: str, letters: int) -> list[str]:
    return wrap(visible(text), letters) or [""]
