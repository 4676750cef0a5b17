"""One workflow's `trigger`, applied to a request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qs

from realm.web.guards import Refusal
from realm.workflows import Workflow
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.documents.trigger import TestDocument, TriggerDocument
from realm_grammar.expressions import MISSING, DottedNames, lookup
from realm_grammar.templates.text import as_text
from realm_grammar.values import Json, JsonObject, parse_json, thaw

_CODE = "TRIGGER_UNUSABLE"


@dataclass(frozen=True, slots=True)
class Hook:
    workflow: Workflow
    trigger: TriggerDocument
    secret: str = field(repr=False)

    def is_wanted(self, request: JsonObject) -> bool:
        wanted = self.trigger.filter
        return wanted is None or all(_passes(test, request) for test in wanted.all or [wanted])

    def delivery_id(self, request: JsonObject) -> str | None:
        if (dedup := self.trigger.dedup) is None:
            return None
        found = lookup(request, dedup.id_from.split("."))
        if found not in (MISSING, None, ""):
            return as_text(found)
        if dedup.on_missing_id == "reject":
            raise Refusal(400, f"The request has no id at {dedup.id_from}.")
        return None

    def params(self, request: JsonObject) -> JsonObject:
        found = {
            name: lookup(request, path.split(".")) for name, path in self.trigger.params_map.items()
        }
        return {name: value for name, value in found.items() if value is not MISSING}


def mounted(workflows: Sequence[Workflow], environ: Mapping[str, str]) -> dict[str, Hook]:
    """By path. Raises RealmError with all that stops them from being served."""
    hooks: dict[str, Hook] = {}
    faults = []
    for workflow in (workflow for workflow in workflows if workflow.plan.trigger):
        name, trigger = (
            workflow.plan.id,
            TriggerDocument.model_validate(thaw(workflow.plan.trigger)),
        )
        path, variable = trigger.path or f"/{name}", trigger.auth.secret_from
        if variable and not environ.get(variable):
            message = f"Workflow '{name}': its trigger's secret, {variable}, is not set."
            faults.append(Diagnostic(_CODE, message, "Set it where the listener runs."))
        if path in hooks or any(hook.workflow.plan.id == name for hook in hooks.values()):
            message = f"Workflow '{name}' has the id or the path ({path}) of another."
            faults.append(Diagnostic(_CODE, message, "Give each its own."))
        hooks[path] = Hook(workflow, trigger, environ.get(variable or "", ""))
    if not hooks:
        faults.append(Diagnostic(_CODE, "No workflow has a 'trigger'.", "Name one that has."))
    if faults:
        raise RealmError(*faults)
    return hooks


def request_data(headers: Mapping[str, str], body: bytes) -> JsonObject:
    """What `body.…` and `headers.…` read."""
    try:
        text = body.decode("utf-8-sig")
        # GitHub can send its JSON as the field `payload` of a form.
        is_form = text.startswith("payload=")
        value: Json = parse_json(parse_qs(text)["payload"][0] if is_form else text or "{}")
    except (ValueError, KeyError) as error:
        raise Refusal(400, f"The body is not JSON: {error}") from None
    return {"body": value, "headers": DottedNames(headers)}


def _passes(test: TestDocument, request: JsonObject) -> bool:
    found = lookup(request, (test.path or f"headers.{(test.header or '').lower()}").split("."))
    values = [test.value] if isinstance(test.value, str) else test.value or []
    return found is not MISSING and as_text(found) in values
