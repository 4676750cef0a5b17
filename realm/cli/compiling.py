"""`realm validate` and `realm compile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import realm
from realm.cli.diagnostics import annotated
from realm.cli.options import AsJson, Strict, WorkflowPath
from realm.cli.terminal import counted, print_json, say, tell
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import Compilation, Workflow


def validate(
    paths: Annotated[list[Path], typer.Argument(help="Workflow files, or their folders.")],
    strict: Strict = False,
    as_json: AsJson = False,
) -> int:
    """Check workflows without running anything."""
    compilations = [realm.validate(path) for path in paths]
    valid = all(_passes(compilation, strict) for compilation in compilations)
    if as_json:
        print_json({"valid": valid, "files": [_file_report(c, strict) for c in compilations]})
    else:
        for compilation in compilations:
            if compilation.diagnostics:
                say(annotated(compilation) + "\n")
            say(_verdict(compilation, strict))
    return 0 if valid else 1


def compile_plan(path: WorkflowPath, as_json: AsJson = False) -> None:
    """Print the plan that a workflow compiles to."""
    plan = load_workflow(path).plan
    if as_json:
        steps = {
            name: {"digest": plan.step_digests[name], "depends_on": step.depends_on}
            | step.to_json()
            for name, step in plan.steps.items()
        }
        print_json({"workflow_id": plan.id, "digest": plan.digest, "steps": steps})
        return
    say(f"{plan.id} (version {plan.version}): {plan.name}\n{plan.digest}\n")
    for name, step in plan.steps.items():
        say(f"{name} [{step.execution}] {plan.step_digests[name][:19]}")
        if step.depends_on:
            say(f"  after: {', '.join(step.depends_on)}")
        if step.tools:
            say(f"  tools: {', '.join(step.tools)} (at most {step.max_tool_calls} calls)")


def load_workflow(path: Path, *, strict: bool = False) -> "Workflow":
    """Compile a file for a command that goes on to use it. Warnings go to stderr."""
    from realm.workflows import InvalidWorkflow, workflow_of

    compilation = realm.validate(path)
    if not _passes(compilation, strict):
        raise InvalidWorkflow(compilation)
    if compilation.diagnostics:
        tell(annotated(compilation) + "\n")
    return workflow_of(compilation)


def _passes(compilation: "Compilation", strict: bool) -> bool:
    return compilation.plan is not None and not (strict and compilation.diagnostics)


def _file_report(compilation: "Compilation", strict: bool) -> JsonObject:
    return {
        "path": str(compilation.path),
        "valid": _passes(compilation, strict),
        "workflow_id": compilation.workflow_id,
        "digest": compilation.plan.digest if compilation.plan else None,
        "diagnostics": [diagnostic.to_json() for diagnostic in compilation.diagnostics],
    }


def _verdict(compilation: "Compilation", strict: bool) -> str:
    errors = sum(diagnostic.severity == "error" for diagnostic in compilation.diagnostics)
    warnings = len(compilation.diagnostics) - errors
    counts = [counted(n, noun) for n, noun in ((errors, "error"), (warnings, "warning")) if n]
    if compilation.plan and _passes(compilation, strict):
        facts = ", ".join([counted(len(compilation.plan.steps), "step"), *counts])
        return f"Valid: {compilation.plan.id} ({facts}) in {compilation.path}"
    return f"Invalid workflow: {compilation.path} ({', '.join(counts)})"
