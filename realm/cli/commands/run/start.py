from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli import options as opt
from realm.cli.console.terminal import print_json, say
from realm.cli.env_files import tell_unread
from realm.cli.params import params_to_start, read_params
from realm.cli.workflow_files import load_workflow
from realm_runtime.codes import Code


def main(
    workflow: Annotated[
        str, typer.Argument(help="A registered id, a workflow file or its folder.")
    ],
    pairs: opt.Pairs = None,
    params: opt.Params = None,
    params_file: opt.ParamsFile = None,
    idempotency_key: opt.IdempotencyKey = None,
    reuse: opt.ReuseRun = None,
    from_step: opt.FromStep = None,
    redo: opt.Redo = None,
    keep: opt.Keep = None,
    project: opt.Project = None,
    as_json: opt.AsJson = False,
) -> None:
    opt.require_run_to_reuse(reuse, from_step)
    given = read_params(params, params_file)
    with opt.open_store("run", project) as store:
        try:
            found = store.workflow(workflow)
            found.require_meant_in(store.runtime.projects.here())
        except realm.RealmError as error:
            names_a_path = Path(workflow).exists() or "/" in workflow or ".y" in workflow
            if not names_a_path or error.code != Code.STATE_WORKFLOW_NOT_FOUND:
                raise
            found = load_workflow(Path(workflow))
        tell_unread(found.plan, store.runtime.projects.of(found.origin))
        run = opt.start_run(
            store,
            found,
            params_to_start(given, pairs, found.plan, store, reuse),
            idempotency_key,
            hand_over=True,
            reuse=reuse,
            from_step=from_step,
            redo=redo or (),
            keep=keep or (),
        )
    print_json({"run_id": run.run_id, "deduped": run.deduped}) if as_json else say(run.run_id)
