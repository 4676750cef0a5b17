"""What an approver is shown before an answer, and is told after it."""

import shlex
import shutil

import httpx2
import pytest
from playwright.sync_api import expect

from support import bank
from support.cli import CHECKOUT, eventually, tried
from support.short import flow, saved
from support.workflows import agent, write_script, write_workflow

LIST_DIFF = "--- a/list\n+++ b/list\n@@ -1,3 +1,2 @@\n - milk\n--- comment\n-- eggs\n+- rice\n"


def example(cli, name, *flags):
    folder = shutil.copytree(CHECKOUT / "examples" / name, cli.folder / name)
    script = ("--script", folder / "script.yaml", "--no-wait")
    return folder, cli.json("agent", folder, *flags, *script, status=3)["run_id"]


def gate_link(store, link, run_id, number=0):
    return link(f"runs/{run_id}/gates/{store.view(run_id).gate_ids[number]}")


def paste(cli, page):
    return tried(cli, *shlex.split(page.locator(".move pre").inner_text())[1:])


@pytest.mark.parametrize("choice", ["approve", "reject"])
def test_an_answered_call_says_whether_it_was_made(store, cli, link, page, choice):
    folder, run_id = example(cli, "support", "-p", "order=A-1", "-p", "message=Broken.")
    page.goto(gate_link(store, link, run_id))
    page.get_by_role("button", name=choice).click()
    outcome = page.locator(".outcome")
    expect(outcome).to_contain_text("not been made yet" if choice == "approve" else "was not made")
    expect(outcome).to_contain_text("does not go on by itself")
    expect(page.locator(".outcome.is-yes")).to_have_count(0)
    assert not (folder / "refunds.log").exists()

    assert paste(cli, page).status == 0
    expect(page.get_by_role("status")).to_contain_text("completed")
    expect(page.locator(".move")).to_have_count(0)
    was_paid = (folder / "refunds.log").exists() and "80" in (folder / "refunds.log").read_text()
    expect(outcome).to_contain_text("has been made" if was_paid else "was not made")
    assert was_paid == (choice == "approve")


def test_the_terminal_says_so_too(cli):
    _, run_id = example(cli, "support", "-p", "order=A-1", "-p", "message=Broken.")
    said = tried(cli, "run", "respond", run_id, "--choice", "approve")
    assert "The call of shop:refund has not been made yet." in said.text
    assert said.commands == [["agent", "--run-id", run_id]]


def test_a_rejection_in_a_loop_names_the_command_and_a_later_failure_its_reason(
    store, tmp_path, cli, link, page
):
    text = """
    steps:
      polish:
        repeat: {max: 2, until: ask.choice == 'approve'}
        steps:
          write: {prompt: Write., returns: {body: string}}
          ask: {gate: '{{ write.body }}'}
      send: {depends_on: [polish], command: [sh, -c, 'echo No mail today >&2; exit 1']}
    """
    turns = {f"polish.{n}.write": [{"answer": {"body": f"Draft {n}"}}] for n in (1, 2)}
    flags = (saved(tmp_path, text), "--script", write_script(tmp_path, turns), "--no-wait")
    run_id = cli.json("agent", *flags, status=3)["run_id"]
    page.goto(gate_link(store, link, run_id))
    page.get_by_role("button", name="reject").click()
    driver = cli.fork(*shlex.split(page.locator(".move pre").inner_text())[1:])
    try:
        page.get_by_role("link", name="Read it").click()
        expect(page.locator(".question")).to_have_text("Draft 2")
        page.get_by_role("button", name="approve").click()
        expect(page.locator(".outcome")).to_contain_text("The run has failed")
        expect(page.locator("#summary")).to_contain_text("No mail today")
    finally:
        driver.communicate(timeout=60)


def test_a_confirmed_step_is_followed_to_its_end(store, tmp_path, link, page):
    wait = "[sh, -c, 'until test -e go; do sleep 0.05; done']"
    run_id = store.start(
        flow(tmp_path, f"steps: {{pay: {{confirm: true, command: {wait}}}}}")
    ).run_id
    page.goto(link(f"runs/{run_id}"))
    page.get_by_role("button", name="approve").click()
    expect(page.locator(".outcome.is-waiting")).to_contain_text("The step 'pay' is under way")
    expect(page.locator(".outcome")).to_contain_text("is working on it")
    assert "What to do next" not in page.locator("main").inner_text()
    expect(page.locator(".move")).to_have_count(0)
    (tmp_path / "go").touch()
    expect(page.locator(".outcome.is-yes")).to_contain_text("The step 'pay' has been run")


