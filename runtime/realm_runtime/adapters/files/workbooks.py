"""Reads and writes xlsx workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import date, datetime, time, timedelta
from typing import Any

from realm_compiler.program.plan import Step
from realm_grammar.evaluation.text import as_text
from realm_grammar.limits import MAX_DATA_VALUE_BYTES, MIB
from realm_grammar.values import Json
from realm_runtime.adapters.files.cells import Stored
from realm_runtime.adapters.files.errors import ContentError, past_limit
from realm_runtime.adapters.files.tables import Row, filled_rows, header_of

_UNPACKED_BYTES = 2 * MAX_DATA_VALUE_BYTES
_LONGEST_CELL = 32_767
_LARGEST_EXACT = 10**15
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_TEXT_FORMULA = re.compile(rb'<c [^>]*t="str"[^>]*><f[^<]*</f><v(?: ?/>|></v>)</c>')


def sheet_rows(data: bytes, step: Step) -> list[Row]:
    """Give the rows of the named sheet, or else of the only one that has the table."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles that it drops.
            sheets = dict(_sheets(data, step.sheet))
    except ContentError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        why = f"it is no xlsx workbook, or it is damaged or has a password ({type(error).__name__})"
        raise ContentError(f"{why}. Save it again as .xlsx.") from None
    fitting = {}
    for name, rows in sheets.items():
        with suppress(ContentError):
            fitting[name] = rows[header_of(rows, step.columns) :]
    if len(fitting) > 1:
        raise ContentError(f"it has the sheets {', '.join(fitting)}. Name one in 'sheet'.")
    return next(iter((fitting or sheets).values()), [])


def _sheets(data: bytes, wanted: str | None) -> Iterator[tuple[str, list[Row]]]:
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > _UNPACKED_BYTES:
        raise past_limit(f"{_UNPACKED_BYTES // MIB} MiB once it is unpacked")
    for part in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
        # Such a cell would pass for an empty one. An empty text is a result like any other.
        if _UNCALCULATED.search(_TEXT_FORMULA.sub(b"", archive.read(part))):
            raise ContentError(
                "it has formulas with no result. Open it in a spreadsheet, and save it."
            )
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
        if wanted and wanted not in book.sheetnames:
            raise ContentError(f"it has no sheet '{wanted}'. It has {', '.join(book.sheetnames)}.")
        sheet: Any
        for sheet in book.worksheets:
            if sheet.title == wanted or (not wanted and sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state too few rows.
                rows = list(filled_rows(list(map(_text_of, row)) for row in sheet.iter_rows()))
                width = max((len(cells) for _, cells in rows), default=0)
                yield sheet.title, [(n, cells + [""] * (width - len(cells))) for n, cells in rows]


def _text_of(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return as_text(value)
        case int() | float():
            # A spreadsheet keeps 15 digits, and shows a postcode's zeros by its format.
            text = as_text(value if isinstance(value, int) else float(f"{value:.15g}"))
            digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format or "") else 0
            return Stored(text.zfill(digits))
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
    assert isinstance(value, timedelta)
    return str(value)


def workbook(rows: Iterable[list[Json]]) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def cell_of(value: Json) -> Any:
        if value is None or (isinstance(value, int | float) and abs(value) < _LARGEST_EXACT):
            return value
        if (
            len(text := _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value)))
            > _LONGEST_CELL
        ):
            raise ContentError(
                f"a cell has more than xlsx's {_LONGEST_CELL:,} characters. Write CSV."
            )
        if not text.startswith(("=", "#")):
            return text
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # It would otherwise become a formula or an error.
        return cell

    book, written = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("Sheet1")
    for cells in [list(map(cell_of, row)) for row in rows]:
        sheet.append(cells)
    book.save(written)
    return written.getvalue()
