import json
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from realm import DriveOptions, Run
from realm.cli import options as opt
from realm.cli.console.driving import drive, exit_if_signalled, print_result
from realm.cli.console.terminal import print_json, print_table, say, tell
from realm.cli.console.ways_on import explain
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm.cli.workflow_files import load_workflow
from realm_grammar.values import JsonObject

_WAITING = 3


@with_model_flags
def main(
    flags: ModelFlags,
    workflow: Annotated[
        Path | None, typer.Option(help="Start a run of this workflow file, or of its folder.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Continue this run instead.")] = None,
    params: opt.Params = None,
    params_file: opt.ParamsFile = None,
    idempotency_key: opt.IdempotencyKey = None,
    reuse: opt.ReuseRun = None,
    from_step: opt.FromStep = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --reuse: only say what would be reused.")
    ] = False,
    register: Annotated[bool, typer.Option("--register", help="Also register it.")] = False,
    record: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the model's turns here, as a script.")
    ] = None,
    concurrency: opt.Concurrency = 4,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Stop at a gate or a wait, with exit status 3.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 after any failure, even one made good.")
    ] = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    if (workflow is None) == (run_id is None):
        raise opt.Misuse(
            "Give either --workflow PATH to start a run, or --run-id ID to continue one."
        )
    if run_id and (params is not None or params_file or idempotency_key or register or reuse):
        raise opt.Misuse("A run keeps how it began: --params and the like go with --workflow.")
    if record and (flags.no_record_model_text or not record.absolute().parent.is_dir()):
        raise opt.Misuse("--record needs a folder that exists, and the model's text on the record.")
    if dry_run and not reuse:
        raise opt.Misuse("--dry-run goes with --reuse. To see a plan, use 'realm compile'.")
    run_params = opt.params_to_start(params, params_file, reuse, from_step)

    compiled = load_workflow(workflow) if workflow else None
    with opt.open_store("agent", project, extensions_module) as store:
        if compiled and idempotency_key:
            run_id = store.run_with_key(compiled.plan.id, idempotency_key)
        agent = flags.agent_options(store.view(earlier) if (earlier := run_id or reuse) else None)
        if reuse and (last := store.view(reuse).last_drive):
            agent = agent.following(last.limits or {}, last.withholds_text)
        if compiled and reuse and dry_run:
            with redirect_stdout(sys.stderr):
                steps = store.preview(
                    compiled, reuse, agent, params=run_params, from_step=from_step
                )
            return _print_preview(steps, as_json)
        if compiled:
            if run_id is None:
                with redirect_stdout(sys.stderr):
                    store.runtime.preflight(compiled.plan, compiled.origin, agent)
            run_id = opt.start_run(
                store, compiled, run_params, idempotency_key, reuse=reuse, from_step=from_step
            ).run_id
            if register:
                store.register(compiled)
        assert run_id is not None
        again = flags.as_words() + [["--no-wait"]] * no_wait + [["--strict"]] * strict
        is_scripted = agent.model.provider == "script"
        before, stream = store.view(run_id), sys.stderr if as_json else sys.stdout
        say(f"Run: {before.run_id} ({before.plan.id})", stream)
        if is_scripted:
            say("The model's turns are scripted: no model is called.", stream)
        say("", stream)
        try:
            options = DriveOptions(agent, concurrency, wait_at_gates=not no_wait)
            run = drive(store, run_id, options, stream)
            explain(run, opt.code_flags(project, extensions_module), again, workflow)
            if as_json:
                print_json(_result(Run.of(run)) | {"scripted": is_scripted})
            elif run.phase == "completed":
                print_result(run)
        finally:
            if record:
                _write_script(record, store.script_of(run_id))
    exit_if_signalled(run)
    if (run.phase == "gate_waiting" or run.timers) and not run.stops:
        return _WAITING
    has_failures = any(each.state == "failed" for each in run.settled)
    return int(not run.ending or run.ended_badly or (strict and has_failures))


def _print_preview(steps: dict[str, str], as_json: bool) -> int:
    if as_json:
        reused = [name for name, verdict in steps.items() if verdict.startswith("reused")]
        print_json({"dry_run": True, "reused_steps": reused, "steps": steps})
    else:
        print_table(("STEP", "WITH --reuse"), list(steps.items()))
    return 0


def _write_script(path: Path, script: JsonObject) -> None:
    # JSON is YAML too, and has no scalar that two versions of YAML read differently.
    path.write_text(json.dumps(script, indent=2) + "\n", encoding="utf-8")
    tell(f"Recorded. To replay it: --provider script --script {shlex.quote(str(path))}")


def _result(run: Run) -> JsonObject:
    return {
        "run_id": run.run_id,
        "run_phase": run.phase,
        "outputs": run.outputs,
        "failed_steps": run.failed_steps,
        "refused_steps": run.refused_steps,
        "pending_gates": run.pending_gates,
        "cost": run.cost,
        "diagnostics": [diagnostic.to_json() for diagnostic in (*run.diagnostics, *run.failures)],
        "step_outputs": run.step_outputs,
        "failed_elements": run.failed_elements,
        "reused_steps": run.reused_steps,
        "skipped_steps": run.skipped_steps,
        "terminal_reason": run.reason,
        "next_moves": [move.to_json() for move in run.next_moves],
        "wake_at": run.wake_at,
    }
