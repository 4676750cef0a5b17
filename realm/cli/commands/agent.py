import json
import shlex
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Annotated

import typer

from realm import DriveOptions
from realm.cli import options as opt
from realm.cli.console.attending import attend
from realm.cli.console.terminal import print_json, print_table, tell
from realm.cli.env_files import tell_unread
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm.cli.output_files import require_replaceable, write_private
from realm.cli.params import params_to_start, read_params
from realm.cli.workflow_files import load_workflow
from realm_grammar.values import JsonObject


@with_model_flags
def main(
    flags: ModelFlags,
    path: Annotated[
        Path | None, typer.Argument(help="Start a run of this workflow file, or of its folder.")
    ] = None,
    workflow: Annotated[Path | None, typer.Option(help="The same as the argument.")] = None,
    run_id: Annotated[str | None, typer.Option(help="Continue this run instead.")] = None,
    pairs: opt.Pairs = None,
    params: opt.Params = None,
    params_file: opt.ParamsFile = None,
    idempotency_key: opt.IdempotencyKey = None,
    reuse: opt.ReuseRun = None,
    from_step: opt.FromStep = None,
    redo: opt.Redo = None,
    keep: opt.Keep = None,
    accept_changes: opt.AcceptChanges = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --reuse: only say what would be reused.")
    ] = False,
    register: Annotated[bool, typer.Option("--register", help="Also register it.")] = False,
    replace: opt.Replace = False,
    record: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the model's turns here, as a script.")
    ] = None,
    concurrency: opt.Concurrency = 4,
    no_wait: opt.NoWait = False,
    strict: opt.NoFailures = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    if [path, workflow, run_id].count(None) != 2:
        raise opt.Misuse(
            "Give either --workflow PATH, or PATH alone, to start a run, or --run-id ID to go on."
        )
    workflow, run_params = path or workflow, read_params(params, params_file)
    if run_id and (run_params is not None or pairs or idempotency_key or register or reuse):
        raise opt.Misuse("A run keeps how it began: --params and the like go with a workflow.")
    if record and (flags.no_record_model_text or not record.absolute().parent.is_dir()):
        raise opt.Misuse("--record needs a folder that exists, and the model's text on the record.")
    if (redo or keep) and not (reuse or run_id):
        raise opt.Misuse("--redo and --keep go with --reuse, or with the --run-id of a reuse.")
    if dry_run and not reuse:
        raise opt.Misuse("--dry-run goes with --reuse. To see a plan, use 'realm compile'.")
    if record:
        require_replaceable(record, "--record", _is_recording)
    opt.require_run_to_reuse(reuse, from_step)

    compiled = load_workflow(workflow) if workflow else None
    with opt.open_store("agent", project, extensions_module) as store:
        if compiled and idempotency_key:
            run_id = store.run_with_key(compiled.plan.id, idempotency_key)
        home = (
            store.runtime.projects.of(compiled.origin)
            if compiled
            else store.project_of(run_id or "")
        )
        if compiled:
            run_params = params_to_start(run_params, pairs, compiled.plan, store, reuse)
            tell_unread(compiled.plan, home)
        agent = flags.agent_options(home, store.view(last) if (last := run_id or reuse) else None)
        decided: JsonObject = {"redo": redo or (), "keep": keep or ()}
        reusing = {"from_step": from_step, **decided}
        if compiled and reuse and dry_run:
            with redirect_stdout(sys.stderr):
                steps = store.preview(compiled, reuse, agent, params=run_params, **reusing)
            return _print_preview(steps, as_json)
        if compiled:
            if run_id is None:
                with redirect_stdout(sys.stderr):
                    store.runtime.preflight(compiled.plan, compiled.origin, agent)
            if register:
                store.register(compiled, replace=replace)
            run = opt.start_run(
                store, compiled, run_params, idempotency_key, reuse=reuse, **reusing
            )
            run_id = run.run_id
        elif run_id and (redo or keep):
            run_id = store.decide(run_id, **decided).run_id
        assert run_id is not None
        if accept_changes:
            store.accept_changes(run_id)
        try:
            return attend(
                store,
                run_id,
                DriveOptions(agent, concurrency, wait_at_gates=not no_wait),
                opt.code_flags(project, extensions_module),
                flags.as_words(),
                is_strict=strict,
                as_json=as_json,
            )
        finally:
            if record:
                _write_script(record, store.script_of(run_id))


def _print_preview(steps: dict[str, str], as_json: bool) -> int:
    if as_json:
        reused = [name for name, verdict in steps.items() if verdict.startswith("reused")]
        print_json({"dry_run": True, "reused_steps": reused, "steps": steps})
    else:
        print_table(("STEP", "WITH --reuse"), list(steps.items()))
    return 0


def _as_text(script: JsonObject) -> str:
    # JSON is YAML too, and has no scalar that two versions of YAML read differently.
    return json.dumps(script, indent=2) + "\n"


def _is_recording(content: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        script = json.loads(content)
        return (
            isinstance(script, dict) and "steps" in script and _as_text(script).encode() == content
        )
    return False


def _write_script(path: Path, script: JsonObject) -> None:
    if not script["steps"] and path.exists():
        tell(f"The run has no model turn, so {path} is left as it was.")
        return
    require_replaceable(path, "--record", _is_recording)
    write_private(path, _as_text(script))
    tell(f"Recorded. To replay it: --provider script --script {shlex.quote(str(path))}")
