"""`realm validate --probe`."""

import os
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any

import typer

from realm.cli.console.signals import Signals
from realm_compiler.origin import Origin
from realm_compiler.pipeline import Compilation
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.drive.probe import probe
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
    signals = Signals()
    outcome = signals.run(checks)
    if outcome is None or signals.received:
        raise typer.Abort
    return outcome
