"""A page that stays open while its run, or its server, changes."""

import signal
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from realm_runtime.engine import operations
from support.cli import eventually
from support.gated_runs import browsing, waiting_run
from support.workflows import ACTOR, agent, auto, compiled


def test_what_did_not_change_is_left_alone_and_a_failed_step_opens(store, tmp_path, link, page):
    steps = {"a": agent(prompt="A line.\n" * 200), "b": agent("a"), "c": agent("b")}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    page.goto(link(f"runs/{run_id}"))
    page.locator("#step-a > summary").click()
    prompt = page.locator("#step-a pre.boxed")
    prompt.focus()
    prompt.evaluate("it => { it.scrollTop = 500; getSelection().selectAllChildren(it); }")
    store.submit(run_id, "a", {"said": "first answer"})
    expect(page.locator("#step-a dd").get_by_text("first answer")).to_be_visible()
    operations.decline(store.runtime, run_id, ACTOR, "b", "No data to work on.")

    expect(page.locator("#step-b dd").get_by_text("No data to work on.")).to_be_visible()
    expect(prompt).to_be_focused()
    assert prompt.evaluate("it => it.scrollTop") == 500
    assert page.evaluate("getSelection().toString()").count("A line.") == 200
    live = page.locator("main").text_content()
    page.reload()
    assert page.locator("main").text_content() == live


def test_a_large_run_comes_in_pieces_and_its_export_is_whole(store, tmp_path, link, page, show):
    each = agent(for_each="run.params.list", max_items=300, on_item_failure="continue")
    each["prompt"] = "Ticket {{ item }}. " + "Long. " * 600
    run_id = store.start(compiled(tmp_path, {"each": each}), {"list": list(range(250))}).run_id
    sizes = []
    page.on(
        "response", lambda it: it.status == 200 and sizes.append(int(it.headers["content-length"]))
    )
    page.goto(link(f"runs/{run_id}"))
    store.submit(run_id, "each[7]", {"done": True})
    expect(page.locator("#step-each")).to_contain_text("1 completed")
    assert (sizes[0] < 40_000, max(sizes[1:]) < 6_000) == (True, True), sizes

    operations.decline(store.runtime, run_id, ACTOR, "each[230]", "Not a ticket.")
    failed = page.locator('[id="step-each[230]"]')
    expect(failed.get_by_text("Not a ticket.")).to_be_visible()
    page.goto(link(f"runs/{run_id}") + "#step-each%5B7%5D")
    page.locator('[id="step-each[7]"]').get_by_text("Prompt").click()
    expect(page.get_by_text("Ticket 7. Long.")).to_be_visible()

    page.goto("about:blank")
    show(run_id).emulate_media(media="print")
    assert page.locator("main").inner_text().count("Long. " * 599) == 249
    assert not page.evaluate(
        "[...document.querySelectorAll('.boxed')].some(it => it.scrollHeight > it.clientHeight + 1)"
    )


def test_a_page_says_when_its_server_or_its_run_is_gone(store, tmp_path, cli, page):
    run_id = waiting_run(store, tmp_path)
    alert, approve = page.get_by_role("alert"), page.get_by_role("button", name="approve")
    with browsing(cli) as link:
        page.goto(link(f"runs/{run_id}"))
        page.context.set_offline(True)
        expect(approve).to_be_disabled()
        page.context.set_offline(False)
        expect(approve).to_be_enabled()
        expect(alert).to_have_count(0)
    expect(alert).to_contain_text("no longer updates")
    with browsing(cli, "--port", urlsplit(link()).port) as link:
        expect(alert).to_contain_text("was restarted")
        expect(approve).to_be_disabled()
        page.goto(link(f"runs/{run_id}"))
        store.respond(run_id, None, "approve")
        store.purge(run_id)
        expect(alert).to_contain_text("purged")
        expect(approve).to_be_disabled()


@pytest.mark.parametrize("is_patient", [True, False])
def test_stopping_says_what_it_waits_for(store, tmp_path, cli, is_patient):
    wait = ["sh", "-c", "touch began; until test -e go; do sleep 0.05; done"]
    steps = {"ask": auto(trust="human_confirmed"), "pay": auto("ask", command=wait)}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    with cli.fork("ui", "--no-open") as server:
        gate = f"/runs/{run_id}/gates/{store.view(run_id).gate_ids[0]}?"
        address = server.stdout.readline().split()[-1].replace("/?", gate)
        assert httpx2.post(address, data={"choice": "approve"}).status_code == 303
        eventually((tmp_path / "began").exists)
        server.send_signal(signal.SIGINT)
        assert "30 seconds to finish" in server.stderr.readline()
        if is_patient:
            (tmp_path / "go").touch()
        else:
            server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0
        assert ("may have taken effect" in server.stderr.read()) != is_patient
    assert store.view(run_id).steps[-1].state == ("completed" if is_patient else "interrupted")
