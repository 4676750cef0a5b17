"""A run's record as text for people."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from textwrap import indent

from realm.text.advice import next_commands
from realm.text.forms import described
from realm.text.plain import counted, duration, one_line, some_of, visible
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime import views
from realm_runtime.system import clock
from realm_runtime.views.history import about_reuse

_SUMMARY_WIDTH = 120
_MOST_FAILED = 100
_MOST_NAMED = 200
_SOURCES = {"stated": "as stated", "ambient": "from REALM_OPERATOR", "derived": "from the OS user"}
_NAMED_IN_RULES = ("allowedValue", "additionalProperty", "unevaluatedProperty")
_MARKS = {"completed": "  ✓", "failed": "  ✗", "aborted": "  ✗"}


def record_lines(run: views.RunView, drift: dict[str, str], verbose: bool) -> Iterator[str]:
    def is_shown(work: views.Work) -> bool:
        return verbose or not run.long_list_around(work)

    yield from _overview(run, is_shown)
    yield from () if verbose else _long_lists(run)
    yield from (f"Code: {path}  {verdict}" for path, verdict in drift.items())
    yield from map(move_text, next_commands(run))
    yield f"\nEvidence ({counted(len(run.evidence.finished), 'attempt')}):"
    for number, attempt in enumerate(run.evidence.finished, 1):
        if not is_shown(attempt.work):
            continue
        status: str | None = attempt.status
        if (gate := attempt.gate) and gate.choice and (gate.tool or not gate.goes_on):
            status = gate.choice if gate.tool else "refused"
        yield (
            f"\n  {number}. {attempt.work!s:<22} {status:<9} "
            f"{attempt.duration_ms}ms   hash: {attempt.output_hash[:8]}"
        )
        yield from (indent(line, " " * 5) for line in _attempt(run, attempt, verbose))
    for attempt in (each for each in run.evidence.unfinished if is_shown(each.work)):
        yield f"\n  -  {attempt.work!s:<22} unfinished"
        yield from (indent(line, " " * 5) for line in _activity(attempt, verbose))


def list_text(long: views.ListView) -> str:
    failed = f", {long.failed:,} failed" if long.failed else ""
    return f"{long.name}: {long.settled:,} of {long.total:,} elements done{failed}"


def _long_lists(run: views.RunView) -> Iterator[str]:
    failed: dict[views.ListView, list[views.StepView]] = {}
    for each in (each for each in run.steps if each.is_element):
        if long := run.long_list_around(each.work):
            failed.setdefault(long, []).extend(
                [each] if each.error and each.work.step == long.name else []
            )
    for long, elements in failed.items():
        yield f"List: {list_text(long)}. For each one's record, add --verbose."
        for each in elements[:_MOST_FAILED]:
            assert each.error
            item = _summary(run.item(each.work), _SUMMARY_WIDTH // 2)
            yield f"  {each.name} {item}: {each.error.code}: {one_line(each.error.message, 200)}"
        if elements[_MOST_FAILED:]:
            yield f"  and {len(elements) - _MOST_FAILED:,} more"


def describe_cost(cost: views.Spending) -> str:
    price = f"${cost.priced_usd:.4f}"
    if cost.unpriced_requests:
        price = f"at least {price}, the rest unknown" if cost.priced_usd else "unknown"
    tokens = f"{cost.input_tokens:,} tokens in, {cost.output_tokens:,} out"
    if cost.uncounted_requests == cost.requests:
        tokens = "tokens not reported"
    return f"{price} ({counted(cost.requests, 'model request')}; {tokens})"


def short_cost(cost: JsonObject) -> str:
    known = f"${cost['priced_usd']:.4f}"
    if not cost["unpriced_requests"]:
        return known
    return f"{known} + unknown" if cost["priced_usd"] else "unknown"


def broken_rules(refusal: views.Refusal) -> str:
    return "; ".join(map(_broken_rule, refusal.violations))


def _broken_rule(violation: JsonObject) -> str:
    params = violation.get("params", {})
    named = [*params.get("allowedValues", ()), *(params[k] for k in _NAMED_IN_RULES if k in params)]
    rule = f"{violation['instancePath']} {violation['message']}".strip()
    return f"{rule}: {', '.join(map(compact, named))}" if named else rule


def describe_expiry(gate: views.GateView) -> str:
    """Say what happens at the gate's deadline."""
    if gate.settings.on_expiry == "settle_default":
        return f"it takes the answer '{gate.settings.default_choice}'"
    return "the run is aborted" if gate.settings.on_expiry else "it can still be answered"


