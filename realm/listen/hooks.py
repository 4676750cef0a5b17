"""One workflow's `trigger`, applied to a request."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from realm.listen.auth import standard_key
from realm.web.guards import Refusal
from realm.workflows import Workflow
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.documents.trigger import DedupDocument, TestDocument, TriggerDocument
from realm_grammar.evaluation.text import as_text
from realm_grammar.expressions import MISSING, lookup
from realm_grammar.limits import MAX_VALUE_BYTES, MIB
from realm_grammar.values import Json, JsonObject, thaw, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.engine import Idempotency
from realm_runtime.engine.misspelt_params import misspelt_params
from realm_runtime.projects import Projects
from realm_runtime.redaction import Redactor

# These senders give each delivery an id, which stays the same when they send it again.
_USUAL_DEDUP = {
    # GitHub signs only the body, but two events can have the same body, as two dispatches do.
    "github": DedupDocument(id_from="headers.x-github-delivery"),
    "stripe": DedupDocument(id_from="body.id"),
    "standard_webhooks": DedupDocument(id_from="headers.webhook-id"),
    # Slack's commands and interactions have no id, and are never sent again.
    "slack": DedupDocument(id_from="body.event_id", on_missing_id="skip"),
}


@dataclass(frozen=True, slots=True)
class Hook:
    workflow: Workflow
    trigger: TriggerDocument
    secret: str = field(repr=False)
    redactor: Redactor
    """Hides the secret, which a request may carry, in what is taken for the record."""

    @property
    def path(self) -> str:
        return self.trigger.path or f"/{self.workflow.plan.id}"

    def is_wanted(self, request: JsonObject) -> bool:
        wanted = self.trigger.filter
        return wanted is None or all(_passes(test, request) for test in wanted.all or [wanted])

    def delivery(self, request: JsonObject) -> Idempotency | None:
        stated = self.trigger.dedup
        dedup = _USUAL_DEDUP.get(self.trigger.auth.mode) if stated is None else stated
        if not dedup:
            return None
        found = lookup(request, dedup.id_from.split("."))
        # `true` or `{}` would make one delivery of all that follow it.
        if type(found) in (str, int, float) and found != "":
            key = self.redactor.text(as_text(_storable(found, "The delivery's id")))
            return Idempotency(key, is_delivery=True, ttl_minutes=dedup.ttl_minutes)
        if dedup.on_missing_id == "reject":
            raise Refusal(
                400,
                f"The request has no id at {dedup.id_from}. Send one, or give the trigger's "
                "'dedup' this 'id_from' and 'on_missing_id: skip'.",
            )
        return None

    def risks(self) -> Iterator[str]:
        if self.trigger.auth.mode == "none":
            yield f"{self.path} has 'mode: none', so anyone who reaches it can start a run"
        if self.trigger.auth.mode == "github" and "body" in self.trigger.params_map.values():
            yield (
                f"{self.path} takes the whole body as a param, so an event over "
                f"{MAX_VALUE_BYTES // MIB} MiB is refused and lost. "
                "Have 'params_map' take only what the run needs"
            )

    def params(self, request: JsonObject) -> tuple[JsonObject, list[str]]:
        """With the name of the secret's variable, if it was taken out of them."""
        found = {
            name: lookup(request, path.split(".")) for name, path in self.trigger.params_map.items()
        }
        present = {name: value for name, value in found.items() if value is not MISSING}
        _storable(present, "The run's params", " Have 'params_map' take only what the run needs.")
        params = {name: self.redactor.value(value) for name, value in present.items()}
        return params, [] if params == present else [self.trigger.auth.secret_from or ""]


def mounted(workflows: Sequence[Workflow], projects: Projects) -> dict[str, Hook]:
    """By path. Raises RealmError with all that stops them from being served."""
    hooks: list[Hook] = []
    faults: list[Diagnostic] = []
    for workflow in workflows:
        trigger = TriggerDocument.model_validate(thaw(workflow.plan.trigger))
        variable = trigger.auth.secret_from or ""
        secret = projects.of(workflow.origin).variables.values.get(variable, "")
        hook = Hook(workflow, trigger, secret, Redactor({}, {variable: secret}))
        faults += (Diagnostic(Code.TRIGGER_UNUSABLE, *fault) for fault in _faults(hook, hooks))
        hooks.append(hook)
    if not hooks:
        hint = "Add one, or name a workflow that has one."
        faults.append(Diagnostic(Code.TRIGGER_UNUSABLE, "No workflow has a 'trigger'.", hint))
    if faults:
        raise RealmError(*faults)
    return {unquote(hook.path): hook for hook in hooks}


def _faults(hook: Hook, others: Iterable[Hook]) -> Iterator[tuple[str, str]]:
    """Each as its message and its hint."""
    name, variable = hook.workflow.plan.id, hook.trigger.auth.secret_from
    if variable and not hook.secret.strip():
        message = f"Workflow '{name}': its trigger's secret, {variable}, is not set."
        yield message, "Set it where the listener runs, or in the project's .env."
    elif hook.trigger.auth.mode == "standard_webhooks" and not standard_key(hook.secret):
        message = f"Workflow '{name}': its trigger's secret, {variable}, is not base64."
        yield message, "Set it to the sender's signing secret, 'whsec_…'."
    if {"?", "#"} & set(hook.path):
        message = f"Workflow '{name}': no request can have the path {hook.path}."
        yield message, "Give its trigger a 'path' without '?' and '#'."
    if misspelt := misspelt_params(hook.workflow.plan, dict(hook.trigger.params_map)):
        yield misspelt.message, f"Correct the name in its trigger's 'params_map'. {misspelt.hint}"
    for other in others:
        if other.workflow.plan.id == name:
            folders = f"{other.workflow.origin.folder} and {hook.workflow.origin.folder}"
            message = f"Two workflows have the id '{name}', in {folders}."
            yield message, "Give each its own, or name only one."
        elif unquote(other.path) == unquote(hook.path):
            message = (
                f"Workflows '{other.workflow.plan.id}' and '{name}' share the path {hook.path}."
            )
            yield message, "Give each trigger its own 'path'."


def _storable(value: Json, what: str, hint: str = "") -> Json:
    if why := why_unstorable(value):
        raise Refusal(400, f"{what} cannot be used: {why}.{hint}")
    return value


def _passes(test: TestDocument, request: JsonObject) -> bool:
    found = lookup(request, (test.path or f"headers.{(test.header or '').lower()}").split("."))
    if found is MISSING or isinstance(found, dict | list) or why_unstorable(found):
        return False
    return as_text(found) in ([test.value] if isinstance(test.value, str) else test.value or [])
