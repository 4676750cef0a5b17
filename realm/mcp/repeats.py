"""Finds what an assistant has said or been told already, so that a reply does not repeat it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from os.path import commonprefix

from realm.mcp.tool import Caller
from realm.records.next_actions import is_of_element
from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, compact
from realm_runtime.views import RunView, Work

_SHORTEST_ECHO = 80
_MOST_PARTS_SOUGHT = 500
_FENCE = re.compile(r"</?data-[0-9a-f]{20}>")


def new_in_prompt(caller: Caller, run: RunView, work: Work, prompt: str) -> Json:
    """Returns the prompt less the workflow's task, if that was just told, and less own answers."""
    if (task := run.about_the_task(work)) in _tasks_told(run, caller.answered):
        prompt = prompt.replace(task, "", 1)
    if not caller.knows_its_answers:
        return prompt
    return without_echo(prompt, run.answers_of(caller.actor, work))


def _tasks_told(run: RunView, answered: tuple[str, ...]) -> Iterator[str]:
    for work in map(Work.parse, answered):
        with suppress(KeyError):
            if run.plan.steps[work.step].prompt is None:
                yield run.about_the_task(work)


def answered_like(caller: Caller, run: RunView, work: Work) -> Work | None:
    """Returns the element that this call answered last, if it is like this one."""
    if not (caller.answered and is_of_element(run, work)):
        return None
    last = next((each.work for each in reversed(run.settled) if each.name in caller.answered), None)
    return last if last and is_like(run, work, last) else None


def is_like(run: RunView, work: Work, other: Work) -> bool:
    """Says whether both are elements of one step, whose prompts differ only by their items."""
    if not (is_of_element(run, work) and unnumbered(work.step) == unnumbered(other.step)):
        return False
    prompt, others = run.prompt(work), run.prompt(other)
    if isinstance(prompt, Diagnostic) or isinstance(others, Diagnostic):
        return False
    one, two = _FENCE.sub("", prompt.text), _FENCE.sub("", others.text)
    # What they share may hold an index by chance, so only what is near a difference is looked at.
    margin = max(len(form) for each in (work, other) for form in _forms(run.item(each))) + 10
    start = max(0, len(commonprefix([one, two])) - margin)  # noqa: RUF071
    end = max(0, len(commonprefix([one[start:][::-1], two[start:][::-1]])) - margin)  # noqa: RUF071
    one, two = (text[start : len(text) - end] for text in (one, two))
    return _outline(run, work, one) == _outline(run, other, two)


def _outline(run: RunView, work: Work, prompt: str) -> str:
    """Returns the prompt with a name in the place of its index and of each part of its item."""
    names = {str(index): "index" for index in re.findall(r"\[(\d+)]", str(work))[-1:]}
    for path, part in islice(_parts(run.item(work), "item"), _MOST_PARTS_SOUGHT):
        names = dict.fromkeys(filter(None, _forms(part)), path) | names
    sought = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{sought})(?!\w)", lambda it: f"\0{names[it[0]]}\0", prompt)


def without_echo(value: Json, answers: Mapping[str, Json]) -> Json:
    """Returns the value with a short note in the place of each answer, or long part of one."""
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
