"""A reply goes to the assistant's provider, so it is redacted as a prompt is."""

from contextlib import suppress

from realm.mcp.tool import Caller
from realm_compiler.files.origin import Origin
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject, compact, well_formed
from realm_runtime.redaction import Redactor

_OF_THE_PROTOCOL = {
    *("command", "run_id", "run_version", "run_phase", "workflow_id", "status"),
    *("error_code", "agent_action"),
}


def redacted(caller: Caller, reply: JsonObject) -> JsonObject:
    """Entries that are about runs of their own are each redacted by that run's project."""
    own = {key: reply[key] for key in ("runs", "started") if isinstance(reply.get(key), list)}
    if own:
        rest = redacted(caller, {key: it for key, it in reply.items() if key not in own})
        return reply | rest | {key: [redacted(caller, it) for it in own[key]] for key in own}
    redactor = _redactor(caller, reply)
    # One search of the whole text is far quicker than one for each value.
    if not redactor.names_in(well_formed(compact(reply))):
        return reply
    hidden = {key: redactor.value(it) for key, it in reply.items() if key not in _OF_THE_PROTOCOL}
    return type(reply)(reply | hidden)


def _redactor(caller: Caller, reply: JsonObject) -> Redactor:
    engine = caller.engine
    with suppress(RealmError), engine.read(engine.resolve(reply.get("run_id") or "")) as run:
        return engine.redactor_for(run)
    # Such a reply holds only what stands in workflows, or what its caller sent.
    return engine.projects.of(Origin()).redactor.beside(lambda: reply)
