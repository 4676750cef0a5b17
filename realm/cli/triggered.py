"""Finds the workflows that `realm listen` is to serve."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from realm.cli.console.colour import show
from realm.cli.console.diagnostics import annotated
from realm.cli.console.terminal import tell
from realm.text.plain import one_line
from realm.workflows import Workflow, validate, workflow_of
from realm_compiler.discovery import find_workflows, may_have_trigger
from realm_compiler.files.project import real_path


def triggered_workflows(paths: Sequence[Path]) -> list[Workflow]:
    """Raises for a faulty one, unless it has no trigger and merely lies in a named folder."""
    workflows = []
    for file in {real_path(file): file for file in _files(paths)}.values():
        compilation, is_named = validate(file), file in paths
        if compilation.plan is None and not (is_named or may_have_trigger(compilation.source)):
            tell(one_line(f"Left out: {file} has errors, and no 'trigger'."))
        elif (workflow := workflow_of(compilation)).plan.trigger or workflow.plan.awaited_events:
            show(annotated(compilation), sys.stderr)
            workflows.append(workflow)
        elif is_named:
            tell(one_line(f"Left out: {file} has no 'trigger'."))
    return workflows


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        yield from (
            find_workflows(path, lambda note: tell(one_line(note))) if path.is_dir() else [path]
        )