@pytest.mark.parametrize(
    ("tag", "type", "is_diff"),
    [("| as_diff", "string", True), ("", "diff", True), ("", "string", False)],
)
def test_a_template_or_a_schema_says_what_is_a_diff(
    store, tmp_path, link, page, tag, type, is_diff
):
    text = f"""
    steps:
      mend: {{prompt: Mend., returns: {{subject: string, patch: {type}}}}}
      ask: {{gate: "{{{{ mend.subject }}}}\\n\\n{{{{ mend.patch {tag} }}}}"}}
    """
    run_id = store.start(flow(tmp_path, text)).run_id
    store.submit(run_id, "mend", {"subject": "# Less **+12%** 🥚", "patch": LIST_DIFF})
    page.goto(gate_link(store, link, run_id))
    question = page.locator(".question")
    assert question.locator("li, strong, h3").count() == 0
    assert (
        "# Less **+12%** 🥚" in question.inner_text() and LIST_DIFF[:-1] in question.text_content()
    )
    removed = question.locator(".removed").all_text_contents()
    assert removed == (["--- comment\n", "-- eggs\n"] if is_diff else [])
    assert page.locator(".gate").inner_text().count("rice") == (1 if is_diff else 2)
    store.verify(run_id)


def test_a_scan_is_shown_and_a_correction_reaches_the_table_clean(store, cli, link, page):
    folder, run_id = example(cli, "forty-invoices")
    page.goto(gate_link(store, link, run_id))
    expect(page.locator(".attachment")).to_contain_text("Demo Cleaning")
    expect(page.locator(".attachment")).to_have_count(1)
    page.get_by_label("vendor").fill(" ")
    page.get_by_role("button", name="correct").click()
    expect(page.locator(".said")).to_contain_text("Fill in at least 1 of the fields.")
    page.get_by_label("total").fill("236.77\n")
    page.get_by_role("button", name="correct").click()
    page.get_by_role("link", name="next one that waits").click()

    scan = page.get_by_role("img", name="inbox/31.png")
    eventually(lambda: scan.evaluate("it => it.naturalWidth"))
    address, file = scan.evaluate("it => it.src"), folder / "inbox/31.png"
    assert httpx2.get(address).content == file.read_bytes()
    token = address.partition("?")[2]
    assert httpx2.get(f"{link().partition('?')[0]}?{token}").status_code == 401
    file.write_bytes(file.read_bytes() + b"x")
    expect(page.locator(".attachment")).to_contain_text("is not as it was")
    refused = httpx2.get(address)
    assert (refused.status_code, "token" in refused.text) == (404, False)

    page.get_by_label("vendor").press_sequentially("Tools\n Ltd\n")
    page.get_by_role("button", name="correct").click()
    expect(page.get_by_role("status")).to_contain_text("completed")
    table = (folder / "inbox/invoices.csv").read_text("utf-8-sig").splitlines()
    assert {"07.txt,Demo Cleaning,236.77", "31.png,Tools Ltd,699.83"} <= {*table}


def test_an_element_is_shown_only_its_own_file(store, tmp_path, cli, link, page):
    text = """
    params: {files: [string]}
    steps:
      read: {for_each: params.files, attachments: [item], prompt: Read., returns: {n: integer}}
      ask: {for_each: read.results, steps: {ok: {gate: 'Is it {{ item.n }}?'}}}
    """
    for name in ("02.pdf", "03.png"):
        shutil.copy(CHECKOUT / "examples/forty-invoices/inbox" / name, tmp_path)
    script = write_script(tmp_path, {f"read[{n}]": [{"answer": {"n": 0}}] for n in (0, 1)})
    flags = ("--params", '{"files": ["02.pdf", "03.png"]}', "--script", script, "--no-wait")
    run_id = cli.json("agent", saved(tmp_path, text), *flags, status=3)["run_id"]
    page.goto(gate_link(store, link, run_id))
    expect(page.locator(".attachment > summary")).to_have_text(["02.pdf"])
    served = httpx2.get(page.locator("iframe").evaluate("it => it.src"))
    assert served.headers["content-type"] == "application/pdf"
    assert served.content == (tmp_path / "02.pdf").read_bytes()


FORM = """
steps:
  ask:
    gate:
      choices: [set]
      data_schemas:
        set:
          days: {$json_schema: {enum: [14, 30], title: Payment term}}
          total: number
          due: date
          why: optional markdown
"""


def test_a_forms_errors_are_in_its_own_words(store, tmp_path, cli, link, page):
    run_id = store.start(flow(tmp_path, FORM)).run_id
    data = '{"days": 7, "total": "1,200.50", "due": "2.6.2030"}'
    refused = cli("run", "respond", run_id, "--choice", "set", "--data", data, status=1).stderr
    misspelt = ("run", "respond", run_id, "--choice", "set", "--data", '{"totl": 1}')
    assert "no field 'totl'. The fields are days, total" in cli(*misspelt, status=1).stderr
    page.goto(link(f"runs/{run_id}"))
    page.get_by_label("total").fill("1,200.50")
    page.get_by_label("due (a date as YYYY-MM-DD").fill("2.6.2030")
    page.get_by_role("button", name="set").click()
    expect(page.locator(".said")).to_contain_text("Payment term (days) is missing")
    for said in (refused, page.locator(".said").inner_text()):
        for words in (
            "must be one of 14, 30",
            "Write it like 1200.50",
            "due must be a date as YYYY",
        ):
            assert words in said and "/days" not in said

    page.get_by_label("Payment term").select_option("30")
    page.get_by_label("total").fill("1200.50")
    page.get_by_label("due").fill(" 2030-06-02 ")
    page.get_by_label("why").press_sequentially("One.\nTwo.")
    page.get_by_role("button", name="set").click()
    expect(page.locator(".outcome")).to_be_visible()
    data = {"days": 30, "total": 1200.5, "due": "2030-06-02", "why": "One.\nTwo."}
    assert store.state(run_id).step_outputs["ask"]["data"] == data


