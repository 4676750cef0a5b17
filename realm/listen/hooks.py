"""One workflow's `trigger`, or one of its `events`, applied to a request."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from realm.listen.auth import standard_key
from realm.web.guards import Refusal
from realm.workflows import Workflow
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.documents.trigger import (
    AuthDocument,
    DedupDocument,
    EventDocument,
    TestDocument,
    TriggerDocument,
)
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
    trigger: TriggerDocument | EventDocument
    auth: AuthDocument
    secret: str = field(repr=False)
    redactor: Redactor
    """Hides the secret, which a request may carry, in what is taken for the record."""
    event: str | None = None

    @property
    def path(self) -> str:
        return self.trigger.path or "/".join(
            filter(None, (f"/{self.workflow.plan.id}", self.event))
        )

    @property
    def params_map(self) -> dict[str, str]:
        return self.trigger.params_map if isinstance(self.trigger, TriggerDocument) else {}

    def is_wanted(self, request: JsonObject) -> bool:
        wanted = self.trigger.filter
        return wanted is None or all(_passes(test, request) for test in wanted.all or [wanted])

    def delivery(self, request: JsonObject) -> Idempotency | None:
        stated = self.trigger.dedup
        dedup = _USUAL_DEDUP.get(self.auth.mode) if stated is None else stated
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
        if self.auth.mode == "none":
            effect = "send its event" if self.event else "start a run"
            yield f"{self.path} has 'mode: none', so anyone who reaches it can {effect}"
        if self.auth.mode == "github" and "body" in self.params_map.values():
            yield (
                f"{self.path} takes the whole body as a param, so an event over "
                f"{MAX_VALUE_BYTES // MIB} MiB is refused and lost. "
                "Have 'params_map' take only what the run needs"
            )

    def keyed_data(self, request: JsonObject) -> tuple[Json, Json, list[str]]:
        """Give an event's key and data, and the secret's variable if it was taken out."""
        assert isinstance(self.trigger, EventDocument) and self.trigger.key_from
        if (key := lookup(request, self.trigger.key_from.split("."))) is MISSING:
            raise Refusal(400, f"The request has no key at {self.trigger.key_from}.")
        data = self.redactor.value(_storable(request["body"], "The event's data"))
        return key, data, [] if data == request["body"] else [self.auth.secret_from or ""]

    def params(self, request: JsonObject) -> tuple[JsonObject, list[str]]:
        """With the name of the secret's variable, if it was taken out of them."""
        found = {name: lookup(request, path.split(".")) for name, path in self.params_map.items()}
        present = {name: value for name, value in found.items() if value is not MISSING}
        _storable(present, "The run's params", " Have 'params_map' take only what the run needs.")
        params = {name: self.redactor.value(value) for name, value in present.items()}
        return params, [] if params == present else [self.auth.secret_from or ""]


def mounted(workflows: Sequence[Workflow], projects: Projects) -> dict[str, Hook]:
    """By path. Raises RealmError with all that stops them from being served."""
    hooks: list[Hook] = []
    faults: list[Diagnostic] = []
    by_id: dict[str, Workflow] = {}
    for workflow in workflows:
        for hook in _hooks_of(workflow, projects):
            faults += (Diagnostic(Code.TRIGGER_UNUSABLE, *fault) for fault in _faults(hook, hooks))
            hooks.append(hook)
        if (first := by_id.setdefault(workflow.plan.id, workflow)) is not workflow:
            folders = f"{first.origin.folder} and {workflow.origin.folder}"
            message = f"Two workflows have the id '{workflow.plan.id}', in {folders}."
            hint = "Give each its own, or name only one."
            faults.append(Diagnostic(Code.TRIGGER_UNUSABLE, message, hint))
    if not workflows:
        hint = "Add a webhook, a schedule or a 'wait_for', or name a workflow that has one."
        faults.append(Diagnostic(Code.TRIGGER_UNUSABLE, "No workflow has a 'trigger'.", hint))
    if faults:
        raise RealmError(*faults)
    return {unquote(hook.path): hook for hook in hooks}


def _hooks_of(workflow: Workflow, projects: Projects) -> Iterator[Hook]:
    plan, values = workflow.plan, projects.of(workflow.origin).variables.values
    found: dict[str | None, TriggerDocument | EventDocument] = {}
    if plan.has_webhook:
        found[None] = TriggerDocument.model_validate(thaw(plan.trigger))
    found |= {name: EventDocument.model_validate(thaw(it)) for name, it in plan.events.items()}
    for event, settings in found.items():
        assert settings.auth
        secret = values.get(variable := settings.auth.secret_from or "", "")
        yield Hook(
            workflow, settings, settings.auth, secret, Redactor({}, {variable: secret}), event
        )


def _faults(hook: Hook, others: Iterable[Hook]) -> Iterator[tuple[str, str]]:
    """Each as its message and its hint."""
    name, variable = hook.workflow.plan.id, hook.auth.secret_from
    whose = f"the secret of its event '{hook.event}'" if hook.event else "its trigger's secret"
    if variable and not hook.secret.strip():
        message = f"Workflow '{name}': {whose}, {variable}, is not set."
        yield message, "Set it where the listener runs, or in the project's .env."
    elif hook.auth.mode == "standard_webhooks" and not standard_key(hook.secret):
        message = f"Workflow '{name}': {whose}, {variable}, is not base64."
        yield message, "Set it to the sender's signing secret, 'whsec_…'."
    if {"?", "#"} & set(hook.path):
        message = f"Workflow '{name}': no request can have the path {hook.path}."
        yield message, "Give its trigger a 'path' without '?' and '#'."
    if misspelt := misspelt_params(hook.workflow.plan, dict(hook.params_map)):
        yield misspelt.message, f"Correct the name in its trigger's 'params_map'. {misspelt.hint}"
    for other in others:
        is_namesake = other.workflow is not hook.workflow and other.workflow.plan.id == name
        if not is_namesake and unquote(other.path) == unquote(hook.path):
            message = (
                f"Workflows '{other.workflow.plan.id}' and '{name}' share the path {hook.path}."
            )
            yield message, "Give each trigger and each event its own 'path'."


def _storable(value: Json, what: str, hint: str = "") -> Json:
    if why := why_unstorable(value):
        raise Refusal(400, f"{what} cannot be used: {why}.{hint}")
    return value


def _passes(test: TestDocument, request: JsonObject) -> bool:
    found = lookup(request, (test.path or f"headers.{(test.header or '').lower()}").split("."))
    if found is MISSING or isinstance(found, dict | list) or why_unstorable(found):
        return False
    return as_text(found) in ([test.value] if isinstance(test.value, str) else test.value or [])
