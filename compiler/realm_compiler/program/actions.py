"""Each step of a plan has one action, which says what the step does when its turn comes.

A stored step has an optional key for each kind of action, and only `action_of` tells them apart.
Other code asks the action about one of its traits, or matches on it and ends in `assert_never`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from realm_compiler.program.data_steps import templated_in
from realm_compiler.program.names import WITH, is_let, own_name
from realm_grammar.documents.base import UNITS
from realm_grammar.input_maps import as_mapped
from realm_grammar.values import Json
from realm_grammar.vocabulary import SAFE_METHODS

if TYPE_CHECKING:
    from realm_compiler.program import plan, settings


class _Traits:
    """An action overrides those of these traits in which it is unusual."""

    runs_code: ClassVar[bool] = False
    """The project's own code is run, and may read all that the step can see."""
    leaves_files: ClassVar[bool] = False
    """It may leave files behind on which later steps depend."""
    takes_input: ClassVar[bool] = True
    """It is called with the step's input, and does not render arguments of its own."""
    has_default_input: ClassVar[bool] = True
    """With no `input_map`, its input is its element or the params."""
    only_reads: bool = False
    """The plan alone shows that the call has no effect."""


@dataclass(frozen=True)
class Agent(_Traits):
    """A model, an assistant or a person answers."""


@dataclass(frozen=True)
class Call(_Traits):
    """Realm calls something outside the run, which may have an effect."""

    key: ClassVar[str]
    """An author writes the call under this key."""
    name: str

    @property
    def noun(self) -> str:
        return self.key.removeprefix("uses_")

    @property
    def is_plain_call(self) -> bool:
        """Say whether JSON goes in and out. A tool and a command each have a path of their own."""
        return self.runs_code or isinstance(self, Data)

    @property
    def subject(self) -> str:
        """A message about the call begins with these words."""
        return f"{self.noun.capitalize()} '{self.name}'"

    @property
    def mock_key(self) -> tuple[str, str]:
        """A fixture's `mocks` has the call's result under these two names."""
        return self.noun, self.name


@dataclass(frozen=True)
class Handler(Call):
    key = "handler"
    runs_code = leaves_files = True


@dataclass(frozen=True)
class Service(Call):
    key = "uses_service"
    runs_code = True
    has_default_input = False
    method: str
    operation: str
    only_reads: bool

    @property
    def mock_key(self) -> tuple[str, str]:
        return self.name, self.operation


@dataclass(frozen=True)
class Tool(Call):
    """Its name is written as `server:tool`."""

    key = "tool"
    has_default_input = False

    @property
    def mock_key(self) -> tuple[str, str]:
        return self.name.partition(":")[::2]


@dataclass(frozen=True)
class Command(Call):
    """Its name is that of the program."""

    key = "command"
    leaves_files = True
    takes_input = has_default_input = False
    program: "settings.Command"

    @property
    def subject(self) -> str:
        return f"The command '{self.name}'"


@dataclass(frozen=True)
class Data(Call):
    """A built-in adapter is called. The name is what it is called for, as that was written."""

    adapter: ClassVar[str]
    has_default_input = False
    step: str
    written: Json
    only_reads: bool

    @cached_property
    def arguments(self) -> Json:
        """This is the step's input, as a map."""
        return {name: as_mapped(it) for name, _, it in templated_in(self.key, self.written)}

    @property
    def subject(self) -> str:
        return f"The {self.key} of '{self.name}'"

    @property
    def mock_key(self) -> tuple[str, str]:
        return self.adapter, own_name(self.step)


class Read(Data):
    key, adapter = "read", "filesystem"


class List(Data):
    key, adapter = "list", "filesystem"


class Write(Data):
    key, adapter = "write", "filesystem"


class Http(Data):
    key = adapter = "http"

    @property
    def noun(self) -> str:
        return "request"

    @property
    def subject(self) -> str:
        return f"The request '{self.name}'"


@dataclass(frozen=True)
class Map(_Traits):
    """The output is made from the run's data. Without a mapping, the input is passed on."""

    mapping: Json


@dataclass(frozen=True)
class With(Map):
    """The output is the params of a used workflow."""


@dataclass(frozen=True)
class Let(Map):
    """The output has one of the values that a group's `let` names."""


@dataclass(frozen=True)
class Wait(_Traits):
    seconds: float | None


@dataclass(frozen=True)
class WaitFor(Wait):
    """An event ends the wait. If its time runs out first, the step fails."""

    has_default_input = False
    event: str
    key: str

    @property
    def arguments(self) -> Json:
        return {"key": as_mapped(self.key)}

    @property
    def timeout(self) -> str | None:
        """Give it as an author would write it."""
        if self.seconds is None:
            return None
        unit = next((it for it in "dhm" if not self.seconds % UNITS[it]), "s")
        return f"{self.seconds / UNITS[unit]:.12g}{unit}"


@dataclass(frozen=True)
class Guard(_Traits):
    """The run is aborted unless all of the conditions hold."""

    conditions: tuple[str, ...]
    message: str | None


@dataclass(frozen=True)
class Join(_Traits):
    """Lowering puts a join at each edge of a group. No author writes one."""


@dataclass(frozen=True)
class OpenGroup(Join):
    """It carries the group's own dependencies and conditions."""


@dataclass(frozen=True)
class CloseRound(Join):
    """It gathers the outputs of a round that is not the last."""


@dataclass(frozen=True)
class CloseGroup(Join):
    """It has the group's name and gives the group's output."""


AnyCall: TypeAlias = Handler | Service | Tool | Command | Read | List | Write | Http
Action: TypeAlias = Agent | AnyCall | Map | Wait | Guard | OpenGroup | CloseRound | CloseGroup


def action_of(step: "plan.Step") -> Action:
    if step.execution == "join":
        if step.round is None or step.round.group == step.name:
            return CloseGroup()
        return CloseRound() if step.round.number else OpenGroup()
    if step.execution == "agent":
        return Agent()
    if step.execution == "guard":
        return Guard(step.abort_unless, step.abort_message)
    if step.tool:
        return Tool(step.tool)
    if step.command:
        return Command(step.command.argv[0], step.command)
    if step.handler:
        return Handler(step.handler)
    if step.uses_service is not None:
        is_get = str(step.config.get("method", "GET")).upper() == "GET"
        only_reads = step.service_method == "fetch" and is_get
        operation = step.operation or step.name
        return Service(step.uses_service, step.service_method, operation, only_reads)
    if step.read:
        return Read(step.read, step.name, step.read, True)
    if step.list:
        return List(step.list, step.name, step.list, True)
    if step.write:
        return Write(step.write["path"], step.name, step.write, False)
    if step.http:
        method = step.http["method"]
        return Http(f"{method} {step.http['url']}", step.name, step.http, method in SAFE_METHODS)
    if step.output_map is not None and is_let(step.name):
        return Let(step.output_map)
    if awaited := step.wait_for:
        return WaitFor(awaited.get("timeout"), awaited["event"], awaited["key"])
    if step.wait:
        return Wait(step.wait)
    is_with = step.output_map is not None and own_name(step.name) == WITH
    return With(step.output_map) if is_with else Map(step.output_map)
