"""Where a plan's steps and edges go in a drawing: top to bottom, a row for each layer."""

from dataclasses import dataclass
from statistics import fmean

from realm_compiler.plan import Plan, Step
from realm_compiler.review.reach import finalizers, waves

NODE_WIDTH, NODE_HEIGHT = 160, 46
_GAP_X, _GAP_Y, _MARGIN = 18, 34, 12
_MOST_COLUMNS = 6
"""A wider layer goes on in further rows, so that text never has to shrink."""
_LANE = 14


@dataclass(frozen=True, slots=True)
class Node:
    step: Step
    x: float
    y: float
    row: int


@dataclass(frozen=True, slots=True)
class Edge:
    path: str
    is_conditional: bool


@dataclass(frozen=True, slots=True)
class Drawing:
    width: float
    height: float
    nodes: list[Node]
    edges: list[Edge]


def laid_out(plan: Plan) -> Drawing:
    layers = [layer for layer in (*waves(plan), finalizers(plan)) if layer]
    columns = min(_MOST_COLUMNS, max(map(len, layers)))
    width = columns * (NODE_WIDTH + _GAP_X) - _GAP_X + 2 * (_MARGIN + _LANE)
    nodes: dict[str, Node] = {}
    rows: list[list[Node]] = []

    def under_its_dependencies(name: str) -> float:
        return fmean([nodes[other].x for other in plan.steps[name].depends_on] or [0])

    for layer in layers:
        ordered = sorted(layer, key=under_its_dependencies)
        for start in range(0, len(ordered), columns):
            names = ordered[start : start + columns]
            # A last, short row of a layer stays in the columns, so the gaps between them stay free.
            filled = columns if start else len(names)
            left = (width - filled * (NODE_WIDTH + _GAP_X) + _GAP_X) / 2
            top = _MARGIN + len(rows) * (NODE_HEIGHT + _GAP_Y)
            row = [
                Node(plan.steps[name], left + place * (NODE_WIDTH + _GAP_X), top, len(rows))
                for place, name in enumerate(names)
            ]
            nodes |= {node.step.name: node for node in row}
            rows.append(row)
    edges = [
        Edge(_path(nodes[before], nodes[after], rows), bool(plan.steps[after].when))
        for before, after in plan.graph.edges
    ]
    height = len(rows) * (NODE_HEIGHT + _GAP_Y) - _GAP_Y + 2 * _MARGIN
    return Drawing(width, height, list(nodes.values()), edges)


def _path(source: Node, target: Node, rows: list[list[Node]]) -> str:
    x, y = source.x + NODE_WIDTH / 2, source.y + NODE_HEIGHT
    end_x, end_y = target.x + NODE_WIDTH / 2, target.y - 2
    path = f"M{x:g} {y:g}"
    if between := rows[source.row + 1 : target.row]:
        lane = _free_lane(between, near=end_x if len(rows[target.row]) > 1 else x)
        path += f"{_curve(x, y, lane, y + _GAP_Y)}V{target.y - _GAP_Y:g}"
        x, y = lane, target.y - _GAP_Y
    return path + _curve(x, y, end_x, end_y)


def _free_lane(rows: list[list[Node]], near: float) -> float:
    """The nearest upright line that passes through no step of these rows."""
    lefts = {node.x for row in rows for node in row}
    beside = (x for left in lefts for x in (left - _GAP_X / 2, left + NODE_WIDTH + _GAP_X / 2))
    free = (x for x in (near, *beside) if not any(0 <= x - left <= NODE_WIDTH for left in lefts))
    return min(free, key=lambda x: (abs(x - near), x))


def _curve(x: float, y: float, end_x: float, end_y: float) -> str:
    middle = (y + end_y) / 2
    return f"C{x:g} {middle:g} {end_x:g} {middle:g} {end_x:g} {end_y:g}"
