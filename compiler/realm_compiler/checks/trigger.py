"""The `trigger` and `events` blocks: their keys fit together, and fit the params and steps."""

import re
from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import Part
from realm_compiler.schemas import violations, with_defaults
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.trigger import (
    AuthDocument,
    EventDocument,
    TestDocument,
    TriggerDocument,
)
from realm_grammar.spelling import nearest
from realm_grammar.values import texts_in

# For each mode: the keys that it needs, and the others that it takes.
_AUTH_KEYS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "shared_secret": (("secret_from", "header"), ()),
    "github": (("secret_from",), ()),
    "stripe": (("secret_from",), ("max_age_seconds",)),
    "standard_webhooks": (("secret_from",), ("max_age_seconds",)),
    "slack": (("secret_from",), ("max_age_seconds",)),
    "hmac": (
        ("secret_from", "header"),
        ("algorithm", "encoding", "timestamp_header", "max_age_seconds"),
    ),
    "none": ((), ()),
}
_REQUEST_PATH = re.compile(r"body(\.[^.]+)*|headers\.[^A-Z]+")

Trigger = Part[TriggerDocument] | Part[EventDocument]


def check_trigger(workflow: Analysed) -> Iterator[Diagnostic]:
    if (trigger := workflow.trigger) is None:
        return
    yield from _check_webhook(trigger, f"/{workflow.fields.id}")
    for name, source in trigger.fields.params_map.items():
        yield from _check_request_path(trigger, ("params_map", name), source)
    if "params_map" not in trigger.damaged:
        yield from _check_params(workflow, trigger)


def check_schedule(workflow: Analysed) -> Iterator[Diagnostic]:
    if (schedule := workflow.schedule) is None or "params" in schedule.damaged:
        return
    schema, params = workflow.sound_schema("params_schema"), schedule.fields.params
    if faults := violations(schema or {}, with_defaults(schema, params)):
        message = f"The schedule's 'params' do not fit: {'; '.join(map(str, faults))}"
        hint = "Give each param that has no default under the trigger's 'params'."
        yield schedule.fault(Code.INVALID_VALUE, schedule.place("params"), message, hint)
    for keys, _ in (each for each in texts_in(params, ("params",)) if "{{" in each[1]):
        message = "The schedule's 'params' are fixed values, so {{ }} would be sent as written"
        hint = "For the time of a run, read 'run.started_at' in a step."
        yield schedule.fault(Code.NOT_A_TEMPLATE, schedule.place(*keys), message, hint)


def check_events(workflow: Analysed) -> Iterator[Diagnostic]:
    events, unused = workflow.events, set(workflow.events)
    for step in workflow.steps.values() if events else ():
        unused.difference_update(step.used.workflow.awaited_events if step.used else ())
        name = step.fields.wait_for and step.fields.wait_for.event
        if name and name not in events:
            message, guess = f"the event '{name}' is not in 'events'", nearest(name, events)
            hint = f"Add it there. For an event with no webhook, write '{name}: {{}}'."
            yield step.fault(
                Code.INVALID_VALUE, step.place("wait_for", "event"), message, hint, guess
            )
            name = guess
        unused = set() if step.damaged else unused - {name or ""}
    for name, event in events.items():
        if name in unused and workflow.all_steps_known:
            hint = f"Add a step with 'wait_for: {{event: {name}, key: ...}}', or remove it."
            yield without_effect(event, (), f"No step waits for the event '{name}'", hint)
        if event.fields.model_fields_set and not event.damaged:
            for key in filter(event.lacks, ("auth", "key_from")):
                yield event.missing(key, because="an event's webhook needs it")
            yield from _check_webhook(event, "/")
        if source := event.fields.key_from:
            yield from _check_request_path(event, ("key_from",), source)


