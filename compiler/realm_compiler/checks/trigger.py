"""The `trigger` block: its keys fit its mode, and its params fit `params_schema`."""

import re
from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import Part
from realm_compiler.schemas import with_defaults
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.trigger import TestDocument, TriggerDocument
from realm_grammar.spelling import nearest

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

Trigger = Part[TriggerDocument]


def check_trigger(workflow: Analysed) -> Iterator[Diagnostic]:
    trigger = workflow.trigger
    if trigger is None:
        return
    fields = trigger.fields
    path = f"/{workflow.fields.id}" if fields.path is None else fields.path
    if not path.startswith("/") or path == "/health":
        message = f"The trigger's path is '{path}', but must start with '/' and not be /health"
        yield trigger.fault(Code.INVALID_VALUE, trigger.place("path"), message, "Set another.")
    if "auth" not in trigger.damaged:
        yield from _check_auth(trigger)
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
    for name, source in fields.params_map.items():
        yield from _check_request_path(trigger, ("params_map", name), source)
    if "params_map" not in trigger.damaged:
        yield from _check_params(workflow, trigger)


def _check_auth(trigger: Trigger) -> Iterator[Diagnostic]:
    auth = trigger.fields.auth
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


def _check_params(workflow: Analysed, trigger: Trigger) -> Iterator[Diagnostic]:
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
