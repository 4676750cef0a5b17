"""The page of a run, however the run went."""

import sqlite3
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

import realm
from realm.pages.rendering import plan_svg
from realm_compiler.program.names import unnumbered
from realm_runtime.interpreter.commands import Take
from realm_runtime.interpreter.events import Prompted, Work, key_of
from realm_runtime.system import clock
from support.anthropic_server import MODEL, AnthropicServer, message, submit
from support.assistant import over_stdio, step
from support.cli import CHECKOUT, eventually
from support.gated_runs import MARKUP, gate_answer, waiting_run
from support.workflows import ACTOR, COUNT, agent, auto, compiled, scripted, write_workflow

EXAMPLES = sorted(path.parent for path in (CHECKOUT / "examples").glob("*/workflow.yaml"))
GATE = {"trust": "human_confirmed"}
CODE = """
import os
import realm

def busy(params, context):
    raise realm.StepError("Not yet.", retryable=True)

def pay(params, context):
    with open("payments", "a") as payments:
        payments.write("$")
        is_first = payments.tell() == 1
    return os._exit(9) if is_first else {"paid": True}

handlers = {"pay": pay, "busy": busy, "tidy": lambda params, context: {"tidied": True}}
"""
STALLING_SERVER = """
import asyncio
from mcp.server import MCPServer

server = MCPServer("slow")

@server.tool()
async def wait() -> str:
    await asyncio.sleep(600)

server.run()
"""


def states(page):
    return {
        each.locator("b").inner_text(): each.locator(".badge").first.inner_text()
        for each in page.locator(".step > summary").all()
    }


def test_every_example_has_its_pages_and_drawing(store, link):
    for folder in EXAMPLES:
        workflow = realm.compile_file(folder / "workflow.yaml")
        params = dict.fromkeys((workflow.plan.params_schema or {}).get("required", ()), "text")
        params |= {"repo": "owner/name", "number": 1} if folder.name == "pr-review" else {}
        params |= {"order": 1} if folder.name == "order" else {}
        run_id = store.start(workflow, params, advance=False).run_id
        pages = (httpx2.get(link(f"runs/{run_id}{path}")).text for path in ("", "/plan"))
        for text in (*pages, plan_svg(workflow.plan)):
            drawn = text.count('<g class="node') + text.count('<g class="box')
            assert drawn == len(
                {unnumbered(name) for name in workflow.plan.steps if "$" not in name}
            )


@pytest.mark.parametrize(
    ("name", "param", "step_name", "text"),
    [
        ("notes", "question=Returns?", "answer", "notes:read_note"),
        ("nightly-triage", None, "classify[17]", "Refused"),
        ("draft-and-revise", "brief=Announce CSV export.", "polish.3.write", "skipped"),
        ("invoice", f"text=@{CHECKOUT}/examples/invoice/export.json", "summary", "Output"),
    ],
)
def test_the_examples_runs_are_shown(cli, show, name, param, step_name, text):
    folder, flags = CHECKOUT / "examples" / name, ["-p", param] if param else []
    if (folder / "script.yaml").exists():
        flags += ["--provider", "script", "--script", folder / "script.yaml"]
    page = show(cli.json("agent", "--workflow", folder, *flags)["run_id"])
    expect(page.locator(f'[id="step-{step_name}"]')).to_contain_text(text)
    expect(page.locator("#title")).to_contain_text("The record verified")


def test_a_failed_run_shows_its_retries_and_finalizer(store, tmp_path, show):
    (tmp_path / "code.py").write_text(CODE)
    steps = {
        "try": auto(handler="busy", retry={"max_attempts": 3, "base_delay_ms": 1}),
        "then": auto("try"),
        "tidy": auto(execution="finalizer", handler="tidy", on_outcome="always"),
    }
    del steps["tidy"]["depends_on"]
    page = show(store.start(compiled(tmp_path, steps, extensions="code.py")).run_id)
    assert states(page) == {"try": "failed", "then": "skipped", "tidy": "completed"}
    expect(page.locator("#step-try")).to_contain_text("Attempt 3: error")
    expect(page.locator(".move")).to_contain_text("--from try")


def test_a_payment_that_was_made_twice_is_told_with_who_and_why(store, tmp_path, cli, show):
    (tmp_path / "code.py").write_text(CODE)
    flow = compiled(tmp_path, {"pay": auto(handler="pay"), "b": agent("pay")}, extensions="code.py")
    run_id = store.start(flow, advance=False).run_id
    cli("run", "advance", run_id, status=9)
    reclaim = show(run_id).locator(".move", has_text="reclaim")
    expect(reclaim).to_contain_text("Whatever it has already done is done again.")
    expect(reclaim.page.locator("#summary")).to_contain_text("may have taken effect")

    cli.env["REALM_OPERATOR"] = "on-call"
    cli("run", "reclaim", run_id, "--step", "pay", "--force")
    cli("run", "advance", run_id)
    store.abandon(run_id, "Wrong account.")
    store.resume(run_id, "b")
    page = show(run_id)
    assert (tmp_path / "payments").read_text() == "$$"
    expect(page.get_by_role("status")).to_contain_text("may have acted twice")
    expect(page.locator("#step-pay h3")).to_contain_text(["1: no result", "2: success"])
    told = ["Reclaimed by on-call", "Wrong account.", "Resumed by"]
    expect(page.locator("#history p")).to_contain_text(told)
    assert "repeated_in_doubt" in cli("run", "inspect", run_id).stdout