def describe_closing(closing: views.Closing) -> str:
    if closing.actor:
        return f"{_who(closing.actor)} answered '{closing.choice}'."
    if closing.cause == "run_ended":
        return "The run ended before anyone answered."
    outcome = f"took its default '{closing.choice}'" if closing.choice else "aborted the run"
    return f"Nobody answered in time. It expired, and {outcome}."


def describe_effect(gate: views.GateView, effect: views.Effect) -> str:
    if gate.is_question:
        was_told = effect.status == "done"
        return f"The answer has {'' if was_told else 'not '}reached the model."
    subject = f"The call of {gate.call.tool}" if gate.call else f"The step '{gate.name}'"
    verb = "made" if gate.call else "run"
    said = {
        "not_yet": f"has not been {verb} yet",
        "under_way": "is under way",
        "done": f"has been {verb}",
        "failed": "failed",
        "in_doubt": "has no result, and may have taken effect",
        "begun": "was begun, has not finished, and may have taken effect",
        "reused": "was not run again, as an earlier run had done it",
        "never": f"was not {verb}",
    }
    return f"{subject} {said[effect.status]}. {effect.error}".rstrip()


def describe_label(key: str, params: str, outputs: str) -> str:
    given = "; ".join(filter(None, (key and f"key {key}", params)))
    return one_line(f"{given} → {outputs}".strip() if outputs else given)


def describe_failure(step: views.StepView) -> str:
    assert step.error
    return f"Step '{step.name}' failed: {step.error.message}"


def describe_actor(actor: views.Actor) -> str:
    return f"{_who(actor)} ({_SOURCES[actor['by_source']]}, via {actor['channel']})"


def _who(actor: views.Actor) -> str:
    name = actor.get("assistant")
    return f"an assistant, {one_line(name)}, as {actor['by']}" if name else actor["by"]


def describe_note(note: JsonObject) -> str:
    return f"{note['event']} {compact(note['data'])}" if note.get("data") else str(note["event"])


def describe_change(change: JsonObject) -> str:
    step = f"step '{change['step']}'" if "step" in change else "the plan"
    step += f" ({change['state']})" if "state" in change else ""
    what = step if change["what"] == "step" else f"the {change['what']} of {step}"
    return (
        f"{change['change']} {what}: {' → '.join(change[k] for k in ('was', 'now') if k in change)}"
    )


def move_text(move: views.NextMove) -> str:
    return f"{move.purpose}:\n  {move.command}" + (f"\n  ({move.warning})" if move.warning else "")


def question(gate: views.GateView) -> str:
    """With all that the answer lets through, unless the message has shown that."""
    parts = [gate.message] if gate.message else []
    is_call = gate.call and not gate.is_question
    if is_call or not gate.message or not _is_said(gate.output, gate.message):
        parts.append(gate.shown_output)
    if gate.call and gate.call.words.strip():
        parts.append(f"The model wrote beside it: {one_line(gate.call.words, 2000)}")
    if gate.call and gate.call.earlier:
        calls = (
            f"{call.tool} {compact(call.args)}{_how_it_went(call)}" for call in gate.call.earlier
        )
        parts.append("\n  ".join(["Its calls so far:", *(one_line(call, 400) for call in calls)]))
    return visible("\n".join(part.rstrip() for part in parts))


def _is_said(value: Json, text: str) -> bool:
    if isinstance(value, dict | list):
        return all(
            _is_said(item, text) for item in (value.values() if isinstance(value, dict) else value)
        )
    said = value.strip() if isinstance(value, str) else compact(value)
    return said in text and bool(re.search(rf"(?<!\w){re.escape(said)}(?!\w|\.\d)", text))


def _how_it_went(call: views.ToolUse) -> str:
    if call.is_refused:
        return " (not made)"
    if call.error and call.result is None:
        return " (no result: it may have taken effect)"
    return " (failed)" if call.error else ""


def gate_text(gate: views.GateView) -> str:
    lines = [f"⏸ Gate at '{gate.name}': {gate.gate_id}"]
    lines.append(_quoted(question(gate)))
    facts = {
        "For": gate.settings.owner,
        "Expires": gate.expires_at
        and f"{clock.to_text(gate.expires_at)}; then {describe_expiry(gate)}",
    }
    forms = gate.settings.data_schemas
    facts |= {f"Data for '{choice}'": described(schema) for choice, schema in forms.items()}
    lines += (f"  {label}: {fact}" for label, fact in facts.items() if fact)
    return "\n".join([*lines, "  To answer:", *(f"    {command}" for command in gate.commands)])


