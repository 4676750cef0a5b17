"""`realm agent`: the checks before a run, the drive and the result."""

import json
import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

from realm import AgentOptions, DriveOptions, ModelChoice, Realm, Run, Workflow
from realm.cli.driving import drive, exit_if_signalled, print_result
from realm.cli.stops import explain
from realm.cli.terminal import print_json, say, tell
from realm_grammar.values import JsonObject
from realm_runtime.models import check_choice
from realm_runtime.workers.agent.aliases import bound_models

_AT_A_GATE = 3


def check_before_starting(store: Realm, workflow: Workflow, agent: AgentOptions) -> None:
    """A command that is sure to stop at its first step creates no run."""
    with redirect_stdout(sys.stderr):
        project = store.load_project(workflow)
    models = bound_models(workflow.plan, agent, lambda: project.models)
    for step in workflow.plan.step_list:
        entry = workflow.plan.steps[f"{step.round.group}.0"] if step.round else step
        waits = entry.depends_on or entry.when or set(step.depends_on) - {entry.name}
        if step.execution == "agent" and not (waits or step.when):
            check_choice(models[step.model], os.environ)


def drive_and_report(
    store: Realm,
    run_id: str,
    options: DriveOptions,
    flags: list[str],
    agent_flags: list[str],
    *,
    as_json: bool,
    strict: bool,
) -> int:
    assert options.agent is not None
    model, stream = options.agent.model, sys.stderr if as_json else sys.stdout
    before = store.state(run_id)
    say(f"Run: {before.run_id} ({before.workflow_id})", stream)
    if model.provider == "script":
        say("The model's turns are scripted: no model is called.", stream)
    say("", stream)
    run = drive(store, run_id, options, stream)
    explain(run, flags, agent_flags)
    if as_json:
        print_json(_result(run, model))
    elif run.phase == "completed":
        print_result(run, store.plan_of(run_id))
    exit_if_signalled(run)
    if run.phase == "gate_waiting" and not run.diagnostics:
        return _AT_A_GATE
    has_failures = bool(run.failed_steps or run.failed_elements)
    return 0 if run.phase == "completed" and not (strict and has_failures) else 1


def write_script(path: Path, script: JsonObject) -> None:
    # JSON is YAML too, and has no scalar that two versions of YAML read differently.
    path.write_text(json.dumps(script, indent=2) + "\n", encoding="utf-8")
    tell(f"Recorded. To replay it: --provider script --script {shlex.quote(str(path))}")


def _result(run: Run, model: ModelChoice) -> JsonObject:
    return {
        "run_id": run.run_id,
        "run_phase": run.phase,
        "outputs": run.outputs,
        "failed_steps": run.failed_steps,
        "pending_gates": run.pending_gates,
        "cost": run.cost,
        "diagnostics": [diagnostic.to_json() for diagnostic in (*run.diagnostics, *run.failures)],
        "step_outputs": run.step_outputs,
        "failed_elements": run.failed_elements,
        "skipped_steps": run.skipped_steps,
        "terminal_reason": run.reason,
        "next_moves": [move.to_json() for move in run.next_moves],
        "scripted": model.provider == "script",
    }
