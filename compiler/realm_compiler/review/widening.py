"""This module finds the changes to a step that let a run do more than it could."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from realm_compiler.program.plan import Step
from realm_compiler.program.settings import USUAL_SANDBOX, Gate, Sandbox
from realm_grammar.documents.steps import CALL_KEYS
from realm_grammar.values import JsonObject, compact
from realm_grammar.vocabulary import SANDBOX_TOOLS

_LIMITS = ("max_tool_calls", "max_items", "max_fan_out", "max_output_tokens")
_CONDITIONS = ("when", "preconditions", "abort_unless", "where")
_PROGRAMS = {"command", "check"}
_CALLS = (*CALL_KEYS, "operation", "service_method", "check")


def widenings(old: JsonObject | None, new: JsonObject | None) -> Iterator[str]:
    """Compare two contents of a step. A rule that is reworded may allow more, and so counts."""
    if new is None:
        kept = (key for key in ("gate", "abort_unless", "check") if key in (old or {}))
        yield from (f"its {'guard' if key == 'abort_unless' else key} is removed" for key in kept)
        return
    before = old or {}
    yield from (f"new tool {tool}" for tool in _only_in(new, before, "tools"))
    for key in (key for key in _CALLS if key in new and _differs(before, new, key)):
        what = " ".join(new[key]["argv"]) if key in ("command", "check") else new[key]
        if key in ("write", "http"):
            what = new[key].get("path") or f"{new[key]['method']} {new[key]['url']}"
        yield f"{'other' if key in before else 'new'} {key.replace('uses_', '')} {what}"
    yield from _sandbox_widened(before, new)
    if old is not None:
        yield from _loosened(old, new)
        yield from _rules_loosened(old, new)


def _loosened(old: JsonObject, new: JsonObject) -> Iterator[str]:
    yield from (
        f"its {key} is removed" for key in ("gate", "check") if key in old and key not in new
    )
    unprotected = _only_in(old.get("check", {}), new.get("check", {}), "protect")
    yield from (f"its check no longer protects {pattern}" for pattern in unprotected)
    if "gate" in old and "gate" in new:
        yield from _gate_loosened(Gate(**old["gate"]), Gate(**new["gate"]))
    if new.get("recovers") and not old.get("recovers"):
        yield "it makes a failure good"
    if new.get("on_item_failure") == "continue":
        if "on_item_failure" not in old:
            yield "it goes on past failed elements"
        elif "max_failures" in old and _tolerates_more(old, new):
            now = new.get("max_failures", "no limit")
            yield f"max_failures goes from {old['max_failures']} to {now}"
    default = new.get("gate", {}).get("default_choice")
    if default not in (None, old.get("gate", {}).get("default_choice")):
        yield f"its gate answers '{default}' by itself on expiry"
    for key in _CONDITIONS:
        yield from (f"{key} no longer has: {text}" for text in _only_in(old, new, key))
        if {"gate", "abort_unless"} & new.keys() and key == "when":
            yield from (f"it is now skipped unless: {text}" for text in _only_in(new, old, key))
    for key in _LIMITS:
        was, now = (each.get(key, Step.model_fields[key].default) for each in (old, new))
        if was and (now is None or now > was):
            yield f"{key} goes from {was} to {now or 'no limit'}"
    if new.get("repeat", {}).get("max", 1) > old.get("repeat", {}).get("max", 1):
        yield f"it may repeat {new['repeat']['max']} times"
    if "once_by" in old and _differs(old, new, "once_by"):
        yield "it may take elements that earlier runs took"
    if added := set(new.get("optional", ())).intersection(_counted(old)):
        yield f"it also runs if {', '.join(sorted(added))} was skipped"
    if "for_each" in new and "for_each" not in old:
        yield "it runs for each element of a list"
    if _differs(old, new, "trigger_rule") and "trigger_rule" in new:
        yield f"it may run under {new['trigger_rule']}"
    if dropped := _only_in(old, new, "depends_on"):
        yield f"it no longer waits for {', '.join(dropped)}"
    servers = {server["id"]: server for server in old.get("mcp_servers", ())}
    for server in new.get("mcp_servers", ()):
        was = servers.get(server["id"], server)
        yield from (f"its server '{was['id']}': {it}" for it in _sandbox_widened(was, server))
        if keys := [key for key in was | server if key != "sandbox" and _differs(was, server, key)]:
            yield f"its server '{server['id']}' has other settings: {', '.join(keys)}"
    if new.keys() & _CALLS:
        sent = (key for key in ("input_map", "config") if _differs(old, new, key))
        yield from (f"it acts with another {key}" for key in sent)
    if "attachments" in new and _differs(old, new, "attachments"):
        yield "it sends other files to its model"
    if new.get("allow_redacted") and not old.get("allow_redacted"):
        yield "it may send [REDACTED]"


def _sandbox_widened(old: JsonObject, new: JsonObject) -> Iterator[str]:
    """A command that gets its first sandbox can only do less, but a model's tools had one."""
    had_tools, has_tools = (set(it.get("built_in", ())) & {*SANDBOX_TOOLS} for it in (old, new))
    if "sandbox" in old and "sandbox" not in new and new.keys() & _PROGRAMS:
        yield "its sandbox is removed"
    is_first = "sandbox" not in old and old.keys() & _PROGRAMS and not (had_tools or has_tools)
    if is_first or not ("sandbox" in new or has_tools):
        return
    was, now = (Sandbox(**it["sandbox"]) if "sandbox" in it else USUAL_SANDBOX for it in (old, new))
    inner = (it for it in was.read if it not in now.folders and _lies_in(it, now.write))
    yield from (f"it can write {it}" for it in inner)
    yield from (f"it can write {it}" for it in now.write if it not in was.write)
    yield from (f"it can read {it}" for it in now.read if it not in was.folders)
    if was.network is not True and now.network:
        hosts = ["any host"] if now.network is True else now.network
        yield from (f"it can reach {it}" for it in hosts if it not in (was.network or ()))
    for key in ("memory_mb", "max_processes"):
        if getattr(now, key) > getattr(was, key):
            yield f"{key} goes from {getattr(was, key)} to {getattr(now, key)}"


