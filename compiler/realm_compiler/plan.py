"""The plan: a frozen, content-addressed value, and the only thing that is ever executed.

A field at its default is left out of the plan's JSON. So spelling out a default changes no digest,
a new field changes no existing digest, and a default here can never change.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from realm_compiler.arguments import PARAM
from realm_compiler.dag import Dag
from realm_compiler.names import (
    WITH,
    Scope,
    Work,
    as_planned,
    beside,
    join_of,
    own_name,
    parse,
    scopes_of,
)
from realm_compiler.readers import Readers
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
    cwd: str = ""
    url: str = ""
    headers: Data = FrozenDict()
    labels: Data = FrozenDict()

    @property
    def param_tags(self) -> list[str]:
        texts = (*self.args, *self.env.values(), self.cwd)
        return [tag for text in texts for tag in PARAM.findall(text)]


class Command(PlanPart):
    """All its texts are templates, but for the program's name."""

    argv: tuple[str, ...]
    cwd: str = ""
    env: Data = FrozenDict()
    stdin: str = ""
    ok_exit_codes: tuple[int, ...] = (0,)
    parse: Literal["json", "lines"] | None = None

    @property
    def templates(self) -> tuple[str, ...]:
        return (*self.argv[1:], self.cwd, *self.env.values(), self.stdin)


class ToolRule(PlanPart):
    tool: str
    bind: Data = FrozenDict()
    allow: tuple[str, ...] = ()
    ask: str | bool = False
    max_calls: int | None = None

    @property
    def conditions(self) -> tuple[str, ...]:
        return (*self.allow, self.ask) if isinstance(self.ask, str) else self.allow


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
    refusals: tuple[str, ...] | None = None
    """None if they were not stated, or need not be."""
    before: bool = False
    """It is asked before its step does anything, and not once that has its output."""
    after: bool = False
    """Its author knows that the step may have acted by the time that it is asked."""
    message: str | None = None
    owner: str | None = None
    resolution_messages: Data = FrozenDict()
    timeout_seconds: int | None = None
    on_expiry: Literal["settle_default", "abort"] | None = None
    default_choice: str | None = None
    data_schemas: Data = FrozenDict()
    reminder_seconds: int | None = None
    reminder_max: int = 3

    def refuses(self, choice: str) -> bool:
        return choice == "reject" if self.refusals is None else choice in self.refusals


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
    """A join opens a group, or closes it or one of its rounds. No author writes one."""
    depends_on: tuple[str, ...] = ()
    """Without repeats, in the order in which the plan lists the steps."""
    trigger_rule: TriggerRule = "all_success"
    recovers: bool = False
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
    item_name: str | None = None
    where: tuple[str, ...] = ()
    max_items: int = 100
    on_item_failure: Literal["fail", "continue"] = "fail"
    max_failures: int | str | None = None
    """A count, or a share such as `10%`."""
    round: Round | None = None
    until: tuple[str, ...] = ()
    allow_redacted: bool = False

    # The join that has a group's name
    outputs: Data = None
    uses: str | None = None
    """The path of an entry of the plan's `used`."""

    # Agent steps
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
    """A list of input-map values."""
    llm_timeout_seconds: int | None = None
    check: Command | None = None
    required_check: str | None = None
    """The name of the check for which an operator has this step added to an assistant's plan."""
    tools: tuple[str, ...] = ()
    """Each as `server:tool`."""
    tool_rules: tuple[ToolRule, ...] = ()
    max_tool_calls: int = 20
    max_fan_out: int | None = None
    tool_timeout: int = 30

    # Auto steps and finalizers
    handler: str | None = None
    tool: str | None = None
    command: Command | None = None
    uses_service: str | None = None
    service_method: ServiceMethod = "fetch"
    operation: str | None = None
    """Set whenever `uses_service` is."""
    input_map: Data = None
    output_map: Data = None
    wait: float | None = None
    """In seconds."""
    config: Data = FrozenDict()
    timeout_seconds: int = 3600
    idempotent: bool = False
    on_outcome: tuple[Outcome, ...] = ()

    # Guards
    abort_unless: tuple[str, ...] = ()
    abort_message: str | None = None

    @property
    def acts(self) -> bool:
        """Whether running it calls something that may have an effect."""
        return bool(self.handler or self.tool or self.command) or self.uses_service is not None

    @property
    def asks_first(self) -> bool:
        return self.gate is not None and self.gate.before

    @property
    def is_entry(self) -> bool:
        return self.round is not None and not self.round.number

    def tolerated_failures(self, elements: int) -> int:
        """How many elements may fail while the step still completes. Never all of them."""
        limit = self.max_failures if self.on_item_failure == "continue" else 0
        if isinstance(limit, str):
            limit = int(elements * Fraction(limit.removesuffix("%")) / 100)
        return max(0, min(elements - 1, elements if limit is None else limit))

    @property
    def tool_labels(self) -> tuple[str, ...]:
        return (self.tool,) if self.tool else self.tools

    @property
    def writes_to_service(self) -> bool:
        is_get = str(self.config.get("method", "GET")).upper() == "GET"
        return self.uses_service is not None and not (self.service_method == "fetch" and is_get)

    @property
    def runs_code(self) -> bool:
        """Whether it calls a handler or an adapter."""
        return bool(self.handler or self.uses_service)

    @property
    def writes_directly(self) -> bool:
        """Whether it may have an effect other than through a tool."""
        return bool(self.handler or self.command) or self.writes_to_service

    def rule_for(self, tool: str) -> ToolRule | None:
        return next((rule for rule in self.tool_rules if rule.tool == tool), None)

    @property
    def server_ids(self) -> list[str]:
        return sorted({tool.partition(":")[0] for tool in self.tool_labels})

    @property
    def is_scaffolding(self) -> bool:
        """Whether lowering made this step, and people need not hear of it."""
        if self.execution == "join":
            return self.round is not None and self.name != self.round.group
        return self.output_map is not None and own_name(self.name) == WITH

    def renamed(self, new: Callable[[str], str]) -> "Step":
        names: JsonObject = {"name": new(self.name), "depends_on": tuple(map(new, self.depends_on))}
        if self.round:
            names["round"] = Round(group=new(self.round.group), number=self.round.number)
        return self.model_copy(update=names)

    @property
    def answer_schema(self) -> Json:
        """The schema that a model is shown."""
        return self.input_schema if self.output_schema is None else self.output_schema


