"""Turns a checked workflow into a plan, dropping every difference that has no meaning."""

import posixpath
from collections.abc import Callable, Iterator

from pydantic import BaseModel

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.declarations.long_names import Spelling, as_written
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.lowering.needed_fields import implied_answers
from realm_compiler.lowering.unrolling import heads_of, steps_within, unrolled
from realm_compiler.program.data_steps import with_event
from realm_compiler.program.named_checks import lowered_command, lowered_sandbox
from realm_compiler.program.names import UNDO, own_name, scopes_of
from realm_compiler.program.plan import Plan, Service, Step, Used
from realm_compiler.program.settings import ToolRule, ToolServer
from realm_compiler.schemas import normalised
from realm_compiler.schemas.shapes import canonical_data
from realm_compiler.schemas.types import EXTRAS
from realm_grammar.conditions import conjuncts
from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.base import as_list, whole_if_possible
from realm_grammar.documents.data import HttpDocument, PagesDocument
from realm_grammar.documents.steps import GateDocument
from realm_grammar.documents.workflow import ProtocolDocument
from realm_grammar.expressions import Expression
from realm_grammar.input_maps import as_json, parse_map
from realm_grammar.limits import USUAL_PAGES, USUAL_SHELL_SECONDS
from realm_grammar.syntax.printing import canonical
from realm_grammar.values import Json, JsonObject
from realm_grammar.vocabulary import ASK_A_PERSON, SHELL

_OF_ELEMENTS = (
    "for_each",
    "item_name",
    "where",
    "once_by",
    "max_items",
    "on_item_failure",
    "max_failures",
)
_LOWERED_ELSEWHERE = {"trust", "gate", "confirm", "prompt_file", "returns", "undo"}


def lower(workflow: Analysed) -> Plan:
    fields = workflow.fields
    protocol = fields.protocol or ProtocolDocument()
    servers = sorted((server.fields for server in workflow.servers), key=lambda server: server.id)
    starter = workflow.trigger or workflow.schedule
    trigger = starter and starter.fields.model_dump(exclude_defaults=True)
    events = {n: it.fields.model_dump(exclude_defaults=True) for n, it in workflow.events.items()}
    outside = Spelling(workflow, workflow.outputs_block)
    return Plan(
        id=fields.id,
        name=fields.name,
        version=whole_if_possible(fields.version),
        origin=workflow.origin,
        description=fields.description,
        quick_start=protocol.quick_start or None,
        rules=None if protocol.rules is None else tuple(protocol.rules),
        params_schema=normalised(fields.params_schema),
        required_params=_required_params(workflow) if fields.params_schema is None else (),
        outputs=outside.map("outputs", fields.outputs or None),
        reads_last_run=workflow.outputs.is_last_run_read,
        limits=fields.limits.model_dump(exclude_none=True) if fields.limits else {},
        annotations=canonical_data(workflow.annotations, sort=True),
        extensions=tuple(sorted(set(map(posixpath.normpath, as_list(fields.extensions))))),
        profiles=canonical_data(workflow.profiles, sort=True),
        context=canonical_data(workflow.context, sort=True),
        context_wrapper=fields.context_wrapper,
        trigger=canonical_data(trigger, sort=True),
        events=canonical_data({name: it for name, it in events.items() if it}, sort=True),
        mcp_servers=tuple(ToolServer(**outside.of_server(_settings(server))) for server in servers),
        service_list=tuple(
            Service(name=name, **_settings(workflow.services[name].fields))
            for name in sorted(workflow.services)
        ),
        used=_used(workflow),
        step_list=tuple(_steps(workflow)),
    )


