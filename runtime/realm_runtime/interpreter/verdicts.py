"""Checks of values from outside. They can be slow, so they come before any lock is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from realm_compiler.plan import Plan, Step
from realm_compiler.schemas import Violation, violations
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject, thaw, why_unstorable
from realm_runtime.codes import Code


@dataclass(frozen=True, slots=True)
class Verdict:
    answer: Json
    """Of a refused answer, only the keys."""
    debug: Json = None
    trace: Sequence[JsonObject] = ()
    refusal: Diagnostic | None = None
    """Its `details["errors"]` lists the violations of the schema, if that is the fault."""


def judge_answer(
    step: Step, answer: Json, hide: Callable[[Json], Json], trace: Sequence[JsonObject] = ()
) -> Verdict:
    if unfit := _unfit(answer, f"The answer to step '{step.name}'"):
        return Verdict(None, refusal=unfit)
    answer = thaw(answer)
    debug = answer.pop("_debug", None)
    found = violations(step.input_schema, answer) if step.input_schema is not None else []
    if not found:
        return Verdict(answer, debug, trace)
    message = f"Invalid input for step '{step.name}'"
    hint = "Correct the answer and send it again."
    refusal = _mismatch(Code.VALIDATION_INPUT_SCHEMA, message, hint, found)
    # A refusal names keys, and a key may be a secret.
    hidden = replace(refusal, message=hide(refusal.message), details=hide(refusal.details))
    return Verdict(dict.fromkeys(hide(list(answer)[:100])), refusal=hidden)


def judge_params(plan: Plan, params: Json) -> Diagnostic | None:
    if unfit := _unfit(params, "The run's params"):
        return unfit
    schema = plan.params_schema
    if schema is None and plan.required_params:
        schema = {"required": list(plan.required_params)}
    found = violations(schema, params) if schema is not None else []
    if not found:
        return None
    message = f"Invalid params for workflow '{plan.id}'"
    hint = "Correct the params and start the run again."
    return _mismatch(Code.VALIDATION_INPUT_SCHEMA, message, hint, found)


def _unfit(value: Json, what: str) -> Diagnostic | None:
    why = why_unstorable(value) if isinstance(value, dict) else "it is not a JSON object"
    if why is None:
        return None
    return Diagnostic(
        Code.VALIDATION_VALUE_INVALID,
        f"{what} cannot be used: {why}.",
        'Send a plain JSON object, such as {"name": "value"}.',
    )


def _mismatch(code: Code, message: str, hint: str, found: Sequence[Violation]) -> Diagnostic:
    return Diagnostic(
        code,
        "\n".join([message, *map(str, found)]),
        hint,
        details={"errors": [violation.to_json() for violation in found]},
    )
