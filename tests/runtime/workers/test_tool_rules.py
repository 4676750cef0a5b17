"""Whatever a model sends, the server gets only what the step's rules allow."""

import json
from dataclasses import replace

import mcp_types as types
import pytest

import realm
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import replay
from realm_runtime.verify.history import why_impossible
from support import plain_server
from support.anthropic_server import MODEL, AnthropicServer, message, submit, tool_use
from support.assistant import over_stdio
from support.workflows import agent, compiled, scripted

PROPERTIES = {"order": {"type": "string"}, "amount": {"type": "number"}}
SCHEMA = {"type": "object", "properties": PROPERTIES, "required": ["order"]}
RULE = {
    "bind": {"order": "run.params.order"},
    "allow": "args.amount <= 500",
    "ask": "args.amount > 50",
}
ORDER = {"order": "A-1"}


def shop(folder, rule=RULE, schema=SCHEMA, **keys):
    server = plain_server.declaration(folder, [plain_server.tool("refund", inputSchema=schema)])
    step = agent(tools=[{"tool": "plain:refund", **rule}], output_schema={"type": "object"}, **keys)
    return compiled(folder, {"s": step}, mcp_servers=[server])


def model(folder, *calls, **options):
    turn = {"calls": [{"call": "plain:refund", "arguments": each} for each in calls]}
    return scripted(folder, {"s": [turn, {"answer": {}}]}, **options)


def received(folder):
    lines = (folder / "calls").read_text().splitlines() if (folder / "calls").exists() else []
    return [{k: v for k, v in json.loads(line).items() if k != "pid"} for line in lines]


def told(store, run):
    [attempt] = (each for each in store.inspect(run.run_id)["evidence"] if "tool_calls" in each)
    return [call.get("error") for call in attempt["tool_calls"]]


@pytest.mark.parametrize("schema", [SCHEMA, {"type": "object"}], ids=["typed", "open"])
def test_nothing_gets_round_a_rule(store, tmp_path, schema):
    bad = [
        {},
        {"amount": "400"},
        {"amount": [9]},
        {"amount": None},
        {"amount": 501},
        {"amount": 1, "Order": "B"},
        {"amount": 1, "AMOUNT": 900},
        "{",
    ]
    good = {"order": "B-999", "amount": 5}
    run = store.start(shop(tmp_path, RULE | {"max_calls": 1}, schema), ORDER)
    run = store.drive(run.run_id, model(tmp_path, *bad, good, good))
    assert (run.phase, received(tmp_path)) == ("completed", [{"order": "A-1", "amount": 5}])
    errors = told(store, run)
    assert "args.amount <= 500" in errors[4] and "max_calls: 1" in errors[-1]


def test_a_bound_value_that_is_missing_fails_the_step_before_the_model_is_asked(store, tmp_path):
    run = store.drive(
        store.start(shop(tmp_path)).run_id, model(tmp_path, {"order": "B", "amount": 1})
    )
    assert (run.failures[0].code, run.cost["requests"], received(tmp_path)) == (
        "ARGUMENT_REFUSED",
        0,
        [],
    )


def test_a_rule_on_an_argument_that_the_tool_lacks_stops_the_step(store, tmp_path):
    run = store.start(shop(tmp_path, {"bind": {"ordr": "run.params.order"}}), ORDER)
    [stop] = store.drive(run.run_id, model(tmp_path, {"order": "B"})).diagnostics
    assert (stop.hint, received(tmp_path)) == ("Did you mean 'order'?", [])


def test_each_call_is_asked_about_and_a_rejection_is_passed_on(store, tmp_path):
    run, turns = (
        store.start(shop(tmp_path), ORDER),
        model(tmp_path, {"amount": 1}, {"amount": 60}, {"amount": 60}),
    )
    [first] = store.drive(run.run_id, turns).pending_gates
    assert (first["arguments"], len(first["tool_calls"])) == ({"amount": 60, **ORDER}, 1)
    assert store.view(run.run_id).claims == []
    store.respond(run.run_id, None, "approve")
    [second] = store.drive(run.run_id, turns).pending_gates
    store.respond(run.run_id, first["gate_id"], "approve")
    assert store.state(run.run_id).pending_gates == (second,)
    store.respond(run.run_id, "s", "reject", note="Once is enough.")
    run = store.drive(run.run_id, turns)
    assert [call["amount"] for call in received(tmp_path)] == [1, 60]
    assert "Once is enough." in told(store, run)[2]


def test_what_cannot_be_decided_is_asked(store, tmp_path):
    run = store.start(shop(tmp_path, {"ask": "args.amount > 50"}))
    assert store.drive(run.run_id, model(tmp_path, ORDER)).phase == "gate_waiting"


def test_elements_wait_apart(store, tmp_path):
    rule = {"bind": {"order": "item"}, "ask": "item == 'a'"}
    run = store.start(shop(tmp_path, rule, for_each="run.params.orders"), {"orders": ["a", "b"]})
    run = store.drive(run.run_id, turns := model(tmp_path, {}))
    assert ([gate["step_name"] for gate in run.pending_gates], received(tmp_path)) == (
        ["s[0]"],
        [{"order": "b"}],
    )
    store.respond(run.run_id, "s[0]", "approve")
    assert (store.drive(run.run_id, turns).phase, len(received(tmp_path))) == ("completed", 2)


