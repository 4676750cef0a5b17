"""What may come next in a condition, a template or an input map's path."""

import re
from collections.abc import Iterable, Iterator

from lsprotocol.types import CompletionItemKind as Kind

from realm.lsp.offers import Offer, described
from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.outputs import ENDING
from realm_compiler.analysis.references import Dialect, References, Scope
from realm_compiler.checks.tool_rules import scope_of_rule
from realm_compiler.declarations.parts import CONDITION_KEYS, DeclaredStep
from realm_compiler.editing.mentions import Reading, scope_at_last_path
from realm_compiler.program.names import LET, own_name
from realm_compiler.schemas.types import Type
from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.steps import DATA_KEYS
from realm_grammar.evaluation.filters import FILTERS
from realm_grammar.evaluation.jinja import TESTS
from realm_grammar.expressions import SyntaxFault, dotted_path
from realm_grammar.templates import parse_template

_BRACKETS = r"""\[["']?([\w$-]+)["']?\]"""
_PATH = rf"[\w$-]+(?:\.[\w$-]+|{_BRACKETS.replace('(', '(?:')})*"
_TYPED_PATH = re.compile(rf"(?:({_PATH})\.)?[\w$-]*\Z")
_COMPARED = re.compile(
    rf"""({_PATH})\s*(?:[=!]=|(?:not\s+)?\bin\s*\[(?:[^\]]*,)?)\s*(['"]?)[\w-]*\Z"""
)
_FILTERED = re.compile(rf"(?:(?<![|\w])\s*({_PATH})\s*)?\|\s*\w*\Z")
_BLOCK = re.compile(r"\{%-?\s*(if|for|endif|endfor)\b")
_TAGS = ("if", "elif", "else", "endif", "for", "endfor", "set", "raw", "endraw")
_MAPS = ("for_each", "once_by", "let", "input_map", "output_map", "outputs", "with", "attachments")
_TEMPLATES = ("prompt", "command", "check", "sandbox", "mcp_servers", *DATA_KEYS)
_ROOTS = {
    "condition": ("params", "run.params", "$settlement"),
    "input_map": ("params", "run.params", "context.resources"),
    "template": ("params", "run.params", "context.resources", "workflow.context"),
    "display": (),
}
_LONGEST_PATH = 500


def dialect_at(keys: KeyPath) -> Dialect | None:
    """The `keys` are those within a step."""
    first, rule = keys[0], keys[2:3] if keys[0] == "tools" else ()
    if first in CONDITION_KEYS or keys[:2] == ("repeat", "until") or rule in (("allow",), ("ask",)):
        return "condition"
    if first in _MAPS or rule == ("bind",):
        return None if "$literal" in keys else "template" if "$template" in keys else "input_map"
    if keys[1:2] in (("method",), ("format",), ("append",), ("pages",)) and first in DATA_KEYS:
        return None
    if keys == ("wait_for", "key"):
        return "template"
    if first in _TEMPLATES or (first in ("gate", "confirm") and keys[1:] in ((), ("message",))):
        return "template"
    return "display" if first == "display" else None


def offers_in(references: References, typed: str) -> Iterable[Offer]:
    workflow, step, keys = references.workflow, references.step, references.keys
    scope = Scope()
    if references.dialect in ("template", "display"):
        start = max(typed.rfind("{{"), typed.rfind("{%"))
        if start < 0 or re.search(r"[}%]\}", typed[start:]):
            return ()
        scope, typed = _scope_after(workflow, step, keys, typed[:start]), typed[start:]
        if re.fullmatch(r"\{%-?\s*\w*", typed):
            return (Offer(tag, Kind.Keyword) for tag in _TAGS)
        if re.search(r"\sis\s+(not\s+)?\w*\Z", typed[-_LONGEST_PATH:]):
            return (Offer(test, Kind.Function) for test in TESTS)
        if filtered := _FILTERED.search(typed[-_LONGEST_PATH:]):
            return _filters(_type_of(references, filtered[1], scope) if filtered[1] else None)
    elif keys[0] == "tools" and isinstance(keys[1], int) and (rule := step.tool_rules.get(keys[1])):
        scope = scope_of_rule(workflow, rule) if references.dialect == "condition" else scope
    typed = typed[-_LONGEST_PATH:]
    if compared := _COMPARED.search(typed):
        type, quote = _type_of(references, compared[1], scope), compared[2]
        if values := list(_values(type, "" if quote else "'")) if type else []:
            return values
    found = _TYPED_PATH.search(typed)
    if not found or typed[: found.start()].endswith((".", "'", '"')):
        return ()  # Inside quotes, or after something that is no path.
    return _next_names(references, found[1] or "", scope)


def _scope_after(workflow: Analysed, step: DeclaredStep, keys: KeyPath, text: str) -> Scope:
    closers: list[str] = []
    for word in _BLOCK.findall(text):
        closers = closers[1:] if word.startswith("end") else [f"{{% end{word} %}}", *closers]
    try:
        template = parse_template("".join([text, "{{ here }}", *closers]))
    except SyntaxFault:
        return Scope()
    return scope_at_last_path(workflow, step, keys, template)


def _type_of(references: References, text: str, scope: Scope) -> Type | None:
    path = dotted_path(re.sub(_BRACKETS, r".\1", text))
    return Reading(references, path, scope).type_up_to(len(path.segments))


def _filters(given: Type | None) -> Iterator[Offer]:
    """Those that take such a value come first."""
    fitting = sorted(
        FILTERS, key=lambda n: bool(given and not any(map(FILTERS[n].takes, given.kinds)))
    )
    return (Offer(name, Kind.Function, FILTERS[name].signature) for name in fitting)


def _values(type: Type, quote: str) -> Iterator[Offer]:
    texts = (value for value in type.values or () if isinstance(value, str))
    yield from (Offer(text, Kind.EnumMember, text=f"{quote}{text}{quote}") for text in texts)
    yield from (
        Offer(word, Kind.Keyword) for word in ("true", "false") if type.kinds == {"boolean"}
    )


def _next_names(references: References, owner: str, scope: Scope) -> Iterator[Offer]:
    """Every name that might follow is put to the checks, and those that they accept are offered."""
    workflow, step, dialect = references.workflow, references.step, references.dialect
    stem = f"{owner}." if owner else ""
    holder = _type_of(references, owner, scope) if owner else None
    names = list(holder.names) if holder else []
    names += ["text"] if holder and holder.asked is not None else []
    if not owner:
        names += (*scope.variables, *references.element_names, "previous", "last_run")
        names += (
            own_name(s.name).removeprefix(LET) for s in workflow.steps.values() if s.role == "let"
        )
        names += workflow.outputs.of(step.name).names if dialect == "display" else ()
    if references.step_index(dotted_path(stem + "?"), scope) == stem.count("."):
        names += (own_name(s.name) for s in workflow.steps.values() if s.role in ("step", "end"))
    names += ("id", "started_at", *ENDING) if owner == "run" else ()
    names += workflow.context if owner == "workflow.context" else ()
    for name in dict.fromkeys(names):
        if re.fullmatch(_PATH, name) and (type := _type_of(references, stem + name, scope)):
            yield Offer(name, Kind.Field, described(type))
    roots = (root for root in _ROOTS[dialect] if workflow.context or root != "workflow.context")
    yield from (Offer(r.removeprefix(stem), Kind.Module) for r in roots if r.startswith(stem))
