"""Which object of a reply is the answer, if any. In the tables, @ is the answer and % another."""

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
    "```json\n@```",
    "```json\n@",
    "`@`",
    "Here: ```json\n@\n``` and that is all.",
    "I read the file.\n\n```json\n@\n```\n\nTell me if you need more [1], or {anything} else.",
    "1. The result:\n   ```json\n   @\n   ```\n2. Done.",
    "```json\n@\n```\nNote that % would be wrong here.",
    "```json\n@\n```\nThe fault was a missing } in line 3.",
    "```json\n@\n```\nTo use it:\n```python\nx = %\n```",
    "```python\nx = {\n```\n```json\n@\n```",
    "I can't find any faults.\n```json\n@\n```",
    'I removed the `<think>` and `<tool_call>` tags, and the `{"a` too.\n```json\n@\n```',
    "I cannot approve this, and we don't have enough tests.\n```json\n@\n```",
    "This looks like a billing fault, or could be fraud.\n```json\n@\n```",
    "There are faults, such as a missing check (e.g. of size):\n```json\n@\n```",
    "I wrote a draft of the mail. It has not been sent.\n```json\n@\n```",
    "```json\n@\n```\nNot %.",
    "The answer, in the format of the schema:\n```json\n@\n```",
    "I looked at % and [the docs](x), with {{ name }}.\n\n@",
    "@\n\nThat is all.",
    "I am done.\n@\nThat is all.",
    "Here is my answer: @",
    "**Answer:** @.",
    "Here is my answer: `@`\nI hope that it helps.",
    "The answer is @",
    "Sure! @",
    "Voilà le verdict : @",
    "<answer>@</answer>",
    "<answer>\n```json\n@\n```\n</answer>",
    "Draft: % Final: @",
    '```json\n{"v": \n```\nThat was cut short.\n```json\n@\n```',
    "@\n@",
    "<thinking>\nFirst idea:\n```json\n%\n```\nNo.\n</thinking>\n@",
    "<think>I can't do this. <tool_call> {\"</think>@",
    "<think><reasoning>a</reasoning>\n%\n</think>\n@",
    '%\nor {"v": \n</think>\n\n@',
    "@\n<reflection>\n%\n</reflection>",
    "[THINK]%[/THINK]@",
    "<|channel|>analysis<|message|>%<|end|><|start|>assistant<|channel|>final<|message|>@<|return|>",
    "Here is what the invoice contains:\n```json\n@\n```",
    "The best category would be:\n```json\n@\n```",
    "Here is a draft:\n```json\n@\n```",
    'The customer wrote "I cannot complete the checkout", so this is a bug.\n```json\n@\n```',
    "The customer wrote 'I can't do this' twice.\n```json\n@\n```",
    "The mail:\n> I cannot help.\n\n```json\n@\n```",
    "She wrote “I must decline”.\n```json\n@\n```",
    "The page uses a <plan> element.\n```json\n@\n```",
    "It printed <function foo at 0x1>.\n```json\n@\n```",
    "Sorry for the wait. If you need more, ask:\n```json\n@\n```",
    "I cannot open the link, so I used the text.\n```json\n@\n```",
    "Here is the mail, with an example of the fault fixed:\n```json\n@\n```",
    "The row was:\n%\nMended:\n```json\n@\n```",
    "For example:\n```json\n%\n```\nMy answer:\n```json\n@\n```",
    "Here is the answer: @",
    "Sure!\n@",
    "The sum is 3.\nIt would fit the order.\n\n@",
    "Here is the result in JSON format:\n@",
    'The customer wrote "I cannot pay".\n@',
    "Based on the log:\n@",
    "%\nCorrected:\n@",
    '```json\n@\n```\nNote: {"port": 1}',
]
NOT_GIVEN = [
    "I cannot open the link, so I used the text. My answer: @",
    "First try:\n%\nThat is wrong. Again:\n@",
    "```json\n%\n```\nNo. Better:\n@",
    'The tool returned:\n```json\n{"rows": 3}\n```\nSo:\n```json\n@\n```',
    "I cannot determine the total from this invoice.\n\nA valid reply has this form:\n@",
    "I can't access that file. Once you share it I will return:\n@",
    "Sorry, no. Do not use this: @",
    "@\nwould be wrong here, because the tests fail.",
    "@\n\nis what a pass looks like.",
    "@\nThat is not my answer.",
    "I cannot verify this, so I will not be returning @.",
    "I refuse to pay this.\n```json\n@\n```",
    "This claim is a duplicate, so I am declining it.\n```json\n@\n```",
    "I'm sorry, but this violates policy and cannot be processed.\n```json\n@\n```",
    "Sorry, no.\n```json\n@\n```",
    "My apologies.\n@",
    "Once you share it I will return:\n@",
    "The file contains:\n@",
    "Reply in this format:\n@",
    "Here is the answer: @ unless the tests fail.",
    "I cannot determine the total from this invoice.\n```json\n@\n```",
    "I am unable to read it, so I have no total. The expected shape:\n```json\n@\n```",
    "Here is an example:\n```json\n@\n```",
    "Do not use this:\n```json\n@\n```",
    "I can't help with that, but here you are:\n```json\n@\n```",
    "Hm. <think>\n```json\n@\n```",
    "",
    "No.",
    '{"summary": "The "retry" loop", "issues": [%, @]}',
    '{"summary": "Two:\nsee", "issues": [\n%,\n@\n]}',
    '{"summary": "Use:\n```json\n@\n```\n", "n": 1}',
    '{"summary": "A 5" disk. Use:\n```json\n@\n```\n", "n": 1}',
    '{"summary": "a "}" b", "last":\n@',
    '{"summary": "a </think> b", "last":\n@',
    '{"issues": [\n@',
    "{'issues':\n@\n}",
    "{issues:\n@\n}",
    '"a": 1, "b":\n@\n}',
    "@}",
    '@,\n"more": 1}',
    "[@]",
    "[\n@\n]",
    "[1,\n@",
    "```json\n[@]\n```",
    "```json\n%\n@\n```",
    "%\n@",
    json.dumps(json.dumps(ANSWER)),
    "'@'",
    '"""\n@\n"""',
    "```python\n@\n```",
    "```js\nconst a =\n@",
    "```\nsend(\n@\n)\n```",
    "send(\n@\n)",
    "x = @",
    "function f() {\nreturn\n@\n}",
    "config: @\nother: 2",
    "> @",
    "<example>\n@\n</example>",
    "<think>\n@\n</think>",
    "<think>\n```json\n@\n```",
    "<Reasoning kind='x'>\n@\n</Reasoning>\nI have no idea.",
    "@\n</think>",
    "@\n<think>No, wait",
    "<|channel|>analysis<|message|>\n@",
    "<tool_call>\n@\n</tool_call>",
    "<tool_call>\n%\n</tool_call>\n@",
    '<function_calls><invoke name="a"><parameter name="b">\n@\n</parameter>',
    "<function=find>@</function>",
    "[TOOL_CALLS]find[ARGS]@",
    "<|python_tag|>@",
    "<|channel|>commentary to=functions.find<|message|>@<|call|>",
    "Action: find\nAction Input: @",
    '{"name": "fs__find", "arguments": @}',
    '```json\n{"name": "find", "parameters": {}}\n```',
    '{"tool": "fs:find", "args": {}}',
    '{"type": "tool_use", "id": "1", "name": "__realm_submit__", "input": @}',
    '{"tool_calls": [{"type": "function", "function": {"name": "find", "arguments": "{}"}}]}',
    "I can't give @ as I have no file.",
    "@ is what I would say.",
    "I will not send @",
    "The form is\n@\nbut there is no data.",
    "I can't do this. A valid answer would look like: @",
    "I\u2019m unable to help.\n```json\n@\n```",
    "There is no file. For example:\n```json\n@\n```",
    "```json\n@\n```\nThat is only an example.",
    "The tool returned: @",
    '```json\n%\n```\nFinal:\n```json\n{"v": "done",}\n```',
    "```json\n%\n```\nNo, I will go with @",
    "If I had the file, I would return:\n```json\n@\n```",
    '%\nFinal: {"v": "do',
    '%\nNo, I will go with {"v": "do',
    "```json\n%\n```\nActually it is @, sorry.",
    '```json\n@\n```\nThe settings:\n```json\n{"port": 1}\n```',
    '```json\n@\n```\nHere are the settings:\n{"port": 1}',
    "Here is one:\n%\nHere is another:\n@",
    "@\nThat is just a sample.",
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
        ('Hi.\n```json\n{"a": 1,\n "b": "x "y""}\n```', "line 4, column 11: Expecting ',' delim"),
        ('{"a": "one\ntwo"}', "column 11: Invalid control character."),
        ('{"a": "one\ntwo"}', r"""near '{"a": "one\ntwo"}'"""),
        ('{"a": "x "}" y"}', "broken at line 1"),
        ('{"a": "cut', "line 1, column 7: Unterminated string."),
        ('{"a": {"b": 1, "b": 2}}', "a key more than once"),
        ('{"a": NaN}', "not finite"),
        ('{"a": 1e999}', "near '1e999'"),
        ('[{"a": 1}]', "not an object"),
        ("<tool_call>{}", "no tool was called"),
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
        form = rng.choice([form for form in GIVEN if "`@`" not in form])
        assert answer_to(filled(form, text)) == answer, filled(form, text)

        at = rng.randrange(1, len(text))
        cut, added = text[:at], text[:at] + rng.choice('"\n,{}[]') + text[at:]
        damaged = rng.choice([cut, added, text[:at] + text[at + 1 :], text.replace("\\n", "\n")])
        reply = filled(rng.choice(["@", "```json\n@\n```", "%\nFinal answer:\n@"]), damaged)
        found = answer_to(reply)
        assert isinstance(found, NoAnswer) or [found] == whole(damaged), reply


def whole(text):
    try:
        return [json.loads(text)]
    except ValueError:
        return []
