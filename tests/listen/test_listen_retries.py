"""Which stopped runs a listener takes up again by itself, and when."""

import re
from dataclasses import replace

import realm
from realm_runtime.dispatch.backoff import seconds_after
from support import openai_server as openai
from support.bank import open_bank, paid
from support.cli import eventually
from support.loopback import Reply
from support.webhooks import listening, write_workflow
from support.workflows import agent, auto, compiled, start

ONCE = {"retry": {"max_attempts": 1}}
PASSING = {"html": Reply("<html>Wait</html>"), "empty": Reply(""), "down": openai.error(503)}


def test_a_passing_fault_is_outwaited_and_no_payment_is_repeated(cli, store):
    first_replies = PASSING | {
        "limited": openai.error(429, headers={"retry-after": 900}),
        "refused": openai.error(400),
    }
    for name in first_replies:
        write_workflow(cli.folder, name, steps={"a": agent(prompt=f"Case {name}.", **ONCE)})
    bank = open_bank(cli.folder, {"safe": ["dies_before"], "unsafe": ["dies_after"]})
    for name, keys in (("safe", {"idempotent": True}), ("unsafe", {})):
        pay = auto(tool="bank:pay", input_map={"name": {"$literal": name}}, **keys)
        write_workflow(cli.folder, name, steps={"pay": pay}, mcp_servers=bank["mcp_servers"])
    names, asked = [*first_replies, "unsafe", "safe"], []

    def reply(body):
        asked.append(name := re.search(r"Case (\w+)", str(body))[1])
        return first_replies.pop(name, None) or openai.response(openai.text("{}"))

    flags = "--provider", "openai", "--model", openai.MODEL
    with openai.OpenAIServer(reply) as model, listening(cli, *flags, env=model.env) as server:
        runs = {name: server.start(f"/{name}") for name in names}
        for name in (*PASSING, "safe"):
            eventually(lambda name=name: f"Run {runs[name]} is completed" in server.log)
        eventually(lambda: f"Run {runs['unsafe']} is running\n" in server.log)
    assert sorted(asked) == sorted([*PASSING, *PASSING, "limited", "refused"])
    assert sorted(paid(cli.folder)) == ["safe", "unsafe"]
    assert f"Run {runs['limited']} is running, and is taken up in 900 seconds" in server.log
    assert f"Run {runs['refused']} is running\n" in server.log
    assert f"realm run settle {runs['unsafe']}" in server.log


def test_a_listener_gives_up_on_broken_replies_and_times_a_waiting_run_out(cli, store):
    retry = {"max_attempts": 3, "base_delay_ms": 1}
    write_workflow(cli.folder, "torn", steps={"a": agent(retry=retry)})
    write_workflow(cli.folder, "slow", steps={"a": auto(gate=True)}, limits={"timeout": "1s"})
    torn = replace(openai.response(openai.text("{}")), torn_at=200)
    flags = "--provider", "openai", "--model", openai.MODEL
    with (
        openai.OpenAIServer(lambda _: torn) as model,
        listening(cli, *flags, env=model.env) as server,
    ):
        broken, slow = server.start("/torn"), server.start("/slow")
        eventually(lambda: f"Run {broken} is running\n" in server.log)
        eventually(lambda: store.state(slow).phase == "failed")
    assert (len(model.requests), "gave up after 6 tries" in server.log) == (6, True)


def test_the_wait_grows_with_each_try_up_to_a_minute(tmp_path, home, engine):
    run_id, waits = start(engine, compiled(tmp_path, {"a": agent(**ONCE)})), []
    with (
        openai.OpenAIServer(lambda _: PASSING["html"]) as model,
        realm.Realm(home, environ=model.env) as driver,
    ):
        for _ in range(6):
            options = realm.AgentOptions(realm.ModelChoice("openai", openai.MODEL))
            [stop] = driver.drive(run_id, options).diagnostics
            with engine.read(run_id) as run:
                waits.append(seconds_after(stop, run))
    assert waits == [4, 8, 16, 32, 60, 60]
