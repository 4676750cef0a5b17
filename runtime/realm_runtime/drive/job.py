"""One claimed piece of work, as its worker sees it."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from realm_compiler.plan import Plan, Step
from realm_grammar.diagnostics import RealmError
from realm_runtime.drive.options import Observer
from realm_runtime.edit import Edit
from realm_runtime.engine import Engine
from realm_runtime.interpreter.commands import Command
from realm_runtime.interpreter.events import Actor, Entry, Key, Work, key_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.store.patience import patiently


@dataclass(frozen=True, slots=True)
class Job:
    engine: Engine
    run_id: str
    plan: Plan
    work: Work
    fence: int
    actor: Actor
    redactor: Redactor
    observer: Observer
    may_have_acted: asyncio.Event = field(default_factory=asyncio.Event)
    last_notes: list[Command] = field(default_factory=list)
    """Stored in the write that settles the work, so that no crash can come between the two."""

    @property
    def step(self) -> Step:
        return self.plan.steps[self.work.step]

    @property
    def key(self) -> Key:
        return key_of(self.work, self.fence)

    @contextmanager
    def read(self) -> Iterator[RunState]:
        with ExitStack() as reading:
            yield patiently(lambda: reading.enter_context(self.engine.read(self.run_id)))

    def do(self, *commands: Command) -> list[Entry]:
        """Store these in one write. Raises RealmError if the claim has been lost."""

        def write() -> Edit:
            with self.engine.edit(self.run_id) as edit:
                for command in commands:
                    edit.do(command)
            return edit

        edit = patiently(write)
        self.observer(edit.run, edit.entries)
        return edit.entries


class DeadEnd(RealmError):
    """The work stopped, and what was done so far is no use to the next attempt."""


class Unable(RealmError):
    """This process cannot do the work. It stays owed, and other work goes on."""


class Worker(Protocol):
    async def perform(self, job: Job) -> Sequence[Command]:
        """Return what settles the work; the driver stores it in the write that claims the next.

        A RealmError stops the drive and leaves the work open.
        """
