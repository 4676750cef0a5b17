"""From the content of a `write` step to the bytes of its file."""

import codecs
import csv
import io
import json
from collections.abc import Container, Iterator, Sequence
from itertools import islice, zip_longest

import yaml

from realm_grammar.evaluation.spreadsheet import as_cell
from realm_grammar.evaluation.text import as_text
from realm_grammar.source import ASSUMED_ENCODING
from realm_grammar.spelling import within_few_edits
from realm_grammar.values import Json, JsonObject, compact
from realm_grammar.yaml_syntax.scalars import plain_value
from realm_runtime.adapters.files import tables
from realm_runtime.adapters.files.cells import decimal_mark
from realm_runtime.adapters.files.errors import ContentError
from realm_runtime.adapters.files.reading import text_of
from realm_runtime.adapters.files.workbooks import workbook

_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def bytes_of(content: Json, format: str, settings: JsonObject, before: bytes = b"") -> bytes:
    """What is to follow the bytes that the file has `before`. Raises ContentError."""
    if settings.get("append") and format in ("xlsx", "json", "yaml"):
        raise ContentError(f"nothing can be appended to {format}. Use .csv or .jsonl.")
    if format == "xlsx":
        return workbook(_grid(content, settings.get("columns")))
    encoding = settings.get("encoding")
    earlier, assumed = text_of(before, encoding)
    if before:  # What is added must be in the file's own encoding, with no second mark.
        wide = next((name for mark, name in _WIDE.items() if before.startswith(mark)), None)
        encoding = wide or assumed or (encoding or "utf-8").lower().removesuffix("-sig")
    if isinstance(content, str):
        text = content
    elif format in ("csv", "tsv"):
        text = _csv(content, "\t" if format == "tsv" else ",", settings, earlier)
    else:
        text = _as_text(content, format)
    if settings.get("append") and text:
        opening = "\n" if earlier[-1:] not in ("", "\n", "\r") else ""
        text = opening + text + ("" if text.endswith("\n") else "\n")
    try:
        return text.encode(encoding or "utf-8")
    except UnicodeEncodeError as error:
        which = f"{ASSUMED_ENCODING}, in which the file is," if assumed else encoding
        why = f"{which} has no U+{ord(text[error.start]):04X}"
        raise ContentError(f"{why}. Use a file in UTF-8.") from None


def _as_text(content: Json, format: str) -> str:
    if format == "jsonl":
        items = content if isinstance(content, list) else [content]
        return "".join(f"{compact(item)}\n" for item in items)
    if format == "yaml":
        return yaml.dump(content, Dumper=_Dumper, allow_unicode=True, sort_keys=False)
    is_lines = isinstance(content, list) and all(isinstance(item, str) for item in content)
    if format == "text" and is_lines:
        return "".join(f"{line}\n" for line in content)
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


class _Dumper(yaml.SafeDumper):
    """PyYAML writes YAML 1.1, and would leave bare what 1.2 takes for a number, such as `089`."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        try:
            is_text = plain_value(text) == text
        except ValueError:
            is_text = False
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)


def _csv(content: Json, usual: str, settings: JsonObject, earlier: str) -> str:
    delimiter = settings.get("delimiter") or tables.delimiter_of(earlier, None, usual)
    known: list[list[str]] = []
    try:
        known.extend(cells for _, cells in islice(tables.csv_rows(earlier, delimiter), 200))
    except ContentError:
        if not known:  # Otherwise the sample only ends within a cell.
            raise
    rows = _grid(content, settings.get("columns"), known[0] if known else None)
    columns = zip_longest(*known[1:], fillvalue="")
    commas = {n for n, it in enumerate(columns) if decimal_mark(it, delimiter) == ","}
    # Python quotes a cell only for the characters of the line ending that it is given.
    text, ending = io.StringIO(), "\r\n"
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(
        map(as_cell, _with_commas(row, commas) if commas else row) for row in rows
    )
    return text.getvalue()


def _with_commas(row: list[Json], columns: Container[int]) -> Iterator[Json]:
    """Among numbers such as `1.234,50`, a `1.125` would be read as a thousand times as much."""
    for at, value in enumerate(row):
        is_changed = at in columns and isinstance(value, float)
        yield as_text(value).replace(".", ",") if is_changed else value


def _grid(
    content: Json, columns: list[str] | None, header: list[str] | None = None
) -> Iterator[list[Json]]:
    """The rows, under a header unless the file has one. A row that is null is left blank."""
    if not isinstance(content, list | dict):
        raise ContentError(f"a table needs a list of rows, and {as_text(content)[:40]!r} is none.")
    rows = content if isinstance(content, list) else [content]
    maps = [row for row in rows if isinstance(row, dict)]
    if not maps:
        yield from [columns] if columns and not header else ()
        yield from (row if isinstance(row, list) else [row] for row in rows)
        return
    if len(maps) + rows.count(None) < len(rows):
        raise ContentError("some of its rows are maps and some are not. Make them alike.")
    found = _names_in(maps)
    unused = [name for name in found if name not in (columns or found)]
    for name in (name for name in columns or () if name not in found):
        if meant := within_few_edits(name, unused):
            raise ContentError(f"no row has '{name}' of its 'columns'. Did you mean '{meant}'?")
    if columns and not set(columns) & set(found):
        raise ContentError(f"no row has any of its 'columns'. They have {', '.join(found[:20])}.")
    own = {tables.plain_name(name): name for name in found}
    header = header and [it if it in found else own.get(tables.plain_name(it), it) for it in header]
    if header and (lacking := [name for name in columns or found if name not in header]):
        why = f"its header has no column '{lacking[0]}'"
        raise ContentError(f"{why}. Add that, or choose the fields with 'columns'.")
    names = header or columns or found
    yield from () if header else [list(names)]
    chosen = [name if not columns or name in columns else None for name in names]
    yield from ([_flat((row or {}).get(name)) for name in chosen] for row in rows)


def _flat(value: Json) -> Json:
    return compact(value) if isinstance(value, list | dict) else value


def _names_in(rows: Sequence[JsonObject]) -> list[str]:
    """A name that the first row lacks comes after the one that it follows where it stands."""
    names: list[str] = []
    for keys in dict.fromkeys(map(tuple, rows)):
        at = 0
        for key in keys:
            if key not in names:
                names.insert(len(names) if key == keys[-1] else at, key)
            at = names.index(key) + 1
    return names
