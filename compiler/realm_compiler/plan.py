"""The plan: a frozen, content-addressed value, and the only thing that is ever executed.

A field at its default is left out of the plan's JSON. So spelling out a default changes no digest,
a new field changes no existing digest, and a default here can never change.
"""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from realm_compiler.dag import Dag
from realm_compiler.names import join_of, member_of, own_name
from realm_compiler.reads import reads
from realm_grammar.values import FrozenDict, Json, JsonObject, compact, freeze
from realm_grammar.vocabulary import Kind, Outcome, ServiceMethod, TriggerRule

if TYPE_CHECKING:
    import networkx

Data = Annotated[Any, AfterValidator(freeze)]
"""JSON that the author wrote. Lowering sorts its keys wherever their order means nothing."""


def digest_of(value: Json) -> str:
    return "sha256:" + hashlib.sha256(compact(value).encode()).hexdigest()


class PlanPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def to_json(self) -> JsonObject:
        """The canonical form: fields in sorted order, defaults left out."""
        fields = ((name, getattr(self, name)) for name in sorted(self.model_fields_set))
        declared = type(self).model_fields
        return {name: _to_json(value) for name, value in fields if value != declared[name].default}


def _to_json(value: object) -> Json:
    if isinstance(value, PlanPart):
        return value.to_json()
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    return value


class ToolServer(PlanPart):
    """`env`, `url` and `headers` keep their `${NAME}` references: a plan never holds a secret."""

    id: str
    transport: Literal["stdio", "http"] = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Data = FrozenDict()
    url: str = ""
    headers: Data = FrozenDict()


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


class Retry(PlanPart):
    max_attempts: int = 1
    backoff: Literal["fixed", "linear", "exponential"] = "fixed"
    base_delay_ms: float = 0
    max_delay_ms: float | None = None
    on_timeout: bool = False
    total_timeout_seconds: int | None = None


class Gate(PlanPart):
    choices: tuple[str, ...] = ("approve", "reject")
    message: str | None = None
    owner: str | None = None
    resolution_messages: Data = FrozenDict()
    timeout_seconds: int | None = None
    on_expiry: Literal["settle_default", "abort"] | None = None
    default_choice: str | None = None
    reminder_seconds: int | None = None
    reminder_max: int = 3


class Exhaustion(PlanPart):
    threshold: int = 6
    mode: Literal["fail", "default"] = "fail"
    default_output: Data = None


class Round(PlanPart):
    group: str
    number: int

    @property
    def entry(self) -> str:
        """The step that carries the group's own dependencies and conditions."""
        return join_of(self.group, 0)


class Step(PlanPart):
    """Conditions are kept as text in one canonical spelling."""

    name: str
    description: str
    execution: Kind | Literal["join"]
    """A join closes a round of a `repeat` group. No author writes one."""
    depends_on: tuple[str, ...] = ()
    """Without repeats, in the order in which the plan lists the steps."""
    trigger_rule: TriggerRule = "all_success"
    when: tuple[str, ...] = ()
    preconditions: tuple[str, ...] = ()
    gate: Gate | None = None
    """Present exactly when a person must answer before the step completes."""
    retry: Retry | None = None
    prompt: str | None = None
    display: str | None = None
    instructions: str | None = None
    input_schema: Data = None
    output_schema: Data = None
    for_each: str | None = None
    where: tuple[str, ...] = ()
    max_items: int = 100
    on_item_failure: Literal["fail", "continue"] = "fail"
    round: Round | None = None
    until: tuple[str, ...] = ()
    allow_redacted: bool = False

    # Agent steps
    model: str | None = None
    agent_profile: str | None = None
    trace_schema: Data = None
    trace_validation_mode: Literal["warn", "enforce"] = "warn"
    validation_exhaustion: Exhaustion = Exhaustion()
    structured_output: Literal["strict"] | None = None
    llm_timeout_seconds: int | None = None
    tools: tuple[str, ...] = ()
    """Each as `server:tool`."""
    max_tool_calls: int = 20
    max_fan_out: int | None = None
    tool_timeout: int = 30

    # Auto steps and finalizers
    handler: str | None = None
    tool: str | None = None
    uses_service: str | None = None
    service_method: ServiceMethod = "fetch"
    operation: str | None = None
    """Set whenever `uses_service` is."""
    input_map: Data = None
    config: Data = FrozenDict()
    timeout_seconds: int = 3600
    idempotent: bool = False
    on_outcome: tuple[Outcome, ...] = ()

    # Guards
    abort_unless: tuple[str, ...] = ()
    abort_message: str | None = None

    @property
    def own_name(self) -> str:
        """What it calls itself in its templates."""
        return own_name(self.name) if self.round else self.name

    @property
    def acts(self) -> bool:
        """Whether running it calls something that may have an effect."""
        return bool(self.handler or self.tool) or self.uses_service is not None

    @property
    def tool_labels(self) -> tuple[str, ...]:
        return (self.tool,) if self.tool else self.tools

    @property
    def is_scaffolding(self) -> bool:
        """Whether unrolling made this step, and people need not hear of it."""
        return self.execution == "join" and self.round is not None and self.name != self.round.group

    @property
    def answer_schema(self) -> Json:
        """The schema that a model is shown."""
        return self.input_schema if self.output_schema is None else self.output_schema


