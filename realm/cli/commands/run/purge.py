from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import say
from realm.text.plain import counted


def main(
    run_id: opt.AnyRun = None,
    older_than: opt.AnyAge = None,
    workflow: opt.WorkflowFilter = None,
    force: opt.Force = False,
    forget_keys: Annotated[
        bool, typer.Option("--forget-keys", help="Let their keys and deliveries start runs again.")
    ] = False,
) -> None:
    if (run_id is None) == (older_than is None) or (run_id and workflow):
        raise opt.Misuse("Give either a run's id or --older-than AGE with any --workflow.")
    with opt.open_store("run") as store:
        if older_than is not None:
            doomed = [run.run_id for run in store.old_runs(older_than, workflow)]
        elif run_id:
            doomed = [run_id]
        else:
            raise opt.Misuse("The run's id is empty. Is its variable set?")
        for each in doomed:
            whole_id = store.purge(each, dry_run=not force, forget_key=forget_keys)
            say(f"{'Deleted' if force else 'Would delete'}: {whole_id}")
    if not doomed:
        say("No run ended that long ago.")
    elif not force:
        say(f"Nothing was changed. Add --force to delete {counted(len(doomed), 'run')}.")
