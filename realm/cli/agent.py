"""`realm agent`: its flags."""

from pathlib import Path
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm_grammar.values import JsonObject


def empty_result() -> JsonObject:
    """The fields that `--json` prints on every exit, even one before there is a run."""
    return {
        "run_id": None,
        "run_phase": None,
        "outputs": {},
        "failed_steps": [],
        "pending_gates": [],
        "cost": None,
        "diagnostics": [],
    }


@with_model_flags
def agent(
    flags: ModelFlags,
    workflow: Annotated[
        Path | None, typer.Option(help="Start a run of this workflow file, or of its folder.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Continue this run instead.")] = None,
    params: opt.Params = None,
    params_file: opt.ParamsFile = None,
    idempotency_key: opt.IdempotencyKey = None,
    register: Annotated[bool, typer.Option("--register", help="Also register it.")] = False,
    record: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the model's turns here, as a script.")
    ] = None,
    concurrency: opt.Concurrency = 4,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Stop at a gate, with exit status 3.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if any step or element failed.")
    ] = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    """Drive a run with a model until it ends."""
    if (workflow is None) == (run_id is None):
        raise opt.Misuse(
            "Give either --workflow PATH to start a run, or --run-id ID to continue one."
        )
    if run_id and (params is not None or params_file or idempotency_key or register):
        raise opt.Misuse("A run keeps how it began: --params and the like go with --workflow.")
    if record and (flags.no_record_model_text or not record.absolute().parent.is_dir()):
        raise opt.Misuse("--record needs a folder that exists, and the model's text on the record.")
    run_params = opt.read_params(params, params_file)

    import realm
    from realm.cli import agent_run
    from realm.cli.compiling import load_workflow

    compiled = load_workflow(workflow) if workflow else None
    with opt.open_store("agent", project, extensions_module) as store:
        if compiled and idempotency_key:
            run_id = store.run_with_key(compiled.plan.id, idempotency_key)
        agent = flags.agent_options(store.inspect(run_id) if run_id else None)
        if compiled:
            if run_id is None:
                agent_run.check_before_starting(store, compiled, agent)
            run_id = opt.start_run(store, compiled, run_params, idempotency_key).run_id
            if register:
                store.register(compiled)
        assert run_id is not None
        options = realm.DriveOptions(agent, concurrency, wait_at_gates=not no_wait)
        code_flags = opt.code_flags(project, extensions_module)
        again = flags.as_words() + ["--no-wait"] * no_wait + ["--strict"] * strict
        try:
            return agent_run.drive_and_report(
                store, run_id, options, code_flags, again, as_json=as_json, strict=strict
            )
        finally:
            if record:
                agent_run.write_script(record, store.script_of(run_id))
