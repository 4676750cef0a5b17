"""Starts one run for each tick of a schedule, however many listeners share the store."""

from collections.abc import Callable
from itertools import takewhile

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import RealmError
from realm_grammar.schedules import ticks
from realm_grammar.values import compact
from realm_runtime.codes import Is, classes_of
from realm_runtime.dispatch.runner import log
from realm_runtime.engine import Engine, Idempotency, Queue
from realm_runtime.engine.notifying import scope_of
from realm_runtime.engine.remembering import owner_of
from realm_runtime.interpreter.events import Actor
from realm_runtime.store.chain import hash_of
from realm_runtime.system import clock

_LOOKING_BACK_MS = (3_600_000, 8 * clock.DAY_MS, 100 * 366 * clock.DAY_MS)
"""The latest tick is looked for in ever longer spans, as a year can have half a million."""


class Schedule:
    def __init__(self, engine: Engine, plan: Plan, origin: Origin, actor: Actor) -> None:
        assert plan.schedule
        self._engine, self._plan, self._origin, self._actor = engine, plan, origin, actor
        self._when, self._home = plan.schedule, engine.projects.of(origin).origin
        self._id = hash_of(compact(list(owner_of(plan.id, self._home))))[:16]
        line = f"{self._when['cron']} {self._when['timezone']}"
        self.next_at = self._after(engine.schedules.enrol(self._id, line))
        """A tick is due from this time on."""

    def tick(self, queue: Queue, on_start: Callable[[str], None]) -> None:
        """Start a run if a tick is due. After a RealmError, the tick stays due."""
        if (now := clock.now()) < self.next_at:
            return
        schedules = self._engine.schedules
        if tick := self._latest(schedules.last_tick(self._id), now):
            # The key makes one run of a tick, also if this process dies before it has noted that.
            key = Idempotency(f"tick {self._id} {clock.to_text(tick)}", is_delivery=True)
            if still_open := self._open_run(key.key):
                self._report_skip(tick, still_open)
            else:
                self._start(key, queue, on_start)
            schedules.advance(self._id, tick)
        self.next_at = self._after(now)

    def _start(self, key: Idempotency, queue: Queue, on_start: Callable[[str], None]) -> None:
        given = self._plan, self._origin, self._when["params"], self._actor, key
        try:
            started = self._engine.start(*given, queue=queue)
        except RealmError as error:
            if Is.RETRYABLE not in classes_of(error.code):
                text = f"A scheduled run of '{self._plan.id}' cannot start. {error}"
                self._tell("a scheduled run cannot start", text, key.key)
            raise
        if not started.deduped:
            log.info("Run %s of '%s' was scheduled", started.run_id, self._plan.id)
            on_start(started.run_id)

    def _after(self, at: int) -> int:
        return round(
            next(ticks(self._when["cron"], self._when["timezone"], at / 1000)).timestamp() * 1000
        )

    def _latest(self, last: int, now: int) -> int | None:
        for span in _LOOKING_BACK_MS:
            coming = ticks(self._when["cron"], self._when["timezone"], max(last, now - span) / 1000)
            moments = (round(each.timestamp() * 1000) for each in coming)
            if tick := max(takewhile(now.__ge__, moments), default=None):
                return tick
        return None

    def _open_run(self, key: str) -> str | None:
        """Find an earlier tick's run, or a retry of one, that still has work to do."""
        for row in self._engine.runs(workflow_id=self._plan.id, unfinished=True, with_evals=False):
            start = self._engine.start_of(row.run_id)
            if not (start and Origin.from_json(start.origin).is_like(self._home)):
                continue
            own_key = start.idempotency_key or ""
            if own_key != key and (start.is_retry or own_key.startswith("tick ")):
                view = self._engine.view(row.run_id)
                if not view.ending or view.finalizers:
                    return row.run_id
        return None

    def _report_skip(self, tick: int, run_id: str) -> None:
        """The log has each tick, and a message goes out once for the run that is in the way."""
        text = (
            f"The tick of '{self._plan.id}' at {clock.to_text(tick)} was skipped, as run {run_id} "
            f"is still open. To see why: realm run inspect {run_id}"
        )
        log.warning("%s", text)
        self._tell("a tick was skipped", text, run_id)

    def _tell(self, title: str, text: str, name: str) -> None:
        engine, project = self._engine, self._engine.projects.of(self._origin)
        if project.may_notify:
            fields = {"title": title, "text": project.redactor.text(text)}
            with engine.writing("notices"):
                engine.notifying.add(scope_of(self._home), ["stopped"], [name], fields)
