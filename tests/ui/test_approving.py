"""Gates in the browser, with two tabs where two people are involved."""

import re

import httpx2
import pytest
from playwright.sync_api import expect

from support.cli import CHECKOUT, eventually
from support.gated_runs import MARKUP, gate_answer, waiting_run
from support.workflows import agent, auto, compiled

GATE = {"trust": "human_confirmed"}


def answer(where, choice, name="", note=""):
    where.get_by_label("Your name").fill(name)
    where.get_by_label("Note").fill(note)
    where.get_by_role("button", name=choice, exact=True).click()


def test_a_new_draft_never_takes_the_place_of_the_one_on_screen(store, tmp_path, link, tab):
    gate = {"resolution_messages": {"reject": "Back to the writer."}}
    steps = {"write": agent(), "review": auto("write", **GATE, gate=gate)}
    loop = {"repeat": {"max": 3, "until": "review.choice == 'approve'"}, "steps": steps}
    run_id = store.start(compiled(tmp_path, {"polish": loop})).run_id
    store.submit(run_id, "polish.1.write", {"refund": "$10"})
    first, second = tab(link(f"runs/{run_id}")), tab(link(f"runs/{run_id}"))
    second.get_by_label("Note").fill("Half a thou")
    place = second.get_by_role("button", name="approve").bounding_box()

    answer(first, "reject", "lead", "Too little.")
    expect(first.locator(".outcome.is-no")).to_contain_text("Back to the writer.")
    store.submit(run_id, "polish.2.write", {"refund": "$90"})

    expect(second.locator(".outcome")).to_contain_text("A new draft waits")
    expect(second.locator(".outcome")).to_contain_text("lead answered 'reject'")
    expect(second.get_by_label("Note")).to_have_value("Half a thou")
    expect(second.get_by_role("button", name="approve")).to_be_disabled()
    assert "$90" not in second.locator("#gates").inner_text()
    second.mouse.click(place["x"] + 9, place["y"] + 9)

    second.get_by_text("polish.2.review needs an answer").click()
    expect(new := second.locator(".gate").last).to_contain_text("$90")
    assert store.state(run_id).phase == "gate_waiting"
    answer(new, "approve")
    expect(second.get_by_role("status")).to_have_text("completed")


def test_a_second_approval_is_said_not_to_count_and_its_text_stays(store, tmp_path, link, tab):
    run_id = waiting_run(store, tmp_path)
    first, late = tab(link(f"runs/{run_id}")), tab(link(f"runs/{run_id}"))
    late.route("**/changes/**", lambda _: None)  # It hears of nothing.
    answer(first, "approve", "lead")
    expect(first.locator(".outcome.is-yes")).to_contain_text("lead answered 'approve'")
    answer(late, "approve", "deputy", "Only up to $50.")

    expect(late.locator(".said")).to_contain_text("not recorded. lead answered 'approve'")
    expect(late.get_by_label("Note")).to_have_value("Only up to $50.")
    assert gate_answer(store, run_id)["driven_by"]["by"] == "lead"
    address = late.locator("form").evaluate("it => it.action")
    assert httpx2.post(address, data={"choice": "approve", "by": "lead"}).status_code == 303
    scriptless = httpx2.post(address, data={"choice": "approve", "note": "My words."})
    assert (scriptless.status_code, "My words." in scriptless.text) == (409, True)


def test_a_note_and_its_caret_outlast_the_answers_to_other_gates(store, tmp_path, link, page):
    run_id = store.start(compiled(tmp_path, {name: auto(**GATE) for name in "abc"})).run_id
    page.goto(link(f"runs/{run_id}"))
    a, b, c = page.locator(".gate").all()
    c.get_by_label("Note").fill("Not ")
    page.reload()
    answer(a, "reject", "lead")
    expect(a.locator(".outcome")).to_be_visible()
    expect(c.get_by_label("Your name")).to_have_value("lead")
    c.get_by_label("Note").focus()
    page.keyboard.press("Home")
    place = c.get_by_label("Note").bounding_box()
    page.evaluate("() => { Element.prototype.animate = function (to) { this.animatedTo = to; }; }")
    store.respond(run_id, "b", "approve", by="deputy")
    expect(page.locator(".outcome")).to_have_count(2)
    assert c.get_by_label("Note").bounding_box() == pytest.approx(place, abs=2)
    assert b.locator(".choices").evaluate("it => it.animatedTo.pointerEvents") == ["none", "none"]
    page.keyboard.type("Why? ")
    c.get_by_role("button", name="approve").click()

    expect(page.get_by_role("status")).to_have_text("aborted rejected")
    assert store.state(run_id).step_outputs["c"]["note"] == "Why? Not"
    assert page.locator("#phase .is-completed, #step-a .is-completed").count() == 0


