"""Reads the value of a workflow file part by part, keeping all that is sound."""

from dataclasses import replace

from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.frontends.attachments import Attachments
from realm_compiler.frontends.parts import at_key, read_part, without
from realm_compiler.frontends.short_forms import kind_of, with_schema, with_transport
from realm_compiler.frontends.step_entries import FindUsed, StepReader
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents import workflow as documents
from realm_grammar.documents.steps import STEP_KEYS
from realm_grammar.documents.trigger import EventDocument, ScheduleDocument, TriggerDocument
from realm_grammar.expressions import lookup
from realm_grammar.models import Block, Model
from realm_grammar.values import Json, JsonObject
from realm_grammar.vocabulary import BUILT_IN_TOOLS

_TOP_LEVEL = dict.fromkeys(documents.WORKFLOW_KEYS, "at the top level")
_WORKFLOW = Block(
    noun="A workflow file",
    unknown_key=Code.UNKNOWN_WORKFLOW_KEY,
    elsewhere=dict.fromkeys(STEP_KEYS, "inside a step")
    | dict.fromkeys(documents.ServerDocument.model_fields, "in an entry of 'mcp_servers'"),
    stand_ins={"steps": {"": None}},
)
_SERVER = Block(elsewhere=_TOP_LEVEL | {"tools": "inside a step"}, stand_ins={"id": "?"})
_SERVICE = Block(elsewhere=_TOP_LEVEL, stand_ins={"adapter": "?"})
_TEMPLATE = Block(stand_ins={"steps": {"": None}})
_CONTEXT = Block(stand_ins={"source": {"path": "?"}})
_TRIGGER = Block(elsewhere=_TOP_LEVEL, stand_ins={"type": "webhook", "auth": {"mode": "none"}})
_SCHEDULE = Block(stand_ins={"type": "schedule", "cron": "@daily"})
_EVENT = Block(elsewhere=_TOP_LEVEL | dict.fromkeys(("key", "timeout"), "under 'wait_for'"))


def read_workflow(
    value: Json, files: Attachments, find_used: FindUsed, earlier: Workflow | None = None
) -> tuple[Workflow, list[Diagnostic]]:
    """A step whose value is the very one that `earlier` was read from is not read again."""
    reader = _Reader()
    workflow = reader.workflow(value, files, find_used, earlier)
    lost = set[str]()
    diagnostics = [_noting_lost_step(fault, value, lost) for fault in reader.diagnostics]
    return replace(workflow, lost_steps=frozenset(lost)), diagnostics


class _Reader:
    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []

    def workflow(
        self, value: Json, files: Attachments, find_used: FindUsed, earlier: Workflow | None
    ) -> Workflow:
        written = value if isinstance(value, dict) else {}
        annotations = {key: item for key, item in written.items() if key.startswith("x-")}
        self.diagnostics += (_reserved(key) for key in annotations if key.startswith("x-realm-"))
        top = self._part(documents.WorkflowDocument, without(value, annotations), (), _WORKFLOW, "")
        top = with_schema(top, "params_schema", self.diagnostics)
        fields = top.fields
        templates = self._named(
            documents.TemplateDocument, fields.templates, "templates", _TEMPLATE
        )
        steps = StepReader(
            None if "templates" in top.damaged else templates,
            find_used,
            earlier.sound_steps if earlier else {},
        )
        steps.read({} if "steps" in top.damaged else fields.steps)
        files.check_extensions(top)
        files.check_data_paths(steps.steps.values())
        context = self._named(
            documents.ContextDocument, fields.workflow_context, "workflow_context", _CONTEXT
        )
        servers = tuple(self._server(*entry) for entry in enumerate(fields.mcp_servers))
        events: JsonObject = {name: {} if it is None else it for name, it in fields.events.items()}
        workflow = Workflow(
            fields,
            top.path,
            top.damaged,
            _with_built_in_tools(steps.steps, {server.fields.id for server in servers}),
            servers,
            annotations,
            services=self._named(documents.ServiceDocument, fields.services, "services", _SERVICE),
            http_adapters=files.http_adapters() if fields.services else frozenset(),
            **self._trigger(fields.trigger),
            events=self._named(EventDocument, events, "events", _EVENT),
            profiles=files.profiles(top, steps.steps.values()),
            context=files.context(top, context),
            template_uses=steps.template_uses,
            all_steps_known=steps.all_known,
            sound_steps=steps.sound,
        )
        self.diagnostics += (*steps.diagnostics, *files.diagnostics)
        return workflow

    def _server(self, index: int, value: Json) -> Part[documents.ServerDocument]:
        name = lookup(value, ["id"])
        subject = f"MCP server '{name}'" if isinstance(name, str) else f"MCP server {index + 1}"
        value = with_transport(value)
        return self._part(documents.ServerDocument, value, ("mcp_servers", index), _SERVER, subject)

    def _trigger(self, value: Json) -> JsonObject:
        at, subject = ("trigger",), "The trigger"
        if isinstance(value, dict) and (value.get("type") == "schedule" or "cron" in value):
            return {"schedule": self._part(ScheduleDocument, value, at, _SCHEDULE, subject)}
        if value is None:
            return {}
        return {"trigger": self._part(TriggerDocument, value, at, _TRIGGER, subject)}

    def _named(
        self, model: type[Model], entries: JsonObject, key: str, block: Block
    ) -> dict[str, Part[Model]]:
        return {
            name: self._part(model, value, (key, name), block, f"'{name}' in '{key}'")
            for name, value in entries.items()
        }

    def _part(
        self, model: type[Model], value: Json, path: KeyPath, block: Block, subject: str
    ) -> Part[Model]:
        part, faults = read_part(model, value, path, block, subject)
        self.diagnostics += faults
        return part


def _with_built_in_tools(
    steps: dict[str, DeclaredStep], servers: set[str]
) -> dict[str, DeclaredStep]:
    offered = [tool for tool in BUILT_IN_TOOLS if tool.partition(":")[0] not in servers]
    for name, step in steps.items():
        if step.fields.tools and (own := tuple(it for it in offered if it in step.tool_labels)):
            steps[name] = replace(step, built_in=own)
    return steps


def _noting_lost_step(fault: Diagnostic, document: Json, lost: set[str]) -> Diagnostic:
    if fault.code not in (Code.UNKNOWN_STEP_KEY, Code.UNKNOWN_WORKFLOW_KEY) or not fault.place:
        return fault
    inner = lookup(document, [str(key) for key in fault.place.path])
    if not (isinstance(inner, dict) and ("execution" in inner or _is_short_step(inner))):
        return fault
    if fault.key == "undo":
        return replace(fault, hint="Put an 'undo' on each step that has something to undo.")
    lost.add(str(fault.key))
    hint = f"'{fault.key}' looks like a step: indent it one level under 'steps'."
    return replace(fault, hint=hint, did_you_mean=None)


def _is_short_step(value: JsonObject) -> bool:
    return value.keys() <= STEP_KEYS.keys() and bool(kind_of(value))


def _reserved(key: str) -> Diagnostic:
    message = f"'{key}' is not allowed: keys that start with 'x-realm-' are reserved"
    return at_key(Code.KEY_NOT_ALLOWED, (), key, message, "Use another name that starts with 'x-'.")
