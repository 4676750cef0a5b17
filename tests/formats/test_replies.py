"""What programs read stays as it is: `--json`, MCP replies, the Python API's results, plan digests.

Each test plays fixed scenarios through public surfaces, and compares with a file in replies/, which
has one `[label, reply]` a line. All that is stored must still be there with the same value; an
object may gain keys.

To rewrite the snapshots, after adding a scenario or correcting a wrong result:

    REALM_REWRITE_REPLIES=1 pytest tests/formats/test_replies.py
"""

import json
import re
import shutil
import time
from dataclasses import asdict

import mcp_types
import pytest

import realm
from formats import scenarios
from formats.scenarios import ANSWERS, TOPIC
from formats.snapshots import Replies, differences
from support.assistant import CHANGELOG, over_stdio, step
from support.cli import CHECKOUT, eventually, tried


@pytest.fixture
def store(cli, home, tmp_path):
    """With the scenarios' workflows registered."""
    scenarios.write_all(tmp_path)
    with realm.Realm(home, environ=cli.env) as opened:
        for name in scenarios.STEPS:
            opened.register(realm.compile_file(tmp_path / name))
        yield opened


def crashed(cli, store):
    """A run whose driver died inside a handler."""
    run_id = store.start("payment", {"fault": "dies"}, advance=False).run_id
    assert tried(cli, "run", "advance", run_id, env={"REALM_LEASE_SECONDS": "5"}).status == 9
    eventually(lambda: any("settle" in move.command for move in store.state(run_id).next_moves))
    return run_id


def timed_gates(store):
    """Opens two gates. The function returned waits until they are overdue, and gives their runs."""
    run_ids = [store.start(name).run_id for name in ("lapses", "expires")]
    due = time.monotonic() + 2.05

    def overdue():
        time.sleep(max(0, due - time.monotonic()))
        return run_ids

    return overdue


def commands(cli, replies):
    def run(label, *arguments):
        done = tried(cli, *arguments, "--json")
        # The two streams are joined, and only the JSON has a brace alone on a line.
        start = re.search(r"^\{$", done.text, re.MULTILINE)
        assert start, done.text
        printed, _ = json.JSONDecoder().raw_decode(done.text, start.start())
        return replies.keep(label, {"exit": done.status, "json": printed})["json"]

    return run


def test_commands_on_workflows(cli, store, tmp_path):
    replies = Replies("cli-workflows", tmp_path)
    run = commands(cli, replies)
    run("validate", "validate", "tour", "payment", "--explain")
    run("validate faults", "validate", "faulty")
    run("validate strictly", "workflow", "validate", "warned", "--strict")
    run("validate registered", "validate", "--registered", "payment")
    run("validate no file", "validate", "absent.yaml")
    run("compile", "compile", "tour")
    run("compile faults", "compile", "faulty")
    run("diff", "diff", "tour", "changed")
    run("diff of equals", "diff", "tour", "tour")
    run("diff faults", "diff", "tour", "faulty")
    run("list", "workflow", "list")
    run("test", "workflow", "test", "halves")
    run("test passes", "workflow", "test", "halves", "-f", "halves/fixtures/passes.yaml")
    run("test no fixtures", "workflow", "test", "blocked")
    run("wrong flag", "workflow", "list", "--colour")
    replies.compare()


