"""However a server cuts, numbers or repeats the pieces of its calls, each is made once, whole."""

import json
import random
from itertools import accumulate, count, zip_longest

import pytest

from realm_runtime.tools.spec import ToolSpec
from support import anthropic_server as claude
from support import openai_server as gpt
from support.asking import chat_stream, outcomes
from support.loopback import EVENTS, Reply
from support.streaming import framed, message_events
from support.wires import CHAT, MESSAGES, RESPONSES

NAMES = ("shop__find", "shop__find_all", "mail__send")
TOOLS = tuple(ToolSpec(name, name, "", {"type": "object"}) for name in NAMES)
VALUES = ("a", "{}", '"}{"', "é🙂 \\", "aaaaaaaa", 0, None, {}, [{"q": {}}], {"q": {"q": 1}})
_ids = count()


def cut(rng, text):
    places = sorted(rng.sample(range(1, len(text)), min(rng.randrange(5), len(text) - 1)))
    return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


def fragment(index=None, id=None, name=None, arguments=None):
    function = {k: v for k, v in {"name": name, "arguments": arguments}.items() if v is not None}
    return {
        k: v for k, v in {"index": index, "id": id, "function": function}.items() if v is not None
    }


def usual(at, name, pieces, id=None):
    head = fragment(at, f"id{at}" if id is None else id, name, "")
    return [head, *(fragment(at, arguments=piece) for piece in pieces)]


def with_each(fragments, **fields):
    return [
        each | {key: value() if callable(value) else value for key, value in fields.items()}
        for each in fragments
    ]


def named(fragments, name):
    return [each | {"function": each["function"] | {"name": name}} for each in fragments]


def fresh():
    return f"fresh{next(_ids)}"


WAYS = {
    "as OpenAI does": usual,
    "a new id on each fragment": lambda at, n, p: with_each(usual(at, n, p), id=fresh),
    "a new id and the name on each": lambda at, n, p: with_each(named(usual(at, n, p), n), id=fresh),
    "the id and name on each": lambda at, n, p: with_each(named(usual(at, n, p), n), id=f"id{at}"),
    "blank id and name on each": lambda at, n, p: [usual(at, n, p)[0], *with_each(named(usual(at, n, p)[1:], ""), id="")],
    "one index for all": lambda at, n, p: with_each(usual(at, n, p), index=0),
    "no index": lambda at, n, p: with_each(usual(at, n, p), index=None),
    "no index and no id": lambda at, n, p: with_each(usual(at, n, p), index=None, id=None),
    "ids in place of indexes": lambda at, n, p: with_each(usual(at, n, p), index=None, id=f"id{at}"),
    "a new index on each fragment": lambda at, n, p: with_each(usual(at, n, p), index=lambda: next(_ids)),
    "one id for all": lambda at, n, p: usual(at, n, p, id="call_0"),
    "under two indexes": lambda at, n, p: [*usual(at, n, p), *with_each(usual(at, n, p), index=at + 50)],
    "begun, then whole under another index": lambda at, n, p: [*usual(at, n, p[:-1]), fragment(at + 50, f"id{at}", n, "".join(p))],
    "an empty object first": lambda at, n, p: usual(at, n, ["{}", *p]),
    "an empty object last": lambda at, n, p: usual(at, n, [*p, "{}"]),
    "null first": lambda at, n, p: usual(at, n, ["null", *p]),
    "each piece holds those before": lambda at, n, p: usual(at, n, list(accumulate(p))),
    "whole again at the end": lambda at, n, p: usual(at, n, [*p, "".join(p)]),
    "whole again with its name": lambda at, n, p: [*usual(at, n, p), fragment(at, f"id{at}", n, "".join(p))],
    "its name again at the end": lambda at, n, p: [*usual(at, n, p), fragment(at, f"id{at}", n, "")],
    "begun again": lambda at, n, p: usual(at, n, [*p[:-1], "".join(p)]),
    "the name in pieces": lambda at, n, p: [fragment(at, f"id{at}", n[:5]), fragment(at, None, n[5:]), *usual(at, n, p)[1:]],
    "the name last": lambda at, n, p: [*usual(at, n, p)[1:], usual(at, n, p)[0]],
    "as an object": lambda at, n, p: [fragment(at, f"id{at}", n, json.loads("".join(p)))],
    "encoded twice": lambda at, n, p: usual(at, n, [json.dumps("".join(p))]),
}  # fmt: skip