def _steps(workflow: Analysed) -> Iterator[Step]:
    implied = implied_answers(workflow)
    lowered = {
        name: _step(step, workflow, implied.get(name, {})) for name, step in workflow.steps.items()
    }

    for name, undo in lowered.items():
        if undo.undoes and undo.command and not undo.sandbox:
            own = lowered[undo.undoes].sandbox
            lowered[name] = undo.model_copy(update={"sandbox": own}) if own else undo

    def written_out(name: str) -> Iterator[Step]:
        step, end = workflow.steps[name], lowered[name]
        if step.role != "end":
            yield from (lowered[each] for each in (name, name + UNDO) if each in lowered)
            return
        entry, *members = end.depends_on
        body = [each for member in members for each in written_out(member)]
        if step.used:
            end, body = _with_used(end, body[0], step.used)
        # The entry decides whether the group runs, and the end what it runs for.
        opening = lowered[entry].to_json()
        of_elements = {key: opening.pop(key) for key in _OF_ELEMENTS if key in opening}
        of_both = {"allow_redacted": lowered[entry].allow_redacted}
        end = Step.model_validate(end.to_json() | of_elements | of_both)
        yield from unrolled(
            Step.model_validate(opening), body, end, step.repeat.max if step.repeat else None
        )

    for name, step in workflow.steps.items():
        if step.parent is None and step.role != "entry" and not step.is_undo:
            yield from written_out(name)


def _with_used(end: Step, given: Step, used: Used) -> tuple[Step, list[Step]]:
    plan = used.workflow
    required = {"required": list(plan.required_params)} if plan.required_params else None
    schema = required if plan.params_schema is None else plan.params_schema
    given = Step.model_validate(given.to_json() | {"output_schema": schema})
    body = list(steps_within(end.name, given.name, used))
    written = (step.name for step in body if not (step.is_scaffolding or step.undoes))
    own = (name for name in written if scopes_of(name)[0].group == end.name)
    update = {"depends_on": (*end.depends_on, *own), "uses": used.path, "outputs": plan.outputs}
    return end.model_copy(update=update), [given, *body]


def _used(workflow: Analysed) -> tuple[Used, ...]:
    direct = {step.used.path: step.used for step in workflow.steps.values() if step.used}
    heads = {path: head for used in direct.values() for path, head in heads_of(used).items()}
    return tuple(Used(path=path, workflow=heads[path]) for path in sorted(heads))


def _step(step: DeclaredStep, workflow: Analysed, implied: JsonObject) -> Step:
    fields = step.fields
    lowered: JsonObject = {"name": step.name, "description": fields.description, **implied}
    for key in fields.model_fields_set - _LOWERED_ELSEWHERE:
        if (value := getattr(fields, key)) is not None:
            lowered[key] = _LOWERINGS[key](value) if key in _LOWERINGS else value
    lowered |= step.data_settings
    lowered["extras"] = sorted(workflow.outputs.extras[step.name] & EXTRAS)
    if fields.read:
        lowered["names_read"] = sorted(workflow.outputs.asked[step.name])
    if fields.http:
        lowered["http"] = _request(fields.http, lowered["http"])
    if fields.wait_for:
        lowered["output_schema"] = normalised(with_event(fields.output_schema))
    lowered["depends_on"] = sorted(set(fields.depends_on), key=workflow.dag.position.__getitem__)
    lowered |= Spelling(workflow, step).of_fields(lowered)
    if workflow.counted(step.name) or not step.optional or fields.execution == "guard":
        lowered["optional"] = [name for name in lowered["depends_on"] if name in step.optional]
    else:
        lowered["trigger_rule"] = "none_failed"
    conditions: dict[str, list[str]] = {}
    for condition in workflow.conditions[step.name]:
        parts = conditions.setdefault("until" if step.repeat else str(condition.keys[0]), [])
        # A guard's parts are all evaluated, while `and` stops at the first that is false.
        whole = condition.keys[0] == "abort_unless"
        parts += map(canonical, [condition.tree] if whole else conjuncts(condition.tree))
    if step.gate:
        lowered["gate"] = _gate(step, step.gate, Spelling(workflow, step))
    if fields.tools:
        meant = (tool for label in step.tool_labels for tool in workflow.pins.meant_by(label))
        lowered["tools"] = tuple(dict.fromkeys(meant))
        lowered["built_in"] = step.built_in
        if SHELL in step.built_in:
            lowered.setdefault("tool_timeout", USUAL_SHELL_SECONDS)
        rules = {rule.tool: rule for rule in _tool_rules(step, workflow)}
        if ASK_A_PERSON in step.built_in:  # A question is a call that always waits for a person.
            own = rules.get(ASK_A_PERSON, ToolRule(tool=ASK_A_PERSON))
            rules[ASK_A_PERSON] = own.model_copy(update={"ask": True})
        lowered["tool_rules"] = [rule for rule in rules.values() if len(rule.to_json()) > 1]
    if step.role == "end":
        lowered["outputs"] = lowered.pop("output_map", None)
    if fields.uses_service is not None:
        lowered.setdefault("operation", own_name(step.name))
    return Step.model_validate(lowered | conditions)


