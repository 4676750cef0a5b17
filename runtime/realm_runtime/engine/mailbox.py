"""Keeps the store's waits in step with one write to a run, and hands the run its events."""

from realm_compiler.files.origin import Origin
from realm_compiler.program.names import Work, is_named
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject, compact
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import Receive
from realm_runtime.interpreter.edit import Edit
from realm_runtime.store.chain import hash_of
from realm_runtime.store.database import Database
from realm_runtime.store.inbox import Inbox
from realm_runtime.store.logs import storable
from realm_runtime.store.outbox import Outbox
from realm_runtime.validation import judge_event


def address_of(workflow_id: str, name: str, key: str) -> str:
    """It leaves the project out, as that may be renamed or moved while a run waits."""
    return hash_of(compact([workflow_id, name, key]))


def lock_of(workflow_id: str) -> str:
    return f"events of {workflow_id}"


class Mailbox:
    """An eval's run neither waits in the store nor takes a real event."""

    def __init__(self, database: Database, edit: Edit) -> None:
        self._database, self._edit, self._inbox = database, edit, Inbox(database)
        self._is_used = bool(edit.run.plan.awaited_events) and not edit.run.start.is_eval
        self._followed = 0

    def follow(self) -> None:
        """Store the waits that have begun or ended since the last call."""
        run, entries = self._edit.run, self._edit.entries[self._followed :]
        self._followed += len(entries)
        for event in (entry.event for entry in entries if self._is_used):
            if isinstance(event, ev.RunEnded):
                self._lock()
                for work in self._inbox.open_waits(run.run_id):
                    self._inbox.close_wait(run.run_id, work, is_missed=event.arm != "reused")
            elif isinstance(event, ev.WorkEvent) and run.plan.steps[event.step].event:
                self._follow_wait(event)

    def close(self) -> None:
        """End a write that has stored entries. A run that nobody owns is offered to a listener."""
        if not self._is_used:
            return
        self.follow()
        run, outbox = self._edit.run, Outbox(self._database)
        if run.is_finished:
            outbox.withdraw(run.run_id)
        elif run.awaited and not run.start.origin.get("server"):
            is_resting = not (run.ready or run.claims or run.due)
            outbox.offer(run.run_id, run.last.seq if is_resting else None, run.wake_at)

    def take_events(self) -> None:
        run = self._edit.run
        self.follow()
        while self._is_used and run.awaited and self._inbox.has_news(run.run_id):
            self._lock()
            for name, address in self._inbox.read_news(run.run_id):
                if (work := Work.parse(name)) in run.awaited:
                    self._take(work, address)
            self.follow()

    def _follow_wait(self, event: ev.WorkEvent) -> None:
        run, work = self._edit.run, storable(str(event.work))
        self._lock()
        if not isinstance(event, ev.WaitBegan):
            is_missed = not isinstance(event, ev.StepCompleted)
            self._inbox.close_wait(run.run_id, work, is_missed=is_missed)
            return
        name = run.plan.steps[event.step].event or ""
        self._inbox.open_wait(run.run_id, work, address_of(run.plan.id, name, event.key or ""))

    def _take(self, work: Work, address: str) -> None:
        run, edit = self._edit.run, self._edit
        awaited, until, began = run.awaited[work], run.waits[work], run.opened_at[work]
        redone = (Work.parse(name).step for name in run.redo)
        is_anew = is_named(work, run.redo) or any(
            run.plan.is_ancestor(name, of=work.step) for name in redone if name in run.plan.steps
        )
        earlier = (run.inherited and not is_anew and run.inherited.received) or ()
        inherited = [each for each in earlier if (each["event"], each["key"]) == awaited]
        for each in inherited[run.received[awaited] :][:1]:
            for warning in run.inherited.marks if run.inherited else ():
                edit.do(ev.Warned(warning=warning))
            if self._received(work, each):
                return
        origin = Origin.from_json(run.start.origin)
        for event in self._inbox.at(address):
            is_in_time = event.arrived_at <= (until or event.arrived_at)
            is_in_time &= began < event.expires_at
            is_own = event.fields.get("run_id") in (None, run.run_id, run.start.reuses)
            is_own &= Origin.from_json(event.fields["origin"]).is_like(origin)
            if is_in_time and is_own and self._received(work, event.fields):
                self._inbox.hand_to(run.run_id, event.event_id)
                return

    def _received(self, work: Work, event: JsonObject) -> bool:
        """An event that does not fit this step is left for another."""
        output = judge_event(self._edit.run.plan.steps[work.step], event["data"])
        if isinstance(output, Diagnostic):
            return False
        if hidden := event.get("hidden"):
            warning = marks.hidden(work.step, "its event", hidden)
            self._edit.do(ev.Warned(warning=warning.to_json()))
        self._edit.do(Receive(work, output, event["actor"]))
        return True

    def _lock(self) -> None:
        self._database.hold(lock_of(self._edit.run.plan.id), shared=False)