def turn_of(rng):
    return [
        (rng.choice(NAMES), {"n": at, "q": rng.choice(VALUES)}) for at in range(rng.randint(1, 4))
    ]


def made(turn):
    assert len({call.id for call in turn.tool_calls}) == len(turn.tool_calls)
    return [(call.name, call.arguments) for call in turn.tool_calls]


@pytest.mark.parametrize("way", WAYS)
def test_the_same_turns_cut_in_any_reported_way_give_the_same_calls(way):
    rng, turns, replies = random.Random(way), [], []
    for _ in range(40):
        turns.append(turn := turn_of(rng))
        calls = [
            WAYS[way](at, name, cut(rng, json.dumps(arguments, ensure_ascii=False)))
            for at, (name, arguments) in enumerate(turn)
        ]
        is_mixed = rng.random() < 0.5 and way in ("as OpenAI does", "ids in place of indexes")
        fragments = [
            it for group in (zip_longest(*calls) if is_mixed else calls) for it in group if it
        ]
        width = rng.choice([1, 1, 3])
        chunks = (fragments[at : at + width] for at in range(0, len(fragments), width))
        replies.append(chat_stream(*({"tool_calls": chunk} for chunk in chunks)))
    assert list(map(made, outcomes(CHAT, replies, tools=TOOLS))) == turns


@pytest.mark.parametrize(
    "marks", [({"id": "a"}, {"id": "b"}), ({"index": 0}, {"index": 1})], ids=["ids", "indexes"]
)
@pytest.mark.parametrize("arguments", ['{"q": 1}', "{}"])
def test_a_model_may_mean_the_same_call_twice(marks, arguments):
    calls = (
        {"index": 0, **each, "function": {"name": NAMES[0], "arguments": arguments}}
        for each in marks
    )
    [turn] = outcomes(CHAT, [chat_stream(*({"tool_calls": [call]} for call in calls))])
    assert made(turn) == [(NAMES[0], json.loads(arguments))] * 2


@pytest.mark.parametrize("pieces", [['{"q": 1}', '{"q": 2}'], ["{}", '{"q": '], ["[1]"]])
def test_arguments_that_are_not_one_object_are_not_guessed_at(pieces):
    [turn] = outcomes(CHAT, [chat_stream({"tool_calls": usual(0, NAMES[0], pieces)})])
    assert made(turn) == [(NAMES[0], "".join(pieces))]


SEND, ONE = NAMES[2], {"to": 1}


@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        ([(0, "a", SEND, ""), (0, "b", None, '{"to"'), (0, "c", None, ":1}"), (0, "d", SEND, '{"to":1}')], [ONE]),
        ([(0, "a", SEND, "{}"), (0, "b", SEND, '{"to"'), (0, "c", SEND, ":1}"), (0, "d", SEND, "\n")], [ONE]),
        ([(0, "a", SEND, ""), (0, "b", SEND, '{"to"'), (0, "c", SEND, ":1}"), (0, None, None, "")], [ONE]),
        ([(0, None, SEND, '{"to":1}'), (1, "a", SEND, '{"to":1}')], [ONE]),
        ([(0, "a", SEND, '{"to":"a"}'), (0, "a", SEND, '{"to":"ab"}')], [{"to": "ab"}]),
        ([(0, "a", SEND, "{}"), (0, "b", SEND, '{"to":1}')], [{}, ONE]),
        ([(0, "c", SEND, ""), (1, "c", SEND, ""), (0, "c", None, '{"to":1}'), (1, "c", None, '{"to":2}')], [ONE, {"to": 2}]),
        ([(0, "a", SEND, '{"n":1'), *[(0, None, None, it) for it in "000}}"]], ['{"n":1000}}']),
    ],
)  # fmt: skip
def test_ways_in_combination_neither_double_nor_alter_a_call(fragments, expected):
    [turn] = outcomes(CHAT, [chat_stream(*({"tool_calls": [fragment(*it)]} for it in fragments))])
    assert made(turn) == [(SEND, each) for each in expected]


