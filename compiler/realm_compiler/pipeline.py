"""From a path to a plan: parse, read, check, lower."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import find_types, result_type
from realm_compiler.checks import CHECKS
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.editing.revisiting import revisited
from realm_compiler.files.lock import LOCK_NAME, Pins, read_pins
from realm_compiler.files.origin import Origin
from realm_compiler.files.project import WORKFLOW_FILE_NAMES, real_path
from realm_compiler.files.project_files import ProjectFiles, misread_json
from realm_compiler.frontends.attachments import Attachments
from realm_compiler.frontends.includes import Includes
from realm_compiler.frontends.inference import with_inferred
from realm_compiler.frontends.reporting import in_order, located_in
from realm_compiler.frontends.short_forms import with_names
from realm_compiler.frontends.words import keep_words_as_typed
from realm_compiler.frontends.workflow_file import read_workflow
from realm_compiler.library import Library
from realm_compiler.lowering.lower import lower
from realm_compiler.program.named_checks import NamedCheck, with_check_names
from realm_compiler.program.plan import Plan
from realm_compiler.program.verbatim import CLOSING, without_raw_tags
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, RealmError
from realm_grammar.source import Source, read_source
from realm_grammar.values import JsonObject
from realm_grammar.yaml_syntax import Document, parse_yaml
from realm_grammar.yaml_syntax.reparsing import reparse_yaml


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
    """They are keyed by the `file` that their diagnostics name."""
    inferred: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each step, the dependencies that its author did not write."""


@dataclass(frozen=True)
class Checked:
    """A file after every check, before lowering. An editor asks it about the text."""

    document: Document
    files: ProjectFiles
    diagnostics: tuple[Diagnostic, ...]
    includes: Includes | None = None
    workflow: Analysed | None = None
    """None if the YAML cannot be read."""
    faults: Sequence[Diagnostic] = ()
    """What reading and the checks found, with places and nothing silenced."""


def compile_path(
    path: Path, pins: Pins | None = None, caller: Library | None = None
) -> Compilation:
    """Compile a workflow file, or the one in a folder. Faults are returned, never raised.

    `pins` stand in for those of the folder's lock file.
    """
    file = workflow_file(path)
    try:
        source = caller.files.read(file) if caller else read_source(file)
    except RealmError as error:
        located = (replace(fault, span=fault.span or WHOLE_FILE) for fault in error.diagnostics)
        return Compilation(file, None, None, None, tuple(located))
    return compile_source(source, pins, caller)


def compile_source(
    source: Source, pins: Pins | None = None, caller: Library | None = None
) -> Compilation:
    """The diagnostics of used files come once, with those of the file that has no `caller`."""
    checked = _check(parse_yaml(source), caller or ProjectFiles(source.path), pins)
    workflow, plan = checked.workflow, _lowered(checked)
    if workflow and plan and caller:
        caller.types[real_path(source.path)] = workflow.outputs.params, result_type(workflow)
    workflow_id = workflow.fields.id if workflow and "id" not in workflow.damaged else None
    found = checked.diagnostics
    # A used workflow's trigger starts nothing, and `realm lock` is one way to close a route.
    if plan and (plan.has_webhook or plan.events) and not caller and pins is None:
        found = _with_routes(checked, plan)
    plan = None if _has_error(found) else plan
    steps = workflow.steps.values() if workflow else ()
    inferred = {step.name: list(step.inferred) for step in steps if step.inferred}
    return Compilation(
        source.path, source, workflow_id, plan, found, checked.files.sources, inferred
    )


def audited(compilation: Compilation, origin: Origin | None = None) -> Compilation:
    """With a warning for each open route. `origin` is for a plan that was not read from a file."""
    plan = compilation.plan
    if plan is None or plan.has_webhook:  # That has had the whole audit already.
        return compilation
    files = ProjectFiles(compilation.path, sources=dict(compilation.other_sources))
    source = compilation.source or Source(compilation.path, "")
    routes = routes_of(plan, source, files, origin, is_asked=True)
    return replace(compilation, diagnostics=in_order([*compilation.diagnostics, *routes]))


def routes_of(
    plan: Plan,
    source: Source,
    files: ProjectFiles,
    origin: Origin | None = None,
    *,
    is_asked: bool = False,
) -> list[Diagnostic]:
    """The plan's open routes that no comment in these texts accepts."""
    from realm_compiler.files.places import Places
    from realm_compiler.taint.audit import open_routes

    places = Places(plan, source, files.sources)
    return open_routes(plan, origin or Origin.of_file(source.path), places, files.read, is_asked)


def _with_routes(checked: Checked, plan: Plan) -> tuple[Diagnostic, ...]:
    routes = routes_of(plan, checked.document.source, checked.files)
    return in_order([*checked.diagnostics, *routes])


def check_source(source: Source, files: ProjectFiles) -> Checked:
    """Every check but the audit. The files that it names are read through `files`."""
    return _check(parse_yaml(source), files, None)