class Plan(PlanPart):
    id: str
    name: str
    version: int | float
    origin: Literal["human", "agent"] = "human"
    description: str | None = None
    quick_start: str | None = None
    rules: tuple[str, ...] | None = None
    params_schema: Data = None
    required_params: tuple[str, ...] = ()
    """With no `params_schema`: the params that some prompt always needs."""
    outputs: Data = None
    annotations: Data = FrozenDict()
    """The top-level `x-` keys, kept and never interpreted."""
    extensions: tuple[str, ...] = ()
    """Relative to the workflow's folder."""
    profiles: Data = FrozenDict()
    """Each profile's text by its name."""
    context: Data = FrozenDict()
    """Each context file's text by its name."""
    context_wrapper: Literal["xml", "brackets", "none"] = "xml"
    trigger: Data = None
    mcp_servers: tuple[ToolServer, ...] = ()
    service_list: tuple[Service, ...] = ()
    step_list: tuple[Step, ...]
    """In the author's order."""

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        """Read a stored plan. Raises ValueError if it is not one."""
        return cls.model_validate(fields)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.to_json())

    @cached_property
    def steps(self) -> Mapping[str, Step]:
        return MappingProxyType({step.name: step for step in self.step_list})

    @cached_property
    def servers(self) -> Mapping[str, ToolServer]:
        return MappingProxyType({server.id: server for server in self.mcp_servers})

    @cached_property
    def services(self) -> Mapping[str, Service]:
        return MappingProxyType({service.name: service for service in self.service_list})

    @cached_property
    def dag(self) -> Dag:
        return Dag({step.name: step.depends_on for step in self.step_list})

    def step_meant(self, name: str, by: str) -> str:
        """Inside a `repeat` group, a plain name is that step in this round."""
        round = self.steps[by].round if by else None
        if round is None or not round.number:
            return name
        if name == "$round" or (name == "previous" and round.number > 1):
            return join_of(round.group, round.number - 1)
        within = member_of(round.group, name, round.number)
        return within if within in self.steps else name

    def written_dependencies(self, name: str) -> list[str]:
        """As its author sees them: a group's first steps have those of the group."""
        step = self.steps[name]
        if step.round and self.steps[step.depends_on[0]].is_scaffolding:
            return list(self.steps[step.round.entry].depends_on)
        return [self.steps[other].own_name if step.round else other for other in step.depends_on]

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
        """All that decides what a step does, apart from its dependencies' own content."""
        servers = sorted({tool.partition(":")[0] for tool in step.tool_labels})
        read = {(each.source, each.name) for each in reads(self, step)}
        files = {
            name: text
            for name, text in self.context.items()
            if read & {("context_file", name), ("context_file", None)}
        }
        shared = {
            "mcp_servers": [self.servers[id].to_json() for id in servers],
            "service": step.uses_service and self.services[step.uses_service].to_json(),
            "profile": self.profiles.get(step.agent_profile),
            "context": files and [self.context_wrapper, files],
            "workflow_description": ("description", None) in read and self.description,
            "quick_start": ("quick_start", None) in read and self.quick_start,
        }
        content = step.to_json() | {"depends_on": sorted(step.depends_on)}
        return dict(sorted((content | {k: v for k, v in shared.items() if v}).items()))

    @cached_property
    def graph(self) -> "networkx.DiGraph[str]":
        """The frozen graph, with an edge from each dependency to the step that waits for it."""
        return self.dag.to_networkx()
