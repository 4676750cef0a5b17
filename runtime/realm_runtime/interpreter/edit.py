"""One write to a run: commands go in, and the events that they give are folded and gathered."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.commands import Answer, Command, Expire, Lapse, Report, Settle, Take
from realm_runtime.interpreter.consequences import consequence
from realm_runtime.interpreter.decisions import decide
from realm_runtime.interpreter.events import (
    Entry,
    Event,
    Interrupted,
    KeysTaken,
    RunTimedOut,
    StepFailed,
    Work,
    WorkEvent,
    key_of,
)
from realm_runtime.interpreter.prompts import gap_in_prompt
from realm_runtime.interpreter.state import RunState

Holders = Mapping[str, str | None]
"""Each key that another run has taken, with that run's id if it is still open."""


class Edit:
    def __init__(
        self,
        run: RunState,
        version: int,
        at: int,
        live_fences: Callable[[], set[int]],
        own_fences: Callable[[], set[int]] | None = None,
        taken_by_others: Callable[[RunState, KeysTaken], Holders] = lambda *_: {},
    ) -> None:
        self._taken_by_others = taken_by_others
        self.take_events: Callable[[], None] = lambda: None
        """It ends the waits whose events have come. The engine sets it, as that takes a store."""
        self.run = run
        self.at = at
        self.entries: list[Entry] = []
        self._version = version
        self._read_live_fences = live_fences
        self._read_own_fences = own_fences or live_fences

    @cached_property
    def live_fences(self) -> set[int]:
        return self._read_live_fences() if self.run.claims else set()

    @cached_property
    def own_fences(self) -> set[int]:
        return self._read_own_fences()

    def do(self, command: Command) -> list[Entry]:
        """Carry out the command and all that follows from it, or raise its refusal."""
        events = decide(self.run, command, self.at)
        if isinstance(events, Diagnostic):
            raise RealmError(events)
        self._require_lease(command)
        known = len(self.entries)
        for event in events:
            self._fold(event)
        self.follow_consequences()
        return self.entries[known:]

    def follow_consequences(self) -> None:
        while event := self._failed_prompt() or consequence(self.run, self.at):
            self._fold(self._available(event) if isinstance(event, KeysTaken) else event)

    def _available(self, wanted: KeysTaken) -> KeysTaken:
        """Another element or round of this run counts as another run."""
        own = self.run.all_keys[unnumbered(wanted.step)]
        holders = self._taken_by_others(self.run, wanted)
        taken = {key for key in wanted.keys if key in holders or key in own}
        still_open = sorted(set(filter(None, holders.values())))[:5]
        free = {key: index for key, index in wanted.keys.items() if key not in taken}
        return replace(wanted, keys=free, left_out=len(taken), held_by=still_open or None)

    def _failed_prompt(self) -> StepFailed | None:
        """It is looked for only once nothing else is due, as a halt may cancel the work."""
        run = self.run
        while run.unrendered and not (run.due or run.halt):
            work, _ = run.unrendered.popitem(last=False)
            if gap := gap_in_prompt(run, work, self.at):
                return StepFailed(**key_of(work), error=gap.to_json())
        return None

    def catch_up_with_time(self) -> None:
        """Free the work of drivers that have died or gone silent, and end waits that are due."""
        self.follow_consequences()
        for work, claim in list(self.run.claims.items()):
            if claim.fence not in self.live_fences:
                self.do(Lapse(work))
        self.take_events()  # One that came in time counts, however late it is seen.
        while (at := self.run.wake_at) and at <= self.at:
            alarm = self.run.next_alarm
            self.do(Expire(alarm[1]) if alarm and alarm[0] == at else RunTimedOut())
            self.take_events()

    def _require_lease(self, command: Command) -> None:
        if isinstance(command, Take):
            self.live_fences.add(self.run.last.seq + 1)
            self.own_fences.add(self.run.last.seq + 1)
        elif isinstance(command, Answer | Report | WorkEvent) and not (
            command.fence is None or command.fence in self.own_fences
        ):
            raise RealmError(lease_lost(command.work))
        elif isinstance(command, Settle):
            claim = self.run.claims.get(command.work)
            if claim and claim.fence in self.live_fences:
                message = f"{claim.actor['by']} is still working on step '{command.work}'."
                hint = "Let it finish, or stop that process first."
                raise RealmError(Diagnostic(Code.STATE_STEP_ALREADY_CLAIMED, message, hint))

    def _fold(self, event: Event) -> None:
        entry = Entry(self.run.last.seq + 1, self._version, self.at, event)
        self.entries.append(entry)
        self.run.apply(entry)
        if isinstance(event, Interrupted):
            self.live_fences.discard(event.fence)


def lease_lost(work: Work) -> Diagnostic:
    return Diagnostic(
        Code.STATE_CLAIM_LOST,
        f"The lease on step '{work}' lapsed, so this process's result was not recorded.",
        "Continue the run. If this machine stalls often, raise REALM_LEASE_SECONDS.",
        step=str(work),
    )