def _overview(run: views.RunView, is_shown: Callable[[views.Work], bool]) -> Iterator[str]:
    yield f"Run: {run.run_id}"
    yield f"Workflow: {run.plan.id} ({run.start.plan_digest[:19]})"
    if where := [*filter(None, map(run.start.origin.get, ("name", "project")))]:
        files = (f", with {file}" for file in run.start.origin.get("env_files", ()))
        yield f"Project: {' in '.join(where)}{''.join(files)}"
    if run.plan.origin == "agent":
        yield f"Task: {one_line(run.plan.task, None)}"
    yield f"Phase: {run.phase}{_MARKS.get(run.phase, '')}"
    if run.ending:
        yield f"Cause: {one_line(run.ending.reason)}"
    yield f"Created: {clock.to_text(run.created_at)}\nUpdated: {clock.to_text(run.updated_at)}"
    if run.start.idempotency_key:
        yield f"Key: {one_line(run.start.idempotency_key)}"
    yield f"Params: {_summary(run.start.params)}"
    if run.cost.requests:
        yield f"Cost: {describe_cost(run.cost)}"
    if limits := run.last_drive and run.last_drive.limits:
        yield "Limits: " + " ".join(f"--{k.replace('_', '-')} {v}" for k, v in limits.items())
    refused = [each.name for each in run.refused]
    ends = [each for each in run.settled if is_shown(each.work)]
    shown = {each.name for each in ends}
    completed = (
        name for name in run.names_of("completed") if name in shown and name not in refused
    )
    yield f"Completed: {', '.join(completed) or '(none)'}"
    if refused:
        yield f"Refused: {some_of(refused, _MOST_NAMED)}"
    if failed := [name for name in run.names_of("failed") if name in shown] + run.failed_elements:
        yield f"Failed: {some_of(failed, _MOST_NAMED)}"
    if run.outputs:
        yield f"Outputs: {_summary(run.outputs, 20_000)}"
    for each in ends:
        if each.skip:
            yield f"Skipped: {each.name} ({each.skip.kind}: {one_line(each.skip.reason)})"
    for claim in run.claims:
        holder, since = describe_actor(claim.holder), clock.to_text(claim.since)
        stale = "; its process is gone" if claim.is_stale else ""
        yield f"In progress: {claim.work}, taken by {holder} at {since}{stale}"
        if claim.decisions:
            yield f"  It was given: {_summary(run.given_to(claim.work), 2000)}"
    if stopped := [str(work) for work in run.obstacles]:
        yield f"Stopped at: {some_of(stopped)}"
    if ready := [str(work) for work in (*run.ready, *run.owed) if work not in run.obstacles]:
        yield f"Ready: {some_of(ready)}"
    if run.plan.origin == "agent":
        yield from _course(run)
    yield from (_detour(each) for each in run.detours if not each.work or is_shown(each.work))
    yield from map(gate_text, run.gates)
    waits = (each for each in run.waits.values() if is_shown(each.work) and each.batch is None)
    batched = Counter(each.text for each in run.waits.values() if each.batch is not None)
    yield from (one_line(f"Waiting: {counted(n, 'request')}, {why}") for why, n in batched.items())
    yield from (one_line(f"Waiting: {each.name}, {each.text}") for each in waits)
    if run.undone:
        yield f"Undone: {some_of(run.undone)}"
    yield from (f"Warning: {one_line(warning['message'])}" for warning in run.warnings)
    listed = {move.command for move in next_commands(run)}
    for finding in (*run.findings(), *run.remarks):
        yield f"Health: {finding.kind}: {one_line(finding.reason)}"
        if finding.move and finding.move.command not in listed:
            yield f"  {finding.move.command}"


def _course(run: views.RunView) -> Iterator[str]:
    """Of an assistant's plan, which no file shows."""
    for step in run.steps:
        if not step.is_element and step.state not in ("completed", "failed"):
            yield f"Not done: {step.name}: {one_line(run.plan.steps[step.name].description)}"
    for number, revision in enumerate(run.start.revisions or (), 1):
        yield f"Revision {number}, of run {revision['run_id']}: {one_line(revision['reason'])}"
        yield from (f"  {one_line(describe_change(each), None)}" for each in revision["changes"])


def _detour(detour: views.Happening) -> str:
    by = detour.actor and detour.actor["by"]
    line = f"{detour.title}: {detour.work or 'the run'} at {clock.to_text(detour.at)} ({by})"
    return one_line(f"{line}: {detour.why}" if detour.why else line)


