"""What an element of a three-step group costs at 1,000 and at 10,000 elements."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import Bench, Figures
from benchmarks.scripted_runs import scripted_run
from benchmarks.table import Line, size

FEW, MANY = 1_000, 10_000
WORKFLOW = """
id: groups
name: Groups
version: 1
steps:
  docs:
    for_each: run.params.docs
    max_items: 10000
    steps:
      extract: {description: Extract., execution: agent, prompt: '{{ item }}'}
      row:
        description: Make a row.
        execution: auto
        depends_on: [extract]
        output_map: {doc: item, total: context.resources.extract.total}
      keep: {description: Keep it., execution: auto, depends_on: [row], when: row.total > 0}
    outputs: {total: context.resources.row.total}
"""
SCRIPT = "steps: {docs.extract: [{answer: {total: 1}}]}"


def many_beside_few(bench: Bench) -> Iterator[Line]:
    many, few = bench.medians(partial(_side, bench, MANY), partial(_side, bench, FEW))
    group, beside = f"a three-step group of {MANY:,}", f"Realm with {FEW:,}"
    yield Line(f"One element of {group}", many["time"] / MANY, beside, few["time"] / FEW)
    yield Line(f"Peak memory, {group}", many["memory"], beside, few["memory"], size)


def _side(bench: Bench, count: int) -> Figures:
    docs = [f"doc-{n}" for n in range(count)]
    return scripted_run(bench.folder(), WORKFLOW, SCRIPT, {"docs": docs})
