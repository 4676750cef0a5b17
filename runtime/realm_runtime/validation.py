"""Values from outside are checked here. That can be slow, so it comes before any lock is taken."""

from collections.abc import Sequence
from dataclasses import replace

from realm_compiler.program import actions
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.settings import Gate
from realm_compiler.schemas import violations, with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import (
    MAX_COMMAND_VALUE_BYTES,
    MAX_DATA_VALUE_BYTES,
    MAX_REASON_CHARS,
    MAX_VALUE_BYTES,
)
from realm_grammar.values import Json, JsonObject, compact, thaw, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.interpreter import traces
from realm_runtime.interpreter.commands import Verdict
from realm_runtime.redaction import Redactor

_SEND_AGAIN = "Correct the answer and send it again."


def judge_answer(
    step: Step,
    answer: Json,
    secrets: Redactor,
    trace: Sequence[JsonObject] = (),
    earlier_trace: Sequence[JsonObject] = (),
) -> Verdict:
    if unfit := _unfit(answer, f"The answer to step '{step.name}'"):
        return Verdict(None, refusal=unfit)
    answer = thaw(answer)
    debug = answer.pop("_debug", None)
    answer = with_defaults(step.output_schema, answer)
    refusal = judge_input(step, answer, _SEND_AGAIN)
    refusal = refusal or judge_output(step, answer, _SEND_AGAIN)
    bad_trace = _mismatch(
        step.trace_schema,
        traces.numbered([*earlier_trace, *trace]),
        Diagnostic(
            Code.VALIDATION_TRACE_SCHEMA, f"Invalid trace for step '{step.name}'", _SEND_AGAIN
        ),
    )
    if refusal := refusal or (bad_trace if step.trace_validation_mode == "enforce" else None):
        return Verdict(secrets.outline(answer), refusal=secrets.diagnostic(refusal))
    exposed = exposure(secrets, [answer, debug, trace], f"The answer to step '{step.name}'")
    return Verdict(
        answer, debug, trace, [each.message for each in (bad_trace, exposed) if each] or None
    )


def check_reported_output(step: Step, output: Json, failure: str | None) -> Diagnostic | None:
    """Check an operator's word on how a step ended, which is its output or why it failed."""
    if (output is None) == (failure is None) or not (failure is None or failure.strip()):
        message = "Give either the step's output, or a reason why it failed."
        return Diagnostic(Code.VALIDATION_VALUE_INVALID, message)
    if failure is not None:
        return _unfit({"reason": failure}, "The reason")
    hint = "Nothing was recorded. Correct the output and settle it again."
    return (
        _unfit(output, f"The output of step '{step.name}'")
        or (judge_input(step, output, hint) if step.execution == "agent" else None)
        or judge_output(step, output, hint)
    )


def judge_event(step: Step, data: Json) -> JsonObject | Diagnostic:
    """Give the output of a `wait_for` that takes an event with this data, or why it cannot."""
    declared = step.output_schema.get("properties", ())
    fields = {key: it for key, it in data.items() if key in declared} if type(data) is dict else {}
    output: JsonObject = with_defaults(step.output_schema, fields | {"data": data})
    if not (found := violations(step.output_schema, output, 2 * MAX_VALUE_BYTES)):
        return output
    # A declared field is in the output twice, and its fault is told once.
    faults = [each for each in map(str, found) if each.lstrip().startswith("/data")] or found
    message = f"The event does not fit step '{step.name}': {'; '.join(map(str, faults))}."
    return Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, "Correct it, and send it again.")


def judge_form(name: str, gate: Gate, choice: str, data: Json) -> Diagnostic | None:
    """Check the data that comes with a gate's choice."""
    forms = gate.data_schemas
    if choice not in forms:
        message = f"The choice '{choice[:200]}' of step '{name}' has no form, so it takes no data."
        hint = f"Leave the data out, or choose {' or '.join(forms)}." if forms else "Leave it out."
        return None if data is None else Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, hint)
    message = f"Invalid data for the choice '{choice}' of step '{name}'"
    hint = f"The gate stays open. Answer again with data that fits: {compact(forms[choice])[:2000]}"
    fault = Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, hint, step=name)
    return _unfit(data, "The data") or _mismatch(forms[choice], data, fault)


def reason_of(given: str, secrets: Redactor) -> str:
    """Return an assistant's reason as it is recorded. Raise RealmError if it is unusable."""
    if not given.strip() or len(given) > MAX_REASON_CHARS or why_unstorable(given):
        message = f"The reason must be text of 1 to {MAX_REASON_CHARS:,} characters."
        raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, "Say why, briefly."))
    return secrets.text(given)


def exposure(secrets: Redactor, value: Json, what: str) -> Diagnostic | None:
    """Warn of a value that is recorded as it was given, though it holds a declared secret."""
    names = secrets.names_in(value, declared_only=True)
    if not names:
        return None
    message = f"{what}: the secret {', '.join(names)} is in it, and is recorded as it was given."
    return Diagnostic(Code.SECRET_RECORDED, message, "Rotate it, and purge the run.", "warn")


def judge_input(step: Step, value: Json, hint: str) -> Diagnostic | None:
    fault = Diagnostic(Code.VALIDATION_INPUT_SCHEMA, f"Invalid input for step '{step.name}'", hint)
    return _mismatch(step.input_schema, value, fault)


def judge_output(step: Step, value: Json, hint: str) -> Diagnostic | None:
    fault = Diagnostic(
        Code.VALIDATION_OUTPUT_SCHEMA, f"Invalid output for step '{step.name}'", hint
    )
    return _mismatch(step.output_schema, value, fault, output_limit(step))


def output_limit(step: Step) -> int:
    if isinstance(step.action, actions.Data):
        return MAX_DATA_VALUE_BYTES
    return MAX_COMMAND_VALUE_BYTES if isinstance(step.action, actions.Command) else MAX_VALUE_BYTES


def judge_params(plan: Plan, params: Json) -> Diagnostic | None:
    """Check params as a caller gives them, who may leave out those with a default."""
    filled = with_defaults(plan.params_schema, params)
    return judge_recorded_params(plan, filled)


def judge_recorded_params(plan: Plan, params: Json) -> Diagnostic | None:
    schema = plan.params_schema
    if schema is None and plan.required_params:
        schema = {"required": list(plan.required_params)}
    message = f"Invalid params for workflow '{plan.id}'"
    fault = Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, "Correct the params and start again.")
    return _unfit(params, "The run's params") or _mismatch(schema, params, fault)


def _unfit(value: Json, what: str) -> Diagnostic | None:
    why = why_unstorable(value) if isinstance(value, dict) else "it is not a JSON object"
    if why is None:
        return None
    return Diagnostic(
        Code.VALIDATION_VALUE_INVALID,
        f"{what} cannot be used: {why}.",
        'Send a plain JSON object, such as {"name": "value"}.',
    )


def _mismatch(
    schema: Json, value: Json, fault: Diagnostic, max_bytes: int = MAX_VALUE_BYTES
) -> Diagnostic | None:
    """Return the fault with each violation added, if there are any."""
    found = [] if schema is None else violations(schema, value, max_bytes)
    if not found:
        return None
    return replace(
        fault,
        message="\n".join([fault.message, *map(str, found)]),
        details={"errors": [violation.to_json() for violation in found]},
    )
