"""The `csv` filter, and a value as a cell that no spreadsheet takes for a formula."""

import csv
import re
from types import SimpleNamespace

from realm_grammar.evaluation.text import as_text
from realm_grammar.expressions import json_type
from realm_grammar.values import Json

_SIGNED_NUMBER = re.compile(r"[-+][0-9]*[.,]?[0-9]+(?:[.,][0-9]+)*")


def as_csv(items: list[Json]) -> str:
    is_table = all(json_type(item) == "array" for item in items)
    return "\n".join(map(_row, items if is_table else [items]))


def _row(values: list[Json]) -> str:
    # `writerow` gives what `write` gives. Its own line ending makes it quote both line breaks.
    line: str = csv.writer(SimpleNamespace(write=str)).writerow(map(as_cell, values))
    return line.removesuffix("\r\n")


def as_cell(value: Json) -> str:
    if not isinstance(value, str):
        return "" if value is None else as_text(value)
    is_formula = value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else value
