"""A limit on spending is judged by the bill of a server that takes all that it is allowed."""

import json
import random
import threading
from dataclasses import replace

import pytest

import realm
from support import anthropic_server as claude
from support import openai_server as gpt
from support.cli import eventually, tried
from support.loopback import EVENTS, Reply
from support.streaming import as_stream, framed
from support.tool_server import declaration
from support.wires import CHAT, MESSAGES, RESPONSES, named
from support.workflows import COUNT, agent, compiled, write_workflow

PRICE = {"input": 3, "output": 15}
GOOD = '{"count": 1}'


class Greedy:
    """It bills a broken reply in full, as a model does that goes on after the line has dropped."""

    def __init__(self, wire, seed=0, breaks=0.0, delay=0.02, said=None):
        self.said = said or (lambda: wire.says(GOOD))
        self.wire, self.rng, self.breaks, self.delay = wire, random.Random(seed), breaks, delay
        self.max_tokens = self.max_cost = 0
        self.caps, self._lock = [], threading.Lock()

    def __call__(self, request):
        sent = len(json.dumps(request, ensure_ascii=False).encode()) // 2
        cap = request.get("max_tokens") or request.get("max_output_tokens") or 128_000
        names = ("prompt", "completion") if self.wire is CHAT else ("input", "output")
        reply = self.said()
        reply.body["usage"] = {f"{names[0]}_tokens": sent, f"{names[1]}_tokens": cap}
        with self._lock:
            self.caps.append(cap)
            self.max_tokens += sent + cap
            self.max_cost += (sent * PRICE["input"] + cap * PRICE["output"]) / 1e6
            is_torn = self.rng.random() < self.breaks
            torn_at = self.rng.randrange(len(as_stream(reply.body))) if is_torn else None
        return replace(reply, torn_at=torn_at, delay=self.delay)


def job(folder, wire, url, elements=30, limits=None, **keys):
    choice, environ = wire.connect(url, wire.model)
    alias = {"model": f"{choice.provider}:{choice.model}", "price": PRICE}
    (folder / "realm.yaml").write_text(json.dumps({"version": 1, "models": {"priced": alias}}))
    step = agent(
        for_each="run.params.items",
        prompt="Count {{ item }}",
        model="priced",
        input_schema=COUNT,
        retry={"max_attempts": 3, "base_delay_ms": 1},
        **keys,
    )
    top = {"mcp_servers": [declaration()]} if "tools" in keys else {}
    flow = compiled(folder, {"count": step}, **top | ({"limits": limits} if limits else {}))
    return flow, {"items": ["語 " * 40 * n for n in range(elements)]}, choice, environ


@pytest.mark.parametrize("wire", [MESSAGES, RESPONSES, CHAT], ids=named)
@pytest.mark.parametrize("seed", range(6))
def test_the_bill_never_passes_the_limit(tmp_path, home, wire, seed):
    rng = random.Random(seed)
    name, limit = rng.choice([("max_cost", 0.05), ("max_cost", 1.0), ("max_tokens", 90_000)])
    keys = rng.choice([{}, {"max_output_tokens": 3000}])
    greedy, is_in_file = Greedy(wire, seed, breaks=0.3), rng.random() < 0.5
    with wire.server(greedy) as server:
        flow, params, choice, environ = job(
            tmp_path, wire, server.url, limits={name: limit} if is_in_file else None, **keys
        )
        options = realm.AgentOptions(choice, **{} if is_in_file else {name: limit})
        with realm.Realm(home, environ=environ) as store:
            run_id, width = store.start(flow, params).run_id, rng.choice([1, 4, 30])
            for _ in range(4):
                rivals = [
                    threading.Thread(
                        target=store.drive, args=(run_id, options), kwargs={"concurrency": width}
                    )
                    for _ in range(2)
                ]
                for act in (threading.Thread.start, threading.Thread.join):
                    list(map(act, rivals))
            run = store.drive(run_id, options)
            assert store.check() == []
    assert limit / 2 < getattr(greedy, name) <= limit
    assert run.diagnostics[0].code == "BUDGET_EXHAUSTED"


@pytest.mark.parametrize("wire", [MESSAGES, RESPONSES, CHAT], ids=named)
def test_a_conversation_that_grows_stays_within_the_limit(tmp_path, home, wire):
    greedy = Greedy(wire, breaks=0.1, delay=0, said=lambda: wire.echoes("語" * 2000))
    tools = {"tools": ["test:echo"], "max_output_tokens": 200}
    with wire.server(greedy) as server:
        flow, params, choice, environ = job(tmp_path, wire, server.url, elements=3, **tools)
        with realm.Realm(home, environ=environ) as store:
            run = store.run(flow, params, realm.AgentOptions(choice, max_tokens=200_000))
    assert (run.diagnostics[0].code, len(greedy.caps) > 9) == ("BUDGET_EXHAUSTED", True)
    assert greedy.max_tokens <= 200_000


def test_a_run_with_no_limit_has_the_usual_one_until_that_is_lifted(cli, store, tmp_path):
    with MESSAGES.server(greedy := Greedy(MESSAGES)) as server:
        _, params, _, env = job(tmp_path, MESSAGES, server.url, elements=30)
        assert "Limits of a run: 10 USD" in cli("compile", ".").stdout
        start = ["agent", "--workflow", ".", "--params", json.dumps(params), "--concurrency", "25"]
        stopped = tried(cli, *start, env=env)
        assert (stopped.status, 9.9 < greedy.max_cost <= 10) == (1, True)
        assert tried(cli, *stopped.commands[0], env=env).status == 1
        assert 19 < greedy.max_cost <= float(stopped.commands[0][-1])
        cli("agent", "--run-id", store.runs()[0].run_id, "--no-limits", env=env)