def test_a_dead_end_says_so_and_a_refusal_lists_what_is_allowed(store, tmp_path, show):
    kinds = {"type": "object", "properties": {"kind": {"enum": ["bug", "idea"]}, "other": {}}}
    steps = {"a": agent(output_schema=kinds)}
    steps["b"] = auto("a", output_map={"count": "context.resources.a.other"}, output_schema=COUNT)
    run_id = store.start(compiled(tmp_path, steps)).run_id
    with pytest.raises(realm.RealmError):
        store.submit(run_id, "a", {"kind": "other"})
    store.submit(run_id, "a", {"kind": "bug", "other": "seven"})
    page = show(run_id)
    expect(page.locator("#step-a")).to_contain_text('allowed values: "bug", "idea"')
    expect(page.locator("#summary")).to_contain_text("would fail the same way")
    expect(page.locator(".move")).to_contain_text(f"--reuse {run_id}")


def test_an_aborted_run_says_why(store, tmp_path, show):
    guard = auto("a", execution="guard", abort_unless="a.count > 1", abort_message="Too few.")
    steps = {"a": agent(output_schema=COUNT), "check": guard, "b": agent("check")}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    store.submit(run_id, "a", {"count": 1})
    expect(show(run_id).locator("#summary")).to_contain_text("Too few.")


def test_an_abandoned_run_says_why(store, tmp_path, show):
    run_id = store.start(compiled(tmp_path, {"a": agent()})).run_id
    store.abandon(run_id, "Not wanted.")
    page = show(run_id)
    expect(page.locator("#summary")).to_contain_text("Not wanted.")
    assert states(page) == {"a": "unreached"}


def test_elements_are_shown_while_they_run(store, engine, tmp_path, show):
    steps = {"each": agent(for_each="run.params.list", output_schema=COUNT), "b": agent("each")}
    run_id = store.start(compiled(tmp_path, steps), {"list": list(range(30))}).run_id
    store.submit(run_id, "each[0]", {"count": 1})
    with pytest.raises(realm.RealmError):
        store.submit(run_id, "each[29]", {})
    with engine.edit(run_id) as edit:
        key = key_of(Work("each", 1), edit.do(Take(Work("each", 1), ACTOR))[0].seq)
        edit.do(Prompted(**key, system="", prompt="Count."))
    page = show(run_id)
    assert states(page) == {
        "each": "running",
        "each[0]": "completed",
        "each[1]": "running",
        **{f"each[{index}]": "ready" for index in range(2, 30)},
        "b": "pending",
    }
    expect(page.locator("#step-each")).to_contain_text("28 ready")
    expect(page.locator('[id="step-each[1]"]')).to_contain_text("So far")


@pytest.mark.parametrize(
    "expiry", [{"on_expiry": "abort"}, {"on_expiry": "settle_default", "default_choice": "reject"}]
)
def test_an_expired_gate(store, tmp_path, monkeypatch, show, expiry):
    steps = {"ask": auto(**GATE, gate={"timeout_seconds": 60, **expiry})}
    run_id, later = store.start(compiled(tmp_path, steps)).run_id, clock.now() + 61_000
    monkeypatch.setattr(clock, "now", lambda: later)
    expect(show(run_id).locator(".gate")).to_contain_text("It expired")
    store.drive(run_id)
    expect(show(run_id).locator("#step-ask")).to_contain_text("its expiry")


def test_tokens_and_cost_are_shown_and_a_prompts_secret_is_not(home, tmp_path, show):
    secret = "correct-horse-battery-staple"
    (tmp_path / "realm.yaml").write_text("version: 1\nsecrets: {redact: [PASSPHRASE]}")
    usage = {"input_tokens": 1200, "output_tokens": 34}
    steps = {
        "a": agent(prompt="Say {{ run.params.word }}", output_schema=COUNT),
        "ask": auto("a", **GATE),
        "b": agent("ask"),
    }
    replies = [message(submit({"count": "one"})), message(submit({"count": 1}), usage=usage)]
    with (
        AnthropicServer(replies) as server,
        realm.Realm(home, environ=server.env | {"PASSPHRASE": secret}) as paying,
    ):
        run_id = paying.start(compiled(tmp_path, steps), {"word": secret}).run_id
        paying.drive(run_id, realm.AgentOptions(realm.ModelChoice("anthropic", MODEL)))
        paying.respond(run_id, None, "approve")
        paying.drive(run_id, scripted(tmp_path, {"b": [{"answer": {}}]}))
    page = show(run_id)
    expect(page.locator("#cost")).to_contain_text("Cost: $0.00")
    expect(page.locator("#step-a")).to_contain_text("1,210 tokens in, 39 out")
    assert secret not in page.locator("#steps").inner_html()
    expect(page.locator("#summary")).to_contain_text("PASSPHRASE")


