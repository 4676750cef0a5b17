from playwright.sync_api import expect

from support.cli import eventually
from support.gated_runs import MARKUP, gate_answer, waiting_run

BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const broken = [], range = new Range();
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z_]{2,20}\\b/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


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


def test_a_phone_need_not_scroll_sideways_and_words_stay_whole(store, tmp_path, link, page):
    run_id = waiting_run(
        store, tmp_path, "unbroken" * 40, id="reconciliation", name="Reconciliation"
    )
    gate = f"runs/{run_id}/gates/{store.view(run_id).gate_ids[0]}"
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("", "waiting", "workflows", f"runs/{run_id}", f"runs/{run_id}/plan", gate):
        page.goto(link(path))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.evaluate(BROKEN_WORDS) == [], path
