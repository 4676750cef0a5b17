"""A step's conditions, tested against what it may see."""

from collections.abc import Sequence

from realm_grammar.conditions import compiled, first_that_is, holds
from realm_grammar.deciding import combined
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import Expression
from realm_grammar.truth import Undecidable
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.marks import WAY_OUT, mark_tested
from realm_runtime.interpreter.scope import condition_roots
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
    data = condition_roots(run, work)
    marks = run.marks
    is_guarded = (marks.has_hidden or marks.has_cut) and not run.plan.steps[
        work.step
    ].allow_redacted
    met: list[str] = []

    def clean(node: Expression) -> bool | None:
        if mark := mark_tested(node, data, marks):
            met.append(mark)
        return None if mark else holds(node, data)

    def test(text: str) -> bool:
        try:
            if is_guarded and combined(compiled(text), clean) is None and met:
                raise Undecidable(f"it tests {met[-1]}")
            return holds(compiled(text), data)
        except Undecidable as why:
            where = "" if work.element is None else f" for element {work.element}"
            raise Undecidable(f"{text} cannot be decided{where}: {why}.") from None

    try:
        return first_that_is(False, conditions, test)
    except Undecidable as doubt:
        hint = WAY_OUT if met else HOW_TO_DECIDE
        raise RealmError(Diagnostic(Code.CONDITION_UNDECIDABLE, str(doubt), hint)) from None
