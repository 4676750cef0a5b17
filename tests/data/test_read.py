"""A table gives the same rows however it was saved, or a message that names the cause."""

import csv
import io
import json
import os
import random
from datetime import date

import openpyxl
import pytest

from realm_runtime.adapters.files import tables
from support.short import failure, flow

COLUMNS = "columns: {id: string, name: string, amount: number, due: date}"
ROWS = [
    {"id": "007", "name": "Müller; Söhne, “AG”", "amount": -12.5, "due": "2030-06-02"},
    {"id": "010", "name": 'Two\nlines "quoted"', "amount": 1200.25, "due": "2030-12-24"},
]


@pytest.fixture
def read(tmp_path, store):
    def run(content, keys="", name="in.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return store.run(flow(tmp_path, f"steps: {{it: {{read: {name}, {keys}}}}}"))

    return run


def data(run):
    assert run.phase == "completed", run.failures
    return run.step_outputs["it"]["data"]


def as_saved(rng):
    delimiter, decimal = rng.choice(",;\t|"), rng.choice(".,")
    spelling = rng.choice([str, str.upper, str.title, " {} ".format])
    form = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d %b %Y"])
    order = rng.sample(list(ROWS[0]), 4)
    grid = [[spelling(name) for name in order]]
    for row in ROWS:
        cells = row | {
            "amount": f"{row['amount']:{rng.choice(['', ','])}.2f}".translate(
                str.maketrans(".,", ",." if decimal == "," else ".,")
            ),
            "due": date.fromisoformat(row["due"]).strftime(form),
        }
        grid += [[cells[name] for name in order], *rng.choice([[], [[]], [[""] * 4]])]
    title = rng.choice([[], [["Orders, June"]], [["Orders", "", "", ""], []]])
    text = io.StringIO()
    quoting, ending = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), rng.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(
        title + grid
    )
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("seed", range(60))
def test_a_table_gives_the_same_rows_however_it_was_saved(read, seed):
    assert data(read(as_saved(random.Random(seed)), COLUMNS)) == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,n\n007,1.50\n", [{"id": "007", "n": "1.50"}]),
        ("sep=;\nid;n\n1;2,5", [{"id": "1", "n": "2,5"}]),
        ("id, n\n1, \"a, b\"\n", [{"id": "1", "n": "a, b"}]),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", [{"id": "1", "tags": "a|b|c"}, {"id": "2", "tags": "d|e|f"}]),
        ("url\n/b;c\n/d\n", [{"url": "/b;c"}, {"url": "/d"}]),
        ("id,n,\r1,2,\rid,n,\r", [{"id": "1", "n": "2"}]),
        (",n\n,2\n", [{"n": "2"}]),
        (",n\n0,2\n", [{"index": "0", "n": "2"}]),
        ("id;n\n", []),
    ],
)  # fmt: skip
def test_without_columns_every_cell_is_text(read, content, rows):
    assert data(read(content)) == rows


@pytest.mark.parametrize(
    ("content", "keys", "code", "words"),
    [
        ("a;n\nx;1,200\n", "columns: {n: number}", "ROW_INVALID", "row 2, 'n' ('1,200') could be 1.2 or 1200"),
        ("n\n1.5\n\nmany\n", "columns: {n: number}", "ROW_INVALID", "row 4, 'n' ('many') is not a number"),
        ("n\n1.23E+11\n", "columns: {n: integer}", "ROW_INVALID", "lost digits"),
        ("a,n\nx,2.500\n", "columns: {n: integer}", "ROW_INVALID", "not a whole number"),
        (f"n\n{'9' * 400}.5\n", "columns: {n: number}", "ROW_INVALID", "too many digits"),
        ("a,n\nx,\n", "columns: {n: number}", "ROW_INVALID", "row 2, 'n' is empty"),
        ("d\n02/06/2030\n", "columns: {d: date}", "ROW_INVALID", "could be two dates"),
        ("d\n13/06/2030\n06/13/2030\n", "columns: {d: date}", "ROW_INVALID", "row 3"),
        ("k\nblue\n", "columns: {k: red | green}", "ROW_INVALID", "not one of red, green"),
        ("n\n0\n", "columns: {n: {$json_schema: {type: integer, minimum: 1}}}", "ROW_INVALID", "record 1"),
        ("a,b\n1,2,3\n", "", "ROW_INVALID", "row 2 has a cell under no name"),
        ("a,b\n1,2\n3\n", "", "ROW_INVALID", "row 3 has 1 of"),
        ("Orders\na,b\n1,2\n", "", "ROW_INVALID", "title"),
        ("Orders\na;b\n1;2\n", "", "ROW_INVALID", "title"),
        ("Orders,,\na,b,c\n1,2,3\n", "", "ROW_INVALID", "title"),
        ('a,b\n1,"open\n2,3\n', "", "FILE_CONTENT_INVALID", "quotes"),
        ("a,a\n1,2\n", "", "FILE_CONTENT_INVALID", "'a' twice"),
        ("amuont\n1\n", "columns: {amount: number}", "FILE_CONTENT_INVALID", "Did you mean 'amuont'"),
        ("", "", "FILE_CONTENT_INVALID", "empty"),
        ("a\nüüü\n".encode() + b"\xe9\n", "", "FILE_CONTENT_INVALID", "line 3"),
        (b"PK\3\4", "", "FILE_CONTENT_INVALID", ".xlsx"),
    ],
)  # fmt: skip
def test_what_is_wrong_or_ambiguous_is_named(read, content, keys, code, words):
    found, message = failure(read(content, keys))
    assert (found, words in message) == (code, True), message


