"""Whole runs whose tool server dies, forgets its session or is busy, judged by the calls it took."""

import json
import time

import pytest

from support import bank
from support.cli import tried
from support.loopback import Reply
from support.session_server import Sessions
from support.workflows import COUNT, agent, auto, write_script, write_workflow

NAMES = [f"n{number}" for number in range(10)]
EACH = {"for_each": "run.params.names", "on_item_failure": "continue"}
RETRY = {"max_attempts": 2, "backoff": "fixed", "base_delay_ms": 1}
KINDS = pytest.mark.parametrize("kind", ["tool", "agent"])


def calling(kind, label, key, **keys):
    """A step that calls the tool once for each name, and the script of its model."""
    if kind == "tool":
        return {"a": auto(tool=label, input_map={key: "item"}, **EACH, **keys)}, {}
    script = {
        f"a[{at}]": [{"call": label, "arguments": {key: name}}, {"answer": {"count": at}}]
        for at, name in enumerate(NAMES)
    }
    return {"a": agent(tools=[label], input_schema=COUNT, **EACH, **keys)}, script


def recorded_calls(store, run_id, key):
    record = store.inspect(run_id)
    attempts = [*record["evidence"], *record["unfinished"]]
    return sorted(call["args"][key] for each in attempts for call in each.get("tool_calls") or ())


def begin(cli, store, step, *flags, **top):
    steps, script = step
    write_workflow(cli.folder, steps, **top)
    model = ["--provider", "script", "--script", write_script(cli.folder, script)] if script else []
    params = json.dumps({"names": NAMES})
    done = tried(cli, "agent", "--workflow", ".", "--params", params, *model, *flags)
    return store.runs()[0].run_id, done


def assert_stopped_open(store, run_id, done):
    run = store.state(run_id)
    assert (done.status, run.phase, run.failed_elements) == (1, "running", ()), done.text


def assert_whole(store, run_id, done):
    run = store.state(run_id)
    assert (done.status, run.phase, run.failed_elements) == (0, "completed", ()), done.text
    assert len([each for each in run.step_outputs["a"]["results"] if each]) == len(NAMES)


@KINDS
@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("fault", ["dies_before", "dies_after", "leaves"])
def test_a_server_that_dies_at_one_element_costs_no_other(
    cli, store, tmp_path, kind, concurrency, fault
):
    top = bank.open_bank(tmp_path, {"n2": [fault]})
    step = calling(kind, "bank:pay", "name")
    run_id, done = begin(cli, store, step, "--concurrency", concurrency, **top)
    lost = ["n2"] * (fault == "dies_before")
    assert recorded_calls(store, run_id, "name") == sorted(bank.paid(tmp_path) + lost)
    if fault != "leaves":
        assert_stopped_open(store, run_id, done)
        *choices, go_on = done.commands
        if kind == "tool":
            [word] = [c for c in choices if ("reclaim" if lost else "--output") in c]
            told = tried(cli, *('{"id": "n2"}' if each == "JSON" else each for each in word))
            [go_on] = told.commands
        done = tried(cli, *go_on)
    assert_whole(store, run_id, done)
    # A model is told that its call may have been taken, and this one does not make it again.
    unpaid = lost if kind == "agent" else []
    assert sorted(bank.paid(tmp_path) + unpaid) == NAMES
    assert recorded_calls(store, run_id, "name") == sorted(bank.paid(tmp_path) + lost)


class Troubled(Sessions):
    """After it has taken two calls, it forgets its session or gives the `refusals`."""

    def __init__(self, *refusals):
        super().__init__()
        self.trouble, self.times = [refusals], []

    def serve(self, request):
        if (request.body or {}).get("method") == "tools/call":
            self.times.append(time.monotonic())
            if len(self.taken) == 2 and self.trouble:
                self.faults += self.trouble.pop()
                self.session = self.session if self.faults else None
        return super().serve(request)

    def begin(self, cli, store, kind, **keys):
        servers = [{"id": "web", "transport": "http", "url": self.url}]
        step = calling(kind, "web:find", "text", **keys)
        return begin(cli, store, step, "--concurrency", 1, mcp_servers=servers)

    def assert_each_taken_once(self, store, run_id):
        taken = sorted(call["text"] for call in self.taken)
        assert taken == recorded_calls(store, run_id, "text") == NAMES


@KINDS
def test_a_lost_session_is_begun_again_with_no_retry_declared(cli, store, kind):
    with Troubled() as server:
        run_id, done = server.begin(cli, store, kind)
    assert_whole(store, run_id, done)
    server.assert_each_taken_once(store, run_id)
    assert server.greetings == 2


@KINDS
def test_a_429_is_waited_out_as_the_step_allows(cli, store, kind):
    with Troubled(Reply("", 429, {"retry-after": 1})) as server:
        run_id, done = server.begin(cli, store, kind, retry=RETRY)
    assert_whole(store, run_id, done)
    server.assert_each_taken_once(store, run_id)
    calls = [r.body["params"] for r in server.received if "arguments" in str(r.body)]
    first, second = (t for t, c in zip(server.times, calls, strict=True) if "n2" in str(c))
    assert second - first >= 0.99


@KINDS
@pytest.mark.parametrize("keys", [{"retry": RETRY}, {}])
def test_a_429_that_lasts_leaves_the_run_open_for_the_printed_command(cli, store, kind, keys):
    with Troubled(*[Reply("", 429, {"retry-after": 0})] * 99) as server:
        run_id, done = server.begin(cli, store, kind, **keys)
        assert_stopped_open(store, run_id, done)
        assert "429" in done.text
        assert recorded_calls(store, run_id, "text") == NAMES[:2]
        server.faults.clear()
        [go_on] = done.commands
        assert_whole(store, run_id, tried(cli, *go_on))
    server.assert_each_taken_once(store, run_id)


@KINDS
def test_a_write_that_got_a_502_is_not_sent_again(cli, store, kind):
    with Troubled(Reply("", 502)) as server:
        run_id, done = server.begin(cli, store, kind, retry=RETRY)
    assert_stopped_open(store, run_id, done)
    assert sum("n2" in str(body) for body in server.requests) == 1


@pytest.mark.parametrize(
    ("kind", "keys"), [("tool", {"idempotent": True}), ("tool", {}), ("agent", {})]
)
def test_a_502_is_tried_again_if_the_step_is_idempotent_or_the_tool_reads(cli, store, kind, keys):
    with Troubled(Reply("", 502)) as server:
        server.tools = [server.tools[0] | {"annotations": {"readOnlyHint": not keys}}]
        run_id, done = server.begin(cli, store, kind, retry=RETRY, **keys)
    assert_whole(store, run_id, done)
    assert sorted(call["text"] for call in server.taken) == NAMES
