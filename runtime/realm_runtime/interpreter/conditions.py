"""A step's conditions, tested against what it may see."""

from collections.abc import Sequence

from realm_grammar.conditions import compiled, holds
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.evaluation.truth import Undecidable, first_that_is
from realm_grammar.values import Json
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.marks import WAY_OUT
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.state import RunState

HOW_TO_DECIDE = (
    "Give the value a type, in 'params_schema' or in its step's schema. For a command, "
    "add 'parse: json' and read 'data'. "
    "If it may be absent, test it first, as in 'x != null and x > 50'."
)


def false_among(run: RunState, work: Work, conditions: Sequence[str]) -> str | None:
    """The first that does not hold. Raises RealmError if none is false and one has no answer."""
    if not conditions:
        return None
    data, met = Visible(run, work), list[str]()

    def mark_in(value: Json) -> str | None:
        if mark := run.marks.found_in(value):
            met.append(mark)
        return mark

    def test(text: str) -> bool:
        try:
            allows_marks = run.plan.steps[work.step].allow_redacted
            return holds(compiled(text), data, None if allows_marks else mark_in)
        except Undecidable as why:
            where = "" if work.element is None else f" for element {work.element}"
            raise Undecidable(f"{text} cannot be decided{where}: {why}.") from None

    try:
        return first_that_is(False, conditions, test)
    except Undecidable as doubt:
        hint = WAY_OUT if met else HOW_TO_DECIDE
        raise RealmError(Diagnostic(Code.CONDITION_UNDECIDABLE, str(doubt), hint)) from None