def test_commands_on_runs(cli, store, tmp_path):
    replies = Replies("cli-runs", tmp_path)
    run = commands(cli, replies)
    overdue = timed_gates(store)

    def agent(label, *arguments):
        flags = "--script", "tour/script.yaml", "--concurrency", 1, "--no-wait"
        return run(f"agent {label}", "agent", *arguments, *flags)["run_id"]

    def do(*arguments):
        done = tried(cli, "run", *arguments)
        replies.keep(" ".join(["run", arguments[0], *arguments[2:]]), {"exit": done.status})

    keyed = "run", "start", "tour", "--idempotency-key", "k", "--params"
    tour = run("start", *keyed, json.dumps(TOPIC))["run_id"]
    run("start again", *keyed, json.dumps(TOPIC))
    run("start bad params", "run", "start", "tour")
    run("start unknown", "run", "start", "tuor")
    agent("to the gate", "--run-id", tour)
    run("inspect at the gate", "run", "inspect", tour)
    do("respond", tour, "--choice", "approve", "--note", "Ripe.", "--by", "dana")
    do("respond", tour, "--choice", "reject")
    agent("completed", "--run-id", tour)
    run("attempts", "run", "attempts", tour)
    run("verify", "run", "verify", tour)

    failed = agent("failed", "--workflow", "payment", "--params", '{"fault": "declined"}')
    run("inspect failed", "run", "inspect", failed, "--check-drift")
    do("resume", failed, "--from", "pay")
    agent("resumed", "--run-id", failed)
    aborted = agent("aborted", "--workflow", "payment", "--params", '{"fault": "aborts"}')
    run("diff", "run", "diff", failed, aborted)
    agent("failed element", "--workflow", "halves", "--params", '{"numbers": [2, 3]}', "--strict")
    agent("blocked", "--workflow", "blocked")
    agent("missing handler", "--run-id", store.start("unhandled", advance=False).run_id)
    agent("faults", "--workflow", "faulty")
    stale = crashed(cli, store)
    agent("stale claim", "--run-id", stale)

    lapses, _ = overdue()
    run("list", "run", "list")
    run("list a page", "run", "list", "--workflow", "payment", "--limit", 1, "--offset", 1)
    run("list stuck", "run", "list", "--stuck")
    agent("expired gate", "--run-id", lapses)
    do("settle", stale, "--step", "pay", "--output", '{"count": 1}', "--by", "dana")
    do("abandon", stale, "--reason", "Not wanted.")
    run("inspect settled and abandoned", "run", "inspect", stale)
    run("inspect unknown", "run", "inspect", "absent")
    run("db check", "db", "check")

    bundle = store.export(failed)
    del bundle["events"][2]
    (tmp_path / "cut.json").write_text(json.dumps(bundle))
    run("verify a cut export", "run", "verify", "cut.json")
    (tmp_path / "home" / "workflows" / "blocked.json").write_text("{")
    run("db check damaged", "db", "check")
    replies.compare()