def _attempt(run: views.RunView, attempt: views.Attempt, verbose: bool) -> Iterator[str]:
    width, by = None if verbose else _SUMMARY_WIDTH, attempt.actor and describe_actor(attempt.actor)
    if gate := attempt.gate:
        yield f"Gate answer: {one_line(gate.choice or 'none')}, by {by or 'its expiry'}"
        if gate.tool:
            yield f"Call:   {one_line(gate.tool)} {_summary(attempt.given, None)}"
        if gate.note:
            yield f"Note:   {one_line(gate.note, width)}"
        if gate.data is not None:
            yield f"Data:   {_summary(gate.data, width)}"
        yield from _reported_calls(attempt, width)
        return
    if by:
        yield f"{'Settled by an operator' if attempt.settled_by_operator else 'Taken by'}: {by}"
    if attempt.lost_starts:
        yield f"Starts: {len(attempt.lost_starts) + 1}; the earlier ones ended without a result"
    for number, lost in enumerate(attempt.lost_starts if attempt.provider else (), 1):
        calls, cost = counted(len(lost.calls), "tool call"), describe_cost(lost.cost)
        yield f"  Start {number}: {calls}, {cost}"
    yield f"Input:  {_summary(attempt.given, width)}"
    yield f"Output: {_summary(attempt.output, width)}"
    if run.plan.steps[attempt.work.step].execution == "agent":
        yield from _for_supervisor(run, attempt, width)
    if error := attempt.error:
        yield f"Error:  {error.code}: {one_line(error.message)}"
        if "output" in error.details:
            yield f"Refused output: {_summary(error.details['output'], width)}"
    yield from (f"Warning: {one_line(remark)}" for remark in attempt.remarks)
    yield from _activity(attempt, verbose)


def _for_supervisor(run: views.RunView, attempt: views.Attempt, width: int | None) -> Iterator[str]:
    description = run.plan.steps[attempt.work.step].description
    if description and (run.plan.origin == "agent" or not attempt.provider):
        yield f"Step:   {one_line(description, width)}"
    if client := attempt.actor and attempt.actor.get("client"):
        yield f"Client: {one_line(client)}"
    if attempt.open_ms is not None and not attempt.provider:
        yield f"Open:   {duration(attempt.open_ms)}"
    if attempt.assurance:
        yield f"Proof:  {'checked by a command' if attempt.check else 'self-reported'}"
    if attempt.debug is not None:
        yield f"Note:   {_summary(attempt.debug, width)}"


def _activity(attempt: views.Attempt, verbose: bool) -> Iterator[str]:
    width = None if verbose else 2 * _SUMMARY_WIDTH
    for note in attempt.trace.get("trace") or attempt.notes:
        yield f"Note:   {one_line(describe_note(note), width)}"
    if attempt.reused:
        yield f"Reused: {about_reuse(attempt.reused)}"
    for file in attempt.attachments:
        yield f"File:   {one_line(file['name'])} ({file['type']}, {file['bytes']:,} bytes)"
    if attempt.provider == "script":
        yield "Model:  scripted turns; no model was called"
    elif attempt.provider:
        yield f"Model:  {one_line(attempt.model or '')} ({attempt.provider})"
        yield f"Cost:   {describe_cost(attempt.cost)}"
    yield from (f"Warning: {one_line(warning.message)}" for warning in attempt.prompt_warnings)
    if verbose and attempt.prompt is not None:
        yield f"Prompt:\n{_quoted(attempt.prompt)}"
    for refusal in attempt.refusals:
        yield f"Refused: {one_line(broken_rules(refusal))}"
        yield from (f"  Note: {one_line(describe_note(note), width)}" for note in refusal.notes)
        if verbose and refusal.check and refusal.check["output"]:
            yield _quoted(refusal.check["output"])
    if attempt.check:
        yield f"Check:  passed, with exit code {attempt.check['exit_code']}"
        if verbose and attempt.check["output"]:
            yield _quoted(attempt.check["output"])
    yield from _reported_calls(attempt, width)
    if attempt.calls:
        yield f"Tool calls ({len(attempt.calls)}):"
    for call in attempt.calls:
        if call.words.strip():
            yield f"  It wrote: {one_line(call.words, width)}"
        error = "" if call.error is None else f"  error: {one_line(call.error, width)}"
        yield f"  [{one_line(call.tool)}]  {call.duration_ms}ms{error}"
        if verbose:
            yield f"    args:   {compact(call.args)}"
            if call.result is not None:
                yield f"    result: {compact(call.result)}"


def _reported_calls(attempt: views.Attempt, width: int | None) -> Iterator[str]:
    if reported := attempt.reported_calls:
        client = one_line(reported[0].client)
        yield f"Own calls ({len(reported)}), as reported by its client, {client}:"
    for own in reported:
        failed = "  failed" if own.has_failed else ""
        yield f"  [{one_line(own.tool)}]  {_summary(own.args, width)}{failed}"


def _quoted(text: str) -> str:
    return indent(text.rstrip(), "  | ", lambda _: True)


def _summary(value: Json, width: int | None = _SUMMARY_WIDTH) -> str:
    return one_line(compact(value), width)
