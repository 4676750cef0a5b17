"""An idempotency key is looked up here, to find the run that it already belongs to."""

from dataclasses import replace
from pathlib import Path

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_compiler.schemas import with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json
from realm_runtime.codes import Code
from realm_runtime.engine.pinning import differing
from realm_runtime.engine.reuse import params_as_given
from realm_runtime.engine.transactions import Transactions
from realm_runtime.interpreter.events import (
    SEMANTICS_VERSION,
    RunStarted,
)
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project
from realm_runtime.projects.pins import pins_of
from realm_runtime.system import clock


class Keys(Transactions):
    def run_with_key(self, workflow_id: str, key: str) -> str | None:
        owner = self._logs.key_owner(workflow_id, Idempotency(key).key)
        return owner.run_id if owner and not owner.is_purged else None

    def find(self, plan: Plan, project: Project, key: Idempotency, given: Json) -> Started | None:
        """Find the run that a start with this key and these params gives. Raises RealmError."""
        key = self._own_key(plan, project, key)
        owner = self._logs.key_owner(plan.id, key.key)
        if owner is None or key.has_lapsed(owner, clock.now()):
            return None
        if owner.is_purged:
            return key.match_purged(owner)
        with self.read(owner.run_id) as run:
            # An earlier release recorded no name, and its listener may since have moved.
            is_kept = key.is_delivery and began_earlier(run)
            if not is_kept and (whose := self._why_foreign(run.start, project)):
                message = f"The idempotency key belongs to a run {whose}."
                hint = "Start with another key, or give one of the two workflows another id."
                raise RealmError(Diagnostic(Code.STATE_IDEMPOTENCY_KEY_MISMATCH, message, hint))
            # The workflow's defaults may have changed since, or be spelt out this time.
            is_same = given == params_as_given(run.start) or (
                with_defaults(plan.params_schema, given) == run.start.params
            )
            changed = differing(run.pinned_settings, pins_of(plan, project, with_fallbacks=False))
            other_setting = f"another value of {changed[0]}" if changed else None
            return key.match(run, plan, other_setting if is_same else "other params")

    def _why_foreign(self, start: RunStarted, project: Project) -> str | None:
        theirs = Origin.from_json(start.origin)
        if not theirs.is_of(project.origin):
            return f"of another project, {theirs.identity}"
        return None if self.reaches(start) else "that this server does not reach"

    def _own_key(self, plan: Plan, project: Project, key: Idempotency) -> Idempotency:
        """A sender may tell two projects or environments of one event, whose id neither chose."""
        ours = project.origin
        scope = [ours.name or "", *ours.moved_to(Path()).env_files]
        own = replace(key, key=f"{key.key} for {' '.join(scope)}")
        if not key.is_delivery or self._logs.key_owner(plan.id, own.key):
            return own if key.is_delivery else key
        owner = self._logs.key_owner(plan.id, key.key)
        if owner is None or owner.is_purged:
            return key
        with self.read(owner.run_id) as run:
            theirs, is_earlier = Origin.from_json(run.start.origin), began_earlier(run)
        # Without names, another project may be this one in an earlier folder.
        is_other = (
            not ours.has_environment_of(theirs) if ours.is_of(theirs) else ours.name and theirs.name
        )
        return own if is_other and not is_earlier else key


def began_earlier(run: RunState) -> bool:
    return run.start.semantics_version < SEMANTICS_VERSION
