"""Measures Realm beside its peers and prints one Markdown table."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks import peers
from benchmarks.checking import BenchError
from benchmarks.measuring import Bench
from benchmarks.rows import (
    agent_steps,
    billing,
    chains,
    commands,
    compiling,
    confining,
    cost,
    editing,
    fan_out,
    features,
    groups,
    injecting,
    listener,
    pages,
    redacting,
    replies,
    reusing,
    serving,
    soak,
    stored_runs,
    submitting,
    tables,
    templates,
    validating,
    waiting,
    whole_jobs,
    workers,
)
from benchmarks.table import Line, Remark, hardware, table, versions


class Row(NamedTuple):
    measure: Callable[[Bench], Iterable[Line | Remark]]
    rounds: int
    only_by_name: bool = False
    """This marks a row that takes several minutes or needs other programs."""


ROWS = {
    "jobs": Row(whole_jobs.beside_frameworks, 3),
    "step": Row(chains.beside_dbos, 5),
    "langgraph": Row(chains.beside_langgraph, 3),
    "step-10000": Row(chains.long_beside_short, 3),
    "validate-10": Row(validating.ten_steps, 11),
    "validate-1000": Row(validating.thousand_steps, 5),
    "validate-10000": Row(validating.ten_thousand_steps, 3),
    "validate-files": Row(validating.many_files, 3),
    "commands": Row(commands.beside_validate, 11),
    "groups": Row(groups.many_beside_few, 1),
    "fan-out": Row(fan_out.as_the_list_grows, 1),
    "submit": Row(submitting.late_beside_early, 3),
    "editing": Row(editing.in_an_editor, 5),
    "execute-step": Row(serving.beside_echo, 3),
    "client": Row(serving.in_a_client, 7),
    "replies": Row(replies.to_an_assistant, 1),
    "agent-steps": Row(agent_steps.beside_the_model, 3),
    "bills": Row(billing.beside_pydantic_ai, 1),
    "reuse": Row(reusing.beside_a_fresh_run, 3),
    "stored-runs": Row(stored_runs.many_beside_few, 3),
    "cost": Row(cost.beside_a_listing, 3),
    "tables": Row(tables.large_beside_small, 3),
    "waiting": Row(waiting.many_beside_few, 1),
    "sandbox": Row(confining.confined_beside_bare, 3),
    "redaction": Row(redacting.with_many_secrets, 1),
    "templates": Row(templates.at_their_limits, 1),
    "features": Row(features.large_beside_usual, 1, only_by_name=True),
    "compile-scaling": Row(compiling.large_beside_small, 1, only_by_name=True),
    "compile-limits": Row(compiling.refusals, 1, only_by_name=True),
    "pages": Row(pages.of_large_runs, 1, only_by_name=True),
    "listener": Row(listener.under_bursts, 1, only_by_name=True),
    "soak": Row(soak.under_random_kills, 1, only_by_name=True),
    "workers": Row(workers.on_a_cluster, 1, only_by_name=True),
    "agentdojo": Row(injecting.on_agentdojo, 1, only_by_name=True),
}


def parse_arguments() -> tuple[dict[str, Row], int | None]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    usual = [name for name, row in ROWS.items() if not row.only_by_name]
    others = [name for name in ROWS if name not in usual]
    choices = f"default: {', '.join(usual)}; only by name: {', '.join(others)}"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=choices)
    parser.add_argument("--rounds", type=int, metavar="N", help="default: each row's own")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no row '{unknown[0]}'. Choose from: {', '.join(ROWS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return {name: ROWS[name] for name in arguments.rows or usual}, arguments.rounds


def measure(name: str, installed: peers.Peers, rounds: int) -> list[Line | Remark] | None:
    """None if the row failed, which leaves the other rows' results standing."""
    print(f"{name} ... ", end="", file=sys.stderr, flush=True)
    began = time.perf_counter()
    # Not the system's temporary folder, which may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=peers.TOOLS) as scratch:
        try:
            lines = list(ROWS[name].measure(Bench(installed, Path(scratch), rounds)))
        except BenchError as error:
            print(f"failed\n{error}", file=sys.stderr)
            return None
    print(f"{time.perf_counter() - began:.0f} s", file=sys.stderr)
    return lines


def main() -> int:
    rows, override = parse_arguments()
    rounds = {name: override or row.rounds for name, row in rows.items()}
    load = os.getloadavg()[0]
    installed = peers.install()
    results = {name: measure(name, installed, count) for name, count in rounds.items()}
    lines: list[Line | Remark] = []
    for name, result in results.items():
        lines += [Remark(f"`{name}`", result="**failed**")] if result is None else result
    print(table(lines), end="\n\n")
    print(f"- {hardware()} Load average at the start: {load:.2f}.")
    print(f"- {versions(installed)}")
    print(f"- Rounds: {', '.join(f'`{name}` {count}' for name, count in rounds.items())}.")
    return 1 if None in results.values() else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
