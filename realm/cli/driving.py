"""`realm agent`: the drive, and what is printed at its end."""

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from realm import AgentOptions, Diagnostic, DriveOptions, ModelChoice, Plan, Realm, RealmError, Run
from realm.cli.agent import empty_result
from realm.cli.codes import Code
from realm.cli.diagnostics import plain
from realm.cli.progress import Progress
from realm.cli.signals import run_until_signalled
from realm.cli.terminal import print_json, say, tell
from realm_grammar.values import JsonObject
from realm_runtime.agent.models import check_choice


def choose_model(
    provider: str | None, model: str | None, script: Path | None, earlier: JsonObject | None
) -> ModelChoice:
    """The flags, filled in from the run's last drive if that used the same provider."""
    before = ModelChoice(**earlier) if earlier else ModelChoice("anthropic")
    provider = provider or ("script" if script else before.provider)
    base = before if provider == before.provider else ModelChoice(provider)
    return replace(
        base, model=model or base.model, script=str(script.absolute()) if script else base.script
    )


def check_before_starting(plan: Plan, choice: ModelChoice) -> None:
    """A command that is sure to stop at its first step creates no run."""
    if any(step.execution == "agent" and not step.depends_on for step in plan.step_list):
        check_choice(choice, os.environ)


def drive(store: Realm, run_id: str, agent: AgentOptions, concurrency: int, as_json: bool) -> int:
    stream = sys.stderr if as_json else sys.stdout
    before = store.state(run_id)
    say(f"Run: {before.run_id} ({before.workflow_id})", stream)
    if agent.model.provider == "script":
        say("The model's turns are scripted: no model is called.", stream)
    say("", stream)
    options = DriveOptions(agent, concurrency, Progress(stream), _print_server_line)
    try:
        outcome = run_until_signalled(store.drive_async(before.run_id, options))
    except RealmError as error:
        outcome = replace(before, diagnostics=error.diagnostics)
    if isinstance(outcome, Run):
        run, status = outcome, 0 if outcome.phase == "completed" else 1
    else:
        interrupted = Diagnostic(Code.INTERRUPTED, f"Interrupted by {outcome.name}.")
        run, status = replace(store.state(run_id), diagnostics=(interrupted,)), 128 + outcome
    _explain(run, agent.model)
    if as_json:
        print_json(_result(run, agent.model))
    elif run.phase == "completed":
        _print_result(run, store.plan_of(run_id))
    if status > 128:
        sys.exit(status)
    return status


def _print_server_line(server_id: str, line: str) -> None:
    tell(f"[{server_id}] {line}")


def _explain(run: Run, model: ModelChoice) -> None:
    for stop in run.diagnostics:
        if stop.step is None:
            tell(plain(stop))
            continue
        part = " (tools)" if stop.code.startswith("MCP_") else ""
        tell(f"✗ Step '{stop.step}'{part} failed: {stop.message}")
        if stop.hint:
            tell(f"  help: {stop.hint}")
    if any(stop.code == "MCP_TOOL_NOT_FOUND" for stop in run.diagnostics):
        tell("  note: A run keeps its plan. If you correct the workflow file, start a new run.")
    if run.phase == "running":
        tell(f"\nRun {run.run_id} is still open. To continue it:\n  {_continuation(run, model)}")
    elif run.phase != "completed":
        tell(f"\nRun {run.phase}: {run.run_id}\n  See why: realm run inspect {run.run_id}")


def _continuation(run: Run, model: ModelChoice) -> str:
    words = ["realm", "agent", "--run-id", run.run_id, "--provider", model.provider]
    words += ["--script", model.script] if model.script else ["--model", model.model or "MODEL"]
    return shlex.join(words)


def _result(run: Run, model: ModelChoice) -> JsonObject:
    return empty_result() | {
        "run_id": run.run_id,
        "run_phase": run.phase,
        "step_outputs": run.step_outputs,
        "failed_steps": run.failed_steps,
        "cost": run.cost,
        "scripted": model.provider == "script",
        "diagnostics": [diagnostic.to_json() for diagnostic in run.diagnostics],
    }


def _print_result(run: Run, plan: Plan) -> None:
    say(f"\nRun complete: {run.run_id}")
    answered = [
        name
        for name in plan.dag.order
        if name in run.step_outputs and plan.steps[name].execution == "agent"
    ]
    if answered:
        answer = json.dumps(run.step_outputs[answered[-1]], indent=2, ensure_ascii=False)
        say(f"\nResult ({answered[-1]}):\n{answer}")
