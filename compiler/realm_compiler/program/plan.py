"""A plan is a frozen, content-addressed value, and the only thing that is ever executed.

A field at its default is left out of the plan's JSON. So spelling out a default changes no digest,
a new field changes no existing digest, and a default here can never change.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, Self

from realm_compiler.program import actions
from realm_compiler.program.graph import StepGraph
from realm_compiler.program.names import UNDO, Scope
from realm_compiler.program.readers import Readers
from realm_compiler.program.reads import reads
from realm_compiler.program.settings import (
    USUAL_SANDBOX,
    Command,
    Data,
    Exhaustion,
    Gate,
    PlanPart,
    Retry,
    Round,
    Sandbox,
    ToolRule,
    ToolServer,
)
from realm_grammar.values import FrozenDict, Json, JsonObject, compact
from realm_grammar.vocabulary import (
    ASK_A_PERSON,
    SANDBOX_TOOLS,
    Kind,
    Outcome,
    ServiceMethod,
    TriggerRule,
)


def digest_of(value: Json) -> str:
    return "sha256:" + hashlib.sha256(compact(value).encode()).hexdigest()


class Step(PlanPart):
    """Conditions are kept as text in one canonical spelling."""

    name: str
    description: str
    execution: Kind | Literal["join"]
    """A join opens a group, or closes it or one of its rounds. No author writes one."""
    depends_on: tuple[str, ...] = ()
    """They have no repeats, and are in the order in which the plan lists the steps."""
    optional: tuple[str, ...] = ()
    """The trigger rule does not count these of the dependencies, so they may have been skipped."""
    trigger_rule: TriggerRule = "all_success"
    recovers: bool = False
    when: tuple[str, ...] = ()
    preconditions: tuple[str, ...] = ()
    gate: Gate | None = None
    """It is present exactly when a person must answer before the step completes."""
    retry: Retry | None = None
    prompt: str | None = None
    display: str | None = None
    instructions: str | None = None
    input_schema: Data = None
    output_schema: Data = None
    for_each: Data = None
    item_name: str | None = None
    where: tuple[str, ...] = ()
    once_by: str | None = None
    max_items: int = 100
    on_item_failure: Literal["fail", "continue"] = "fail"
    max_failures: int | str | None = None
    """This is a count, or a share such as `10%`."""
    round: Round | None = None
    until: tuple[str, ...] = ()
    allow_redacted: bool = False
    sandbox: Sandbox | None = None

    # The join that has a group's name
    outputs: Data = None
    uses: str | None = None
    """This is the path of an entry of the plan's `used`."""

    extras: tuple[str, ...] = ()
    """Of `rows` and `history`, those that the compiler saw read."""

    # Agent steps
    is_plain_text: bool = False
    """A model is asked for plain text, which becomes the field `text`."""
    model: str | None = None
    agent_profile: str | None = None
    trace_schema: Data = None
    trace_validation_mode: Literal["warn", "enforce"] = "warn"
    validation_exhaustion: Exhaustion = Exhaustion()
    structured_output: Literal["strict"] | None = None
    temperature: float | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    attachments: Data = None
    """This is a list of input-map values."""
    llm_timeout_seconds: int | None = None
    check: Command | None = None
    check_name: str | None = None
    """An assistant's plan knows the check by this name."""
    required_check: str | None = None
    """This names the check for which an operator has the step added to an assistant's plan."""
    tools: tuple[str, ...] = ()
    """Each is written as `server:tool`."""
    tool_rules: tuple[ToolRule, ...] = ()
    built_in: tuple[str, ...] = ()
    """These of its `tools` are Realm's own, and no server's."""
    max_tool_calls: int = 20
    max_fan_out: int | None = None
    tool_timeout: int = 30

    # Auto steps and finalizers. Read their kind from `action`, and not from these keys.
    handler: str | None = None
    tool: str | None = None
    command: Command | None = None
    uses_service: str | None = None
    service_method: ServiceMethod = "fetch"
    operation: str | None = None
    """It is set whenever `uses_service` is."""
    input_map: Data = None
    output_map: Data = None
    wait: float | None = None
    """This is in seconds."""
    wait_for: Data = None
    """It has the `event`, the `key` and any `timeout`, which is in seconds."""
    config: Data = FrozenDict()
    timeout_seconds: int = 3600
    idempotent: bool = False
    on_outcome: tuple[Outcome, ...] = ()

    # Guards
    abort_unless: tuple[str, ...] = ()
    abort_message: str | None = None

    # Files and requests, as they are written. `encoding` is also that of attachments.
    read: str | None = None
    columns: Data = None
    """This is the JSON Schema of a row."""
    names_read: tuple[str, ...] = ()
    """Without `columns`, later steps read these fields of a row."""
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    list: str | None = None
    write: Data = None
    http: Data = None

    @cached_property
    def action(self) -> actions.Action:
        return actions.action_of(self)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """The copy may be another kind of step, so it does not keep the action."""
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("action", None)
        return copy

    @property
    def acts(self) -> bool:
        """Say whether running the step calls something that may have an effect."""
        return isinstance(self.action, actions.Call)

    @property
    def counted(self) -> Sequence[str]:
        """Return the dependencies that the trigger rule counts."""
        return [name for name in self.depends_on if name not in self.optional]

    @property
    def is_join(self) -> bool:
        return isinstance(self.action, actions.Join)

    @property
    def is_finalizer(self) -> bool:
        return self.execution == "finalizer"

    @property
    def undoes(self) -> str | None:
        """Name the step whose `undo` this is."""
        return self.name.removesuffix(UNDO) if self.is_finalizer and not self.on_outcome else None

    @property
    def event(self) -> str | None:
        """Name the event that the step waits for."""
        return self.action.event if isinstance(self.action, actions.WaitFor) else None

    @property
    def asks_first(self) -> bool:
        return self.gate is not None and self.gate.before

    @property
    def is_entry(self) -> bool:
        return isinstance(self.action, actions.OpenGroup)

    def tolerated_failures(self, elements: int) -> int:
        """Return how many elements may fail while the step completes, which is never all."""
        limit = self.max_failures if self.on_item_failure == "continue" else 0
        if isinstance(limit, str):
            limit = int(elements * Fraction(limit.removesuffix("%")) / 100)
        return max(0, min(elements - 1, elements if limit is None else limit))

    @property
    def tool_labels(self) -> tuple[str, ...]:
        """Return the tools that it calls, which a question to a person is not."""
        if isinstance(self.action, actions.Tool):
            return (self.action.name,)
        return tuple(tool for tool in self.tools if not self.is_question(tool))

    def is_question(self, tool: str) -> bool:
        return tool == ASK_A_PERSON and tool in self.built_in

    @property
    def served_tools(self) -> Sequence[str]:
        return [tool for tool in self.tool_labels if tool not in self.built_in]

    @property
    def any_sandbox(self) -> Sandbox | None:
        return self.sandbox or self.sandbox_of_tools

    @property
    def sandbox_of_tools(self) -> Sandbox | None:
        """The `sandbox:` tools have one even where none is written."""
        has_any = not set(self.built_in).isdisjoint(SANDBOX_TOOLS)
        return (self.sandbox or USUAL_SANDBOX) if has_any else None

    @property
    def program(self) -> Command | None:
        """Return the step's command, or the check of its answer."""
        return self.action.program if isinstance(self.action, actions.Command) else self.check

    @property
    def request(self) -> JsonObject:
        """Return what is written under `http`, which is empty for any other step."""
        return self.action.written if isinstance(self.action, actions.Http) else {}

    @property
    def arguments(self) -> Json:
        """Return the map that makes the step's input, if one does."""
        if isinstance(self.action, actions.Data | actions.WaitFor):
            return self.action.arguments
        return self.input_map

    @property
    def mapping(self) -> Json:
        """Return the map that makes the step's output, if one does."""
        return self.action.mapping if isinstance(self.action, actions.Map) else None

    @property
    def program_key(self) -> str:
        return "command" if self.acts else "check"

    @property
    def runs_code(self) -> bool:
        return self.action.runs_code

    @property
    def writes_directly(self) -> bool:
        """Say whether the step may have an effect other than through a tool."""
        return self.acts and not (self.action.only_reads or self.tool_labels)

    def rule_for(self, tool: str) -> ToolRule | None:
        return next((rule for rule in self.tool_rules if rule.tool == tool), None)

    @property
    def server_ids(self) -> Sequence[str]:
        return sorted({tool.partition(":")[0] for tool in self.served_tools})

    @property
    def is_scaffolding(self) -> bool:
        """Say whether lowering made this step, so that people need not hear of it."""
        made = (actions.OpenGroup, actions.CloseRound, actions.With, actions.Let)
        return isinstance(self.action, made)

    def renamed(self, new: Callable[[str], str]) -> "Step":
        names: JsonObject = {"name": new(self.name), "depends_on": tuple(map(new, self.depends_on))}
        if self.optional:
            names["optional"] = tuple(map(new, self.optional))
        if self.round:
            names["round"] = Round(group=new(self.round.group), number=self.round.number)
        return self.model_copy(update=names)

    @property
    def answer_schema(self) -> Json:
        """Return the schema that a model is shown."""
        return self.input_schema if self.output_schema is None else self.output_schema


