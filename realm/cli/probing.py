"""`realm validate --probe`."""

import os
import signal
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any

import typer

from realm.cli.signals import run_until_signalled
from realm.probe import probe
from realm_compiler.pipeline import Compilation
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.origin import Origin
from realm_runtime.projects import Projects


def probe_all(
    compilations: Iterable[Compilation],
    origin: Origin | None,
    project: Path | None,
    extensions_module: Path | None,
) -> list[Compilation]:
    projects = Projects(os.environ, project or Path(), extensions_module)
    return [probe(found, projects, os.environ, origin=origin, run=_run) for found in compilations]


def _run(checks: Coroutine[Any, Any, list[Diagnostic]]) -> list[Diagnostic]:
    """On a signal, the servers are ended before the command is."""
    outcome = run_until_signalled(checks)
    if isinstance(outcome, signal.Signals):
        raise typer.Abort
    return outcome