def test_mcp_tools(cli, store, tmp_path):
    replies = Replies("mcp", tmp_path)
    overdue = timed_gates(store)
    called = set()

    def call(label, tool, **arguments):
        called.add(tool)
        result = assistant.raw(tool, **arguments)
        reply, text = result.structured_content, result.content[0].text
        kept = {"is_error": result.is_error, "reply": reply}
        if not (text.startswith("{") and json.loads(text) == reply):
            kept["text"] = text
        replies.keep(f"{tool} {label}", kept)
        return reply

    def start(label, workflow_id, **arguments):
        return call(label, "start_run", workflow_id=workflow_id, **arguments).get("run_id")

    def answer(label, run_id, command, params, **more):
        return call(label, "execute_step", run_id=run_id, command=command, params=params, **more)

    def listed():
        options = {"mode": "json", "by_alias": True, "exclude_none": True}
        return {name: tool.model_dump(**options) for name, tool in assistant.tools().items()}

    with over_stdio(cli, "--gate-answers", "offered", "--all-runs") as assistant:
        tools = replies.keep("tools", listed())
        call("all", "list_workflows")
        call("tour", "get_workflow_protocol", workflow_id="tour")
        call("unknown", "get_workflow_protocol", workflow_id="tuor")

        keyed = {"params": TOPIC, "idempotency_key": "k"}
        tour = start("tour", "tour", **keyed)
        start("same key", "tour", **keyed)
        start("same key refused", "tour", **keyed, on_live_match="fail")
        start("bad params", "tour")
        start("unknown", "tuor")
        call("no arguments", "start_run")
        entries = [{"event": "looked", "data": {"shelf": 1}}]
        call("kept", "append_trace", run_id=tour, step_id="count", entries=entries)
        call("too early", "append_trace", run_id=tour, step_id="rate", entries=entries)
        answer("too early", tour, "rate", {"count": 1})
        answer("unknown step", tour, "cuont", {})
        for number, (name, params) in enumerate(ANSWERS):
            more = {"trace": [{"event": "counted"}]} if name == "count" else {}
            last = answer(f"{number} {name}", tour, name, params, **more)
        gate = {"run_id": tour, "gate_id": last["gate"]["gate_id"]}
        call("at the gate", "get_run_state", run_id=tour)
        call("at the gate", "abandon_run", run_id=tour)
        call("not offered", "submit_human_response", **gate, choice="maybe")
        said = {"note": "Ripe.", "responded_by": "dana"}
        call("with a note", "submit_human_response", **gate, choice="approve", **said)
        call("same again", "submit_human_response", **gate, choice="approve")
        call("another", "submit_human_response", **gate, choice="reject")
        call("completed", "get_run_state", run_id=tour, include_steps=True)
        replies.keep("traced attempt", [e for e in store.inspect(tour)["evidence"] if "trace" in e])
        answer("ended", tour, "count", {"count": 1})
        start("used key", "tour", **keyed, on_terminal_match="reject")
        rerun = start("rerun", "tour", **keyed, on_terminal_match="rerun")
        answer("guard aborts", rerun, "count", {"count": 0})

        failed = start("fails", "payment", params={"fault": "declined"})
        call("failed", "get_run_state", run_id=failed, include_steps=True)
        store.resume(failed, "pay")
        call("resumed", "advance_run", run_id=failed)
        call("ended", "advance_run", run_id=failed)
        start("missing handler", "unhandled")
        blocked = start("blocked", "blocked")
        call("blocked", "get_run_state", run_id=blocked)
        call("open", "abandon_run", run_id=blocked, reason="Not wanted.")
        call("ended", "abandon_run", run_id=tour)
        stale = crashed(cli, store)
        call("stale claim", "advance_run", run_id=stale)
        call("stale claim", "get_run_state", run_id=stale)
        call("unknown", "get_run_state", run_id="absent")

        batch = {"workflow_id": "tour", "on_live_match": "fail"}
        item = {"params": TOPIC, "idempotency_key": "b"}
        call("one key twice", "start_run_batch", **batch, items=[item, item], parent_run_id=tour)
        call("bad params", "start_run_batch", **batch, items=[item, {}])
        call("too many", "start_run_batch", **batch, items=[item, item], max_items=1)

        call("unknown", "read_page", ref="absent")

        bad = [step("a", depends_on=["b"]), step("a", colour="red")]
        call("good", "validate_workflow", **CHANGELOG)
        call("bad", "validate_workflow", steps=bad)
        call("bad", "create_workflow", steps=bad)
        made = call("good", "create_workflow", **CHANGELOG)["run_id"]
        answer("of a made plan", made, "collect", {"changes": ["A fix."]})
        answers = [{"command": "group"}, {"command": "collect"}]
        call("one too late", "execute_steps", run_id=made, answers=answers)
        call("ready", "wait_for_run", run_id=made)
        call("ready", "decline_step", run_id=made, command="write", reason="No template.")
        call("failed", "revise_plan", run_id=made, reason="Less.", steps=CHANGELOG["steps"][:2])
        call("of one plan", "list_runs", workflow_id="blocked")

        lapses, expires = overdue()
        call("overdue", "get_run_state", run_id=lapses)
        gate_id = store.state(lapses).pending_gates[0]["gate_id"]
        call("late", "submit_human_response", run_id=lapses, gate_id=gate_id, choice="approve")
        call("expired", "advance_run", run_id=expires)

    forms = []

    async def decline_then_approve(_context, form):
        forms.append({"message": form.message, "schema": form.requested_schema})
        if len(forms) == 1:
            return mcp_types.ElicitResult(action="decline")
        return mcp_types.ElicitResult(action="accept", content={"choice": "approve", "note": "Go."})

    with over_stdio(cli, elicitation_callback=decline_then_approve) as assistant:
        tools |= replies.keep(
            "further tools", {k: v for k, v in listed().items() if k not in tools}
        )
        declined = call("form declined", "start_run", workflow_id="asks")
        gate = {"run_id": declined["run_id"], "gate_id": declined["gate"]["gate_id"]}
        call("answered", "present_question", **gate)
    replies.keep("forms", forms)
    assert called == tools.keys()
    replies.compare()