def test_a_limit_given_with_no_limits_is_kept_and_an_edited_one_binds_a_reuse(cli, store, tmp_path):
    with MESSAGES.server(greedy := Greedy(MESSAGES, delay=0)) as server:
        _, params, _, env = job(tmp_path, MESSAGES, server.url)
        start = ["agent", "--workflow", ".", "--params", json.dumps(params)]
        cli(*start, "--no-limits", "--max-cost", "2", env=env, status=1)
        run_id = store.runs()[0].run_id
        cli("agent", "--run-id", run_id, env=env, status=1)
        assert greedy.max_cost <= 2
        job(tmp_path, MESSAGES, server.url, limits={"max_cost": 1})
        cli(*start, "--reuse", run_id, env=env, status=1)
    assert 2 < greedy.max_cost <= 3


def test_a_request_whose_driver_was_killed_still_counts(cli, store, tmp_path):
    with MESSAGES.server(greedy := Greedy(MESSAGES, delay=30)) as server:
        _, params, _, env = job(tmp_path, MESSAGES, server.url, limits={"max_cost": 1.5})
        with cli.fork("agent", "--workflow", ".", "--params", json.dumps(params), env=env) as first:
            eventually(lambda: greedy.caps)
            first.send_signal(9)
            first.wait()
        greedy.delay = 0
        assert tried(cli, "agent", "--run-id", store.runs()[0].run_id, env=env).status == 1
    assert 1.4 < greedy.max_cost <= 1.5


def test_the_runs_of_an_eval_share_its_limit(cli, tmp_path):
    with MESSAGES.server(greedy := Greedy(MESSAGES)) as server:
        _, env = MESSAGES.connect(server.url, MESSAGES.model)
        steps = {"a": agent(input_schema=COUNT, max_output_tokens=2000)}
        write_workflow(tmp_path, steps, outputs={"n": "context.resources.a.count"})
        cases = (json.dumps({"name": str(n), "expect": "outputs.n == 1"}) for n in range(40))
        (tmp_path / "cases.jsonl").write_text("\n".join(cases))
        flags = ["--model", f"anthropic:{MESSAGES.model}", "--max-tokens", "20000"]
        cli("eval", ".", "--cases", "cases.jsonl", "--concurrency", "16", *flags, env=env, status=1)
    assert 15_000 < greedy.max_tokens <= 20_000


@pytest.fixture
def asked(tmp_path, home):
    def run(wire, reply, drives=1, **options):
        with wire.server(lambda _: reply) as server:
            flow, params, choice, environ = job(tmp_path, wire, server.url, elements=1)
            with realm.Realm(home, environ=environ) as store:
                run_id = store.start(flow, params).run_id
                for _ in range(drives):
                    done = store.drive(run_id, realm.AgentOptions(choice, **options))
        return done, len(server.requests)

    return run


def test_broken_replies_are_counted_and_given_up_on(asked):
    reply = claude.message(claude.text(GOOD), usage={"input_tokens": 5000, "output_tokens": 9})
    run, requests = asked(MESSAGES, replace(reply, torn_at=600), drives=2)
    [stop] = run.diagnostics
    assert (requests, run.cost["input_tokens"]) == (6, 30_000)
    assert "gave up after 6 tries" in stop.message and "passing" not in stop.details


def test_a_reply_that_outlasts_its_deadline_is_not_asked_for_again(asked):
    reply = replace(MESSAGES.says(GOOD), torn_at=600, stalls=True)
    run, requests = asked(MESSAGES, reply, llm_timeout=0.5)
    assert (requests, run.diagnostics[0].code, run.cost["requests"]) == (1, "MODEL_TIMEOUT", 1)


def test_a_refused_request_costs_nothing(asked):
    run, requests = asked(MESSAGES, claude.error(529), drives=3, max_cost=0.05)
    assert (requests, run.cost["requests"], run.diagnostics[0].details["passing"]) == (9, 0, True)


def in_a_stream(event):
    return Reply(framed(event), headers=EVENTS)


def failed(code):
    body = gpt.response().body | {"status": "failed", "error": {"code": code, "message": "No."}}
    return in_a_stream({"type": "response.failed", "response": body})


@pytest.mark.parametrize(
    ("wire", "reply", "kind"),
    [
        (RESPONSES, gpt.error(429, "Request too large for it on tokens per min.", "rate_limit_exceeded"), "context_full"),
        (RESPONSES, failed("image_too_large"), "rejected"),
        (RESPONSES, failed("data_residency_mismatch"), "rejected"),
        (MESSAGES, in_a_stream({"type": "error", "error": {"type": "billing_error", "message": "No."}}), "quota"),
    ],
)  # fmt: skip
def test_a_lasting_fault_is_not_tried_again(asked, wire, reply, kind):
    run, requests = asked(wire, reply)
    fault = (run.diagnostics or run.failures)[0]
    assert (requests, fault.details["kind"], run.is_open) == (1, kind, kind != "rejected")
    assert "passing" not in fault.details
