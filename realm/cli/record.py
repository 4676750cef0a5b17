"""A run's record as text for people."""

from collections.abc import Iterator
from textwrap import indent

from realm.cli.stops import gate_text, move_text
from realm.cli.terminal import counted, one_line
from realm_grammar.values import Json, JsonObject, compact

_SUMMARY_WIDTH = 120
_SOURCES = {"stated": "as stated", "ambient": "from REALM_OPERATOR", "derived": "from the OS user"}
_MARKS = {"completed": "  ✓", "failed": "  ✗", "aborted": "  ✗"}


def record_lines(record: JsonObject, verbose: bool) -> Iterator[str]:
    yield from _overview(record)
    yield f"\nEvidence ({counted(len(record['evidence']), 'attempt')}):"
    for number, attempt in enumerate(record["evidence"], 1):
        yield (
            f"\n  {number}. {attempt['step_id']:<22} {attempt['status']:<9} "
            f"{attempt['duration_ms']}ms   hash: {attempt['evidence_hash'][:8]}"
        )
        yield from (indent(line, " " * 5) for line in _attempt(attempt, verbose))
    for attempt in record["unfinished"]:
        yield f"\n  -  {attempt['step_id']:<22} unfinished"
        yield from (indent(line, " " * 5) for line in _activity(attempt, verbose))


def describe_cost(cost: JsonObject) -> str:
    price = f"${cost['priced_usd']:.4f}"
    if cost["usd"] is None:
        price = f"at least {price}, the rest unknown" if cost["priced_usd"] else "unknown"
    tokens = f"{cost['input_tokens']:,} tokens in, {cost['output_tokens']:,} out"
    if cost["uncounted_requests"] == cost["requests"]:
        tokens = "tokens not reported"
    return f"{price} ({counted(cost['requests'], 'model request')}; {tokens})"


def broken_rules(refusal: JsonObject) -> str:
    return "; ".join(f"{e['instancePath']} {e['message']}".strip() for e in refusal["errors"])


def describe_actor(actor: JsonObject) -> str:
    return f"{actor['by']} ({_SOURCES[actor['by_source']]}, via {actor['channel']})"


def _overview(record: JsonObject) -> Iterator[str]:
    yield f"Run: {record['run_id']}"
    yield f"Workflow: {record['workflow_id']} ({record['plan_digest'][:19]})"
    yield f"Phase: {record['run_phase']}{_MARKS.get(record['run_phase'], '')}"
    if reason := record.get("terminal_reason"):
        yield f"Cause: {one_line(reason)}"
    yield f"Created: {record['created_at']}\nUpdated: {record['updated_at']}"
    yield f"Params: {_summary(record['params'])}"
    if record["cost"]["requests"]:
        yield f"Cost: {describe_cost(record['cost'])}"
    if limits := record["limits"]:
        yield "Limits: " + " ".join(f"--{k.replace('_', '-')} {v}" for k, v in limits.items())
    yield f"Completed: {', '.join(record['completed_steps']) or '(none)'}"
    if failed := record["failed_steps"] + record.get("failed_elements", []):
        yield f"Failed: {', '.join(failed)}"
    if record["outputs"]:
        yield f"Outputs: {_summary(record['outputs'], None)}"
    for step, why in record.get("skip_details", {}).items():
        yield f"Skipped: {step} ({why['kind']}: {one_line(why['reason'])})"
    for claim in record.get("step_claims", ()):
        stale = "; its driver is gone" if claim in record.get("stuck_claims", ()) else ""
        holder = describe_actor(claim["holder"])
        yield f"In progress: {claim['step']}, taken by {holder} at {claim['since']}{stale}"
    calls = (action["instruction"]["params"] for action in record["next_actions"])
    ready = [call["command"] for call in calls if "command" in call]
    if ready := ready + record.get("engine_runnable", []):
        yield f"Ready: {', '.join(ready)}"
    for failure in record.get("drive_failures", ()):
        yield f"Stopped: {failure['step']} at {failure['at']}: {one_line(failure['message'])}"
    for gate in record["pending_gates"]:
        yield gate_text(gate)
    yield from (f"Warning: {one_line(warning)}" for warning in record.get("warnings", ()))
    for finding in record.get("run_health", ()):
        yield f"Health: {finding['kind']}: {one_line(finding['reason'])}"
        if "command" in finding:
            yield f"  {finding['command']}"
    yield from (f"Code: {path}  {verdict}" for path, verdict in record.get("drift", {}).items())
    yield from (move_text(move) for move in record["next_moves"] if move["kind"] != "respond")


def _attempt(attempt: JsonObject, verbose: bool) -> Iterator[str]:
    width = None if verbose else _SUMMARY_WIDTH
    if attempt.get("kind") == "gate_response":
        by = describe_actor(attempt["driven_by"]) if "driven_by" in attempt else "its expiry"
        yield f"Gate answer: {one_line(attempt.get('choice', 'none'))}, by {by}"
        if "note" in attempt:
            yield f"Note:   {one_line(attempt['note'], width)}"
        return
    if attempt.get("settled_by_operator"):
        yield f"Settled by an operator: {describe_actor(attempt['driven_by'])}"
    elif "driven_by" in attempt:
        yield f"Taken by: {describe_actor(attempt['driven_by'])}"
    yield f"Input:  {_summary(attempt['input_summary'], width)}"
    yield f"Output: {_summary(attempt['output_summary'], width)}"
    if "error" in attempt:
        yield f"Error:  {attempt['error_code']}: {one_line(attempt['error'])}"
    if "warn" in attempt:
        yield f"Warning: {one_line(attempt['warn'])}"
    yield from _activity(attempt, verbose)


def _activity(attempt: JsonObject, verbose: bool) -> Iterator[str]:
    if attempt.get("scripted"):
        yield "Model:  scripted turns; no model was called"
    elif "cost" in attempt:
        yield f"Model:  {one_line(attempt['model'])} ({attempt['provider']})"
        yield f"Cost:   {describe_cost(attempt['cost'])}"
    for warning in attempt.get("diagnostics", ()):
        yield f"Warning: {one_line(warning['message'])}"
    if verbose and "prompt" in attempt:
        yield f"Prompt:\n{indent(attempt['prompt'].rstrip(), '  | ', lambda _: True)}"
    for refusal in attempt.get("refusals", ()):
        yield f"Refused: {one_line(broken_rules(refusal))}"
    if calls := attempt.get("tool_calls"):
        yield f"Tool calls ({len(calls)}):"
        for call in calls:
            yield from _tool_call(call, verbose)


def _tool_call(call: JsonObject, verbose: bool) -> Iterator[str]:
    label = ":".join(filter(None, (call["server_id"], call["tool"])))
    width = None if verbose else 2 * _SUMMARY_WIDTH
    error = f"  error: {one_line(call['error'], width)}" if "error" in call else ""
    yield f"  [{one_line(label)}]  {call['duration_ms']}ms{error}"
    if verbose:
        yield f"    args:   {compact(call['args'])}"
        if call["result"] is not None:
            yield f"    result: {compact(call['result'])}"


def _summary(value: Json, width: int | None = _SUMMARY_WIDTH) -> str:
    return one_line(compact(value), width)
