"""No reply is too long for a client, nothing is lost, and no task is answered unseen."""

import json
import random

import pytest

from realm.mcp.pages import Pages, size_of
from support.assistant import step
from support.short import flow

LONG = "".join(f"Rule {n}: keep to it.\n" for n in range(5000))
ASK = """\
id: ask
params: {text: string, rows: [string]}
steps:
  ask: {prompt: '{{ params.text }}', returns: {said: string}}
outputs: {said: ask.said}
"""
EACH = ASK.replace("'{{ params.text }}'", "'{{ params.text }} {{ item }}', for_each: params.rows")
EACH = EACH.replace("ask.said", "ask.results")
GOOD = {"said": "yes"}


@pytest.fixture
def start(store, tmp_path):
    def started(call, text=LONG, workflow=ASK):
        store.register(flow(tmp_path, workflow))
        return call("start_run", workflow_id="ask", params={"text": text, "rows": list("abc")})

    return started


def read_on(call, reply):
    """Follow next_actions through the pages."""
    text = ""
    while (action := reply["next_actions"][0]["instruction"])["tool"] == "read_page":
        raw = call.raw("read_page", **action["call_with"])
        assert len(raw.content[0].text.encode()) <= 18_000
        text += (reply := raw.structured_content)["text"]
    return text, reply


@pytest.mark.parametrize(
    "text", [LONG, "漢字🙂" * 20_000, '"\\\t' * 20_000], ids=["lines", "wide", "escapes"]
)
def test_a_long_prompt_arrives_whole_and_only_then_takes_an_answer(call, start, store, text):
    first = start(call, f"<{text}>")
    run_id = first["run_id"]
    ref = first["next_actions"][0]["prompt"]["paged"]
    call("read_page", ref=ref["ref"], page=ref["pages"])
    blocked = call.answer(run_id, "ask", GOOD)
    assert (blocked["status"], blocked["diagnostics"][0]["code"]) == ("blocked", "PROMPT_NOT_READ")
    many = call("execute_steps", run_id=run_id, answers=[{"command": "ask", "params": GOOD}])
    assert many["results"][0]["error_code"] == "PROMPT_NOT_READ" and store.view(run_id).version == 0
    assert call.whole({"paged": ref}) == f"<{text}>"
    assert call.answer(run_id, "ask", GOOD)["run_phase"] == "completed"


def test_a_refused_answer_needs_no_second_reading_but_another_server_does(call, connect, start):
    _, last = read_on(call, start(call))
    run_id = last["run_id"]
    assert last["next_actions"][0]["instruction"]["params"]["command"] == "ask"
    refused = call.answer(run_id, "ask", {"said": 1})
    assert refused["next_actions"][0]["instruction"]["tool"] == "execute_step"
    other = connect()
    blocked = other.answer(run_id, "ask", GOOD)
    assert read_on(other, blocked)[0].strip() == LONG.strip()
    assert other.answer(run_id, "ask", GOOD)["run_phase"] == "completed"


def test_elements_that_differ_only_by_their_items_share_one_reading(call, start):
    first = start(call, workflow=EACH)
    read_on(call, first)
    answers = [{"command": f"ask[{n}]", "params": GOOD} for n in range(3)]
    assert (
        call("execute_steps", run_id=first["run_id"], answers=answers)["run_phase"] == "completed"
    )


def test_a_long_task_of_its_own_plan_is_not_answered_unseen_at_the_second_try(call):
    made = call("create_workflow", steps=[step("a")], metadata={"task_description": LONG[:90_000]})
    for _ in range(3):
        assert (reply := call.answer(made["run_id"], "a"))["status"] == "blocked"
    assert LONG[:80_000] in read_on(call, reply)[0]


def test_a_large_batch_keeps_its_runs_ids(call, start):
    start(call)
    items = [{"params": {"text": LONG[:10_000], "rows": []}}] * 100
    started = call("start_run_batch", workflow_id="ask", items=items)["started"]
    assert len({each["run_id"] for each in started}) == 100


def test_a_long_output_is_paged_and_the_rest_of_its_reply_stays(call, start):
    run_id = start(call, "Say much.")["run_id"]
    reply = call.answer(run_id, "ask", {"said": LONG})
    assert (reply["run_phase"], call.whole(reply["outputs"]["said"])) == ("completed", LONG)


def test_a_secret_is_hidden_wherever_a_page_ends(connect):
    secret = "sk-" + "q7Zp" * 12
    call = connect(environ={"SHOP_API_KEY": secret})
    description = "Read."
    run_id = call("create_workflow", steps=[step("a"), step("b", description=description)])[
        "run_id"
    ]
    call.answer(run_id, "a", {"text": f"{secret} x" * 3000})
    prompt = call.whole(call("get_run_state", run_id=run_id)["next_actions"][0]["prompt"])
    assert "[REDACTED]" in prompt and "q7Zp" not in prompt


@pytest.mark.parametrize("asked", [{"ref": "nope"}, {"page": 0}, {"page": 99}])
def test_a_page_that_is_not_there_is_refused_with_a_way_out(call, start, asked):
    ref = start(call)["next_actions"][0]["prompt"]["paged"]["ref"]
    reply = call("read_page", **{"ref": ref} | asked)
    assert reply["agent_action"] == "provide_input", reply


def random_value(rng, depth):
    kind = rng.choice("tttld" if depth else "t")
    if kind == "t":
        return rng.choice(["a", 'é"', "🙂", "\n\x01"]) * rng.choice([1, 40, 300, 9000])
    parts = [random_value(rng, depth - 1) for _ in range(rng.choice([0, 2, 12]))]
    return parts if kind == "l" else {f"k{n}": part for n, part in enumerate(parts)}


@pytest.mark.parametrize("seed", range(40))
def test_any_reply_fits_and_can_be_put_together_again(seed):
    rng, pages = random.Random(seed), Pages()

    def whole(value):
        if isinstance(value, dict) and "paged" in value:
            kept = pages.get(value["paged"]["ref"])
            assert all(size_of(page) <= 16_000 for page in kept.pages)
            text = "".join(kept.pages)
            return whole(json.loads(text)) if kept.is_json else text
        if isinstance(value, dict):
            return {key: whole(part) for key, part in value.items() if key != "paging"}
        return list(map(whole, value)) if isinstance(value, list) else value

    reply = {name: random_value(rng, 2) for name in ("next_actions", *"abcdefghijklmnop")}
    assert size_of(fitted := pages.fitted(reply)) <= 18_000 and whole(fitted) == reply
