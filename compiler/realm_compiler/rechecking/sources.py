"""Finds the file that a plan came from, and the faults in it that lowering left out of the plan."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from realm_compiler.declarations.parts import CONDITION_KEYS, DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.files.project import WORKFLOW_FILE_NAMES
from realm_compiler.files.project_files import ProjectFiles
from realm_compiler.pipeline import Checked, check_source
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError

_SUFFIXES = (".yaml", ".yml", ".json")
_KEPT_IN_PART = (*CONDITION_KEYS, "repeat", "gate", "retry", "validation_exhaustion", "tools")
"""A plan has these keys, but not all that their author wrote under them."""
_PUT_BACK = ("uses_service",)
"""A plan cannot show that the `service_method` beside it was left out."""
_OF_OTHER_FILES = (Code.FILE_NOT_FOUND, Code.FILE_UNREADABLE, Code.INVALID_FILE_PATH)


def files_in(folder: Path) -> list[Path]:
    """An origin names only a folder, so each of these may be the file. The usual names lead."""
    with suppress(OSError):
        files = (file for file in folder.iterdir() if file.suffix.lower() in _SUFFIXES)
        return sorted(files, key=lambda file: (file.name not in WORKFLOW_FILE_NAMES, file))
    return []


def source_of(stored: Workflow, file: Path) -> Checked | None:
    """The file after its checks, if it has the id, the version and the steps of the stored one."""
    files = ProjectFiles(file)
    try:
        source = files.read(file) if files.has(file) else None
    except RealmError:
        return None
    if source is None or stored.fields.id not in source.text:
        return None
    checked = check_source(source, files)
    return checked if checked.workflow and _outline(checked.workflow) == _outline(stored) else None


def _outline(workflow: Workflow) -> object:
    steps = {name: step.fields.execution for name, step in workflow.steps.items()}
    return workflow.fields.id, workflow.fields.version, steps


def lost_in_lowering(stored: Workflow, checked: Checked) -> Iterator[Diagnostic]:
    """What the plan keeps whole is judged there, as the file may have been edited since."""
    assert checked.workflow is not None
    steps = checked.workflow.steps
    for fault in checked.diagnostics:
        is_own_error = fault.severity == "error" and not fault.file
        name = fault.step or ""
        if not (is_own_error and name in steps) or fault.code in _OF_OTHER_FILES:
            continue
        if not _is_kept_whole(fault, steps[name], stored.steps[name]):
            yield fault
    for name, step in steps.items():
        if step.is_gated and not stored.steps[name].is_gated:
            yield _lacking_gate(step)


def _is_kept_whole(fault: Diagnostic, written: DeclaredStep, stored: DeclaredStep) -> bool:
    keys = fault.place.path[len(written.path) :] if fault.place else ()
    is_kept = bool(keys) and keys[0] in stored.fields.model_fields_set
    return is_kept and keys[0] not in (*_KEPT_IN_PART, *_PUT_BACK)


def _lacking_gate(step: DeclaredStep) -> Diagnostic:
    message = "its file has a gate that the registered plan lacks, so nobody would be asked"
    hint = "Check that the file is as you want it."
    return step.fault(Code.KEY_WITHOUT_EFFECT, step.place(step.gate_key), message, hint)
