"""A run is created here, in one write with its key and the end of the run that it reuses."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_compiler.schemas import with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, thaw
from realm_runtime.engine.keys import Keys
from realm_runtime.engine.mailbox import Mailbox
from realm_runtime.engine.misspelt_params import misspelt_params
from realm_runtime.engine.protecting import at_start, recorded
from realm_runtime.engine.remembering import KeysContested, owner_of
from realm_runtime.engine.reuse import Inheritance, filled_in, refused
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import Revise
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Actor,
    Entry,
    Pinned,
    RedoDecided,
    RunStarted,
    Warned,
)
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project
from realm_runtime.projects.fingerprint import fingerprint, programs
from realm_runtime.projects.pins import pins_of
from realm_runtime.projects.unset import require_name
from realm_runtime.reuse.restored import RESTORED, was_restored
from realm_runtime.store.outbox import Queue
from realm_runtime.store.runs import Folded
from realm_runtime.system import clock
from realm_runtime.validation import exposure, judge_params, judge_recorded_params


class Starting(Keys):
    @staticmethod
    def judge_params(plan: Plan, params: Json) -> Diagnostic | None:
        """Say why `start` would refuse these params, if it would."""
        return misspelt_params(plan, params) or judge_params(plan, params)

    def start(
        self,
        plan: Plan,
        origin: Origin,
        params: Json,
        actor: Actor,
        key: Idempotency | None = None,
        parent_run_id: str | None = None,
        queue: Queue | None = None,
        hidden: Sequence[str] = (),
        *,
        heir: Inheritance | None = None,
        is_eval: bool = False,
    ) -> Started:
        """Create a run pinned to this plan, unless its key finds one. No step is executed.

        `hidden` names the variables whose values the caller took out of the params.
        """
        plan, project = self.projects.bound(plan, origin)
        if heir:
            heir.require_of(project.origin)
        reuse = heir.asked if heir else None
        if heir and heir.marks.found_in(params):
            hidden = [*hidden, *heir.marks.variables]
        if misspelt := misspelt_params(plan, params):
            raise RealmError(misspelt)
        given, params = params, with_defaults(plan.params_schema, params)
        if refusal := judge_recorded_params(plan, params):
            raise RealmError(refusal)
        exposed = exposure(project.redactor, params, "The run's params")
        doubts = [exposed] if exposed else []
        is_restored = heir and heir.ends and self._is_restored(heir.ends[0])
        asked = key
        while True:
            key = asked and self._own_key(plan, project, asked)
            owner = self._logs.key_owner(plan.id, key.key) if key else None
            if key and owner and (found := self.find(plan, project, key, given)):
                return found
            earlier = owner.run_id if owner else None
            rerun_of = None if key and key.is_delivery else earlier
            edit = self.begin(
                plan,
                project,
                heir.pins if heir else {},
                params=thaw(params),
                actor=actor,
                idempotency_key=key.key if key else None,
                rerun_of=rerun_of,
                parent_run_id=parent_run_id,
                reuses=reuse.run_id if reuse else None,
                reruns_from=reuse.from_step if reuse else None,
                is_retry=bool(reuse and reuse.is_retry),
                continues=bool(reuse and reuse.continues),
                is_eval=is_eval,
                defaults=list(filled_in(given, params)) or None,
            )
            run = edit.run
            if heir:
                edit.do(heir.ledger)
            if is_restored:
                edit.do(RESTORED)
            if heir and heir.drive and not run.ending:
                edit.do(replace(heir.drive, actor=actor))
            if reuse and (reuse.redo or reuse.keep) and not run.ending:
                edit.do(RedoDecided(redo=[*reuse.redo], keep=[*reuse.keep], actor=actor))
            for doubt in doubts:
                edit.do(Warned(warning=doubt.to_json()))
            if hidden:
                edit.do(Warned(warning=marks.hidden(None, "the run's params", hidden).to_json()))
            warnings, entries = tuple(doubt.message for doubt in doubts), tuple(run.entries)
            with suppress(KeysContested):
                if self._created(edit, earlier, queue, heir.ends if heir else None):
                    return Started(run.run_id, False, rerun_of, warnings, entries)

    def _is_restored(self, run_id: str) -> bool:
        with self.read(run_id) as run:
            return was_restored(run)

    def begin(self, plan: Plan, project: Project, pins: Mapping[str, str], **facts: Any) -> Edit:
        """Make a run's first write, but do not store it. `facts` are fields of its RunStarted."""
        require_name(project)
        origin = replace(project.origin, code=tuple(fingerprint(plan, project).items()))
        origin = replace(
            origin, server=self._server or (origin.server if origin.is_bound else None)
        )
        if not origin.is_bound and any(step.attachments for step in plan.step_list):
            here = self.projects.current_folder
            origin = replace(origin, started_in=str(here) if here else None)
        started = RunStarted(
            format_version=FORMAT_VERSION,
            semantics_version=SEMANTICS_VERSION,
            run_id=str(uuid.uuid4()),
            workflow_id=plan.id,
            plan_digest=plan.digest,
            origin=origin.to_json(),
            programs=(programs(plan, origin.path) if origin.folder else None) or None,
            notifies=bool(project.manifest.notify),
            **facts,
        )
        if plan.reads_last_run and not started.is_eval:
            started = replace(started, last_run=self._last_run(plan, origin, started.reuses))
        run = RunState(plan, Entry(0, 0, clock.now(), started))
        edit = Edit(run, 0, run.last.at, set, None, self._remembering.taken_by_others)
        edit.follow_consequences()
        # An assistant's run may be answered for long before anything drives it.
        if pinned := pins_of(plan, project, with_fallbacks=self.reach is not None) | dict(pins):
            edit.do(Pinned(settings=pinned))
        if plan.protecting or plan.origin == "agent":
            self._protect(edit, project)
        return edit

    def _protect(self, edit: Edit, project: Project) -> None:
        """A run that takes over another's work must not take that run's edits for the start."""
        start = edit.run.start
        is_same_job = start.is_retry or start.continues or start.revisions
        if is_same_job and start.reuses and self.has_run(start.reuses):
            with self.read(start.reuses) as earlier:
                files = dict(earlier.pinned_files)
            if files:
                edit.do(Pinned(files=files))
        for event in recorded(at_start(edit.run, project)):
            edit.do(event)

    def _last_run(self, plan: Plan, origin: Origin, reused: str | None) -> Json:
        """A run that reuses another does that run's job, so it goes on from the same point."""
        if reused and self.has_run(reused):
            with self.read(reused) as source:
                if source.plan.reads_last_run:
                    return source.start.last_run
        return self._remembering.memory.last_run(owner_of(plan.id, origin))

    def add(self, run: RunState) -> None:
        """Store a new run as part of an `edit` of another."""
        self._runs.create(run)
        self.notifying.follow(run, run.entries)

    def _created(
        self, edit: Edit, earlier: str | None, queue: Queue | None, ends: tuple[str, int] | None
    ) -> bool:
        """Store the run, unless another start has meanwhile taken its key from `earlier`."""
        run = edit.run
        workflow_id, key = run.plan.id, run.start.idempotency_key
        lock = f"{workflow_id}/{key}" if key else run.run_id
        with self._in_place_of(*ends, run) if ends else self._sure_write(lock) as written:
            owner = self._logs.key_owner(workflow_id, key) if key else None
            if owner and owner.run_id != earlier:
                if ends:
                    raise refused("Another start has just taken its key.", "Use that run.")
                return False
            written.append(self._runs.create(run))
            (mailbox := Mailbox(self._database, edit)).follow()
            self._remembering.follow(run, run.entries)
            if key:
                self._logs.give_key(workflow_id, key, run.run_id)
            if queue:
                self.outbox.add(run.run_id, queue)
            mailbox.close()
            self.notifying.follow(run, run.entries)
        return True

    @contextmanager
    def _in_place_of(self, run_id: str, seq: int, new: RunState) -> Iterator[list[Folded]]:
        """The write that creates a run ends its source, so that the two never both act."""
        with self.edit(run_id) as edit:
            if edit.run.last.seq != seq:
                raise refused(f"Run '{run_id}' moved on while it was being read.", "Try again.")
            reason = f"Run {new.run_id} took over its work."
            edit.do(Revise(new.run_id, reason, new.start.actor, is_reuse=True))
            yield []

    @property
    def _server(self) -> str | None:
        return self.reach.home.identity if self.reach else None
