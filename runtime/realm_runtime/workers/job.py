"""A job is one claimed piece of work, as its worker sees it."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from realm_compiler.program.plan import Plan, Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import Command
from realm_runtime.interpreter.events import Actor, Key, Warned, Work, key_of
from realm_runtime.redaction import Redactor
from realm_runtime.reuse.rules import RulesCache
from realm_runtime.workers.ledger import Ledger


@dataclass(frozen=True, slots=True)
class Job:
    ledger: Ledger
    plan: Plan
    work: Work
    fence: int
    actor: Actor
    redactor: Redactor
    is_draining: Callable[[], bool]
    reuse: RulesCache | None = None
    """Only a run that reuses another has these rules."""
    may_have_acted: asyncio.Event = field(default_factory=asyncio.Event)
    last_notes: list[Command] = field(default_factory=list)
    """These are stored in the write that settles the work, so no crash can come between."""

    @property
    def step(self) -> Step:
        return self.plan.steps[self.work.step]

    @property
    def path(self) -> str:
        """Return the path of the used workflow that the step is part of, or an empty text."""
        return self.plan.path_of(self.work.step)

    @property
    def home(self) -> Plan:
        return self.plan.parts[self.path]

    @property
    def key(self) -> Key:
        return key_of(self.work, self.fence)

    def hidden_in(self, where: str, variables: Iterable[str]) -> list[Warned]:
        """Return the warning for the record, if anything was hidden."""
        names = set(variables)
        return (
            [Warned(warning=marks.hidden(self.work.step, where, names).to_json())] if names else []
        )

    def blocked(self, notices: Iterable[Diagnostic]) -> list[Warned]:
        """Return the warnings for the record of what a sandbox kept from a program."""
        placed = (replace(each, step=str(self.work)) for each in notices)
        return [Warned(warning=self.redactor.diagnostic(each).to_json()) for each in placed]

    def cut_from(self, tool: str, what: str) -> Warned:
        return Warned(warning=marks.cut(self.work.step, tool, what).to_json())

    def redacted(self, error: Diagnostic) -> Diagnostic:
        """Return the error as it is recorded, and note what was hidden in it."""
        said = [error.message, error.hint, dict(error.details)]
        self.last_notes.extend(
            self.hidden_in("an error", self.redactor.names_in(said, in_error=True))
        )
        return self.redactor.diagnostic(error)


class DeadEnd(RealmError):
    """The conversation leads nowhere. If it has had no effect, the next attempt starts over."""


class Incurable(RealmError):
    """The run's own data is at fault, and nothing outside can change it, so the work fails."""


class Unable(RealmError):
    """This process cannot do the work. It stays owed, and other work goes on."""


class Waits(Unable):
    """The work is blocked until a person says whether its effect may be made."""


class Worker(Protocol):
    async def perform(self, job: Job) -> Sequence[Command]:
        """Return what settles the work; the driver stores it in the write that claims the next.

        A RealmError stops the drive and leaves the work open.
        """
