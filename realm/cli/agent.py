"""`realm agent`: its flags."""

from pathlib import Path
from typing import Annotated

import typer

from realm.cli.options import AsJson, Misuse, Params, read_params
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


def agent(
    workflow: Annotated[
        Path | None, typer.Option(help="Start a run of this workflow file, or of its folder.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Continue this run instead.")] = None,
    params: Params = None,
    register: Annotated[bool, typer.Option("--register", help="Also register it.")] = False,
    provider: Annotated[str | None, typer.Option(help="anthropic or script.")] = None,
    model: Annotated[str | None, typer.Option(help="The provider's name for the model.")] = None,
    script: Annotated[
        Path | None, typer.Option(help="A file of scripted model turns, for --provider script.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Steps to run side by side.")] = 4,
    schema_retries: Annotated[
        int, typer.Option(min=0, help="How often to ask again for a refused answer.")
    ] = 2,
    llm_timeout: Annotated[
        float, typer.Option(min=0.001, help="Seconds that one model request may take.")
    ] = 600,
    as_json: AsJson = False,
) -> int:
    """Drive a run with a model until it ends."""
    if (workflow is None) == (run_id is None):
        raise Misuse("Give either --workflow PATH to start a run, or --run-id ID to continue one.")
    if run_id and (params is not None or register):
        raise Misuse("--params and --register go with --workflow. A run keeps its first params.")
    if script and provider not in (None, "script"):
        raise Misuse(f"--script goes with --provider script, not with --provider {provider}.")
    run_params = read_params(params)

    import realm
    from realm.cli import driving
    from realm.cli.compiling import load_workflow

    compiled = load_workflow(workflow) if workflow else None
    with realm.Realm(channel="agent") as store:
        earlier = store.inspect(run_id)["model"] if run_id else None
        choice = driving.choose_model(provider, model, script, earlier)
        if compiled:
            driving.check_before_starting(compiled.plan, choice)
            run_id = store.start(compiled, run_params, advance=False).run_id
            if register:
                store.register(compiled)
        assert run_id is not None
        options = realm.AgentOptions(choice, schema_retries, llm_timeout)
        return driving.drive(store, run_id, options, concurrency, as_json)
