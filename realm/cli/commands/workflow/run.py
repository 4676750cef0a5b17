import json
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

import realm
from realm import Realm, Run
from realm.cli import options as opt
from realm.cli.console.diagnostics import report_error
from realm.cli.console.driving import drive, exit_if_signalled, print_result
from realm.cli.console.gate_questions import questions
from realm.cli.console.keyboard import Left, ask
from realm.cli.console.next_commands import explain
from realm.cli.console.terminal import say
from realm.cli.params import read_params, with_pairs
from realm.cli.workflow_files import load_workflow
from realm_grammar.values import Json, parse_json
from realm_runtime.codes import Code
from realm_runtime.system import clock
from realm_runtime.system.assistants import may_answer_gates
from realm_runtime.views import RunView


def main(
    path: opt.WorkflowPath,
    pairs: opt.Pairs = None,
    params: opt.Params = None,
    params_file: opt.ParamsFile = None,
    params_from_run: Annotated[str | None, typer.Option(help="Use this run's params.")] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    given, workflow = read_params(params, params_file), load_workflow(path)
    run_params = with_pairs(given, pairs, workflow.plan) or {}
    flags = opt.code_flags(project, extensions_module)
    if not (sys.stdin and sys.stdin.isatty()):
        hint = "Use `realm workflow test` or `realm agent`."
        raise realm.RealmError(realm.Diagnostic(Code.USAGE, "This command needs a terminal.", hint))
    with opt.open_store("run", project, extensions_module) as store:
        if params_from_run:
            earlier = store.view(params_from_run)
            if run_params or earlier.plan.id != workflow.plan.id:
                raise opt.Misuse("--params-from-run takes a run of this workflow, and no --params.")
            run_params = earlier.start.params
        store.load_project(workflow)
        run_id = opt.start_run(store, workflow, run_params, None).run_id
        say(f"Run: {run_id}")
        try:
            while _ask(store, run := drive(store, run_id, realm.DriveOptions(), sys.stdout)):
                pass
        except (Left, KeyboardInterrupt) as leaving:
            explain(store.view(run_id), flags=flags)
            sys.exit(leaving.status if isinstance(leaving, Left) else 130)
    explain(run, flags=flags)
    exit_if_signalled(run)
    if run.phase == "completed":
        print_result(run)
    return int(not run.ending or run.ended_badly)


def _ask(store: Realm, run: RunView) -> bool:
    """Take one answer. False if there is nothing to ask."""
    if any(stop.code == Code.INTERRUPTED for stop in run.reasons):
        return False
    if run.first_gates and not may_answer_gates(store.runtime.environ):
        return False
    try:
        if run.first_gates:
            asking = questions(store, run.run_id, run.first_gates[0])
            with suppress(StopIteration):
                question = next(asking)
                while True:
                    question = asking.send(ask(f"{question} "))
        elif run.ready:
            step = Run.of(run).ready[0]
            say(f"\n→ [agent] {step.name}\n{step.prompt}")
            if step.answer_schema is not None:
                say(f"The answer's schema: {json.dumps(step.answer_schema, ensure_ascii=False)}")
            store.submit(run.run_id, step.name, _typed_json(), advance=False)
        elif run.awaits_events:
            time.sleep(0.25)
        elif run.wake_at:
            time.sleep(max(0, run.wake_at - clock.now()) / 1000)
    except realm.RealmError as error:
        report_error(error)
    return bool(run.first_gates or run.ready or run.wake_at or run.awaits_events)


def _typed_json() -> Json:
    """Reads lines until they make a JSON value."""
    text = ask("Your answer, as JSON (empty for {}): ") or "{}"
    while True:
        try:
            return parse_json(text)
        except ValueError as error:
            if getattr(error, "pos", 0) >= len(text) and (more := ask("… ")):
                text += "\n" + more
            else:
                text = ask(f"That is not JSON ({error}). Again: ") or "{}"
