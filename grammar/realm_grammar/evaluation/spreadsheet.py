"""The `csv` filter."""

import csv
from types import SimpleNamespace

from realm_grammar.evaluation.text import as_text
from realm_grammar.expressions import json_type
from realm_grammar.values import Json


def as_csv(items: list[Json]) -> str:
    is_table = all(json_type(item) == "array" for item in items)
    return "\n".join(map(_row, items if is_table else [items]))


def _row(values: list[Json]) -> str:
    # `writerow` gives what `write` gives. Its own line ending makes it quote both line breaks.
    line: str = csv.writer(SimpleNamespace(write=str)).writerow(map(_cell, values))
    return line.removesuffix("\r\n")


def _cell(value: Json) -> str:
    if not isinstance(value, str):
        return "" if value is None else as_text(value)
    is_formula = value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
