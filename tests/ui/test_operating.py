"""Finding a run, reading what went wrong in it, and clearing it away."""

import pytest
from playwright.sync_api import expect

import realm
from support import bank
from support.anthropic_server import MODEL, AnthropicServer, error, message, submit, text, tool_use
from support.cli import tried
from support.short import flow, saved
from support.workflows import COUNT, agent, compiled

ORDER = """
params: {order: string, paid: boolean}
steps:
  check:
    repeat: {max: 5, until: look.exit_code == 0}
    steps: {look: {command: ['true']}}
outputs: {state: "'shipped' if params.paid else 'Storniert'"}
"""


def test_both_lists_show_and_find_key_params_outputs_and_id(store, tmp_path, cli, link, page):
    workflow = flow(tmp_path, ORDER)
    a = store.start(workflow, {"order": "A", "paid": True}, idempotency_key="web-1041").run_id
    b = store.start(
        workflow, {"order": "B (Zoë O'Neil)", "paid": False}, idempotency_key="web-77"
    ).run_id
    searches = {
        "order B": [b],
        "STORNIERT zoe oneil": [b],
        "web-1041": [a],
        "ship": [a],
        a[:8]: [a],
    }
    for words, found in (searches | {"order": [b, a], "web-7": [], "%": [], "_": []}).items():
        listed = cli.json("run", "list", "--find", words)["runs"]
        page.goto(link())
        page.get_by_label("Find").fill(words)
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("tbody td:first-child")).to_have_text([id[:8] for id in found])
        assert [run["run_id"] for run in listed] == found, words
    page.goto(link())
    for row in (page.locator(f"#run-{b}").inner_text(), cli("run", "list", "--limit", "1").stdout):
        assert all(words in row for words in ("web-77", "order: B", "state: Storniert")), row
        assert "2 of 2" in row or "2/2" in row
    assert "(2 steps)" in cli("validate", "flow.yaml").stdout
    assert "300 characters" in cli("run", "list", "--find", "x" * 301, status=1).stderr


def test_a_handled_run_is_dismissed_until_it_fails_again(store, tmp_path, cli, link, page):
    workflow = flow(tmp_path, "steps: {a: {command: ['false']}}")
    runs = [store.start(workflow).run_id for _ in range(3)]
    is_open = store.start(workflow, advance=False).run_id
    assert f"realm run abandon {is_open}" in cli("run", "dismiss", is_open, status=1).stderr
    cli("run", "dismiss", runs[0], "--reason", "Paid by hand.")
    page.goto(link(f"runs/{runs[1]}"))
    page.get_by_label("what was done").fill("A duplicate.")
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#dismissed")).to_contain_text("A duplicate.")
    expect(page.get_by_role("status")).to_have_text("failed dismissed")

    page.goto(link(more="&attention=on"))
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("tbody tr")).to_contain_text([is_open[:8]])
    expect(page.locator("tbody tr")).to_have_count(1)
    assert "Paid by hand." in cli("run", "inspect", runs[0]).stdout
    store.resume(runs[0], "a")
    store.drive(runs[0])
    expect(page.locator(f"#run-{runs[0]}")).to_be_visible()
    assert store.check() == []


def test_an_interrupted_command_shows_its_arguments(store, tmp_path, cli, link, page):
    steps = "steps: {pay: {command: [sh, -c, 'kill -9 $PPID', '{{ params.to }}']}}"
    tried(cli, "agent", saved(tmp_path, f"params: {{to: string}}\n{steps}"), "-p", "to=NO93 8601")
    (run,) = store.runs()
    page.goto(link(f"runs/{run.run_id}"))
    for place in ("#summary", "#step-pay"):
        expect(page.locator(place)).to_contain_text("NO93 8601")
    for command in ("inspect", "advance"):
        assert '"kill -9 $PPID","NO93 8601"' in tried(cli, "run", command, run.run_id).text


