"""From a file's bytes to the `data` and `text` that a `read` step gives."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from realm_compiler.program.data_steps import TABLES, format_of
from realm_compiler.program.plan import Step
from realm_compiler.schemas import violations, with_defaults
from realm_grammar.json_habits import habit_behind, why_not_lines
from realm_grammar.limits import MAX_DATA_VALUE_BYTES
from realm_grammar.source import Source, decode_data
from realm_grammar.values import Json, JsonObject, parse_json
from realm_grammar.yaml_syntax import parse_yaml
from realm_runtime.adapters.files import tables
from realm_runtime.adapters.files.errors import ContentError
from realm_runtime.adapters.files.workbooks import sheet_rows

_CONVERTED = {"type", "enum", "default", "format"}
_NOT_TEXT = {
    b"PK\3\4": "a workbook or another zip file. If it is a workbook, name it .xlsx",
    b"\xd0\xcf\x11\xe0": "an old Office file. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF. Give it to an agent step in 'attachments'",
}


def content_of(data: bytes, path: str, step: Step, warn: Callable[[str], object]) -> JsonObject:
    """Raises ContentError."""
    format = step.format or format_of(path)
    if format == "xlsx":
        rows = sheet_rows(data, step)
        value, text = tables.records(rows, step), io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(cells for _, cells in rows)
        return {"data": _fitted(value, step, format), "text": text.getvalue()}
    written, assumed = text_of(data, step.encoding)
    if assumed:
        warn(f"'{path}' is not UTF-8, so it was read as {assumed}. Set 'encoding' to choose.")
    written = written.replace("\r\n", "\n")
    if format in TABLES:
        usual = "\t" if format == "tsv" else ","
        delimiter = step.delimiter or tables.delimiter_of(written, step.columns, usual)
        value = tables.records(list(tables.csv_rows(written, delimiter)), step, delimiter)
    else:
        value = _PARSERS[format](written)
    return {"data": _fitted(value, step, format), "text": written}


def text_of(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """Give the text, and the encoding if one had to be assumed. Raises ContentError."""
    if kind := next((kind for start, kind in _NOT_TEXT.items() if data.startswith(start)), None):
        raise ContentError(f"it is {kind}.")
    try:
        text, assumed = decode_data(data, encoding)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        why = f"line {line} has bytes that are not {encoding or 'UTF-8'} text"
        raise ContentError(f"{why}. Save it as UTF-8, or name its 'encoding'.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        hint = "Remove it. If this is an image, give it to an agent step in 'attachments'."
        raise ContentError(f"line {line} has a NUL, which no text has. {hint}")
    return text, assumed


def _json(text: str, first_line: int = 1) -> Json:
    try:
        return parse_json(text)
    except ValueError as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", str(error))
        why = f"is not JSON ({cause}). Correct it."
        if not hasattr(error, "lineno") and "\n" in text:
            raise ContentError(f"it {why}") from None
        if habit := habit_behind(error):
            line, why = text.count("\n", 0, habit.offset) + 1, f"has {habit.cause}. {habit.hint}"
        elif cause == "Extra data":
            why = "begins a second value. For one on each line, give the step 'format: jsonl'."
        raise ContentError(f"line {first_line + line - 1} {why}") from None


def _json_lines(text: str) -> Json:
    if why := why_not_lines(text):
        raise ContentError(f"{why} Name it .json, or give the step 'format: json'.")
    lines = enumerate(text.replace("\r", "\n").split("\n"), 1)
    return [_json(line, number) for number, line in lines if line.strip()]


def _yaml(text: str) -> Json:
    document = parse_yaml(Source(Path(), text.replace("\r", "\n")))
    for fault in (each for each in document.diagnostics if each.severity == "error"):
        span = document.locate(fault).span
        raise ContentError(f"line {span.line if span else 1}: {fault.message}. {fault.hint}")
    return document.value


_PARSERS: dict[str, Callable[[str], Json]] = {
    "json": _json,
    "jsonl": _json_lines,
    "yaml": _yaml,
    "text": str,
}


def _fitted(rows: Json, step: Step, format: str) -> Json:
    """Hold the rows to all that `columns` says. A table's cells have their types by now."""
    if step.columns is None:
        return rows
    if not isinstance(rows, list):
        raise ContentError("it holds no list of rows for 'columns'. Remove that, or set 'format'.")
    schema, faults = step.columns | {"additionalProperties": True}, list[str]()
    if format not in TABLES:
        rows = [with_defaults(schema, row) for row in rows]
    elif all(map(_is_converted, schema.get("properties", {}).values())):
        return rows
    for number, row in enumerate(rows, 1):
        faults += (
            f"In record {number}, {each}" for each in violations(schema, row, MAX_DATA_VALUE_BYTES)
        )
    if faults:
        raise tables.misfits(faults)
    return rows


def _is_converted(column: Json) -> bool:
    """Whether a cell that has been given its type is sure to fit, which spares a second check."""
    is_simple = isinstance(column, dict) and _CONVERTED.issuperset(column)
    return is_simple and column.get("format", "date") == "date" and column.get("type") != "array"
