"""Which run a new one may take work from."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem

from realm_compiler.names import unnumbered
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import RunStarted
from realm_runtime.interpreter.state import RunState


@dataclass(frozen=True, slots=True)
class Reuse:
    run_id: str
    """Empty in a preview, whose source is in another store."""
    from_step: str | None = None

    def require_sound(self, source: RunState, plan: Plan, live_fences: Collection[int]) -> None:
        names = [*plan.steps, *(map(unnumbered, plan.steps) if plan.has_groups else ())]
        if self.from_step is not None and self.from_step not in names:
            message = f"The workflow has no step '{self.from_step[:200]}'."
            hint = suggest(nearest(self.from_step, names), "See its steps with 'realm compile'.")
        elif source.plan.id != plan.id:
            message = f"Run '{self.run_id}' is of the workflow '{source.plan.id}', not '{plan.id}'."
            hint = f"Find one with: realm run list --workflow {plan.id}"
        elif source.start.is_eval:
            message = f"Run '{self.run_id}' is an eval's, so its results may be mocks."
            hint = "Name a real run."
        elif any(claim.fence in live_fences for claim in source.claims.values()):
            message, hint = f"Run '{self.run_id}' is being driven.", "Let it end, or stop it."
        else:
            return
        raise RealmError(Diagnostic(Code.REUSE_REFUSED, message, hint))


def filled_in(given: Json, params: Json) -> Iterator[list[str | int]]:
    """The paths that only `params` has."""
    if given is params or not isinstance(given, dict | list):
        return
    for key, value in params.items() if isinstance(given, dict) else enumerate(params):
        if isinstance(given, dict) and key not in given:
            yield [key]
        else:
            yield from ([key, *rest] for rest in filled_in(given[key], value))


def params_as_given(start: RunStarted) -> JsonObject:
    """Without the defaults, which the workflow may have changed."""
    params: JsonObject = thaw(start.params)
    for *way, last in start.defaults or ():
        holder: Json = reduce(getitem, way, params)
        del holder[last]
    return params