def test_an_assistants_plan_may_name_its_steps_oddly(cli, link, page):
    names = ["a", "a[1]", "b[x]", "größe%2", "<i>&\"'#?/"]
    with over_stdio(cli) as assistant:
        reply = assistant("create_workflow", steps=list(map(step, names)))
        assert not assistant.is_error, reply
        run_id = reply["run_id"]
        for name in names[:-1]:
            assistant.answer(run_id, name, {"said": name})
    page.goto(link(f"runs/{run_id}"))
    assert list(states(page).items()) == list(
        zip(names, ["completed"] * 4 + ["ready"], strict=True)
    )
    page.locator(".node").last.click()
    expect(page.locator(".step[open] > summary b")).to_have_text(names[-1])


def test_any_choice_can_be_clicked(store, tmp_path, link, page):
    for choice in (MARKUP, " a+b&c%20 ", "two\nlines", "a\u202eb"):
        steps = {"ask": auto(**GATE, gate={"choices": ["no", choice]})}
        run_id = store.start(compiled(tmp_path, steps)).run_id
        page.goto(link(f"runs/{run_id}"))
        page.get_by_role("button").last.click()
        expect(page.get_by_role("status")).to_have_text("completed")
        assert gate_answer(store, run_id)["choice"] == choice


def test_a_waiting_agent_goes_on_after_an_answer_in_the_page(store, tmp_path, cli, link, page):
    path = write_workflow(tmp_path, {"ask": auto(**GATE), "then": auto("ask")})
    waiting = cli.fork("agent", "--workflow", path)
    try:
        (run,) = eventually(lambda: store.runs(phase="gate_waiting"))
        page.goto(link(f"runs/{run.run_id}"))
        page.get_by_role("button", name="approve").click()
        assert waiting.wait(60) == 0
    finally:
        waiting.kill()
        waiting.communicate()
    expect(page.get_by_role("status")).to_have_text("completed")


@pytest.mark.damages_store
def test_a_damaged_record_is_said_not_to_verify(store, home, tmp_path, link, page):
    run_id = waiting_run(store, tmp_path)
    with closing(sqlite3.connect(home / "realm.db")) as database, database:
        database.execute("UPDATE events SET text = replace(text, 'Ship', 'Sink')")
    page.goto(link())
    page.get_by_role("link", name=run_id[:8]).click()
    expect(page.locator("main")).to_contain_text("does not verify")


def test_odd_addresses_get_a_page(link):
    for query in ("page=-1", "page=%C2%B2", "page=" + "9" * 30, "phase=%00", "workflow=%ff%00"):
        assert httpx2.get(link(more=f"&{query}")).status_code == 200
    for path in ("runs/%00", "runs/%25", "runs/x/plan", "workflows/%00", "workflows/%ff", "x"):
        assert httpx2.get(link(path)).status_code == 404, path


def test_a_port_in_use_is_refused(cli, link):
    refused = cli("ui", "--no-open", "--port", httpx2.URL(link()).port, status=1).stderr
    assert "another --port." in refused


def test_a_tool_call_under_way_is_told_from_an_interrupted_one(store, tmp_path, cli, link, page):
    (tmp_path / "server.py").write_text(STALLING_SERVER)
    server = {"id": "slow", "transport": "stdio", "command": "python", "args": ["server.py"]}
    path = write_workflow(tmp_path, {"a": auto(tool="slow:wait")}, mcp_servers=[server])
    driver = cli.fork("agent", "--workflow", path, env={"REALM_GRACE_SECONDS": "0"})
    try:
        (run,) = eventually(store.runs)
        page.goto(link(f"runs/{run.run_id}"))
        expect(page.locator("#step-a")).to_contain_text("no result yet")
    finally:
        driver.terminate()
        driver.communicate()
    expect(page.locator("#step-a")).to_contain_text("may have taken effect")
    assert states(page) == {"a": "interrupted"}


def test_a_refusal_is_red_whatever_its_word(store, tmp_path, show):
    gate = {"choices": ["reject", "nein"], "refusals": ["nein"]}
    steps = {"a": auto(gate=gate), "b": auto("a", confirm=gate, command=["true"]), "c": auto("b")}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    store.respond(run_id, "a", "reject")
    expect(show(run_id).locator(".gate")).to_contain_text("What the step will be given")
    store.respond(run_id, "b", "nein")
    page = show(run_id)
    expect(page.get_by_role("status")).to_have_text("aborted rejected")
    expect(page.locator("#refused")).to_have_text("Refused: b")
    expect(page.locator("#step-a > summary .is-yes")).to_have_text("reject")
    expect(page.locator("#step-b > summary .is-no")).to_have_text("nein")
    expect(page.locator("#step-c > summary")).to_contain_text("'b' was answered with 'nein'")