@pytest.mark.parametrize(
    ("content", "keys", "row"),
    [
        ("a;n\nx;1,200\n", "columns: {n: number}, decimal: ','", {"a": "x", "n": 1.2}),
        ("d\n02/06/2030\n", "columns: {d: date}, date_format: '%d/%m/%Y'", {"d": "2030-06-02"}),
        ("a\nИван\n".encode("cp1251"), "encoding: cp1251", {"a": "Иван"}),
        ("d\n2030-06-02 17:30\n", "columns: {d: date}", {"d": "2030-06-02"}),
        ("n,d\n9007199254740993.0,02-JUN-2030\n", "columns: {n: integer, d: date}", {"n": 2**53 + 1, "d": "2030-06-02"}),
        ("a:b\n1:2\n", "delimiter: ':'", {"a": "1", "b": "2"}),
        ("Is Paid,n\nYES,\n", "columns: {is_paid: boolean, n: integer = 3, m: optional date}", {"is_paid": True, "n": 3}),
    ],
)  # fmt: skip
def test_the_author_can_say_what_the_file_cannot(read, content, keys, row):
    assert data(read(content, keys)) == [row]


def test_an_assumed_encoding_is_told(cli, tmp_path):
    (tmp_path / "in.csv").write_bytes("a\nJosé\n".encode("cp1252"))
    flow(tmp_path, "steps: {it: {read: in.csv}}\noutputs: {a: it.data.0.a}")
    done = cli("agent", "flow.yaml")
    assert "José" in done.stdout and "read as Windows-1252" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "content", "value"),
    [
        ("in.JSON", '\ufeff{"a": [1]}', {"a": [1]}),
        ("in.jsonl", '{"a": "x\u2028y"}\r\n\r\n2', [{"a": "x\u2028y"}, 2]),
        ("in.yml", "country: no\r\nday: 2030-06-02", {"country": "no", "day": "2030-06-02"}),
        ("in.tsv", "a\tb\n1,5\t2\n", [{"a": "1,5", "b": "2"}]),
        ("in.md", "\ufeff# Hi\r\n", "# Hi\n"),
    ],
)
def test_the_ending_decides_the_format(read, name, content, value):
    assert data(read(content, name=name)) == value


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in.json", '{"a": 1,\n}', "line 1 has a trailing comma"),
        ("in.json", "{}\n{}", "format: jsonl"),
        ("in.jsonl", "{}\n{oops}", "line 2"),
        ("in.yaml", "a: 1\na: 2", "line 2"),
        ("in.txt", b"%PDF-1.7", "attachments"),
        ("in.xlsx", "a,b\n1,2", "no xlsx workbook"),
    ],
)
def test_a_broken_file_is_named_by_its_line(read, name, content, words):
    code, message = failure(read(content, name=name))
    assert (code, words in message) == ("FILE_CONTENT_INVALID", True), message


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    book.save(saved)
    return saved.getvalue()


def test_a_workbook_gives_the_rows_that_it_shows(read):
    first, second = ([*row.values()] for row in ROWS)
    orders = [["Orders"], [], ["ID", "Name", "Amount", "Due"], [7, *first[1:3], date(2030, 6, 2)]]
    saved = workbook(Notes=[["Read me"]], Orders=[*orders, [], second])
    assert data(read(saved, COLUMNS, "in.xlsx")) == ROWS
    assert "Name one in 'sheet'" in failure(read(saved, "", "in.xlsx"))[1]
    assert data(read(saved, "sheet: Notes", "in.xlsx")) == []


def test_a_formula_with_no_result_is_no_empty_cell(read):
    assert "no result" in failure(read(workbook(A=[["n"], ["=1+1"]]), "", "in.xlsx"))[1]


def test_columns_check_the_records_of_json(read):
    run = read(json.dumps([{"n": 1}, {"n": "2"}]), "columns: {n: number}", "in.json")
    assert failure(run)[0] == "ROW_INVALID" and "record 2" in failure(run)[1]


def test_a_file_past_a_limit_is_refused(read, monkeypatch):
    assert failure(read(b"a\n" * (16 * 2**20 + 1)))[0] == "FILE_TOO_LARGE"
    monkeypatch.setattr(tables, "MAX_TABLE_ROWS", 10)
    assert failure(read("a\n" + "1\n" * 11))[0] == "FILE_TOO_LARGE"


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("ticket.csv", "tickets.csv"),
        ("../outside.txt", "outside"),
        ("link.txt", "outside"),
        (".env", ".env"),
        ("pipe", "no ordinary file"),
    ],
)
def test_only_ordinary_files_of_the_project_are_read(tmp_path, store, path, words):
    (project := tmp_path / "project").mkdir()
    for file in (tmp_path / "outside.txt", project / ".env", project / "tickets.csv"):
        file.write_text("PRIVATE=1")
    (project / "link.txt").symlink_to(tmp_path / "outside.txt")
    os.mkfifo(project / "pipe")
    run = store.run(flow(project, "steps: {it: {read: '{{ params.path }}'}}"), {"path": path})
    assert words in failure(run)[1] and "it" not in run.step_outputs


def test_list_gives_sorted_files_with_endings_in_any_case(tmp_path, store):
    for name in ("b.PDF", "a.pdf", "sub/c.pdf", ".hidden.pdf", "~$a.pdf", "d.txt"):
        (file := tmp_path / "inbox" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    listing = flow(tmp_path, "steps: {it: {list: '{{ params.glob }}'}}")
    found = store.run(listing, {"glob": "inbox/**/*.pdf"}).step_outputs["it"]
    assert found == {"paths": ["inbox/a.pdf", "inbox/b.PDF", "inbox/sub/c.pdf"]}
    assert failure(store.run(listing, {"glob": "inbx/*"}))[0] == "FILE_MISSING"
    assert store.run(listing, {"glob": "../*"}).phase == "failed"
