"""`realm agent`: the choice of model, the drive and the result."""

import os
import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from realm import DriveOptions, ModelChoice, Realm, Run, Workflow
from realm.cli.driving import drive, exit_if_signalled, print_result
from realm.cli.stops import explain
from realm.cli.terminal import print_json, say
from realm_grammar.values import JsonObject
from realm_runtime.agent.models import check_choice

_AT_A_GATE = 3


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


def check_before_starting(store: Realm, workflow: Workflow, choice: ModelChoice) -> None:
    """A command that is sure to stop at its first step creates no run."""
    first_steps = (s for s in workflow.plan.step_list if not (s.depends_on or s.when))
    if any(step.execution == "agent" for step in first_steps):
        check_choice(choice, os.environ)
    with redirect_stdout(sys.stderr):
        store.load_project(workflow)


def drive_and_report(
    store: Realm, run_id: str, options: DriveOptions, flags: list[str], as_json: bool
) -> int:
    assert options.agent is not None
    model, stream = options.agent.model, sys.stderr if as_json else sys.stdout
    before = store.state(run_id)
    say(f"Run: {before.run_id} ({before.workflow_id})", stream)
    if model.provider == "script":
        say("The model's turns are scripted: no model is called.", stream)
    say("", stream)
    run = drive(store, run_id, options, stream)
    explain(run, shlex.join(["realm", "agent", "--run-id", run.run_id, *_flags_of(model), *flags]))
    if as_json:
        print_json(_result(run, model))
    elif run.phase == "completed":
        print_result(run, store.plan_of(run_id))
    exit_if_signalled(run)
    if run.phase == "gate_waiting" and not run.diagnostics:
        return _AT_A_GATE
    return 0 if run.phase == "completed" else 1


def _flags_of(model: ModelChoice) -> list[str]:
    if model.script:
        return ["--provider", model.provider, "--script", model.script]
    return ["--provider", model.provider, "--model", model.model] if model.model else []


def _result(run: Run, model: ModelChoice) -> JsonObject:
    return {
        "run_id": run.run_id,
        "run_phase": run.phase,
        "outputs": {},
        "failed_steps": run.failed_steps,
        "pending_gates": run.pending_gates,
        "cost": run.cost,
        "diagnostics": [diagnostic.to_json() for diagnostic in (*run.diagnostics, *run.failures)],
        "step_outputs": run.step_outputs,
        "skipped_steps": run.skipped_steps,
        "terminal_reason": run.reason,
        "scripted": model.provider == "script",
    }