class RateLimit(PlanPart):
    requests_per_second: float | None = None
    burst: float | None = None
    fallback_retry_seconds: float | None = None
    min_retry_seconds: float | None = None
    max_retry_seconds: float | None = None


class Service(PlanPart):
    name: str
    adapter: str
    trust: str | None = None
    rate_limit: RateLimit = RateLimit()


class Used(PlanPart):
    path: str
    """This leads from the plan's own folder to the used workflow's file."""
    workflow: "Plan"
    """This holds its servers, services and the like. Its steps are among the plan's own."""


class Plan(PlanPart, StepGraph):
    id: str
    name: str
    version: int | float
    origin: Literal["human", "agent"] = "human"
    description: str | None = None
    quick_start: str | None = None
    rules: tuple[str, ...] | None = None
    params_schema: Data = None
    required_params: tuple[str, ...] = ()
    """With no `params_schema`, these are the params that some prompt always needs."""
    outputs: Data = None
    reads_last_run: bool = False
    limits: Data = FrozenDict()
    """They are `max_cost`, `max_tokens` and `timeout`, which is in seconds."""
    annotations: Data = FrozenDict()
    """The top-level `x-` keys are kept here, and never interpreted."""
    extensions: tuple[str, ...] = ()
    """They are relative to the workflow's folder."""
    profiles: Data = FrozenDict()
    """Each profile's text is under its name."""
    context: Data = FrozenDict()
    """Each context file's text is under its name."""
    context_wrapper: Literal["xml", "brackets", "none"] = "xml"
    trigger: Data = None
    events: Data = FrozenDict()
    """The settings of each event's webhook are under its name."""
    mcp_servers: tuple[ToolServer, ...] = ()
    service_list: tuple[Service, ...] = ()
    used: tuple[Used, ...] = ()
    step_list: tuple[Step, ...]
    """The steps are in the author's order."""

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        """Read a stored plan. Raises ValueError if it is not one."""
        return cls.model_validate(fields)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.to_json())

    @property
    def schedule(self) -> JsonObject | None:
        is_schedule = self.trigger and self.trigger["type"] == "schedule"
        return {"timezone": "UTC", "params": {}, **self.trigger} if is_schedule else None

    @property
    def has_webhook(self) -> bool:
        """Say whether a request starts its runs, so that outsiders write their params."""
        return bool(self.trigger) and not self.schedule

    @cached_property
    def awaited_events(self) -> Mapping[str, Sequence[Step]]:
        """The steps that wait for an event are under its name."""
        found: dict[str, list[Step]] = {}
        for step in self.step_list:
            if step.event:
                found.setdefault(step.event, []).append(step)
        return found

    @property
    def task(self) -> str:
        """Return what the plan is for, in its author's words."""
        return (self.origin == "agent" and self.quick_start) or self.description or self.name

    @cached_property
    def servers(self) -> Mapping[str, ToolServer]:
        return MappingProxyType({server.id: server for server in self.mcp_servers})

    @cached_property
    def services(self) -> Mapping[str, Service]:
        return MappingProxyType({service.name: service for service in self.service_list})

    @cached_property
    def readers(self) -> Readers:
        return Readers(self)

    @cached_property
    def result(self) -> Step:
        """Return the `outputs` block, as a step that sees all others."""
        return Step(name="", description="", execution="auto", output_map=self.outputs)

    @cached_property
    def parts(self) -> Mapping[str, "Plan"]:
        """Each workflow is here with its own steps, under its path. The plan's own is empty."""
        if not self.used:
            return {"": self}
        steps: dict[str, list[Step]] = {}
        for step in self.step_list:
            steps.setdefault(self.path_of(step.name), []).append(step)
        heads = {"": self} | {each.path: each.workflow for each in self.used}
        return {
            path: Plan.model_construct(
                **{**dict(head), "used": (), "step_list": tuple(steps[path])}
            )
            for path, head in heads.items()
        }

    def path_of(self, name: str, scopes: Sequence[Scope] | None = None) -> str:
        """Return the path of the workflow in which a step was written."""
        if not self.used:
            return ""
        _, used = self.seen_from(name, self.scopes(name) if scopes is None else scopes)
        return (used and self.steps[used.group].uses) or ""

    def workflow_of(self, name: str) -> "Plan":
        """Return the workflow whose servers, services, profiles and files a step names."""
        return self.parts[self.path_of(name)]

    def service_of(self, step: Step) -> Service | None:
        if isinstance(step.action, actions.Service):
            return self.workflow_of(step.name).services[step.action.name]
        return None

    @cached_property
    def handlers(self) -> Mapping[str, str]:
        """Each step that calls a handler is mapped to that handler's name."""
        calls = ((step.name, step.action) for step in self.step_list)
        return {name: call.name for name, call in calls if isinstance(call, actions.Handler)}

    @cached_property
    def step_digests(self) -> Mapping[str, str]:
        """Each covers the step, the shared blocks that it uses and its dependencies' digests."""
        digests: dict[str, str] = {}
        for name in self.dag.order:
            step = self.steps[name]
            upstream = sorted(digests[dependency] for dependency in step.depends_on)
            digests[name] = digest_of([self.content_of(step), upstream])
        return MappingProxyType(digests)

    def content_of(self, step: Step) -> JsonObject:
        """Return all that decides what a step does, apart from its dependencies' own content."""
        home = self.workflow_of(step.name)
        read = {(each.source, each.name) for each in reads(self, step)}
        files = {
            name: text
            for name, text in home.context.items()
            if read & {("context_file", name), ("context_file", None)}
        }
        shared = {
            "mcp_servers": [home.servers[id].to_json() for id in step.server_ids],
            "service": (service := self.service_of(step)) and service.to_json(),
            "profile": home.profiles.get(step.agent_profile),
            "context": files and [home.context_wrapper, files],
            "workflow_description": ("description", None) in read and home.description,
            "quick_start": ("quick_start", None) in read and home.quick_start,
        }
        content = step.to_json() | {"depends_on": sorted(step.depends_on)}
        return dict(sorted((content | {k: v for k, v in shared.items() if v}).items()))
