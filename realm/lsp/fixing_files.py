"""Applies the editor's fixes to files on disk, for `realm validate --fix`."""

from collections.abc import Iterator
from pathlib import Path

from realm.lsp.edits import applied
from realm.lsp.fixes import Fix, fix_for
from realm.lsp.workspace import Spot, Workspace, spot_of
from realm_compiler.files.project import real_path
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.source import as_saved

_MOST_FIXES = 200
_OF_A_KEY = (Code.UNKNOWN_KEY, Code.UNKNOWN_STEP_KEY, Code.UNKNOWN_WORKFLOW_KEY)
_FOR_A_PERSON = (Code.LITERAL_CREDENTIAL, Code.WHEN_BRANCH_SKIPPED)
"""One fix would drop the only copy of a key, and the other could let a step past a gate."""


def fix_file(path: Path) -> list[tuple[Spot, str]]:
    """Give the place and the title of each fix that was made."""
    workspace, file, made = Workspace(), real_path(path), list[tuple[Spot, str]]()
    while len(made) < _MOST_FIXES and (found := next(_safe_fixes(workspace, file), None)):
        spot, (title, edits) = found
        workspace.texts |= applied(workspace, edits)
        made.append((spot, title))
    for changed, text in workspace.texts.items():
        changed.write_bytes(as_saved(text, changed.read_bytes()))
    return made


def _safe_fixes(workspace: Workspace, file: Path) -> Iterator[tuple[Spot, Fix]]:
    for fault in filter(_is_safe, workspace.checked(file).diagnostics):
        if fix := fix_for(workspace, file, fault):
            yield spot_of(file, fault), fix


def _is_safe(fault: Diagnostic) -> bool:
    """A guess at a filter, or at a name of the author's, could change what a step does."""
    if fault.fix or not (guess := fault.did_you_mean):
        return bool(fault.fix) and fault.code not in _FOR_A_PERSON
    written = str(fault.place.path[-1]) if fault.place and fault.place.path else ""
    says_more = guess in written and len(written) > len(guess) + 1  # As `non_idempotent` does.
    return fault.code == Code.INVALID_SCHEMA or (fault.code in _OF_A_KEY and not says_more)
