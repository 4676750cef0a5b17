"""What checks have worked out for each step. An editor keeps it for steps that an edit spared."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from realm_compiler.program.dag import Dag

_Result = TypeVar("_Result")


@dataclass
class CheckCache:
    untouched: frozenset[str] = frozenset()
    """These steps passed their checks before an edit, which cannot have changed that."""
    dag: Dag | None = None
    """This is set if the edit left the graph as it was."""
    resting_on_conditions: set[str] = field(default_factory=set)
    """A check of each of these steps rests on what other steps' conditions say."""
    _results: dict[str, dict[object, Any]] = field(default_factory=dict)

    def get(self, step: str, key: object, work_out: Callable[[], _Result]) -> _Result:
        results = self._results.setdefault(step, {})
        if key not in results:
            results[key] = work_out()
        result: _Result = results[key]
        return result

    def kept_for(self, untouched: frozenset[str], dag: Dag) -> "CheckCache":
        results = {name: dict(self._results.get(name, ())) for name in untouched}
        return CheckCache(untouched, dag, self.resting_on_conditions & untouched, results)