class Used(PlanPart):
    path: str
    """Of its file, from the plan's own folder."""
    workflow: "Plan"
    """Its servers, services and the like. Its steps are among the plan's, once for each use."""


class _Steps(dict[str, Step]):
    """Also gives a step within an element, such as `docs[3].ask`, with its names there."""

    def __init__(self, steps: Iterable[Step]) -> None:
        super().__init__((step.name, step) for step in steps)
        self._within = lru_cache(4096)(self._made)

    def __missing__(self, name: str) -> Step:
        if as_planned(name) not in self:
            raise KeyError(name)
        return self._within(name)

    def _made(self, name: str) -> Step:
        step = self[as_planned(name)]
        return step.renamed(lambda other: beside(other, name))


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
    limits: Data = FrozenDict()
    """`max_cost`, `max_tokens` and `timeout`, in seconds."""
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
    used: tuple[Used, ...] = ()
    step_list: tuple[Step, ...]
    """In the author's order."""

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        """Read a stored plan. Raises ValueError if it is not one."""
        return cls.model_validate(fields)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.to_json())

    @property
    def task(self) -> str:
        """What the plan is for, in its author's words."""
        return (self.origin == "agent" and self.quick_start) or self.description or self.name

    @cached_property
    def steps(self) -> Mapping[str, Step]:
        return MappingProxyType(_Steps(self.step_list))

    @cached_property
    def servers(self) -> Mapping[str, ToolServer]:
        return MappingProxyType({server.id: server for server in self.mcp_servers})

    @cached_property
    def services(self) -> Mapping[str, Service]:
        return MappingProxyType({service.name: service for service in self.service_list})

    @cached_property
    def dag(self) -> Dag:
        return Dag({step.name: step.depends_on for step in self.step_list})

    @cached_property
    def readers(self) -> Readers:
        return Readers(self)

    @cached_property
    def has_groups(self) -> bool:
        """Without any, a name is only a name, as an assistant may choose it freely."""
        return any(step.execution == "join" for step in self.step_list)

    def scopes(self, name: str) -> tuple[Scope, ...]:
        """Innermost first. A round's join is within its round."""
        if not (name and self.has_groups):
            return ()
        step = self.steps[name]
        closes = step.round if step.execution == "join" else None
        own = (Scope(closes.group, closes.number),) if closes and closes.number else ()
        return (*own, *scopes_of(name))

    def outermost(self, name: str) -> str:
        """The top-level group of which a step is part, or else the step."""
        return parse(name)[0].name if self.has_groups else name

    def own_name(self, name: str) -> str:
        """What a step calls itself in its templates."""
        return own_name(name) if self.has_groups else name

    def seen_from(self, name: str, scopes: Sequence[Scope]) -> tuple[Sequence[Scope], Scope | None]:
        """Those of its scopes that a step can see into, and the used workflow that they end at."""
        for depth, scope in enumerate(scopes):
            if self.steps[scope.group].uses and name != scope.member(WITH):
                return scopes[: depth + 1], scope
        return scopes, None

    def step_meant(self, name: str, by: str, scopes: Sequence[Scope]) -> str:
        """A plain name is that step in the nearest scope that has one. Empty if it is none."""
        visible, used = self.seen_from(by, scopes)
        for scope in visible:
            if name == "previous" and scope.round:
                if scope.round > 1:
                    return join_of(scope.group, scope.round - 1)
                break
            within = scope.member(name)
            if by != scope.member(WITH) and as_planned(within) in self.steps:
                return within
        return "" if used or (self.has_groups and "[" in name) else name

    def written_dependencies(self, name: str) -> list[str]:
        """As its author sees them: a group's first steps have those of the group."""
        waits_for = self.steps[name].depends_on
        if self.is_first(name):
            return []
        if not self.steps[waits_for[0]].is_scaffolding:
            return list(map(self.own_name, waits_for))
        return self.written_dependencies(join_of(self.scopes(name)[0].group, 0))

    @cached_property
    def result(self) -> Step:
        """The `outputs` block, as a step that sees all others."""
        return Step(name="", description="", execution="guard", output_map=self.outputs)

    def goes_on_without(self, work: Work) -> bool:
        """Whether it is, or is within, an element whose failure its list goes on past."""
        around = (work, *(Work(scope.group, scope.element) for scope in self.scopes(work.step)))
        return any(n is not None and self.steps[s].on_item_failure == "continue" for s, n in around)

    def is_first(self, name: str) -> bool:
        """Whether it waits for no step of its own workflow."""
        waits_for = self.steps[name].depends_on
        return not waits_for or self.own_name(waits_for[0]) == WITH

    def starts_with_element(self, name: str) -> bool:
        """Whether it has a `for_each`, or waits for nothing but the element of a group that has."""
        step = self.steps[name]
        if step.for_each or not (
            step.depends_on and (entry := self.steps[step.depends_on[0]]).round
        ):
            return bool(step.for_each)
        group = entry.round.group
        return entry.is_scaffolding and (
            bool(self.steps[group].for_each) or self.starts_with_element(join_of(group, 0))
        )

    @cached_property
    def parts(self) -> Mapping[str, "Plan"]:
        """Each workflow with its own steps, by its path. The plan's own has an empty one."""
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
        """Of the workflow in which a step was written."""
        if not self.used:
            return ""
        _, used = self.seen_from(name, self.scopes(name) if scopes is None else scopes)
        return (used and self.steps[used.group].uses) or ""

    def home_of(self, name: str) -> "Plan":
        """The workflow whose servers, services, profiles and files a step names."""
        return self.parts[self.path_of(name)]

    @cached_property
    def _scheduled(self) -> Mapping[str, list[str]]:
        """By the innermost `for_each` group around them, or else under an empty name."""
        scheduled: dict[str, list[str]] = {"": []}
        for name in self.steps:
            groups = (
                scope.group for scope in self.scopes(name) if self.steps[scope.group].for_each
            )
            scheduled.setdefault(next(groups, ""), []).append(name)
        return scheduled

    def scheduled(self, element: Work | None = None) -> list[str]:
        """The steps that exist from the start, or else those that begin with a group's element."""
        if element is None:
            return self._scheduled[""]
        planned = as_planned(element.step)
        return [f"{element}{name.removeprefix(planned)}" for name in self._scheduled[planned]]

    def awaited(self, work: Work) -> Sequence[str]:
        """A `for_each` group waits only for its entry, and each element for its own steps."""
        step = self.steps[work.step]
        if not (step.for_each and step.execution == "join"):
            return step.depends_on
        if work.element is None:
            return step.depends_on[:1]
        return [f"{work}.{own_name(name)}" for name in step.depends_on[1:]]

    def waiting_for(self, name: str) -> list[Work]:
        """All the work that has this step among its `awaited`."""
        if not self.has_groups:
            return list(map(Work, self.dag.dependents[name]))
        round, scope = self.steps[name].round, next(iter(scopes_of(name)), Scope(""))
        if round and not round.number and self.steps[round.group].for_each:
            return [Work(round.group)]
        later = (beside(other, name) for other in self.dag.dependents[as_planned(name)])
        return [Work(other, scope.element if other == scope.group else None) for other in later]

    def is_ancestor(self, name: str, of: str) -> bool:
        return self.dag.is_ancestor(self.as_planned(name), self.as_planned(of))

    def as_planned(self, name: str) -> str:
        return name if name in self.steps else as_planned(name)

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
        home, read = (
            self.home_of(step.name),
            {(each.source, each.name) for each in reads(self, step)},
        )
        files = {
            name: text
            for name, text in home.context.items()
            if read & {("context_file", name), ("context_file", None)}
        }
        shared = {
            "mcp_servers": [home.servers[id].to_json() for id in step.server_ids],
            "service": step.uses_service and home.services[step.uses_service].to_json(),
            "profile": home.profiles.get(step.agent_profile),
            "context": files and [home.context_wrapper, files],
            "workflow_description": ("description", None) in read and home.description,
            "quick_start": ("quick_start", None) in read and home.quick_start,
        }
        content = step.to_json() | {"depends_on": sorted(step.depends_on)}
        return dict(sorted((content | {k: v for k, v in shared.items() if v}).items()))

    @cached_property
    def graph(self) -> "networkx.DiGraph[str]":
        """The frozen graph, with an edge from each dependency to the step that waits for it."""
        return self.dag.to_networkx()