def test_a_draft_is_text_and_a_display_hides_no_field(store, tmp_path, link, page):
    fields = {"to": "string", "letter": "markdown", "bcc": ["string"]}
    steps = {"draft": agent(**GATE, display="To {{ to }}", returns=fields)}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    letter = "# Sorry\n\n" + "We will **refund** it.\n\n" * 300 + "PS: and $900 more."
    store.submit(run_id, "draft", {"to": "a customer", "letter": letter, "bcc": ["elsewhere"]})
    page.goto(link(f"runs/{run_id}"))
    gate = page.locator(".gate")
    expect(gate.get_by_role("heading", name="Sorry")).to_be_visible()
    assert "\\n" not in gate.inner_text()
    for text in ("To a customer", "PS: and $900 more.", "elsewhere"):
        expect(gate.get_by_text(text)).to_be_visible()
    assert not gate.evaluate(
        "it => [...it.querySelectorAll('div, pre')].some(e => e.scrollHeight > e.clientHeight + 9)"
    )
    gate.get_by_text("Raw value").click()
    expect(gate.locator(".raw pre")).to_contain_text("# Sorry\\n\\n")


def test_a_late_answer_carries_out_the_expiry_and_what_follows(store, tmp_path, link, page):
    gate = {"timeout_seconds": 1, "on_expiry": "settle_default", "default_choice": "reject"}
    steps = {
        "ask": auto(**GATE, gate=gate),
        "then": auto("ask", command=["touch", "done"], trigger_rule="all_done"),
    }
    flow = compiled(tmp_path, steps)
    runs = {button: store.start(flow).run_id for button in ("approve", "Carry out the expiry")}
    for button, run_id in runs.items():
        eventually(lambda run_id=run_id: store.view(run_id).gates[0].is_overdue)
        page.goto(link(f"runs/{run_id}"))
        expect(page.locator(".gate")).to_contain_text(
            re.compile("UTC, so it takes the answer 'reject'")
        )
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("status")).to_contain_text("aborted")
        expect(page.locator(".outcome")).to_contain_text("expired, and took its default 'reject'")
        (tmp_path / "done").unlink()


def test_a_form_that_does_not_fit_is_refused_and_stays_filled_in(store, tmp_path, link, page):
    fields = {
        "total": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "le": 500},
        "code": {"type": "string", "title": MARKUP, "pattern": "^[0-9]+$"},
        "currency": {"enum": ["EUR", "USD"]},
        "urgent": {"type": "boolean"},
    }
    gate = {"data_schemas": {"reject": {"type": "object", "properties": fields}}}
    run_id = store.start(compiled(tmp_path, {"ask": auto(**GATE, gate=gate)})).run_id
    page.goto(link(f"runs/{run_id}"))
    page.get_by_label("total (a number, more than 0, at most 500, optional)").fill("7,5")
    page.get_by_label(f"{MARKUP} (text, matching ^[0-9]+$").fill("007")
    page.get_by_label("currency").select_option("USD")
    page.get_by_label("urgent").select_option("false")
    for choice, refusal in (
        ("approve", "filled in the form of 'reject'"),
        ("reject", "total must be a number, more than 0"),
    ):
        page.get_by_role("button", name=choice).click()
        expect(page.locator(".said")).to_contain_text(refusal)
    page.get_by_label("total").fill("7.5")
    page.get_by_role("button", name="reject").click()

    expect(page.locator(".outcome")).to_contain_text("007")
    data = {"total": 7.5, "code": "007", "currency": "USD", "urgent": False}
    assert store.state(run_id).step_outputs["ask"]["data"] == data


def test_a_tool_call_is_approved_by_its_arguments(store, cli, link, page):
    folder = CHECKOUT / "examples/support"
    script = ("--provider", "script", "--script", folder / "script.yaml", "--no-wait")
    flags = (folder, "-p", "order=A-1", "-p", "message=My teapot came broken.", *script)
    run_id = cli.json("agent", *flags, status=3)["run_id"]
    (held,) = store.view(run_id).gates
    page.goto(link("waiting"))
    page.get_by_role("link", name=f"May it call {held.call.tool}").click()
    shown = page.locator(".subject .fields")
    assert shown.locator("dt").all_inner_texts() == list(held.call.arguments)
    assert shown.locator("dd").all_inner_texts() == list(map(str, held.call.arguments.values()))
    answer(page, "approve", "lead")
    expect(page.locator(".outcome")).to_contain_text("lead answered 'approve'")
    page.get_by_role("link", name=run_id[:8]).click()
    expect(page.locator(".move")).to_contain_text(f"realm agent --run-id {run_id}")


def test_two_hundred_gates_are_worked_through_from_one_list(store, tmp_path, link, page):
    ask = auto(**GATE, gate={"message": "Pay invoice {{ item }}?", "owner": "Finance"})
    steps = {"each": {"for_each": "run.params.list", "max_items": 200, "steps": {"ask": ask}}}
    many = store.start(compiled(tmp_path, steps), {"list": list(range(200))}).run_id
    waiting_run(store, tmp_path, id="other")
    assert len(httpx2.get(link(f"runs/{many}")).content) < 100_000
    page.goto(link("waiting"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("201 questions")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_label("Find").fill("FINANCE invoice 99?")
    page.get_by_label("Find").press("Enter")
    expect(page.locator("tbody tr")).to_contain_text(["invoice 99?"])
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Find").fill("finance")
    page.get_by_label("Find").press("Enter")

    page.get_by_role("link", name="invoice 9?").click()
    answer(page, "approve", "lead")
    page.get_by_role("link", name="next one that waits").click()
    expect(page.locator(".question")).to_have_text(re.compile(r"Pay invoice (?!9\?)"))
    expect(page.get_by_label("Your name")).to_have_value("lead")
    assert len(store.view(many).gate_ids) == 199
