"""Renames a step everywhere, or refuses. The checks say whether the result means the same."""

import re
from collections import Counter

from realm.lsp.edits import Edit, applied, text_at
from realm.lsp.navigation import references, uses_of
from realm.lsp.workspace import Workspace
from realm_compiler.editing.mentions import mentions
from realm_compiler.pipeline import Checked
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.source import Site
from realm_grammar.templates import Template

_TAG = re.compile(r"\{[{%].*?[}%]\}", re.DOTALL)
_HIDING_NAMES = (Code.CONDITION_SYNTAX, Code.TEMPLATE_SYNTAX, Code.YAML_SYNTAX, Code.WRONG_TYPE)


def renamed(workspace: Workspace, step: Site, name: str) -> list[Edit]:
    """Raises RealmError."""
    old, own = str(step.keys[-1]), workspace.checked(step.file)
    readers = workspace.may_read(step.file)
    for checked in map(workspace.checked, readers):
        if not checked.workflow or any(d.code in _HIDING_NAMES for d in checked.diagnostics):
            which = checked.document.source.path.name
            raise _refusal(f"Part of {which} cannot be read, and may name it.", "Mend that first.")
    if step.keys[0] == "templates":
        raise _refusal("The step comes from a template.", "Change the 'prefix' that uses it.")
    for each in own.workflow.steps.values() if own.workflow else ():
        if each.path == step.keys and each.fields.uses_service and not each.fields.operation:
            raise _refusal("Its name is its operation too.", f"Add 'operation: {old}' first.")
    edits = []
    for spot in references(workspace, step):
        source = workspace.source(spot.file)
        edits.append(
            Edit(spot, (text_at(source, spot.span) if source else "").replace(old, name, 1))
        )
    texts, new = applied(workspace, edits), Site(step.file, (*step.keys[:-1], name))
    for file in dict.fromkeys(
        [*readers, *(it for each in texts for it in workspace.readers_of(each))]
    ):
        before, after = workspace.checked(file), workspace.trying(file, texts)
        if label := _indirect_read(after, new, old):
            why = f"{label} in {file.name} may read it other than by a path."
            raise _refusal(why, "Write the path out there first.")
        codes = Counter(d.code for d in after.diagnostics) - Counter(
            d.code for d in before.diagnostics
        )
        if fault := next((d for d in after.diagnostics if d.code in codes), None):
            raise _refusal(f"That would bring a fault to {file.name}: {fault.message}.", fault.hint)
        if len(uses_of(after, new)) != len(uses_of(before, step)):
            raise _refusal(f"'{name}' already names something here.", "Choose another name.")
    return edits


def _indirect_read(checked: Checked, step: Site, old: str) -> str | None:
    """What takes the step's holder as a whole, and still has the old name or passes it on."""
    found = mentions(checked.workflow, checked.workflow.steps.values()) if checked.workflow else ()
    for reading in (it.reading for it in found if it.reading and it.length == 1):
        reader, keys = reading.references.step, reading.references.keys
        template, segments = reader.templates.get(keys), reading.path.segments
        texts = _TAG.findall(template.text) if isinstance(template, Template) else []
        texts += (text for at, text in reader.condition_texts() if at == keys)
        if reader.role == "with" or any(old in re.findall(r"[\w-]+", text) for text in texts):
            type = reading.type_up_to(len(segments))
            holders = (type, type.element) if type else ()
            members = (holder.member(str(step.keys[-1])) for holder in holders)
            if segments == ("context", "resources") or any(
                it and it.step == step for it in members
            ):
                return f"The '{reading.references.label}' of '{reader.shown_name}'"
    return None


def _refusal(why: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.INVALID_STEP_NAME, f"The step was not renamed. {why}", hint))
