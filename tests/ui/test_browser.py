import pytest
from playwright.sync_api import expect

from support.cli import eventually
from support.gated_runs import MARKUP, gate_answer, waiting_run
from support.workflows import agent, auto, compiled


def test_a_gate_is_answered_by_click(store, tmp_path, link, page):
    run_id = waiting_run(store, tmp_path)
    page.goto(link())
    page.get_by_role("link", name=run_id[:8]).click()
    expect(page.locator(".question")).to_have_text("Ship it?")
    page.get_by_label("Note").fill("Fine.\nGo on.")
    page.get_by_label("Your name").fill("reviewer")
    page.get_by_role("button", name="approve").click()

    expect(page.get_by_role("status")).to_have_text("completed")
    answer = gate_answer(store, run_id)
    assert (answer["choice"], answer["note"]) == ("approve", "Fine.\nGo on.")
    assert (answer["driven_by"]["by"], answer["driven_by"]["channel"]) == ("reviewer", "web")


def test_a_gate_is_answered_by_keyboard_and_enter_in_a_field_chooses_nothing(
    store, tmp_path, link, page
):
    run_id = waiting_run(store, tmp_path)
    page.goto(link(f"runs/{run_id}"))
    page.get_by_label("Your name").press("Enter")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    eventually(lambda: not store.state(run_id).is_open)
    assert gate_answer(store, run_id)["choice"] == "reject"
    expect(page.locator("#step-ship")).to_contain_text("skipped")


def test_the_page_follows_the_run_and_keeps_what_is_open(store, tmp_path, link, page):
    run_id = store.start(compiled(tmp_path, {"a": agent(), "b": agent("a")})).run_id
    page.goto(link(f"runs/{run_id}"))
    page.locator("#about-a").click()
    store.submit(run_id, "a", {"said": "first answer"})

    expect(page.locator("#step-a").get_by_text("first answer")).to_be_visible()
    expect(page.locator(".node.is-completed")).to_have_count(1)


def test_markup_stays_text_on_every_page(store, tmp_path, cli, link, page):
    run_id = waiting_run(store, tmp_path, MARKUP, name=MARKUP)
    cli("run", "export", run_id, "--format", "html", "--out", "run.html")
    pages = (link(f"runs/{run_id}"), link(f"runs/{run_id}/plan"), (tmp_path / "run.html").as_uri())
    for address in pages:
        page.goto(address)
        expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
        assert page.locator("#injected").count() == 0


def test_an_exported_page_loads_nothing_and_has_no_form(store, tmp_path, cli, page):
    run_id = waiting_run(store, tmp_path)
    cli("run", "export", run_id, "--format", "html")
    address, requested = (tmp_path / f"{run_id}.realm.html").as_uri(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(address)

    expect(page.locator("#step-draft")).to_contain_text("Count Ship it?")
    assert (requested, page.locator("form, script").count()) == ([address], 0)


@pytest.mark.parametrize("path", ["", "runs/{}", "runs/{}/plan"])
def test_a_phone_need_not_scroll_sideways(store, tmp_path, link, page, path):
    run_id = waiting_run(store, tmp_path, "unbroken" * 40)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(link(path.format(run_id)))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_choices_form_is_filled_in(store, tmp_path, link, page):
    properties = {"total": {"type": "number"}, "code": {"type": "string", "title": MARKUP}}
    gate = {"data_schemas": {"reject": {"type": "object", "properties": properties}}}
    flow = compiled(tmp_path, {"ask": auto(trust="human_confirmed", gate=gate)})
    run_id = store.start(flow).run_id
    page.goto(link(f"runs/{run_id}"))
    page.get_by_label("total").fill("7.5")
    page.get_by_label(MARKUP).fill("007")
    page.get_by_role("button", name="reject").click()

    eventually(lambda: not store.state(run_id).is_open)
    assert store.state(run_id).step_outputs["ask"]["data"] == {"total": 7.5, "code": "007"}