def check_edited(source: Source, unsaved: Mapping[Path, str], earlier: Checked | None) -> Checked:
    """For an editor. `earlier` is of another text of this file, and no other file has changed."""
    document = reparse_yaml(source, earlier.document, "steps") if earlier else parse_yaml(source)
    is_comparable = earlier and document.is_spliced
    checked = _check(
        document, ProjectFiles(source.path, unsaved), None, earlier if is_comparable else None
    )
    is_open = checked.workflow and (checked.workflow.trigger or checked.workflow.events)
    if is_open and (plan := _lowered(checked)):
        return replace(checked, diagnostics=_with_routes(checked, plan))
    return checked


def _check(
    document: Document,
    within: Library | ProjectFiles,
    pins: Pins | None,
    earlier: Checked | None = None,
) -> Checked:
    """Within a library, it is a used workflow."""
    pending = pins if pins and pins.is_pending else None
    library = (
        within
        if isinstance(within, Library)
        else Library(within, workflow_file, lambda path, by: compile_path(path, pending, by))
    )
    path, files = document.source.path, library.files
    before = earlier.workflow if earlier else None
    if habit := misread_json(document.source):
        return Checked(document, files, (habit,))
    if document.root is None:
        return Checked(document, files, document.diagnostics)
    includes = Includes(document, files)
    if _is_created_plan(document):
        workflow, faults = _read_created_plan(document.value, None)
    else:
        includes.read()
        keep_words_as_typed(document)
        library.callers.append(path)
        attachments = Attachments(path.parent, files)
        value = with_names(document.value, path)
        workflow, faults = read_workflow(value, attachments, library.find_used, before)
        workflow = with_inferred(workflow, before)
        library.callers.pop()
    if pins is None and "id" not in workflow.damaged and workflow.servers:
        folder = Origin.of_file(path).path
        pins = read_pins(folder, workflow.fields.id, files.read)
        files.has(folder / LOCK_NAME)
    paths = {step.used.path for step in workflow.steps.values() if step.used}
    types = {used: library.types[real_path(path.parent / used)] for used in paths}
    workflow = replace(
        workflow,
        pins=pins or workflow.pins,
        used_types=types,
        file=real_path(path),
        is_used=library is within,
    )
    if earlier and before:
        workflow = revisited(workflow, before, earlier.faults)
    analysed = Analysed.of(workflow)
    faults = [*document.diagnostics, *includes.faults, *faults, *_faults_of(analysed)]
    of_others = () if library is within else library.diagnostics
    located = (*located_in(faults, document, includes), *of_others)
    once = tuple({(d.file, d.code, d.span, d.message): d for d in located}.values())
    return Checked(document, files, once, includes, analysed, faults)


def compile_created(
    value: JsonObject, checks: Mapping[str, NamedCheck] | None = None
) -> tuple[Plan | None, list[Diagnostic]]:
    """Compile the arguments of `create_workflow`, whose steps may name these checks."""
    workflow, faults = _read_created_plan(value, checks)
    analysed = Analysed.of(workflow)
    faults = [*faults, *_faults_of(analysed)]
    plan = _plan_of(analysed, faults)
    return plan and with_check_names(plan, value["steps"]), faults


def _read_created_plan(
    value: JsonObject, checks: Mapping[str, NamedCheck] | None
) -> tuple[Workflow, list[Diagnostic]]:
    from realm_compiler.frontends.created_plan import read_created_plan

    return read_created_plan(value, checks)


def _faults_of(workflow: Analysed) -> list[Diagnostic]:
    """The checks that all front ends share. Diagnostics have places here, not yet spans."""
    find_types(workflow)
    return [fault for check in CHECKS for fault in check(workflow)]


def _has_error(faults: Iterable[Diagnostic]) -> bool:
    return any(fault.severity == "error" for fault in faults)


def _lowered(checked: Checked) -> Plan | None:
    workflow = checked.workflow
    if not (workflow and (plan := _plan_of(workflow, checked.faults))):
        return None
    sources = (checked.document.source, *checked.files.sources.values())
    texts = (*(each.text for each in sources), *plan.profiles.values(), *plan.context.values())
    has_raw_tags = workflow.origin == "human" and any(CLOSING in text for text in texts)
    return without_raw_tags(plan) if has_raw_tags else plan


def _plan_of(workflow: Analysed, faults: Iterable[Diagnostic]) -> Plan | None:
    lacks_used = any(step.role == "with" and not step.used for step in workflow.steps.values())
    return None if _has_error(faults) or lacks_used else lower(workflow)


def _is_created_plan(document: Document) -> bool:
    """In a YAML workflow, a list of steps is a mistake, and is reported as one."""
    value, source = document.value, document.source
    if not (isinstance(value, dict) and isinstance(value.get("steps"), list)):
        return False
    is_json = source.text.lstrip().startswith("{")
    return source.path.suffix.lower() == ".json" or (is_json and "version" not in value)


def workflow_file(path: Path) -> Path:
    # Unlike Path's methods, these never raise: reading the file then says what is wrong.
    if not os.path.isdir(path):  # noqa: PTH112
        return path
    files = [path / name for name in WORKFLOW_FILE_NAMES]
    found = chain(filter(os.path.exists, files), _in_other_case(path))
    return next(found, files[0])


def _in_other_case(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from sorted(it for it in folder.iterdir() if it.name.lower() in WORKFLOW_FILE_NAMES)
