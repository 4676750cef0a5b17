"""How far each `for_each` of a run has got."""

from dataclasses import dataclass

from realm_grammar.limits import MAX_ELEMENTS_SHOWN
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState


@dataclass(frozen=True, slots=True)
class ListView:
    name: str
    total: int
    settled: int
    failed: int


def list_view(run: RunState, name: str) -> ListView | None:
    """It is None until the step has its elements."""
    if (fan_out := run.fan_outs.get(name)) is None:
        return None
    total = len(fan_out.indexes)
    failed = run.plan.steps[name].tolerated_failures(total) - fan_out.tolerated
    return ListView(name, total, total - fan_out.unsettled, failed)


def long_list_around(run: RunState, work: Work) -> ListView | None:
    """Find the outermost one of which the work is an element, or part of one."""
    around = (list_view(run, element.step) for element in run.elements_of(work))
    return next((each for each in around if each and each.total > MAX_ELEMENTS_SHOWN), None)
