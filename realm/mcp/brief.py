"""`--replies brief`: leaves out of a reply what its caller has said or been told already."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from realm.mcp.tool import Caller
from realm.records.next_actions import is_of_element, offered
from realm_compiler.names import unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.views import RunView, Work

_MOST_NAMED = 20
_NAMED_AFTER_ONE_ANSWER = 5
_SHORTEST_ECHO = 80
_MOST_PARTS_SOUGHT = 500
_FENCE = re.compile(r"</?data-[0-9a-f]{20}>")


def ready_work(
    caller: Caller, run: RunView, in_full: Callable[[Work], JsonObject], knows_its_answers: bool
) -> tuple[list[JsonObject], JsonObject]:
    """One action, and the fields that name the rest."""
    count = len(caller.answered)
    most = _NAMED_AFTER_ONE_ANSWER if count == 1 else max(count - 1, _MOST_NAMED)
    if not (ready := offered(run, most + 1)):
        return [], {}
    refused = [work for work in run.ready if str(work) in caller.answered]
    asked = (work for work in run.ready if str(work) == caller.asked_for)
    first = refused[0] if refused else next(asked, ready[0]) if caller.asked_for else ready[0]
    action = in_full(first)
    del action["human_readable"], action["orientation"]
    if refused and first == ready[0]:
        action = {"instruction": action["instruction"]}
    elif "prompt" in action:
        if (task := run.about_the_task(first)) in _tasks_told(run, caller.answered):
            action["prompt"] = action["prompt"].replace(task, "", 1)
        if knows_its_answers:
            action["prompt"] = _without_echo(action["prompt"], run.answers_of(caller.actor, first))
        action = _as_item(run, first, action, caller.answered) or action
    rest = [work for work in ready if work != first][:most]
    if not rest:
        return [action], {}
    fields: JsonObject = {"also_ready": list(map(str, rest)), "ready_count": len(run.ready)}
    if count != 1 and (items := {str(w): run.item(w) for w in rest if _is_like(run, w, first)}):
        fields["items"] = items
    return [action], fields


def _tasks_told(run: RunView, answered: tuple[str, ...]) -> Iterator[str]:
    for work in map(Work.parse, answered):
        with suppress(KeyError):
            if run.plan.steps[work.step].prompt is None:
                yield run.about_the_task(work)


def _as_item(
    run: RunView, work: Work, action: JsonObject, answered: tuple[str, ...]
) -> JsonObject | None:
    done = (each.work for each in reversed(run.settled) if each.name in answered)
    if not (answered and is_of_element(run, work)) or "warnings" in action:
        return None
    if not ((earlier := next(done, None)) and _is_like(run, work, earlier)):
        return None
    short = {"instruction": action["instruction"], "same_as": str(earlier), "item": run.item(work)}
    return min(short, action, key=lambda each: len(compact(each)))


def _is_like(run: RunView, work: Work, other: Work) -> bool:
    """Whether both are elements of one step, whose prompts differ only by their items."""
    if not (is_of_element(run, work) and unnumbered(work.step) == unnumbered(other.step)):
        return False
    prompt, others = run.prompt(work), run.prompt(other)
    if isinstance(prompt, Diagnostic) or isinstance(others, Diagnostic):
        return False
    return _outline(run, work, prompt.text) == _outline(run, other, others.text)


def _outline(run: RunView, work: Work, prompt: str) -> str:
    """The prompt, with a name in the place of its index and of each part of its item."""
    names = {str(index): "index" for index in re.findall(r"\[(\d+)]", str(work))[-1:]}
    for path, part in islice(_parts(run.item(work), "item"), _MOST_PARTS_SOUGHT):
        names = dict.fromkeys(filter(None, _forms(part)), path) | names
    sought = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(
        rf"(?<!\w)(?:{sought})(?!\w)", lambda it: f"\0{names[it[0]]}\0", _FENCE.sub("", prompt)
    )


def trimmed(caller: Caller, tool: str, reply: JsonObject) -> JsonObject:
    """The last thing done to a reply, as a form must show its person all of a gate."""
    if "diagnostics" in reply:
        repeated = ("message", "details") if reply.get("errors") else ()
        reply["diagnostics"] = [
            {key: value for key, value in each.items() if key not in repeated}
            for each in reply["diagnostics"]
        ]
    if gates := reply.get("pending_gates"):
        names = ("gate_id", "step_name", "choices")
        reply["pending_gates"] = [{key: g[key] for key in names} for g in gates]
    if (gate := reply.get("gate")) and tool != "get_run_state":
        answers = caller.view(reply["run_id"]).answers_of(
            caller.actor, Work.parse(gate["step_name"])
        )
        shown = (key for key in ("preview", "display", "preview_text") if key in gate)
        reply["gate"] = gate | {key: _without_echo(gate[key], answers) for key in shown}
    if revisions := reply.get("revisions"):
        earlier = [{key: each[key] for key in ("run_id", "reason")} for each in revisions[:-1]]
        reply["revisions"] = [*earlier, revisions[-1]]
    for key in ("data", "evidence", "warnings", "errors"):
        if reply.get(key) in ([], {}):
            del reply[key]
    return reply


def _without_echo(value: Json, answers: Mapping[str, Json]) -> Json:
    for step, answer in answers.items():
        if not isinstance(value, str):
            value = _in_place_of(step, "") if answer and value == answer else value
            continue
        for path, part in islice(_parts(answer, ""), _MOST_PARTS_SOUGHT):
            for form in _forms(part) if part else ():
                if not path or len(form) >= _SHORTEST_ECHO:
                    value = value.replace(form, _in_place_of(step, path))
    return value


def _in_place_of(step: str, path: str) -> str:
    return f"[{f'{path[1:]} of ' * bool(path)}your answer to '{step}'; get_run_state has it]"


def _forms(value: Json) -> tuple[str, ...]:
    if isinstance(value, str):
        return value, compact(value)[1:-1]
    return json.dumps(value, indent=2, ensure_ascii=False), compact(value)


def _parts(value: Json, path: str) -> Iterator[tuple[str, Json]]:
    yield path, value
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(part, f"{path}.{key}")
