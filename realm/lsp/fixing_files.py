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
_OF_A_WORD = (Code.INVALID_SCHEMA, Code.INVALID_FILTER)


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
    """A guess at one of the author's own names could make a step read other data."""
    is_spelling = fault.code in (*_OF_A_KEY, *_OF_A_WORD) and fault.did_you_mean
    # That fix would drop the only copy of a key, before its variable is set.
    return bool(is_spelling or fault.fix) and fault.code != Code.LITERAL_CREDENTIAL
