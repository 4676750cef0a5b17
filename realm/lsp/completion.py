"""What may be typed at the cursor."""

import re
from collections.abc import Iterable, Iterator

from lsprotocol.types import CompletionItemKind as Kind

from realm.lsp.half_typed import Cursor, cursor_in
from realm.lsp.keys import keys_in, values_at
from realm.lsp.offers import Offer, described
from realm.lsp.paths import dialect_at, offers_in
from realm.lsp.workspace import Workspace, locate
from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.template_types import Typer
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.names import own_name
from realm_compiler.schemas.types import Type
from realm_grammar.diagnostics import KeyPath
from realm_grammar.expressions import lookup
from realm_grammar.source import Source
from realm_grammar.values import Json
from realm_grammar.vocabulary import BUILT_IN_TOOLS

_ROLES = {"let": "let", "outputs": "end", "repeat": "end", "with": "with"}
"""Which of the steps that a group stands for holds each key. The others are its entry's."""


def offers_at(workspace: Workspace, source: Source, offset: int) -> tuple[list[Offer], int, int]:
    """With the start and end of the word that an offer replaces."""
    file, before = source.path, source.text[max(0, offset - 500) : offset]
    if not workspace.is_workflow(file):
        offers = _in_prompt_file(workspace, source, offset)
    elif cursor := cursor_in(source, offset):
        checked = workspace.trying(file, {file: cursor.text})
        offers = (
            _offers(checked.workflow, checked.document.value, cursor) if checked.workflow else ()
        )
    else:
        offers = ()
    found = list({offer.label: offer for offer in offers}.values())
    word = r"[\w$.:/-]*\Z" if any(offer.kind == Kind.Method for offer in found) else r"[\w$-]*\Z"
    rest = re.split(r"[^\w$-]", source.text[offset : offset + 500], maxsplit=1)[0]
    return found, offset - len(before) + len(re.sub(word, "", before, count=1)), offset + len(rest)


def _in_prompt_file(workspace: Workspace, source: Source, offset: int) -> Iterable[Offer]:
    for checked in map(workspace.checked, workspace.readers_of(source.path)):
        for step in checked.workflow.steps.values() if checked.workflow else ():
            if (
                checked.workflow
                and locate(checked, step.place("prompt", offsets=(0, 0))).file == source.path
            ):
                references = Typer(checked.workflow, step, ("prompt",), "template")
                return offers_in(references, source.text[:offset])
    return ()


def _offers(workflow: Analysed, document: Json, cursor: Cursor) -> Iterable[Offer]:
    step = _step_at(workflow, cursor.keys)
    is_unused_template = cursor.keys[:1] == ("templates",) and not step.path
    keys = cursor.keys[4 if is_unused_template else len(step.path) :]
    names = keys_in(document, cursor.keys) or _names_in(workflow, step, keys)
    written = lookup(document, list(map(str, cursor.keys)))
    if cursor.is_key and names:
        free = (name for name in names if name not in written)
        colon = "" if cursor.has_colon else ": "
        return (Offer(name, Kind.Property, names[name], name + colon) for name in free)
    if not keys:
        return ()
    if dialect := dialect_at(keys):
        is_in_map = cursor.is_key and dialect == "input_map" and isinstance(keys[-1], str)
        if is_in_map and keys != ("for_each",):
            return ()
        return offers_in(Typer(workflow, step, keys, dialect), cursor.typed)
    values = values_at(document, cursor.keys)
    words = (Offer(it, Kind.EnumMember, text="'null'" if it == "null" else it) for it in values)
    return (*words, *_references(workflow, step, keys))


def _step_at(workflow: Analysed, keys: KeyPath) -> DeclaredStep:
    """What holds this place: the innermost step, or else the workflow's last block."""
    around = [step for step in workflow.steps.values() if keys[: len(step.path)] == step.path]

    def fit(step: DeclaredStep) -> tuple[int, bool]:
        key = str(next(iter(keys[len(step.path) :]), ""))
        return len(step.path), step.role == _ROLES.get(key, "entry")

    return max(around, key=fit, default=workflow.outputs_block)


def _names_in(workflow: Analysed, step: DeclaredStep, keys: KeyPath) -> dict[str, str]:
    """Keys that another file decides: a used workflow's params, or a locked tool's arguments."""
    type = Type()
    if keys == ("with",) and step.used:
        type = workflow.used_types[step.used.path][0]
    rule = next((it for n, it in step.tool_rules.items() if keys == ("tools", n, "bind")), None)
    label = rule.tool if rule else step.fields.tool if keys == ("input_map",) else None
    if tool := workflow.pinned(label or ""):
        type = Type.of(tool.input_schema)
    return {name: described(found.type) for name in type.names if (found := type.member(name))}


def _references(workflow: Analysed, step: DeclaredStep, keys: KeyPath) -> Iterator[Offer]:
    match keys:
        case ("depends_on", *_):
            for other in _may_wait_for(workflow, step):
                yield Offer(own_name(other.name), Kind.Reference, other.fields.description)
        case ("tool",) | ("tools",) | ("tools", int()) | ("tools", int(), "tool"):
            for label, tool in workflow.pins.tools.items():
                yield Offer(label, Kind.Method, str(tool.definition.get("description") or "")[:200])
            yield from (Offer(label, Kind.Method) for label in BUILT_IN_TOOLS if keys != ("tool",))
        case ("wait_for", "event"):
            yield from (Offer(name, Kind.Reference) for name in workflow.fields.events or ())
        case ("uses_service",):
            yield from (Offer(name, Kind.Reference) for name in workflow.services)
        case ("gate" | "confirm", "default_choice" | "refusals", *_):
            yield from (Offer(choice, Kind.EnumMember) for choice in step.choices)
        case (*_, "use_template"):
            yield from (Offer(name, Kind.Reference) for name in workflow.fields.templates)


def _may_wait_for(workflow: Analysed, step: DeclaredStep) -> Iterator[DeclaredStep]:
    """Those beside it that it does not name yet, and that do not wait for it."""
    for other in workflow.steps.values():
        is_free = other.name != step.name and (
            other.name in step.inferred or other.name not in step.fields.depends_on
        )
        if is_free and other.role in ("step", "end") and other.parent == step.parent:
            is_later = workflow.order and workflow.dag.is_ancestor(step.name, of=other.name)
            if not is_later and other.fields.execution != "finalizer":
                yield other
