"""What the lists show: runs, the gates that wait, and workflows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from realm import Plan, Realm, RealmError
from realm.pages.run_page import moment
from realm.results import FINAL_PHASES, OPEN_PHASES
from realm.text.plain import brief
from realm.text.runs import describe_expiry
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine import Summary
from realm_runtime.views import GateView, StatusFlags

PHASES = (*OPEN_PHASES, *FINAL_PHASES)
_WAITING, *_OTHERS = PHASES
_SEARCHED = 1000
"""How many of the latest runs are read for trouble, beside all the unfinished ones."""
_MOST_KEPT = 20_000
_UNREADABLE = StatusFlags(("unreadable",), is_troubled=True, needs_attention=True)


@dataclass(frozen=True, slots=True)
class Question:
    """An open gate, without its output."""

    run_id: str
    workflow: str
    params: str
    gate_id: str
    step: str
    text: str
    owner: str
    opened_at: int
    expires_at: int | None
    is_overdue: bool
    expiry: str

    def mentions(self, words: str) -> bool:
        said = (self.run_id, self.workflow, self.params, self.step, self.text, self.owner)
        return all(word in "\n".join(said).casefold() for word in words.casefold().split())


@dataclass(frozen=True, slots=True)
class ListedRun:
    summary: Summary
    name: str
    status_flags: StatusFlags
    params: str = ""
    cost: JsonObject | None = None
    questions: Sequence[Question] = ()


@dataclass(frozen=True, slots=True)
class ListedWorkflow:
    id: str
    plan: Plan | None
    runs: int = 0
    unregistered_run: str | None = None
    """The newest run of one that is not registered."""


class Lists:
    def __init__(self, store: Realm) -> None:
        self._store = store
        self._kept: dict[str, tuple[object, ListedRun]] = {}

    def runs(
        self, ids: Sequence[str] | None, phase: str, attention: bool, offset: int, limit: int
    ) -> list[ListedRun]:
        """Those that wait for a person come first."""

        def stored(phases: Sequence[str], limit: int, offset: int = 0) -> list[Summary]:
            return self._store.runtime.runs(
                workflow_id=ids, phases=phases, limit=limit, offset=offset, with_evals=False
            )

        phases = [phase] if phase else []
        if attention:
            unfinished = self._store.runtime.runs(
                workflow_id=ids, phases=phases, unfinished=True, with_evals=False
            )
            rows = {row.run_id: row for row in (*unfinished, *stored(phases, _SEARCHED))}
            ordered = sorted(rows.values(), key=lambda it: (it.phase != _WAITING, -it.updated_at))
            found = (run for run in self._listed(ordered) if run.status_flags.needs_attention)
            return list(islice(found, offset, offset + limit))
        if phase:
            return list(self._listed(stored(phases, limit, offset)))
        waiting = stored([_WAITING], offset + limit)
        others = stored(_OTHERS, limit, max(0, offset - len(waiting)))
        return list(self._listed([*waiting[offset:], *others][:limit]))

    def questions(self, words: str) -> list[Question]:
        """The question that has waited longest comes first."""
        runs = self._listed(self._store.runtime.runs(phases=[_WAITING], with_evals=False))
        asked = (each for run in runs for each in run.questions if each.mentions(words))
        return sorted(asked, key=lambda each: each.opened_at)

    def workflows(self) -> list[ListedWorkflow]:
        used = {each.workflow_id: each for each in self._store.runtime.workflows_with_runs()}
        found = {id: ListedWorkflow(id, u.plan, u.runs, u.newest_run) for id, u in used.items()}
        for plan in (workflow.plan for workflow in self._store.workflows()[0]):
            runs = used[plan.id].runs if plan.id in used else 0
            found[plan.id] = ListedWorkflow(plan.id, plan, runs)
        return sorted(found.values(), key=_order_of)

    def ids_like(self, part: str) -> list[str]:
        """Of the workflows that have runs, by any part of an id or a name."""
        return [
            each.workflow_id
            for each in self._store.runtime.workflows_with_runs()
            if part.strip().casefold()
            in f"{each.workflow_id}\n{each.plan.name if each.plan else ''}".casefold()
        ]

    def _listed(self, rows: Iterable[Summary]) -> Iterator[ListedRun]:
        for row in rows:
            try:
                yield self._read(row)
            except RealmError as error:
                if error.code == Code.STATE_RUN_UNREADABLE:
                    yield ListedRun(row, row.workflow_id, _UNREADABLE)
                elif error.code != Code.STATE_RUN_NOT_FOUND:
                    raise

    def _read(self, row: Summary) -> ListedRun:
        """An ended run is read once."""
        version, kept = (row, row.unfinished and moment()), self._kept.get(row.run_id)
        if not kept or kept[0] != version:
            if len(self._kept) > _MOST_KEPT:
                self._kept.clear()
            self._kept[row.run_id] = kept = version, self._read_anew(row)
        return kept[1]

    def _read_anew(self, row: Summary) -> ListedRun:
        run = self._store.view(row.run_id)
        name, params = run.plan.name, brief(run.start.params, 120)
        questions = [
            Question(
                *(run.run_id, name, params, gate.gate_id, gate.name, _asked(gate)),
                *(gate.settings.owner or "", gate.opened_at, gate.expires_at),
                *(gate.is_overdue, describe_expiry(gate)),
            )
            for gate in run.gates
        ]
        cost = run.cost.to_json() if run.cost.requests and not run.was_scripted else None
        return ListedRun(row, name, run.status_flags, params, cost, questions)


def _asked(gate: GateView) -> str:
    if gate.message and not gate.call:
        return brief(gate.message, 300)
    return f"{brief(gate.message or gate.step.description, 180)} {brief(gate.output, 120)}"


def _order_of(workflow: ListedWorkflow) -> tuple[bool, bool, str]:
    """Assistants' plans, of which there may be many, come last."""
    is_assistants = workflow.plan is not None and workflow.plan.origin == "agent"
    return is_assistants, workflow.unregistered_run is not None, workflow.id
