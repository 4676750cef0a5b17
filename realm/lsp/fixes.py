"""Quick fixes. A diagnostic's suggestion is offered as an edit, if that makes it go away."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from realm.lsp.edits import Edit, applied, offsets_of
from realm.lsp.workspace import Spot, Workspace, spot_of
from realm_compiler.names import own_name
from realm_compiler.pipeline import Checked
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.source import Source
from realm_grammar.yaml_syntax.document import Node

_Change = tuple[int, int, str]
_NO_CURE = (Code.DEPENDENCY_CYCLE, Code.STEP_NEVER_RUNS, Code.DUPLICATE_KEY)
"""A fix may bring another fault to light, but never one of these."""


def fix_for(workspace: Workspace, workflow: Path, found: Diagnostic) -> tuple[str, Edit] | None:
    checked, spot = workspace.checked(workflow), spot_of(workflow, found)
    source = workspace.source(spot.file) or Source(spot.file, "")
    if name := found.details.get("not_ancestor"):
        title, source = f"Add '{own_name(name)}' to depends_on", checked.document.source
        changes = _dependencies(checked, found, own_name(name))
    elif (text := found.details.get("should_read")) and not _is_in_template(found):
        title, changes = f"Write: {text}", _rewritings(checked, found, text)
    elif guess := found.did_you_mean:
        title, changes = (
            f"Change to '{guess}'",
            _respellings(source, *offsets_of(source, spot.span), guess),
        )
    else:
        return None
    best, least = None, len(checked.diagnostics) + 1
    for start, end, text in changes:
        edit = Edit(Spot(source.path, source.span(start, end)), text)
        after = workspace.trying(workflow, applied(workspace, [edit]))
        is_gone = _alike(after, found) < _alike(checked, found)
        is_worse = any(
            sum(d.code == code for d in after.diagnostics)
            > sum(d.code == code for d in checked.diagnostics)
            for code in _NO_CURE
        )
        if after.workflow and is_gone and not is_worse and len(after.diagnostics) < least:
            best, least = (title, edit), len(after.diagnostics)
            if least < len(checked.diagnostics):
                break
    return best


def _is_in_template(found: Diagnostic) -> bool:
    """Its text then has one use's params filled in."""
    return found.place is not None and found.place.path[:1] == ("templates",)


def _alike(checked: Checked, found: Diagnostic) -> int:
    return sum((each.code, each.step) == (found.code, found.step) for each in checked.diagnostics)


def _respellings(source: Source, start: int, end: int, guess: str) -> Iterator[_Change]:
    """A guess may stand for the marked text, for its last part, or for the path that it begins."""
    if source.text[start : start + 1] in "'\"" and end - start > 1:
        start, end = start + 1, end - 1
    if last := max(source.text.rfind(mark, start, end) for mark in "/:") + 1:
        yield last, end, guess
    yield start, end, guess
    if rest := re.match(r"(\.[\w$-]+)+", source.text[end : end + 500]):
        yield start, end + rest.end(), guess


def _rewritings(checked: Checked, found: Diagnostic, text: str) -> Iterator[_Change]:
    if found.place and (entry := _entry(checked, found.place.path)):
        node = entry[1]
        end = node.start + len(checked.document.source.text[node.start : node.end].rstrip())
        if not node.style:
            yield node.start, end, text
        yield node.start, end, json.dumps(text, ensure_ascii=False)


def _dependencies(checked: Checked, found: Diagnostic, name: str) -> Iterator[_Change]:
    """For the step, and then for each group around it."""
    source, keys = checked.document.source, found.place.path if found.place else ()
    for length in reversed(range(2, len(keys) + 1, 2)):
        step = _entry(checked, keys[:length]) if keys[length - 2] == "steps" else None
        if not (step and step[1].entries):
            continue
        listed = step[1].entry("depends_on")
        node, items = (listed[1], listed[1].items) if listed else (step[1], None)
        is_flow = source.text[node.start : node.start + 1] in ("[", "{")
        if items and is_flow:
            yield items[-1].end, items[-1].end, f", {name}"
        elif items:
            line, _ = source.position(items[-1].start)
            end = source.offset(line, len(source.line(line)) + 1)
            yield end, end, f"\n{source.line(line).partition('-')[0]}- {name}"
        elif listed:
            yield listed[0].end, node.end, f": [{name}]"
        else:
            first = next(iter(step[1].entries.values()))[0].start
            gap = ", " if is_flow else "\n" + " " * (source.position(first)[1] - 1)
            yield first, first, f"depends_on: [{name}]{gap}"


def _entry(checked: Checked, keys: KeyPath) -> tuple[Node, Node] | None:
    root = checked.document.root
    entry = (root, root) if root else None
    for key in keys:
        entry = entry[1].entry(key) if entry else None
    return entry
