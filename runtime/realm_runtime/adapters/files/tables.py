"""Makes a list of maps of a table's cells: finds its header, and holds each row to it."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice

from realm_compiler.program.plan import Step
from realm_grammar.limits import MAX_DATA_FILE_BYTES, MAX_TABLE_CELLS, MAX_TABLE_ROWS
from realm_grammar.spelling import nearest
from realm_grammar.values import JsonObject
from realm_runtime.adapters.files.cells import converter
from realm_runtime.adapters.files.errors import ContentError, past_limit
from realm_runtime.codes import Code

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""

_DELIMITERS = ",;\t|"
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?\r?\n')
_ROWS_SEARCHED = 50
_MOST_SHOWN = 5
_IF_TITLE = "If a title stands above the header, name the columns in 'columns'."


def filled_rows(grid: Iterable[list[str]]) -> Iterator[Row]:
    cells = 0
    for number, row in enumerate(grid, 1):
        if any(map(str.strip, row)):
            if number > MAX_TABLE_ROWS or (cells := cells + len(row)) > MAX_TABLE_CELLS:
                raise past_limit(f"{MAX_TABLE_ROWS:,} rows or {MAX_TABLE_CELLS:,} cells")
            yield number, row


def csv_rows(text: str, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DATA_FILE_BYTES))
    text = _STATED_DELIMITER.sub("", text, 1) if _STATED_DELIMITER.match(text) else text
    first_line = text.partition("\n")[0]
    is_spaced = first_line.count(delimiter + " ") == first_line.count(delimiter) > 0
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=is_spaced
    )
    number = 0
    try:
        for number, row in filled_rows(reader):
            yield number, row
    except csv.Error as error:
        why = f"the quotes of the row after row {number} do not pair up ({error})"
        raise ContentError(f"{why}. Close them, and double each one inside a cell.") from None


def delimiter_of(text: str, columns: JsonObject | None, usual: str) -> str:
    """Find the one under which the first rows have the named columns, or are all equally wide."""
    if stated := _STATED_DELIMITER.match(text):
        return stated[1]

    def merit(delimiter: str) -> tuple[bool, bool, int, bool]:
        rows: list[Row] = []
        with suppress(ContentError):
            rows.extend(islice(csv_rows(text[:100_000], delimiter), _ROWS_SEARCHED))
        at = _header_at(rows, columns) if columns else 0
        widths = [len(cells) for _, cells in rows[at or 0 :]] or [0]
        # A title must not pass for the header of a table with one column.
        below = list(dropwhile(lambda width: width == 1, widths))
        is_titled = len(below) > 1 and len(set(below)) == 1
        return at is not None, len(set(widths)) == 1 and widths[0] > 1, widths[0], is_titled

    return max((usual, *_DELIMITERS), key=merit)


def header_of(rows: Sequence[Row], columns: JsonObject | None) -> int:
    """Give the header's place among the rows."""
    if not rows:
        raise ContentError("it is empty. A table needs at least its header.")
    if (at := _header_at(rows[:_ROWS_SEARCHED], columns) if columns else 0) is not None:
        return at
    assert columns
    wanted = {plain_name(name): name for name in columns.get("required") or _declared(columns)}
    number, cells = max(
        rows[:_ROWS_SEARCHED],
        key=lambda row: (len(wanted.keys() & map(plain_name, row[1])), len(row[1])),
    )
    name = next(name for plain, name in wanted.items() if plain not in map(plain_name, cells))
    found = ", ".join(_shown(cell) for cell in cells[:20] if cell)
    hint = f"Did you mean '{guess}'?" if (guess := nearest(name, cells)) else "Correct 'columns'."
    raise ContentError(f"it has no column '{name}'. Row {number} has {found}. {hint}")