def _lies_in(folder: str, others: Sequence[str]) -> bool:
    return any(map(PurePosixPath(folder).is_relative_to, others))


def _gate_loosened(old: Gate, new: Gate) -> Iterator[str]:
    for choice in new.choices:
        if not new.refuses(choice) and (old.refuses(choice) or choice not in old.choices):
            yield f"the run goes on after the choice '{choice}'"
    if old.before and not new.before:
        yield "its gate is asked after it has acted"


def _tolerates_more(old: JsonObject, new: JsonObject) -> bool:
    """A count and a share cannot be compared, so a change from one to the other counts."""
    was, now = old["max_failures"], new.get("max_failures")
    return type(was) is not type(now) or float(str(now).rstrip("%")) > float(str(was).rstrip("%"))


def _rules_loosened(old: JsonObject, new: JsonObject) -> Iterator[str]:
    rules = {rule["tool"]: rule for rule in new.get("tool_rules", ())}
    for was in (rule for rule in old.get("tool_rules", ()) if rule["tool"] in new.get("tools", ())):
        tool, now = was["tool"], rules.get(was["tool"], {})
        for name in was.get("bind", {}):
            if _differs(was["bind"], bound := now.get("bind", {}), name):
                how = f"now bound to {compact(bound[name])}" if name in bound else "not bound"
                yield f"{tool}: '{name}' is {how}"
        added = _only_in(now, was, "allow")
        instead = f" (it now has: {' and '.join(added)})" if added else ""
        for text in _only_in(was, now, "allow"):
            yield f"{tool}: allow no longer has: {text}{instead}"
        if "ask" in was and now.get("ask") not in (True, was["ask"]):
            yield f"{tool}: ask is {'now: ' + now['ask'] if 'ask' in now else 'removed'}"
        if "max_calls" in was and now.get("max_calls", float("inf")) > was["max_calls"]:
            most = now.get("max_calls", "no limit")
            yield f"{tool}: max_calls goes from {was['max_calls']} to {most}"


def _counted(step: JsonObject) -> set[str]:
    return set(step.get("depends_on", ())) - set(step.get("optional", ()))


def _only_in(one: JsonObject, other: JsonObject, key: str) -> list[str]:
    return [item for item in one.get(key, ()) if item not in other.get(key, ())]


def _differs(old: JsonObject, new: JsonObject, key: str) -> bool:
    return compact(old.get(key)) != compact(new.get(key))