def test_a_call_that_comes_empty_and_then_whole_is_one():
    whole = claude.tool_use("t", ONE)
    [turn] = outcomes(MESSAGES, [claude.message(whole | {"input": {}}, whole)])
    assert made(turn) == [("t", ONE)]


def test_a_message_that_mirrors_each_delta_does_not_replace_them():
    chunks = [{"delta": {"content": it}, "message": {"content": it}} for it in ("One ", "two")]
    events = ({"choices": [each]} for each in (*chunks, {"finish_reason": "stop"}))
    [turn] = outcomes(CHAT, [Reply("".join(map(framed, events)), headers=EVENTS)])
    assert turn.text == "One two"


def test_a_repeated_call_counts_once_on_every_wire_also_unstreamed():
    use, call, chat = (
        claude.tool_use("t", {"q": 1}),
        gpt.function_call("t", {"q": 1}),
        gpt.chat_call("t", {"q": 1}),
    )
    sent = {
        MESSAGES: claude.message(use, use),
        RESPONSES: gpt.response(call, call),
        CHAT: gpt.completion(None, chat, chat),
    }
    for wire, reply in sent.items():
        whole = Reply(json.dumps(reply.body), headers={"content-type": "application/json"})
        assert list(map(made, outcomes(wire, [reply, whole]))) == [[("t", {"q": 1})]] * 2


def test_a_gateway_may_give_all_blocks_one_index():
    reply = claude.message(claude.text("Hm."), *(claude.tool_use("t", {"n": n}) for n in (1, 2)))
    events = (
        each | ({"index": 0} if "index" in each else {}) for each in message_events(reply.body)
    )
    [turn] = outcomes(MESSAGES, [Reply("".join(map(framed, events)), headers=EVENTS)])
    assert (turn.text, made(turn)) == ("Hm.", [("t", {"n": 1}), ("t", {"n": 2})])


def test_arguments_that_only_the_deltas_have_are_not_lost():
    call = gpt.function_call("t") | {"arguments": ""}
    deltas = [
        {"type": "response.function_call_arguments.delta", "item_id": call["id"], "delta": d}
        for d in ('{"q"', ": 1}")
    ]
    end = {"type": "response.completed", "response": gpt.response(call).body}
    [turn] = outcomes(RESPONSES, [Reply("".join(map(framed, [*deltas, end])), headers=EVENTS)])
    assert made(turn) == [("t", {"q": 1})]


def test_a_stream_that_is_done_without_a_reason_is_taken_only_if_it_shows_its_end():
    text = framed({"choices": [{"delta": {"content": "{}"}}]})
    count = framed({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}})
    bare, counted = (
        Reply(each + framed("[DONE]"), headers=EVENTS) for each in (text, text + count)
    )
    assert outcomes(CHAT, [bare])[0].stop == "done"
    cut_short, whole = outcomes(CHAT, [bare, counted], wants_text=True)
    assert (cut_short.stop, cut_short.detail, whole.stop) == (
        "discarded",
        "no finish_reason",
        "done",
    )


def test_a_last_chunk_with_no_model_keeps_the_name():
    chunks = [
        {"model": "gpt-x", "choices": [{"delta": {}, "finish_reason": "stop"}]},
        {"model": ""},
    ]
    assert outcomes(CHAT, [Reply("".join(map(framed, chunks)), headers=EVENTS)])[0].model == "gpt-x"