def test_python_api(cli, store, tmp_path):
    replies = Replies("python", tmp_path)
    overdue = timed_gates(store)

    def call(label, method, *arguments, **options):
        try:
            run = method(*arguments, **options)
        except realm.RealmError as error:
            replies.keep(label, {"raises": [each.to_json() for each in error.diagnostics]})
            return None
        replies.keep(label, asdict(run))
        return run.run_id

    def read(label, run_id):
        replies.keep(f"inspect {label}", store.inspect(run_id))
        replies.keep(f"prompts_of {label}", store.prompts_of(run_id))

    tour = call("start", store.start, "tour", TOPIC, idempotency_key="k", advance=False)
    call("drive", store.drive, tour, concurrency=1)
    call("same key", store.start, "tour", TOPIC, idempotency_key="k")
    call("bad params", store.start, "tour")
    for number, (name, answer) in enumerate(ANSWERS):
        call(f"submit {number} {name}", store.submit, tour, name, answer)
        if number == 0:
            read("after a refusal", tour)
    call("respond", store.respond, tour, "ask", "approve", note="Ripe.", by="dana")
    call("respond the same", store.respond, tour, "ask", "approve")
    call("respond another", store.respond, tour, "ask", "reject")
    read("completed", tour)

    script = realm.ModelChoice("script", script=str(tmp_path / "tour" / "script.yaml"))
    scripted = store.start("tour", TOPIC).run_id
    call("drive by script", store.drive, scripted, realm.AgentOptions(script), concurrency=1)
    guarded = store.start("tour", TOPIC).run_id
    read("aborted", call("guard aborts", store.submit, guarded, "count", {"count": 0}))

    failed = call("fails", store.start, "payment", {"fault": "declined"})
    call("resume", store.resume, failed, "pay")
    read("resumed", call("drive resumed", store.drive, failed, concurrency=1))
    call("handler aborts", store.start, "payment", {"fault": "aborts"})
    halves = call("dispatch", store.dispatch, "halves", {"numbers": [2, 3, 4]})
    read("failed element", call("failed element", store.drive, halves, concurrency=1))
    unhandled = call("missing handler", store.start, "unhandled")
    read("missing handler", unhandled)
    call("abandon", store.abandon, unhandled, "Not wanted.")
    blocked = call("blocked", store.start, "blocked")
    read("blocked", blocked)
    call("settle as failed", store.settle, blocked, "enter", failed="No key.")

    stale = call("stale claim", store.drive, crashed(cli, store), concurrency=1)
    read("stale claim", stale)
    call("settle a misfit", store.settle, stale, "pay", {"count": "one"})
    call("settle", store.settle, stale, "pay", {"count": 1}, by="dana")
    call("reclaim", store.reclaim, crashed(cli, store), "pay")

    lapses, expires = overdue()
    call("overdue", store.state, lapses)
    call("respond late", store.respond, lapses, None, "approve")
    read("expired to its default", lapses)
    read("expired to an abort", call("expired", store.drive, expires, concurrency=1))
    call("unknown run", store.state, "absent")
    replies.compare()


def test_the_examples_as_released_keep_their_digests(tmp_path):
    replies = Replies("digests", tmp_path)
    digests = {}
    for released in sorted((CHECKOUT / "tests/formats/v1/workflows").iterdir()):
        folder = shutil.copytree(CHECKOUT / "examples" / released.stem, tmp_path / released.stem)
        for name in ("realm.lock", "realm.yaml"):
            (folder / name).unlink(missing_ok=True)
        shutil.copy(released, folder / "workflow.yaml")
        digests[released.stem] = realm.compile_file(folder).plan.digest
    replies.keep("examples", digests)
    replies.compare()


@pytest.mark.parametrize(
    ("now", "paths"),
    [
        ({"a": [{"b": 1, "new": 2}], "c": None, "new": 3}, []),
        ({"a": [{"b": 1}]}, ["$.c"]),
        ({"a": [{"b": True}], "c": 0}, ["$.a[0].b", "$.c"]),
        ({"a": [{"b": 1}, {"b": 1}], "c": None}, ["$.a"]),
    ],
)
def test_only_a_new_key_is_no_difference(now, paths):
    found = differences({"a": [{"b": 1}], "c": None}, now, "$")
    assert [line.partition(":")[0] for line in found] == paths
