"""Workflows that each use one feature on `count` items, and leave as many lines in `out.csv`."""

from typing import NamedTuple


class Feature(NamedTuple):
    usual_count: int
    steps: str
    phase: str = "completed"


_EACH = "for_each: rows.data, max_items: 100000"
_SAVE = "  save: {write: {path: out.csv, content: '{{ each.rows }}'}}\n"
_APPEND = "write: {path: out.csv, append: true, content: [{id: '{{ item.id }}'}]}"

FEATURES = {
    "`read` and `write`": Feature(
        2000, "  save: {write: {path: out.csv, content: '{{ rows.data }}'}}\n"
    ),
    "`once_by` and `append`": Feature(200, f"  each: {{{_EACH}, once_by: item.id, {_APPEND}}}\n"),
    "`http`": Feature(200, f"  each: {{{_EACH}, http: '${{API}}/{{{{ item.id }}}}'}}\n{_SAVE}"),
    "`wait_for`": Feature(
        100, f"  each: {{{_EACH}, wait_for: {{event: paid, key: '{{{{ item.id }}}}'}}}}\n{_SAVE}"
    ),
    "`undo`": Feature(
        200,
        f"  each: {{{_EACH}, output_map: {{id: item.id}}, undo: {{{_APPEND}}}}}\n"
        "  fail: {depends_on: [each], command: ['false']}\n",
        "failed",
    ),
    "`sandbox`": Feature(10, f"  each: {{{_EACH}, command: ['true'], sandbox: true}}\n{_SAVE}"),
}


def workflow(feature: Feature) -> str:
    read = "  rows: {read: in.csv, columns: {id: integer, text: string}}\n"
    return f"id: feature\nsteps:\n{read}{feature.steps}"
