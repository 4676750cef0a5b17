"""What a step may see: the run's params and its ancestors' outputs, so timing changes nothing."""

from collections.abc import Iterator, Mapping

from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState


class Resources(Mapping[str, Json]):
    """The outputs of a step's ancestors, looked up only when asked for."""

    def __init__(self, run: RunState, step: str) -> None:
        self._run = run
        self._step = step

    def __getitem__(self, name: str) -> Json:
        run = self._run
        if run.status(name) == "completed" and run.plan.dag.is_ancestor(name, of=self._step):
            return run.settled[Work(name)].output
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        ancestors = self._run.plan.dag.ancestors(self._step)
        return (name for name in ancestors if self._run.status(name) == "completed")

    def __len__(self) -> int:
        return sum(1 for _ in self)


def roots(run: RunState, work: Work) -> JsonObject:
    """The data that a template's paths start from."""
    return {
        "run": {"params": run.start.params},
        "context": {"resources": Resources(run, work.step)},
    }


def passed_through(run: RunState, work: Work) -> Json:
    """The output of an auto step that calls nothing."""
    match run.plan.steps[work.step].depends_on:
        case ():
            return run.start.params
        case (only,):
            return Resources(run, work.step).get(only, {})
        case _:
            return {}