def records(rows: Sequence[Row], step: Step, delimiter: str = "") -> list[JsonObject]:
    at = header_of(rows, step.columns)
    (header_number, header), declared = rows[at], _declared(step.columns)
    names = _names(header_number, header, declared or step.names_read)
    body = [row for row in rows[at + 1 :] if row[1] != header]  # Joined exports repeat it.
    if not names[0] and all(names[1:]) and any(cells[0] for _, cells in body):
        names[0] = "index"  # A table of pandas or R has no name above its index.
    width, last = len(header), max(n for n, name in enumerate(names) if name) + 1
    unnamed = [n for n, name in enumerate(names) if not name]
    for number, cells in body:
        is_wider = len(cells) > width and any(map(str.strip, cells[width:]))
        if is_wider or any(cells[n].strip() for n in unnamed if n < len(cells)):
            why = (
                f"row {number} has a cell under no name of the header, which is row {header_number}"
            )
            hint = "Name each column, and quote a cell that holds the delimiter."
            raise ContentError(
                f"{why}. {hint if declared else f'{_IF_TITLE} {hint}'}", Code.ROW_INVALID
            )
        if len(cells) < last:
            why = f"row {number} has {len(cells)} of the header's {last} cells"
            raise ContentError(f"{why}. Complete the row, or remove it.", Code.ROW_INVALID)
    found = [dict(zip(names, cells, strict=False)) for _, cells in body]
    for record in found if unnamed else ():
        record.pop("", None)
    _convert(found, [number for number, _ in body], step, delimiter)
    return found


def misfits(faults: Sequence[str]) -> ContentError:
    more = f" So do {len(faults) - _MOST_SHOWN:,} more." if faults[_MOST_SHOWN:] else ""
    listed = " ".join(f"{fault}." for fault in faults[:_MOST_SHOWN])
    return ContentError(f"it misfits 'columns'. {listed}{more}", Code.ROW_INVALID)


def _convert(found: list[JsonObject], numbers: list[int], step: Step, delimiter: str) -> None:
    faults = []
    for name, schema in _declared(step.columns).items():
        schema = schema if isinstance(schema, dict) else {}
        cells = [record.get(name, "") for record in found]
        convert = converter(schema, cells, step, delimiter)
        is_required = name in step.columns.get("required", ())
        for number, record, cell in zip(numbers, found, cells, strict=True):
            try:
                if cell.strip() or (is_required and convert is str):
                    record[name] = convert(cell)
                elif "default" in schema:
                    record[name] = schema["default"]
                elif not is_required:
                    record.pop(name, None)
                elif "null" in schema.get("type", ""):
                    record[name] = None
                else:
                    raise ValueError("is empty. Fill it in, or make the column optional")
            except ValueError as error:
                faults.append(
                    (
                        number,
                        f"In row {number}, '{name}' {f'({_shown(cell)}) ' if cell else ''}{error}",
                    )
                )
    if faults:
        raise misfits([fault for _, fault in sorted(faults)])


def _declared(columns: JsonObject | None) -> JsonObject:
    declared: JsonObject = (columns or {}).get("properties", {})
    return declared


def _header_at(rows: Sequence[Row], columns: JsonObject) -> int | None:
    required = set(map(plain_name, columns.get("required", ())))
    declared = set(map(plain_name, _declared(columns)))
    for at, (_, cells) in enumerate(rows):
        names = set(map(plain_name, cells))
        if names >= required and (names & declared or not declared):
            return at
    return None


def _names(number: int, header: list[str], named: Collection[str]) -> list[str]:
    """A column that the author named is spelt the author's way."""
    cells = [cell.strip() for cell in header]
    own = {plain_name(name): name for name in named if name not in cells}
    names = [cell if cell in named else own.get(plain_name(cell), cell) for cell in cells]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise ContentError(f"its header, row {number}, has '{name}' twice. Rename one.")
        seen.add(name)
    return names


def plain_name(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.strip())).casefold()


def _shown(cell: str) -> str:
    """A long cell is left out, not cut, as half a secret would escape redaction."""
    return repr(str(cell)) if len(cell) <= 100 else f"{len(cell):,} characters"