def test_a_restart_gives_no_call_back(store, tmp_path):
    run = store.start(shop(tmp_path, {"max_calls": 1}))
    short = scripted(tmp_path, {"s": [{"call": "plain:refund", "arguments": ORDER}]})
    store.drive(run.run_id, short)
    store.restart(run.run_id, "s")
    assert store.drive(run.run_id, model(tmp_path, ORDER)).phase == "completed"
    assert received(tmp_path) == [ORDER]


def test_a_bound_secret_is_sent_and_not_recorded(home, tmp_path):
    with realm.Realm(home, environ={"SHOP_TOKEN": "tok-123456789"}) as store:
        run = store.start(shop(tmp_path), {"order": "x tok-123456789"})
        [gate] = store.drive(run.run_id, turns := model(tmp_path, {"amount": 60})).pending_gates
        store.respond(run.run_id, None, "approve")
        assert (store.drive(run.run_id, turns).phase, store.check()) == ("completed", [])
    assert (gate["arguments"]["order"], received(tmp_path)[0]["order"]) == (
        "x [REDACTED]",
        "x tok-123456789",
    )


def test_the_conversation_goes_on_in_another_process_and_nothing_is_paid_twice(
    cli, store, tmp_path
):
    shop(tmp_path)
    shown = []

    async def person(_context, params):
        shown.append(params.message)
        return types.ElicitResult(action="accept", content={"choice": "approve"})

    replies = [message(tool_use("plain__refund", {"amount": 60})), message(submit({}))]
    with AnthropicServer(replies) as server:
        flags = ["--workflow", ".", "--params", json.dumps(ORDER), "--model", MODEL, "--no-wait"]
        run_id = cli.json("agent", *flags, env=server.env, status=3)["run_id"]
        with over_stdio(cli, "--all-runs", elicitation_callback=person) as call:
            call("advance_run", run_id=run_id)
        cli("agent", "--run-id", run_id, env=server.env)
    assert (len(server.requests), received(tmp_path)) == (2, [{"amount": 60, **ORDER}])
    offered = server.requests[0]["tools"][0]["input_schema"]
    assert (list(offered["properties"]), offered.get("required", [])) == (["amount"], [])
    assert '"order": "A-1"' in shown[0]


@pytest.mark.parametrize(
    ("at", "forged", "why"),
    [
        (0, {"order": "B"}, "bound"),
        (0, {"amount": 501}, "allow"),
        (0, {"amount": 51}, "approved"),
        (1, {"amount": 61}, "other arguments"),
    ],
)
def test_a_record_in_which_a_call_broke_a_rule_does_not_verify(store, tmp_path, at, forged, why):
    run, turns = store.start(shop(tmp_path), ORDER), model(tmp_path, {"amount": 1}, {"amount": 60})
    store.respond(store.drive(run.run_id, turns).run_id, None, "approve")
    store.drive(run.run_id, turns)
    with store.runtime.read(run.run_id) as state:
        verdicts = [
            why_impossible(
                before, entry._replace(event=replace(entry.event, args=entry.event.args | forged))
            )
            for before, entry in replay(state.plan, state.entries)
            if isinstance(entry.event, ev.ToolCalled)
        ]
    assert why in verdicts[at]


@pytest.mark.parametrize(
    ("rule", "guess"),
    [
        ({"bind": {"ordr": "run.params.order"}}, "order"),
        ({"allow": "args.amout < 5"}, "amount"),
        ({"ask": "amount > 5"}, "args.amount"),
        ({"allow": "args.order > 5"}, None),
    ],
)
def test_with_a_lock_a_mistaken_rule_does_not_compile(tmp_path, rule, guess):
    pins = {"plain:refund": {"digest": "sha256:" + "0" * 64, "input_schema": SCHEMA}}
    (tmp_path / "realm.lock").write_text(
        json.dumps({"format_version": 1, "workflows": {"sample": pins}})
    )
    with pytest.raises(realm.RealmError) as refusal:
        shop(tmp_path, rule)
    assert [fault.did_you_mean for fault in refusal.value.diagnostics] == [guess]


def test_compile_shows_the_rules_and_diff_their_loss(cli, tmp_path):
    (tmp_path / "new").mkdir()
    shop(tmp_path, RULE | {"max_calls": 1}, confirm=True)
    shop(tmp_path / "new", {"allow": "args.amount <= 900"}, check=["true"])
    assert "plain:refund: asks a person if args.amount > 50" in cli("compile", ".").stdout
    assert cli.json("diff", ".", "new")["widened"]["s"] == [
        "new check true",
        "its gate is removed",
        "plain:refund: 'order' is not bound",
        "plain:refund: allow no longer has: args.amount <= 500 (it now has: args.amount <= 900)",
        "plain:refund: ask is removed",
        "plain:refund: max_calls goes from 1 to no limit",
    ]


def test_a_rule_that_only_binds_still_holds_a_call_to_the_types_that_the_audit_trusts(
    store, tmp_path
):
    run = store.start(shop(tmp_path, {"bind": RULE["bind"]}), ORDER)
    store.drive(run.run_id, model(tmp_path, {"amount": "any text"}, {"amount": 5}))
    assert received(tmp_path) == [{"order": "A-1", "amount": 5}]
