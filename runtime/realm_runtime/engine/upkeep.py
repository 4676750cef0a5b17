"""Whole stores: backing one up, and copying it into PostgreSQL."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.store.backups import back_up
from realm_runtime.store.logs import Logs
from realm_runtime.store.opening import copy_run, copy_the_rest, open_store
from realm_runtime.store.outbox import Outbox
from realm_runtime.store.registry import Registry

__all__ = ["Copied", "back_up", "copy_store"]


@dataclass(slots=True)
class Copied:
    runs: int = 0
    known_runs: int = 0
    workflows: int = 0
    faults: list[Diagnostic] = field(default_factory=list)


def copy_store(home: Path, environ: Mapping[str, str]) -> Copied:
    """Into the store that the environment names. What cannot be copied holds up nothing else."""
    (source, files), (target, rows) = open_store({"REALM_HOME": str(home)}), open_store(environ)
    copied = Copied()
    with closing(source), closing(target):
        for run in Logs(source).latest():
            try:
                is_new = copy_run(source, target, run.run_id)
            except RealmError as error:
                if error.code != Code.STATE_SNAPSHOT_MISMATCH:
                    raise
                copied.faults.append(error.diagnostic)
                continue
            copied.runs += is_new
            copied.known_runs += not is_new
            is_owned = run.unfinished and Outbox(target).owner(run.run_id)
            if is_owned and environ.get("REALM_TEMPORAL_ADDRESS"):
                # With Temporal a listener drives nothing, so its open runs go to the workers.
                Outbox(target).move(run.run_id, "workers")
        copy_the_rest(source, target)
        (readable, unreadable), known = Registry(files).everything(), set(rows.ids())
        copied.faults += unreadable
        for found in (found for found in readable if found.plan.id not in known):
            rows.write(found.plan.id, found.to_text())
            copied.workflows += 1
    return copied
