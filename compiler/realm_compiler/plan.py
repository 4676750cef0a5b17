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
from realm_grammar.values import FrozenDict, Json, JsonObject, compact, freeze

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
    id: str
    transport: Literal["stdio"] = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Data = FrozenDict()
    """Values keep their `${NAME}` references: a plan never holds a secret."""


class Step(PlanPart):
    name: str
    description: str
    execution: Literal["agent", "auto"]
    depends_on: tuple[str, ...] = ()
    """Without repeats, in the order in which the plan lists the steps."""
    prompt: str | None = None
    instructions: str | None = None
    input_schema: Data = None
    structured_output: Literal["strict"] | None = None
    llm_timeout_seconds: int | None = None
    tools: tuple[str, ...] = ()
    """Each as `server:tool`."""
    max_tool_calls: int = 20
    tool_timeout: int = 30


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
    annotations: Data = FrozenDict()
    """The top-level `x-` keys, kept and never interpreted."""
    mcp_servers: tuple[ToolServer, ...] = ()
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
    def dag(self) -> Dag:
        return Dag({step.name: step.depends_on for step in self.step_list})

    @cached_property
    def step_digests(self) -> Mapping[str, str]:
        """Each covers the step, the shared blocks that it uses and its dependencies' digests."""
        digests: dict[str, str] = {}
        for name in self.dag.order:
            step = self.steps[name]
            upstream = sorted(digests[dependency] for dependency in step.depends_on)
            digests[name] = digest_of([self.content_of(step), upstream])
        return MappingProxyType(digests)

    def content_of(self, step: Step) -> Json:
        """All that decides what a step does, apart from its dependencies' own content."""
        servers = sorted({tool.partition(":")[0] for tool in step.tools})
        own = step.to_json() | {"depends_on": sorted(step.depends_on)}
        return [dict(sorted(own.items())), [self.servers[id].to_json() for id in servers]]

    @cached_property
    def graph(self) -> "networkx.DiGraph[str]":
        """The frozen graph, with an edge from each dependency to the step that waits for it."""
        return self.dag.to_networkx()
