"""A run's page, live or as a file."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from realm import Realm, RealmError
from realm.pages.rendering import render
from realm.pages.rows import Tree
from realm.pages.tabs import Tab
from realm.pages.timeline import bars_of
from realm.text.advice import NO_FLAGS, Flags, next_commands, who_goes_on
from realm_compiler.program.names import in_any_round
from realm_runtime.system import clock
from realm_runtime.system.settings import home
from realm_runtime.verify.bundle import Verified, verify
from realm_runtime.views import (
    Attached,
    Attempt,
    GateView,
    Happening,
    NextMove,
    RunView,
    StepView,
    Work,
)
from realm_runtime.views.waits import WaitView
from realm_runtime.workers.agent.attachments import Attachment, read_again

Link: TypeAlias = Callable[..., str]

_MOST_GATES = 20
_FEW_STEPS, _FEW_CALLS, _FEW_WRITES = 30, 50, 500
_FRESH_MS = 3000


def run_page(store: Realm, run_id: str) -> str:
    """As a file: with everything, no form, and no reference to anything else."""
    return RunPage(store, store.view(run_id)).html(None, Tab())


def moment() -> int:
    """Time changes an unfinished run without a write: a gate expires, or a lease lapses."""
    return clock.now() // _FRESH_MS


def version_of(run: RunView) -> str:
    return f"{run.version}.{0 if run.ending and not run.finalizers else moment()}"


def gates_for(run: RunView, tab: Tab, most: int | None = _MOST_GATES) -> list[GateView]:
    """Those that the tab lists keep their places, and new ones come after them."""
    listed = [gate for gate in map(run.any_gate, dict.fromkeys(tab.gates)) if gate]
    room = None if most is None else max(0, most - sum(not gate.closing for gate in listed))
    new = [gate_id for gate_id in run.gate_ids if gate_id not in tab.gates][:room]
    return [*listed, *filter(None, map(run.gate, new))]


@dataclass(frozen=True)
class RunPage:
    store: Realm
    run: RunView
    flags: Flags = NO_FLAGS

    def gate_html(self, gate: GateView, link: Link, tab: Tab, find: str) -> str:
        shown = {"page": self, "run": self.run, "gate": gate, "find": find}
        return render("gate.html", link, tab, version=version_of(self.run), **shown)

    def html(self, link: Link | None, tab: Tab) -> str:
        run = self.run
        gates = gates_for(run, tab, _MOST_GATES if link else None)
        opens = self.tree.folds_to_open(tab.target)
        shown = {"page": self, "run": run, "plan": run.plan, "gates": gates, "opens": opens}
        return render("run.html", link, tab, version=version_of(run), bars=bars_of(run), **shown)

    @cached_property
    def moves(self) -> list[NextMove]:
        """While somebody goes on with the run, only what they cannot do for it is listed."""
        moves = next_commands(self.run, self.flags)
        is_left = who_goes_on(self.run) and not self.run.holds
        return (
            [it for it in moves if it.kind not in ("drive", "advance", "drain")]
            if is_left
            else moves
        )

    @property
    def store_setting(self) -> str:
        """Say how the store was chosen, as the shell in which a command is pasted must do alike."""
        environ = self.store.runtime.environ
        if environ.get("REALM_DATABASE_URL"):
            return "the same REALM_DATABASE_URL as realm ui"
        return f"REALM_HOME={shlex.quote(str(home(environ)))}" if environ.get("REALM_HOME") else ""

    @cached_property
    def refused(self) -> list[StepView]:
        """A refusal that a later round has followed is left to the history."""
        if not self.run.refused:
            return []
        asked = (each for each in self.run.steps if each.choice or each.state == "waiting")
        last = {in_any_round(each.name): each.name for each in asked}
        return [
            it for it in self.run.refused if last.get(in_any_round(it.name), it.name) == it.name
        ]

    @cached_property
    def waits(self) -> list[tuple[WaitView, int]]:
        """The requests of one batch are counted, and told as one."""
        alike = defaultdict(list)
        for wait in self.run.waits.values():
            alike[wait.name if wait.batch is None else (wait.text,)].append(wait)
        return [(waits[0], len(waits)) for waits in alike.values()]

    def attachment(self, file: Attached) -> Attachment | str:
        """Give the file, or say why it cannot be shown."""
        try:
            return read_again(file, self.store.project_of(self.run.run_id), self.run.plan)
        except RealmError as error:
            return error.diagnostic.message

    @property
    def is_quick_to_verify(self) -> bool:
        return self.run.version <= _FEW_WRITES

    @cached_property
    def verified(self) -> Verified | str:
        """Give the verification, or say why the record does not verify."""
        try:
            return verify(self.store.export(self.run.run_id))
        except RealmError as error:
            return error.diagnostic.message

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.run)

    @cached_property
    def is_small(self) -> bool:
        """Then its steps come with the page, and the browser can search them."""
        attempts = (each for attempts in self.attempts.values() for each in attempts)
        calls = sum(len(each.calls) + 1 for each in attempts)
        return len(self.run.steps) <= _FEW_STEPS and calls <= _FEW_CALLS

    @cached_property
    def attempts(self) -> defaultdict[Work, list[Attempt]]:
        evidence, attempts = self.run.evidence, defaultdict(list)
        for attempt in (*evidence.finished, *evidence.unfinished, *evidence.idle):
            attempts[attempt.work].append(attempt)
        return attempts

    @cached_property
    def detours(self) -> defaultdict[Work | None, list[Happening]]:
        detours = defaultdict(list)
        for detour in self.run.detours:
            detours[detour.work].append(detour)
        return detours

    @cached_property
    def history(self) -> list[Happening | Attempt]:
        """List the detours and the answers to gates, in the order of their times."""
        answers: Iterable[Attempt] = (each for each in self.run.evidence.finished if each.gate)
        told: list[Happening | Attempt] = [*answers, *self.run.detours]
        return sorted(told, key=lambda it: it.at if isinstance(it, Happening) else it.ended_at)

    @cached_property
    def left_out(self) -> dict[Work | None, str]:
        return {it.work: it.text for it in self.run.history if it.kind == "left_out"}

    @cached_property
    def warnings(self) -> list[str]:
        """Say what is wrong, unless the page says it elsewhere. The moves mend it."""
        run = self.run
        in_doubt = {str(claim.work) for claim in run.claims if claim.decisions}
        findings = (
            f"{each.reason} {each.hint}".strip()
            for each in (*run.findings(), *run.remarks)
            if str(each.work) not in in_doubt
            and each.kind not in ("not_undone", "completed_with_failed_steps")
        )
        return list(dict.fromkeys([*findings, *(warning["message"] for warning in run.warnings)]))

    def prompt_for_outsiders(self, work: Work, *, of_many: bool) -> str | None:
        if any(each.prompt or each.provider for each in self.attempts[work]):
            return None
        return self.run.outside_prompts.get(work) if of_many else self.run.outside_prompt(work)