def _check_webhook(trigger: Trigger, usual_path: str) -> Iterator[Diagnostic]:
    fields = trigger.fields
    path = usual_path if fields.path is None else fields.path
    if not path.startswith("/") or path == "/health":
        message = f"The trigger's path is '{path}', but must start with '/' and not be /health"
        yield trigger.fault(Code.INVALID_VALUE, trigger.place("path"), message, "Set another.")
    if fields.auth and "auth" not in trigger.damaged:
        yield from _check_auth(trigger, fields.auth)
    if fields.filter and fields.filter.all and fields.filter.model_fields_set != {"all"}:
        message, hint = (
            "The trigger's filter has both 'all' and a test",
            "Move the test into 'all'.",
        )
        yield trigger.fault(Code.KEY_NOT_ALLOWED, trigger.place("filter", "all"), message, hint)
    elif fields.filter:
        for index, test in enumerate(fields.filter.all or [fields.filter]):
            keys = ("filter", "all", index) if fields.filter.all else ("filter",)
            yield from _check_test(trigger, keys, test)
    if fields.dedup:
        yield from _check_request_path(trigger, ("dedup", "id_from"), fields.dedup.id_from)


def _check_auth(trigger: Trigger, auth: AuthDocument) -> Iterator[Diagnostic]:
    needed, optional = _AUTH_KEYS[auth.mode]
    for key in needed:
        if getattr(auth, key) is None:
            yield trigger.missing("auth", key, because=f"'mode: {auth.mode}' needs it")
    for key in sorted(auth.model_fields_set - {"mode", *needed, *optional}):
        place, message = (
            trigger.place("auth", key, on_key=True),
            f"'mode: {auth.mode}' takes no '{key}'",
        )
        yield trigger.fault(Code.KEY_NOT_ALLOWED, place, message, "Remove it.")
    has_age = "max_age_seconds" in auth.model_fields_set
    if auth.mode == "hmac" and has_age and not auth.timestamp_header:
        message = "'max_age_seconds' has no effect without 'timestamp_header'"
        hint = "Add 'timestamp_header', or remove 'max_age_seconds'."
        yield without_effect(trigger, ("auth", "max_age_seconds"), message, hint)


def _check_test(trigger: Trigger, keys: KeyPath, test: TestDocument) -> Iterator[Diagnostic]:
    if test.value is None or (test.path is None) == (test.header is None):
        message = "A test of the trigger's filter needs 'value', and one of 'path' and 'header'"
        hint = "Write it as {path: body.action, value: opened}."
        yield trigger.fault(Code.INVALID_VALUE, trigger.place(*keys), message, hint)
    elif test.path:
        yield from _check_request_path(trigger, (*keys, "path"), test.path)


def _check_request_path(trigger: Trigger, keys: KeyPath, path: str) -> Iterator[Diagnostic]:
    if not _REQUEST_PATH.fullmatch(path):
        hint = "Start it with 'body.', or write 'headers.' and the name in lower case."
        message = f"'{path}' is not a path into the request"
        yield trigger.fault(Code.INVALID_VALUE, trigger.place(*keys), message, hint)


def _check_params(workflow: Analysed, trigger: Part[TriggerDocument]) -> Iterator[Diagnostic]:
    params, mapped = workflow.outputs.params, trigger.fields.params_map
    filled = with_defaults(workflow.sound_schema("params_schema"), {})
    meant, required = set(mapped), [name for name in params.required if name not in filled]
    for name in mapped:
        place, guess = trigger.place("params_map", name, on_key=True), nearest(name, params.names)
        hint = "Declare it in 'params_schema', or remove it."
        if params.member(name) is None:
            meant.add(guess or name)
            message = f"'params_map' sets '{name}', which 'params_schema' does not allow"
            yield trigger.fault(Code.PARAMS_MAP_UNKNOWN_PARAM, place, message, hint, guess)
        elif name in params.names or name in required:
            continue
        elif guess in required and guess not in meant:
            meant.add(guess)
            message = f"'params_map' sets '{name}', but not the required param '{guess}'"
            yield trigger.fault(Code.PARAMS_MAP_REQUIRED_UNMAPPED, place, message, hint, guess)
        elif params.names and (guess or not params.admits_others):
            message = f"'params_map' sets '{name}', which 'params_schema' does not list"
            yield trigger.fault(Code.PARAMS_MAP_UNKNOWN_PARAM, place, message, hint, guess)
    for name in required:
        if name not in meant:
            yield trigger.fault(
                Code.PARAMS_MAP_REQUIRED_UNMAPPED,
                trigger.place("params_map", on_key=True),
                f"'params_map' does not set the required param '{name}', so no request can pass",
                f"Add '{name}' with its request path.",
            )
