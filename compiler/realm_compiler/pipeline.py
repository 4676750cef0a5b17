"""From a path to a plan: parse, read, check, lower."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import find_types, result_type
from realm_compiler.checks import CHECKS
from realm_compiler.frontends.created_plan import read_created_plan
from realm_compiler.frontends.includes import Includes
from realm_compiler.frontends.words import keep_words_as_typed
from realm_compiler.frontends.workflow_file import read_workflow
from realm_compiler.library import Library
from realm_compiler.lock import Pins, read_pins
from realm_compiler.lowering import lower
from realm_compiler.named_checks import NamedCheck
from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_compiler.project import real_path
from realm_compiler.project_files import ProjectFiles
from realm_compiler.suppression import is_silenced
from realm_grammar.codes import Code
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, RealmError
from realm_grammar.json_habits import habit_misread_as_yaml
from realm_grammar.source import Source, read_source
from realm_grammar.values import JsonObject
from realm_grammar.yaml_syntax import Document, parse_yaml

WORKFLOW_FILE_NAMES = ("workflow.yaml", "workflow.yml")


@dataclass(frozen=True)
class Compilation:
    path: Path
    """The workflow file, also when its folder was named."""
    source: Source | None
    workflow_id: str | None
    plan: Plan | None
    """None if any diagnostic is an error."""
    diagnostics: tuple[Diagnostic, ...]
    """In the order of the file, each with a span and a hint. Those of other files follow."""
    other_sources: Mapping[str, Source] = field(default_factory=dict)
    """By the `file` that their diagnostics name."""


def compile_path(
    path: Path, pins: Pins | None = None, caller: Library | None = None
) -> Compilation:
    """Compile a workflow file, or the one in a folder. Faults are returned, never raised.

    `pins` stand in for those of the folder's lock file.
    """
    file = _workflow_file(path)
    try:
        source = read_source(file)
    except RealmError as error:
        located = (replace(fault, span=fault.span or WHOLE_FILE) for fault in error.diagnostics)
        return Compilation(file, None, None, None, tuple(located))
    return compile_source(source, pins, caller)


def compile_source(
    source: Source, pins: Pins | None = None, caller: Library | None = None
) -> Compilation:
    """The diagnostics of used files come once, with those of the file that has no `caller`."""
    compilation = _compiled(source, pins, caller)
    return _with_json_habit(compilation, source) if source.path.suffix == ".json" else compilation


def _with_json_habit(compilation: Compilation, source: Source) -> Compilation:
    """A JSON file is read as YAML, which makes something else of a comment or a curly quote."""
    habit = habit_misread_as_yaml(source.text)
    if habit is None:
        return compilation
    span = source.span(habit.offset, habit.offset + 1)
    fault = Diagnostic(
        Code.JSON_SYNTAX, f"Invalid JSON: it has {habit.cause}", habit.hint, span=span
    )
    if compilation.plan is None:
        return replace(compilation, diagnostics=(fault,))
    found = sorted([replace(fault, severity="warn"), *compilation.diagnostics], key=_position)
    return replace(compilation, diagnostics=tuple(found))


def _compiled(source: Source, pins: Pins | None, caller: Library | None) -> Compilation:
    document, folder = parse_yaml(source), source.path.parent
    if document.root is None:
        return Compilation(source.path, source, None, None, document.diagnostics)
    library = caller or Library(
        ProjectFiles(source.path), _workflow_file, lambda path, by: compile_path(path, None, by)
    )
    includes = Includes(document, library.files)
    if _is_created_plan(document):
        workflow, faults = read_created_plan(document.value)
    else:
        includes.read()
        keep_words_as_typed(document)
        library.callers.append(source.path)
        workflow, faults = read_workflow(document.value, folder, library.find_used)
        library.callers.pop()
    if pins is None and "id" not in workflow.damaged and workflow.servers:
        pins = read_pins(Origin.of_file(source.path).path, workflow.fields.id)
    paths = {step.used.path for step in workflow.steps.values() if step.used}
    types = {path: library.types[real_path(folder / path)] for path in paths}
    analysed = Analysed.of(replace(workflow, pins=pins or workflow.pins, used_types=types))
    plan, found = _plan_of(analysed, [*document.diagnostics, *includes.faults, *faults])
    if plan and caller:
        caller.types[real_path(source.path)] = analysed.outputs.params, result_type(analysed)
    workflow_id = None if "id" in workflow.damaged else workflow.fields.id
    located = (*_located(found, document, includes), *(() if caller else library.diagnostics))
    once = tuple({(d.file, d.code, d.span, d.message): d for d in located}.values())
    return Compilation(source.path, source, workflow_id, plan, once, library.files.sources)


def compile_created(
    value: JsonObject, checks: Mapping[str, NamedCheck] | None = None
) -> tuple[Plan | None, list[Diagnostic]]:
    """Compile the arguments of `create_workflow`, whose steps may name these checks."""
    workflow, faults = read_created_plan(value, checks)
    return _plan_of(Analysed.of(workflow), faults)


def _plan_of(
    workflow: Analysed, reading_faults: Iterable[Diagnostic]
) -> tuple[Plan | None, list[Diagnostic]]:
    """The stages that all front ends share. Diagnostics have places here, not yet spans."""
    found = _checked(workflow)
    if workflow.pins.is_locked and any(fault.severity == "error" for fault in found):
        # A lock may be stale, and is no part of the plan: what only it shows is a warning,
        # except in a rule, which would guard nothing.
        unlocked = _checked(Analysed.of(replace(workflow, pins=Pins())))
        errors = {(fault.code, fault.place) for fault in unlocked if fault.severity == "error"}
        found = [
            f if (f.code, f.place) in errors or f.key == "tools" else replace(f, severity="warn")
            for f in found
        ]
    diagnostics = [*reading_faults, *found]
    refused = any(fault.severity == "error" for fault in diagnostics)
    lacks_used = any(step.role == "with" and not step.used for step in workflow.steps.values())
    return None if refused or lacks_used else lower(workflow), diagnostics


def _checked(workflow: Analysed) -> list[Diagnostic]:
    find_types(workflow)
    return [fault for check in CHECKS for fault in check(workflow)]


def _is_created_plan(document: Document) -> bool:
    """In a YAML workflow, a list of steps is a mistake, and is reported as one."""
    value, source = document.value, document.source
    if not (isinstance(value, dict) and isinstance(value.get("steps"), list)):
        return False
    is_json = source.text.lstrip().startswith("{")
    return source.path.suffix == ".json" or (is_json and "version" not in value)


def _workflow_file(path: Path) -> Path:
    # Unlike Path's methods, these never raise: reading the file then says what is wrong.
    if not os.path.isdir(path):  # noqa: PTH112
        return path
    files = [path / name for name in WORKFLOW_FILE_NAMES]
    return next(filter(os.path.exists, files), files[0])


def _located(
    diagnostics: list[Diagnostic], document: Document, includes: Includes
) -> tuple[Diagnostic, ...]:
    fresh = (d for d in diagnostics if not (d.place and d.place.path in document.damaged))
    once = _once_per_spot(map(includes.locate, fresh))
    heard = (found for found in once if not is_silenced(found, includes.holder_of(found)))
    return tuple(_once_per_dependency(sorted(heard, key=_position)))


def _once_per_spot(diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """A mistake in a template or an anchor is met by each step that uses it. The first reports."""
    first: dict[object, str | None] = {}
    for found in {(d.file, d.code, d.span, d.message): d for d in diagnostics}.values():
        if (
            first.setdefault((found.file, found.code, found.span, found.key), found.step)
            == found.step
        ):
            yield found


def _once_per_dependency(diagnostics: list[Diagnostic]) -> Iterator[Diagnostic]:
    """A forgotten dependency is one mistake, however often the step reads it."""
    seen = set()
    for found in diagnostics:
        name = found.details.get("not_ancestor")
        if name is None or (found.step, name) not in seen:
            seen.add((found.step, name))
            yield found


def _position(diagnostic: Diagnostic) -> tuple[str, int, int]:
    span = diagnostic.span or WHOLE_FILE
    return diagnostic.file or "", span.line, span.column
