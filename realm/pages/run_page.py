"""A run's page, live or as a file."""

from collections import Counter, defaultdict
from collections.abc import Callable

from realm import Realm, RealmError
from realm.pages.rendering import render
from realm.pages.timeline import bars_of
from realm_runtime.views import Attempt, Work

_MOST_BARS = 300


def run_page(store: Realm, run_id: str, link: Callable[..., str] | None) -> str:
    """Without `link`, the page has no forms and refers to nothing else."""
    run, fault = store.view(run_id), None
    try:
        store.verify(run_id)
    except RealmError as error:
        fault = error.diagnostic.message
    attempts: defaultdict[Work, list[Attempt]] = defaultdict(list)
    for attempt in (*run.evidence.finished, *run.evidence.unfinished):
        attempts[attempt.work].append(attempt)
    elements: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for step in run.steps:
        if step.is_element:
            elements[step.work.step][step.state] += 1
    joins = {step.name: "join" for step in run.plan.step_list if step.is_scaffolding}
    states, bars = joins | {step.name: step.state for step in run.steps}, bars_of(run)
    parts = {"attempts": attempts, "elements": elements, "states": states, "fault": fault}
    shown = {"bars": bars[:_MOST_BARS], "bars_left_out": max(0, len(bars) - _MOST_BARS)}
    return render("run.html", link=link, run=run, plan=run.plan, **parts, **shown)
