"""One run that reads a table, types its columns and writes it again."""

import csv
import random
import string
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import openpyxl

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import REALM, run
from benchmarks.table import MB, Line, size

WORKFLOW = """\
steps:
  rows: {read: in.ENDING, columns: {id: string, amount: number, due: date}}
  save: {write: {path: out.ENDING, content: '{{ rows.data }}'}}
"""
HEADER = ["id", "customer", "amount", "due", "text"]
LARGE, SMALL = 50_000, 5_000


def large_beside_small(bench: Bench) -> Iterator[Line]:
    for ending in ("csv", "xlsx"):
        folders = {count: _folder(bench, ending, count) for count in (LARGE, SMALL, 1)}
        sides = (partial(_copied, bench, it, ending, count) for count, it in folders.items())
        large, small, empty = bench.medians(*sides)
        work, beside = f"Reading and writing {LARGE:,} rows as {ending}", f"Realm with {SMALL:,}"
        yield Line(work, large["seconds"], beside, small["seconds"], under=3)
        without = (each["seconds"] - empty["seconds"] for each in (large, small))
        yield Line("That, less a run of one row", next(without), beside, next(without))
        yield Line("Its peak memory", large["peak"], beside, small["peak"], size, under=300 * MB)


def _folder(bench: Bench, ending: str, count: int) -> Path:
    """Each row has about 200 bytes."""
    rng, folder = random.Random(count), bench.folder()
    words = ["".join(rng.choices(string.ascii_lowercase + "é,", k=6)) for _ in range(5000)]
    rows = [HEADER]
    for number in range(count):
        amount, due = (
            rng.randrange(10**6) / 100,
            f"2030-{rng.randint(1, 12):02}-{number % 28 + 1:02}",
        )
        rows.append(
            [f"{number:07}", rng.choice(words), amount, due, " ".join(rng.sample(words, 23))]
        )
    if ending == "csv":
        with (folder / "in.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook(write_only=True)
        list(map(book.create_sheet().append, rows))
        book.save(folder / "in.xlsx")
    (folder / "copy.yaml").write_text(WORKFLOW.replace("ENDING", ending))
    return folder


def _copied(bench: Bench, folder: Path, ending: str, count: int) -> Figures:
    (written := folder / f"out.{ending}").unlink(missing_ok=True)
    done = run([REALM, "agent", "copy.yaml"], cwd=folder, env={"REALM_HOME": str(bench.folder())})
    if ending == "csv":
        expect("lines", written.read_bytes().count(b"\n"), count + 1)
    else:
        sheet = openpyxl.load_workbook(written, read_only=True).active
        expect("rows", sum(1 for _ in sheet.iter_rows(max_col=1)), count + 1)
    return {"seconds": done.seconds, "peak": done.peak_bytes}
