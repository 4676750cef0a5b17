from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.driving import advance_and_explain
from realm.cli.console.terminal import say
from realm.cli.sweeps import chosen_runs
from realm_runtime.views import RunView


def main(
    run_id: opt.AnyRun = None,
    all_runs: opt.AllRuns = False,
    expired: Annotated[bool, typer.Option("--expired", help="Also enact overdue gates.")] = False,
    void: Annotated[str | None, typer.Option(help="Cancel this finalizer instead.")] = None,
    force: opt.Force = False,
    accept_changes: opt.AcceptChanges = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    with opt.open_store("run", project, extensions_module) as store:
        if void and run_id:
            store.void_finalizer(run_id, void)
            say(f"Cancelled the finalizer '{void}'.")
            return 0
        if void:
            raise opt.Misuse("--void needs a run's id.")
        runs = list(chosen_runs(store, run_id, all_runs))
        owing = {run.run_id: owed for run in runs if (owed := _owed(run, expired))}
        for each, owed in owing.items():
            say(f"{each}  {', '.join(owed)}")
        if not owing:
            is_open = bool(run_id and store.state(run_id).is_open)
            say(
                "The run is open, so it has no pending finalizer."
                if is_open
                else "Nothing is pending."
            )
            return int(is_open and force)
        if not force:
            say("Nothing was changed. Add --force to do it.")
            return 0
        for each in owing if accept_changes else ():
            store.accept_changes(each)
        flags = opt.code_flags(project, extensions_module)
        drained = [advance_and_explain(store, each, flags) for each in owing]
    were_open = {run.run_id for run in runs if not run.ending}
    went_wrong = (
        run.ended_badly if run.run_id in were_open else run.failed_finalizers for run in drained
    )
    return int(any(went_wrong) or any(run.stops for run in drained))


def _owed(run: RunView, with_gates: bool) -> list[str]:
    overdue = (
        gate for gate in run.gates if with_gates and gate.is_overdue and gate.settings.on_expiry
    )
    return [*run.finalizers, *(f"the expiry of gate '{gate.name}'" for gate in overdue)]
