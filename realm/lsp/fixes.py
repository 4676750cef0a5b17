"""Quick fixes. A diagnostic's fix or suggestion is offered as edits, if that makes it go away."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from realm.lsp.edits import Edit, applied, offsets_of
from realm.lsp.splices import Splice, flow_yaml, splice_for
from realm.lsp.workspace import Spot, Workspace, spot_of
from realm_compiler.pipeline import Checked
from realm_grammar.codes import Code
from realm_grammar.diagnostics import (
    AddItem,
    Change,
    Diagnostic,
    RemoveKey,
    RenameKey,
    ReplaceText,
    SetValue,
)
from realm_grammar.expressions import lookup
from realm_grammar.source import Source

Fix = tuple[str, tuple[Edit, ...]]
"""A fix has a title and its edits."""

_NO_CURE = (Code.DEPENDENCY_CYCLE, Code.STEP_NEVER_RUNS, Code.DUPLICATE_KEY)
"""A fix may bring another fault to light, but never one of these."""
_LONGEST_TITLE = 120


def fix_for(workspace: Workspace, workflow: Path, found: Diagnostic) -> Fix | None:
    checked = workspace.checked(workflow)
    best, least = None, len(checked.diagnostics) + 1
    for title, edits in _candidates(workspace, workflow, found):
        after = workspace.trying(workflow, applied(workspace, edits))
        is_gone = _alike(after, found) < _alike(checked, found)
        is_worse = any(_count(after, code) > _count(checked, code) for code in _NO_CURE)
        if after.workflow and is_gone and not is_worse and len(after.diagnostics) < least:
            best, least = (title, edits), len(after.diagnostics)
            if least < len(checked.diagnostics):
                break
    return best


def _alike(checked: Checked, found: Diagnostic) -> int:
    return sum((each.code, each.step) == (found.code, found.step) for each in checked.diagnostics)


def _count(checked: Checked, code: Code) -> int:
    return sum(each.code == code for each in checked.diagnostics)


def _candidates(workspace: Workspace, workflow: Path, found: Diagnostic) -> Iterator[Fix]:
    checked = workspace.checked(workflow)
    # The places of a fix are those of the workflow file, and not of a file that it names.
    own, fixes = checked.document.source, [found.fix] if found.fix and not found.file else []
    for changes in fixes:
        if any(_overwrites_template(checked, change) for change in changes):
            continue
        splices = [splice for change in changes if (splice := splice_for(own, change))]
        if len(splices) == len(changes):
            yield _title(changes), tuple(_edit(own, splice) for splice in splices)
    if not fixes and (guess := found.did_you_mean):
        file, span = spot_of(workflow, found)
        source = workspace.source(file) or Source(file, "")
        for splice in _respellings(source, *offsets_of(source, span), guess):
            yield f"Change to '{guess}'", (_edit(source, splice),)


def _overwrites_template(checked: Checked, change: Change) -> bool:
    """A value that is made from a template's own has one use's params filled in."""
    path = [str(key) for key in change.place.path]
    is_in_template = isinstance(change, SetValue) and path[0] == "templates"
    return is_in_template and "{{" in str(lookup(checked.document.value, path))


def _title(changes: Sequence[Change]) -> str:
    title = ", and ".join(map(_described, changes))
    shown = title if len(title) <= _LONGEST_TITLE else title[:_LONGEST_TITLE] + "…"
    return shown[0].upper() + shown[1:]


def _described(change: Change) -> str:
    key = change.place.path[-1]
    match change:
        case RenameKey(name=name):
            return f"rename '{key}' to '{name}'"
        case RemoveKey():
            return f"remove '{key}'"
        case SetValue(value=str(text)) if isinstance(key, int):
            return f"write {text}"
        case SetValue(value=value):
            return f"write {key}: {value if isinstance(value, str) else flow_yaml(value)}"
        case AddItem(value=value):
            return f"add '{value}' to {key}"
        case ReplaceText(text=text):
            return f"change to '{text}'"


def _edit(source: Source, splice: Splice) -> Edit:
    return Edit(Spot(source.path, source.span(splice.start, splice.end)), splice.text)


def _respellings(source: Source, start: int, end: int, guess: str) -> Iterator[Splice]:
    """A guess may stand for the marked text, for its last part, or for the path that it begins."""
    if source.text[start : start + 1] in "'\"" and end - start > 1:
        start, end = start + 1, end - 1
    if last := max(source.text.rfind(mark, start, end) for mark in "/:") + 1:
        yield Splice(last, end, guess)
    yield Splice(start, end, guess)
    if rest := re.match(r"(\.[\w$-]+)+", source.text[end : end + 500]):
        yield Splice(start, end + rest.end(), guess)