def test_two_failures_are_both_named_and_a_mended_group_is_shown_so(store, tmp_path, cli, show):
    steps = """
    steps:
      stock: {steps: {count: {command: [test, -e, mended]}}}
      bank: {command: [test, -e, mended]}
    """
    said = tried(cli, "agent", saved(tmp_path, steps)).text.partition("Run failed")[2]
    run_id = store.runs()[0].run_id
    for summary in (said, show(run_id).locator("#summary").inner_text()):
        assert "'stock.count' failed" in summary and "'bank' failed" in summary
    (tmp_path / "mended").touch()
    for name in ("stock", "bank"):
        store.resume(run_id, name)
        store.drive(run_id)
    headings = show(run_id).locator("#step-stock > div > h3")
    expect(headings).to_contain_text(["Attempt 1: error", "Attempt 2: success"])


def test_a_stopped_step_and_each_starts_calls_words_and_cost(home, tmp_path, cli, show):
    steps = {"a": agent(tools=["bank:pay"], output_schema=COUNT)}
    workflow = compiled(tmp_path, steps, **bank.open_bank(tmp_path, {}))

    def paying(name, tokens):
        usage = {"input_tokens": tokens, "output_tokens": 1}
        return message(text(f"Now {name}."), tool_use("pay", {"name": name}), usage=usage)

    replies = [
        paying("rent", 1000),
        error(401),
        paying("tax", 2000),
        message(submit({"count": 2}), usage={"input_tokens": 3000, "output_tokens": 1}),
    ]
    with AnthropicServer(replies) as server, realm.Realm(home, environ=server.env) as store:
        run_id = store.start(workflow).run_id
        options = realm.AgentOptions(realm.ModelChoice("anthropic", MODEL))
        store.drive(run_id, options)
        expect(show(run_id).locator("#step-a > summary .is-stopped")).to_have_text("stopped")
        run = store.drive(run_id, options)
        assert run.phase == "completed", run.diagnostics
    first, second = show(run_id).locator("#step-a").inner_text().split("Attempt 2")
    assert "Now rent." in first and "1,000 tokens in" in first and "tax" not in first
    assert "Now tax." in second and "5,000 tokens in" in second and "rent" not in second
    told = cli("run", "inspect", run_id).stdout
    assert "It wrote: Now rent." in told and "Start 1: 1 tool call" in told


@pytest.mark.parametrize("width", [360, 1200])
@pytest.mark.parametrize("way", ["pointing", "scrolling", "opening"])
def test_an_update_leaves_what_is_read_in_its_place(store, tmp_path, link, page, width, way):
    steps = {name: agent() for name in "abcdefgh"} | {"g": agent(gate="Go on?")}
    run_id = store.start(compiled(tmp_path, steps | {"z": agent(prompt="A line.\n" * 30)})).run_id
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(link(f"runs/{run_id}"))
    read = page.locator("#step-z > summary")
    if way == "pointing":
        read.hover()
    elif way == "opening":
        read.click()
        page.mouse.move(1, 1)
    else:
        read.evaluate(
            "it => { it.parentElement.open = true; it.scrollIntoView(); scrollBy(0, -200); }"
        )
    top = read.bounding_box()["y"]
    store.submit(run_id, "g", {"long": "Line.\n" * 20})
    store.submit(run_id, "a", {})
    expect(page.locator(".gate")).to_have_count(1)
    expect(page.locator("#step-a > summary")).to_contain_text("completed")
    assert read.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_undone_steps_and_awaited_events_are_shown(store, tmp_path, show):
    steps = """
    steps:
      book: {command: ['true'], undo: {command: ['true']}}
      paid: {depends_on: [book], wait_for: {event: payment, key: k7}}
      ship: {depends_on: [paid], command: ['false']}
    """
    run_id = store.start(flow(tmp_path, steps)).run_id
    page = show(run_id)
    expect(page.locator("#step-paid > summary")).to_contain_text("waiting for the event 'payment'")
    expect(page.locator("#graph")).to_contain_text("event · waiting")
    assert "What to do next" not in page.locator("main").inner_text()
    store.send_event("payment", "k7", {}, run_id=run_id)
    store.drive(run_id)
    page = show(run_id)
    expect(page.locator("#step-book > summary .badge")).to_have_text("undone")
    expect(page.get_by_role("status")).to_have_text("failed undone")
