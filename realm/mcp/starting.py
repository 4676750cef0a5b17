"""These tools start runs of registered workflows."""

from collections.abc import Sequence
from typing import Any

from realm.mcp import envelope
from realm.mcp.advancing import advanced
from realm.mcp.pages import MAX_REPLY_SIZE, size_of
from realm.mcp.tool import Caller, Tool, any_object, fields, list_of, one_of, text, undescribed
from realm.workflows import Workflow
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine import Idempotency, Started
from realm_runtime.engine.misspelt_params import known_params

_ROOM_FOR_MORE = 1000


def started_reply(
    caller: Caller, command: str, started: Started, *, advance: bool = True
) -> JsonObject:
    view = caller.engine.view(started.run_id, started.entries)
    verb = "already exists" if started.deduped else "created"
    happened = f"Run '{started.run_id}' {verb} for workflow '{view.plan.id}'."
    respond = advanced if advance and not started.deduped else envelope.about
    reply = respond(caller, command, view, happened)
    reply["warnings"] += started.warnings
    rerun = {"rerun_of": started.rerun_of} if started.rerun_of else {}
    return reply | {"deduped": started.deduped} | rerun


def start_run(
    caller: Caller,
    workflow_id: str,
    params: JsonObject | None = None,
    idempotency_key: str | None = None,
    **policies: Any,
) -> JsonObject:
    """Start a run of a registered workflow.

    Call get_workflow_protocol first to learn its params. Realm runs its own steps until one needs
    you; then follow next_actions until it is empty.
    """
    found = _prepared(caller, workflow_id, [idempotency_key], policies)
    key = Idempotency(idempotency_key, **policies) if idempotency_key else None
    started = caller.engine.start(found.plan, found.origin, params or {}, caller.actor, key)
    return started_reply(caller, "start_run", started)


def start_run_batch(
    caller: Caller,
    workflow_id: str,
    items: Sequence[JsonObject],
    max_items: int = 100,
    parent_run_id: str | None = None,
    **policies: Any,
) -> JsonObject:
    """Create several runs of one workflow, each as start_run would. No step is executed.

    If any item's params are invalid, none is created. Follow each run's own next_actions.
    """
    engine = caller.engine
    found = _prepared(caller, workflow_id, [it.get("idempotency_key") for it in items], policies)
    verdicts = (engine.judge_params(found.plan, item.get("params", {})) for item in items)
    if len(items) > max_items:
        raise RealmError(_too_large(len(items), max_items))
    if failures := [{"index": n, "reason": v.message} for n, v in enumerate(verdicts) if v]:
        raise RealmError(_bad_items(failures))
    reply: JsonObject = {"started": [], "failed": []}
    for index, item in enumerate(items):
        item = {"params": {}} | item
        try:
            key = item.get("idempotency_key")
            started = engine.start(
                found.plan,
                found.origin,
                item["params"],
                caller.actor,
                Idempotency(key, **policies) if key else None,
                parent_run_id,
            )
        except RealmError as error:
            why = {"error": error.diagnostic.message, "error_code": error.code}
            reply["failed"].append({"index": index, **item, **why})
        else:
            reply["started"].append(item | _batch_entry(caller, started))
    if size_of(reply) > MAX_REPLY_SIZE - _ROOM_FOR_MORE:  # The runs' ids matter most.
        kept = ("run_id", "idempotency_key", "deduped", "rerun_of", "run_phase", "terminal_reason")
        reply["warnings"] = list(
            dict.fromkeys(w for it in reply["started"] for w in it["warnings"])
        )
        reply["started"] = [{key: it[key] for key in kept if key in it} for it in reply["started"]]
        reply["hint"] = (
            "The runs are in the order of the items. get_run_state gives each one's step."
        )
    return reply


def _prepared(
    caller: Caller, workflow_id: str, keys: Sequence[str | None], policies: JsonObject
) -> Workflow:
    """Raises RealmError for what would refuse every one of these starts."""
    engine = caller.engine
    may_rerun = policies.get("on_terminal_match") in ("rerun", "rerun_if_failed")
    keys = [None] if may_rerun else keys
    found = caller.registered(workflow_id).checked_for(keys, engine.run_with_key)
    if stray := caller.set_aside and caller.set_aside.intersection(known_params(found.plan)):
        message = f"'{min(stray)}' is a param of the workflow, and would be ignored where it is."
        raise RealmError(Diagnostic(Code.VALIDATION_ARGUMENTS, message, "Put it inside 'params'."))
    engine.preflight(found.plan, found.origin)
    return found


def _batch_entry(caller: Caller, started: Started) -> JsonObject:
    whole = started_reply(caller, "start_run_batch", started, advance=False)
    kept = (
        "run_id",
        "deduped",
        "rerun_of",
        "run_phase",
        "warnings",
        "next_actions",
        "context_hint",
    )
    ending = caller.view(started.run_id).ending
    ended = {"terminal_reason": ending.reason} if ending else {}
    return {key: whole[key] for key in kept if key in whole} | ended


def _too_large(count: int, max_items: int) -> Diagnostic:
    return Diagnostic(
        Code.VALIDATION_BATCH_TOO_LARGE,
        f"The batch has {count} items, and max_items is {max_items}. No run was created.",
        "Send fewer, or raise max_items.",
        details={"count": count, "max_items": max_items},
    )


def _bad_items(failures: list[JsonObject]) -> Diagnostic:
    return Diagnostic(
        Code.VALIDATION_BATCH_ITEMS,
        f"The params of {len(failures)} item(s) are invalid. No run was created.",
        "Correct the items that error_details lists, and send the batch again.",
        details={"failures": failures},
    )


_WORKFLOW = {"workflow_id": text("An id from list_workflows.")}
_RUN_FIELDS = {
    "params": any_object("The run's params. They must fit the workflow's params_schema."),
    "idempotency_key": text("A start with a key that a run already has returns that run."),
}
_POLICIES = {
    "on_live_match": one_of(
        "If the key's run is open: return it (the default), or refuse.", "use_existing", "fail"
    ),
    "on_terminal_match": one_of(
        "If the key's run has ended: return it (the default), refuse, start a new one unless it "
        "completed, or always start a new one.",
        *("reuse", "reject", "rerun_if_failed", "rerun"),
    ),
}

TOOLS = (
    Tool(start_run, fields(_WORKFLOW, **_RUN_FIELDS, **_POLICIES)),
    Tool(
        start_run_batch,
        fields(
            _WORKFLOW
            | {"items": list_of("One entry for each run.", undescribed(fields(**_RUN_FIELDS)))},
            max_items={"type": "integer", "description": "Refuse a larger batch. Default 100."},
            parent_run_id=text("The run that asks for these."),
            **{name: undescribed(policy) for name, policy in _POLICIES.items()},
        ),
    ),
)
