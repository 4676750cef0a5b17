"""Compiles the workflow file that a command names."""

import sys
from pathlib import Path

from realm import Compilation, Workflow
from realm.cli.console.colour import show
from realm.cli.console.diagnostics import annotated
from realm.workflows import InvalidWorkflow, workflow_of
from realm_compiler.files.lock import Pins
from realm_compiler.pipeline import compile_path


def load_workflow(path: Path, *, strict: bool = False, pins: Pins | None = None) -> Workflow:
    """Compile a file for a command that goes on to use it. Warnings go to stderr."""
    compilation = compile_path(path, pins)
    if not passes(compilation, strict):
        raise InvalidWorkflow(compilation)
    show(annotated(compilation), sys.stderr)
    return workflow_of(compilation)


def passes(compilation: Compilation, strict: bool) -> bool:
    return compilation.plan is not None and not (strict and compilation.diagnostics)