def test_gates_with_one_question_are_told_apart_and_found(store, tmp_path, link, page):
    workflow = flow(
        tmp_path, "steps: {draft: {prompt: Write., returns: {to: string}, gate: Send?}}"
    )
    for name in ("Oslo", "Lima"):
        store.submit(store.start(workflow).run_id, "draft", {"to": name})
    page.goto(link("waiting"))
    expect(page.locator("tbody tr")).to_contain_text(["to: Oslo", "to: Lima"])
    page.goto(link("waiting", "&find=lima"))
    expect(page.locator("tbody tr")).to_have_count(1)


PAYS = """
steps:
  pay:
    for_each: [Ed, Gus]
    on_item_failure: continue
    confirm: 'Pay {{ item }}?'
    command: [sh, -c, 'echo $0 >> ledger; test $0 = Gus', '{{ item }}']
"""


def test_a_gate_that_is_asked_again_says_that_its_effect_was_made(store, tmp_path, cli):
    old = store.start(flow(tmp_path, PAYS)).run_id
    for gate in ("pay[0]", "pay[1]"):
        store.respond(old, gate, "approve")
    new = cli.json("run", "retry", old, "--no-wait", status=3)["run_id"]
    assert f"Run {old} has already made this effect" in store.view(new).gates[1].message
    said = cli("run", "respond", new, "--gate", "pay[1]", "--choice", "approve").stdout
    assert "was not run again" in said
    assert (tmp_path / "ledger").read_text().split().count("Gus") == 1


def test_a_step_that_has_acted_is_never_said_not_to_have_run(store, tmp_path):
    run_id = store.start(flow(tmp_path, "steps: {a: {confirm: true, command: ['false']}}")).run_id
    (gate,) = store.view(run_id).gates
    store.respond(run_id, None, "approve")
    statuses = [store.view(run_id).effect_of(gate).status]
    for move in (lambda: store.resume(run_id, "a"), lambda: store.abandon(run_id)):
        move()
        statuses.append(store.view(run_id).effect_of(gate).status)
    assert statuses[1:] == ["begun", "begun"] and statuses[0] in ("failed", "in_doubt")


def test_a_step_that_could_not_start_is_not_said_to_have_begun(store, tmp_path):
    text = "steps: {a: {confirm: true, command: [no-such-program]}}"
    run_id = store.start(flow(tmp_path, text)).run_id
    (gate,) = store.view(run_id).gates
    assert store.respond(run_id, None, "approve").phase == "running"
    assert store.view(run_id).effect_of(gate).status == "not_yet"


def test_an_approved_call_that_a_crash_cut_off_stays_in_doubt(store, tmp_path, cli):
    steps = {"a": agent(tools=[{"tool": "bank:pay", "ask": True}], returns={"n": "integer"})}
    path = write_workflow(tmp_path, steps, **bank.open_bank(tmp_path, {"x": ["killed_after"]}))
    turns = [{"call": "bank:pay", "arguments": {"name": "x"}}, {"answer": {"n": 1}}]
    flags = ("--script", write_script(tmp_path, {"a": turns}), "--no-wait")
    run_id = cli.json("agent", path, *flags, status=3)["run_id"]
    (gate,) = store.view(run_id).gates
    store.respond(run_id, None, "approve")
    assert [each.gate_id for each in store.view(run_id).approved] == [gate.gate_id]
    assert tried(cli, "agent", "--run-id", run_id).status < 0
    assert "got no result. It may have acted" in cli("agent", "--run-id", run_id).stderr
    assert (store.view(run_id).effect_of(gate).status, bank.paid(tmp_path)) == ("in_doubt", ["x"])


def test_a_question_may_quote_thousands_of_declared_texts(store, tmp_path, link):
    text = """
    params: {notes: [markdown]}
    steps: {ask: {gate: '{% for note in params.notes %}{{ note }}{% endfor %}'}}
    """
    notes = [f"**{n:04}**\nline\n" for n in range(1200)]
    run_id = store.start(flow(tmp_path, text), {"notes": notes}).run_id
    assert "<strong>1199</strong>" in httpx2.get(gate_link(store, link, run_id), timeout=60).text
