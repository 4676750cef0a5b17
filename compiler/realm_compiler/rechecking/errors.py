"""The errors that today's checks find in a registered plan, each with the step to take."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from realm_compiler.files.origin import Origin
from realm_compiler.pipeline import (
    Checked,
    check_source,
    compile_created,
    compile_source,
    routes_of,
)
from realm_compiler.program.plan import Plan
from realm_compiler.rechecking.documents import PlanFiles, created_arguments
from realm_compiler.rechecking.sources import files_in, lost_in_lowering, source_of
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.source import Source

_NO_FOLDER = Path("/no folder")


def errors_in(plan: Plan, origin: Origin) -> list[Diagnostic]:
    if plan.origin == "agent":
        _, found = compile_created(created_arguments(plan))
        return _refusals(plan, found, "Then send the plan again with create_workflow.")
    folder = origin.path if origin.folder else _NO_FOLDER
    files = PlanFiles(plan, folder)
    of_plan: list[Diagnostic] = []
    of_files: list[Diagnostic] = []
    own: Checked | None = None
    for path, file in files.of_parts.items():
        stored = check_source(files.read(file), files)
        of_plan += (d for d in stored.diagnostics if d.severity == "error" and not d.file)
        if stored.workflow is None:
            continue
        candidates = [file] if path else files_in(folder)
        alike = (source_of(stored.workflow, candidate) for candidate in candidates)
        if source := next(filter(None, alike), None):
            own = own if path else source
            of_files += lost_in_lowering(stored.workflow, source)
    if plan.has_webhook or plan.events:
        of_plan += _open_routes(plan, folder, own, files)
    if of_plan and own and _compiles_to(own.document.source, plan):
        of_plan = []
    file_name = shlex.quote(str(own.document.source.path)) if own else "FILE"
    again = f"Then register it again: realm workflow register {file_name}"
    return _refusals(plan, [*of_plan, *of_files], again)


def _compiles_to(source: Source, plan: Plan) -> bool:
    """Its file may say what a plan cannot, such as that some braces are meant."""
    today = compile_source(source).plan
    return today is not None and today.digest == plan.digest


def _open_routes(
    plan: Plan, folder: Path, own: Checked | None, files: PlanFiles
) -> list[Diagnostic]:
    """Only the comments of its file can accept a route, as a plan has none."""
    if own:
        return routes_of(plan, own.document.source, own.files)
    return routes_of(plan, Source(files.top, ""), files, Origin(str(folder)))


def _refusals(plan: Plan, faults: Iterable[Diagnostic], way_on: str) -> list[Diagnostic]:
    """A plan has no lines to point at. A fault that it shares with its file comes once."""
    errors = {(f.code, f.message): f for f in faults if f.severity == "error"}
    opening = f"The registered workflow '{plan.id}' cannot start."
    return [
        replace(
            fault,
            message=f"{opening} {fault.message.rstrip('.')}.",
            hint=f"{fault.hint} {way_on}".strip(),
            place=None,
            span=None,
            file=None,
        )
        for fault in errors.values()
    ]