def _request(request: str | HttpDocument, written: Json) -> JsonObject:
    """A request as a plan has it: with its method, and its pages spelt out."""
    if isinstance(request, str):
        return {"method": "GET", "url": request}
    lowered: JsonObject = {key: it for key, it in written.items() if key != "max_pages"}
    if request.pages:
        pages = PagesDocument() if request.pages is True else request.pages
        found = parse_map(pages.model_dump(exclude={"max_pages"}, exclude_none=True), (), False)
        most = pages.max_pages or request.max_pages or USUAL_PAGES
        spelt = {key: as_written(it) for key, it in as_json(found, lambda leaf: leaf.text).items()}
        lowered["pages"] = spelt | {"max_pages": most}
    return lowered | {"method": request.verb}


def _gate(step: DeclaredStep, gate: GateDocument, spelling: Spelling) -> Json:
    forms = {choice: normalised(form) for choice, form in sorted((gate.data_schemas or {}).items())}
    is_usual = step.refusals == ["reject"] == step.choices[-1:] and len(step.choices) == 2
    return _settings(gate) | {
        "message": spelling.template(step.gate_key, gate.message),
        "choices": step.choices,
        "refusals": None if gate.refusals is None or is_usual else step.refusals,
        "before": step.gate_key == "confirm",
        "data_schemas": forms,
    }


def _tool_rules(step: DeclaredStep, workflow: Analysed) -> Iterator[ToolRule]:
    trees: dict[KeyPath, list[Expression]] = {}
    for keys, tree in workflow.rule_conditions(step).items():
        assert isinstance(tree, Expression)
        trees.setdefault(keys[1:3], []).append(tree)
    for index, rule in step.tool_rules.items():
        allow = (part for tree in trees.get((index, "allow"), ()) for part in conjuncts(tree))
        yield ToolRule(
            tool=rule.tool,
            bind=Spelling(workflow, step).map("tools", rule.bind),
            allow=tuple(map(canonical, allow)),
            ask=canonical(trees[index, "ask"][0]) if isinstance(rule.ask, str) else bool(rule.ask),
            max_calls=rule.max_calls,
        )


def _required_params(workflow: Analysed) -> tuple[str, ...]:
    paths = (
        Spelling(workflow, step).path(str(keys[0]), use.path)
        for step in workflow.steps.values()
        if step.name not in workflow.certainty.conditional
        for keys, use in step.template_uses
        if use.always_needed
        and keys[0] in ("prompt", "command", "check", "sandbox", "read", "list")
    )
    return tuple(sorted({path[2] for path in paths if path[:2] == ("run", "params") and path[2:]}))


def _settings(block: BaseModel) -> Json:
    return canonical_data(block.model_dump(exclude_none=True), sort=True)


_LOWERINGS: dict[str, Callable[[Json], Json]] = {
    "input_schema": normalised,
    "output_schema": normalised,
    "trace_schema": normalised,
    "columns": normalised,
    "retry": _settings,
    "wait_for": _settings,
    "validation_exhaustion": lambda block: (
        _settings(block) | {"default_output": canonical_data(block.default_output, sort=False)}
    ),
    "on_outcome": lambda outcomes: sorted(set(as_list(outcomes))),
    "config": lambda config: canonical_data(config, sort=True),
    "command": lowered_command,
    "check": lowered_command,
    "sandbox": lambda block: lowered_sandbox(_settings(block)),
}
