"""What the lists show: runs, the gates that wait, and workflows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from realm import Plan, Realm, RealmError
from realm.pages.run_page import moment
from realm.results import FINAL_PHASES, OPEN_PHASES
from realm.text.plain import brief
from realm.text.runs import describe_expiry, describe_label
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine import Label, Summary
from realm_runtime.search import terms_of, words_of
from realm_runtime.views import GateView, RunView, StatusFlags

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
    label: str
    gate_id: str
    step: str
    text: str
    subject: str
    """This is the item or the output, which tells gates with the same question apart."""
    words: str
    owner: str
    opened_at: int
    expires_at: int | None
    is_overdue: bool
    expiry: str


@dataclass(frozen=True, slots=True)
class ListedRun:
    summary: Summary
    name: str
    status_flags: StatusFlags
    label: Label = field(default_factory=Label)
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
        self,
        ids: Sequence[str] | None,
        find: str,
        phase: str,
        attention: bool,
        offset: int,
        limit: int,
    ) -> list[ListedRun]:
        """Those that wait for a person come first."""

        matching = partial(self._store.runtime.runs, workflow_id=ids, find=find, with_evals=False)

        def stored(phases: Sequence[str], limit: int, offset: int = 0) -> list[Summary]:
            return matching(phases=phases, limit=limit, offset=offset)

        phases = [phase] if phase else []
        if attention:
            unfinished = matching(phases=phases, unfinished=True)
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
        terms, questions = terms_of(words), (each for run in runs for each in run.questions)
        asked = (it for it in questions if all(term.fits(it.run_id, it.words) for term in terms))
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
        label = self._store.runtime.labels([row.run_id])[row.run_id]
        questions = list(_questions(run, label)) if run.gate_ids else []
        cost = run.cost.to_json() if run.cost.requests and not run.was_scripted else None
        return ListedRun(row, run.plan.name, run.status_flags, label, cost, questions)


def _questions(run: RunView, label: Label) -> Iterator[Question]:
    """The items of a list may have gates of their own, which a search is to tell apart."""
    names, params = (run.plan.id, run.plan.name, run.start.idempotency_key or ""), run.start.params
    single = {name: value for name, value in params.items() if not isinstance(value, list)}
    of_run, of_element = words_of(*names, params), words_of(*names, single)
    for gate in run.gates:
        item = run.item(gate.work)
        yield _question(run, label, of_run if item is None else of_element, gate, item)


def _question(
    run: RunView, label: Label, words_of_run: str, gate: GateView, item: Json
) -> Question:
    text, owner = gate.message or gate.step.description or gate.name, gate.settings.owner or ""
    plain = "".join(each.text for each in gate.passages if not each.format).strip()
    output = None if gate.is_question else gate.output
    is_of_item = output == item or (isinstance(output, dict) and output.get("item") == item)
    subjects = [output] if item is None or is_of_item else [item, output]
    return Question(
        run_id=run.run_id,
        workflow=run.plan.name,
        label=describe_label(label.key, label.params, ""),
        gate_id=gate.gate_id,
        step=gate.name,
        text=brief(plain or text, 300),
        subject=" · ".join(brief(each, 200) for each in subjects if each not in (None, {})),
        words=words_of_run + words_of(gate.name, owner, text, item, output).lstrip(),
        owner=owner,
        opened_at=gate.opened_at,
        expires_at=gate.expires_at,
        is_overdue=gate.is_overdue,
        expiry=describe_expiry(gate),
    )


def _order_of(workflow: ListedWorkflow) -> tuple[bool, bool, str]:
    """Assistants' plans, of which there may be many, come last."""
    is_assistants = workflow.plan is not None and workflow.plan.origin == "agent"
    return is_assistants, workflow.unregistered_run is not None, workflow.id
