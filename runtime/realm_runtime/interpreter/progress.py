"""What a run's state holds for work that is claimed, waiting at a gate, fanned out or settled."""

from dataclasses import dataclass, field

from realm_compiler.program.settings import Gate as GateSettings
from realm_grammar.values import Json
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import setbacks
from realm_runtime.interpreter.events import Actor
from realm_runtime.interpreter.scheduling import Status
from realm_runtime.interpreter.setbacks import Setbacks


@dataclass(frozen=True, slots=True)
class Claim:
    fence: int
    actor: Actor
    since: int


@dataclass(frozen=True, slots=True)
class Settlement:
    status: Status
    event: ev.WorkEvent
    output: Json = None
    defaulted: bool = False
    may_have_acted: bool = False
    """It failed, and running it again could repeat an effect."""
    is_refused: bool = False
    """Its gate was answered with a refusal. If that was asked first, the step is skipped."""
    setbacks: Setbacks = setbacks.NONE

    @property
    def has_output(self) -> bool:
        return self.status == "completed" or self.is_refused


@dataclass(slots=True)
class Gate:
    """A question to a person, about a step, its output or a call."""

    opened: ev.GateOpened | ev.StepHeld | ev.CallHeld
    opened_at: int
    settings: GateSettings
    answer: ev.GateAnswered | ev.CallAnswered | None = None
    answered_at: int | None = None
    is_spent: bool = False
    """The call has been made or turned down."""

    @property
    def expires_at(self) -> int | None:
        return None if isinstance(self.opened, ev.CallHeld) else self.opened.expires_at


@dataclass(slots=True)
class FanOut:
    indexes: list[int]
    unsettled: int
    tolerated: int
    """How many more elements may fail."""
    unbegun: dict[int, None] = field(default_factory=dict)
    """In these elements of a group, nobody has done anything yet."""
