"""Which replies are an answer. In the tables, @ is the answer and % another."""

import json
import random

import pytest

from realm_runtime.models.conversation import ANSWER_TOOL, ModelTurn, ToolCall
from realm_runtime.workers.agent.answers import NoAnswer, answer_in

ANSWER = {"v": "done"}
GIVEN = [
    "@",
    "\ufeff \r\n@\r\n",
    "```json\n@\n```",
    "```JSON\r\n@\r\n```\r\n",
    "```\n@\n```",
    "~~~json\n@\n~~~",
    "````json\n@\n````",
    "```json @```",
    "```json\n@",
    "<thinking>\nFirst idea:\n```json\n%\n```\nNo.\n</thinking>\n@",
    "<think>I can't do this. <tool_call> {\"</think>@",
    "<think><reasoning>a</reasoning>\n%\n</think>\n<think></think>```json\n@\n```",
    '%\nor {"v": \n</think>\n\n@',
    "[THINK]%[/THINK]@",
    "<|channel|>analysis<|message|>%<|end|><|start|>assistant<|channel|>final<|message|>@<|return|>",
]
NOT_GIVEN = [
    "",
    "No.",
    "Das kann ich leider nicht beurteilen. Eine Antwort sähe so aus:\n```json\n@\n```",
    "判断できません。例:\n@",
    "I found no problems.\n@",
    "Answer: @",
    "@\nCe n'est qu'un exemple.",
    "```json\n@\n```\nSolo un ejemplo.",
    "```json\n%\n```\n```json\n@\n```",
    "```json\n%\n@\n```",
    "```python\n@\n```",
    "%\n@",
    "@}",
    "[@]",
    '{"summary": "The "retry" loop", "issues": [%, @]}',
    '{"summary": "Use:\n```json\n@\n```\n", "n": 1}',
    '{"summary": "a </think> b", "last":\n@',
    '{"issues": [\n@',
    json.dumps(json.dumps(ANSWER)),
    "<example>\n@\n</example>",
    "<think>\n@\n</think>",
    "<think>\n```json\n@\n```",
    "<think>a</think>No.<think>b</think>\n@",
    "@\n</think>",
    "@\n<think>No, wait",
    "<|channel|>analysis<|message|>\n@",
    "<tool_call>\n@\n</tool_call>",
    "[TOOL_CALLS]find[ARGS]@",
    '{"name": "fs__find", "arguments": @}',
    '```json\n{"name": "find", "parameters": {}}\n```',
    '{"tool": "fs:find", "args": {}}',
    '{"type": "tool_use", "id": "1", "name": "__realm_submit__", "input": @}',
    '{"tool_calls": [{"type": "function", "function": {"name": "find", "arguments": "{}"}}]}',
    '{"__realm_decline__": {"reason": "No file."}}',
]


def answer_to(text):
    return answer_in(ModelTurn(text), ["fs__find"])


def filled(form, answer='{"v": "done"}'):
    return form.replace("%", '{"v": "draft"}').replace("@", answer)


@pytest.mark.parametrize("form", GIVEN)
def test_an_object_that_is_given_is_taken(form):
    assert answer_to(filled(form)) == ANSWER


@pytest.mark.parametrize("form", NOT_GIVEN)
def test_any_other_goes_back(form):
    assert isinstance(answer_to(filled(form)), NoAnswer)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('```json\n{"a": 1,\n "b": "x "y""}\n```', "line 2, column 11: Expecting ',' delim"),
        ('{"a": "one\ntwo"}', "column 11: Invalid control character."),
        ('{"a": "one\ntwo"}', r"""near '{"a": "one\ntwo"}'"""),
        ('{"a": "x "}" y"}', "The fault is near"),
        ('{"a": "cut', "line 1, column 7: Unterminated string."),
        ('{"a": {"b": 1, "b": 2}}', "a key more than once"),
        ('{"a": NaN}', "not finite"),
        ('{"a": 1e999}', "near '1e999'"),
        ('[{"a": 1}]', "one JSON object and nothing else"),
        ('{"name": "find", "args": {}}', "no tool was called"),
        pytest.param('{"a":' * 100_000, "levels deep", id="deep"),
    ],
)  # fmt: skip
def test_the_model_is_told_why(text, why):
    refusal = answer_to(text)
    assert why in refusal.why + refusal.quote


def test_an_answer_may_look_like_a_call_of_what_is_no_tool():
    answer = {"name": "book_flight", "arguments": {}}
    assert answer_to(json.dumps(answer)) == answer


def test_the_answer_tool_comes_before_the_text():
    assert answer_in(ModelTurn("{}", (ToolCall("1", ANSWER_TOOL, ANSWER),))) == ANSWER


def test_two_different_calls_of_the_answer_tool_are_no_answer():
    calls = ToolCall("1", ANSWER_TOOL, ANSWER), ToolCall("2", ANSWER_TOOL, {"v": "draft"})
    assert isinstance(answer_in(ModelTurn("", calls)), NoAnswer)


def random_text(rng):
    return "".join(filled(rng.choice(GIVEN + NOT_GIVEN)) for _ in range(rng.randrange(3)))


def random_object(rng, depth=0):
    def value():
        match rng.randrange(4 if depth < 3 else 2):
            case 0:
                return random_text(rng)
            case 1:
                return rng.choice([None, True, 1, -0.5])
            case 2:
                return random_object(rng, depth + 1)
        return [random_object(rng, depth + 1) for _ in range(rng.randrange(3))]

    return {"v": value(), **{random_text(rng): value() for _ in range(rng.randrange(3))}}


def test_any_object_is_found_whole_and_no_damage_gives_a_part_of_it():
    rng = random.Random(14)
    for _ in range(1500):
        answer = random_object(rng)
        text = json.dumps(answer, indent=rng.choice([None, 0, 2]), ensure_ascii=False)
        form = rng.choice(GIVEN)
        assert answer_to(filled(form, text)) == answer, filled(form, text)

        at = rng.randrange(1, len(text))
        cut, added = text[:at], text[:at] + rng.choice('"\n,{}[]') + text[at:]
        damaged = rng.choice([cut, added, text[:at] + text[at + 1 :], text.replace("\\n", "\n")])
        reply = filled(rng.choice(["@", "```json\n@\n```", "<think>%</think>@"]), damaged)
        found = answer_to(reply)
        assert isinstance(found, NoAnswer) or [found] == whole(damaged), reply


def whole(text):
    try:
        return [json.loads(text)]
    except ValueError:
        return []
