import re

import httpx2
from playwright.sync_api import expect

from support.gated_runs import gate_answer, waiting_run
from support.workflows import agent, auto, compiled


def listed(address):
    return re.findall(r'href="/runs/([\w-]+)\?', httpx2.get(address).text)


def test_only_the_printed_link_opens_a_page(link):
    address = link()
    assert httpx2.get(address.partition("?")[0]).status_code == 401
    assert httpx2.get(address + "x").status_code == 401
    assert httpx2.get(address, headers={"host": "elsewhere.test"}).is_client_error
    page = httpx2.get(address)
    assert page.status_code == 200
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert httpx2.get(link("runs/unknown")).status_code == 404


def test_a_gate_takes_one_valid_answer_from_its_own_page(store, tmp_path, link):
    run_id = waiting_run(store, tmp_path)
    gate_id = store.inspect(run_id)["pending_gates"][0]["gate_id"]

    def answer(choice, **headers):
        address = link(f"runs/{run_id}/gates/{gate_id}")
        return httpx2.post(address, data={"choice": choice}, headers=headers)

    assert answer("approve", origin="http://elsewhere.test").status_code == 403
    assert answer("approve", **{"sec-fetch-site": "same-site"}).status_code == 403
    assert answer("perhaps").status_code == 400
    assert answer("reject").status_code == 303
    assert answer("approve").is_client_error
    assert gate_answer(store, run_id)["choice"] == "reject"


def test_runs_are_paged_and_filtered_with_those_waiting_first(store, tmp_path, link):
    waiting = waiting_run(store, tmp_path, id="gated")
    workflow = compiled(tmp_path, {"a": agent()})
    later = [store.start(workflow).run_id for _ in range(55)]

    first, second = listed(link()), listed(link(more="&page=2"))
    assert (first[0], len(first)) == (waiting, 50)
    assert sorted(first + second) == sorted([waiting, *later])
    assert listed(link(more="&phase=gate_waiting")) == [waiting]


def test_a_workflows_page_says_what_each_step_may_touch(store, tmp_path, link):
    server = {"id": "notes", "transport": "stdio", "command": "notes-server"}
    steps = {"a": agent(tools=["notes:read"], output_schema={"type": "object"})}
    store.register(compiled(tmp_path, steps, mcp_servers=[server]))
    assert "/workflows/sample?" in httpx2.get(link("workflows")).text
    assert "notes:read" in httpx2.get(link("workflows/sample")).text


def test_lists_tell_runs_apart_and_find_them(store, tmp_path, link, page):
    def started(name, steps, params=None, **options):
        flow = compiled(tmp_path, steps, id=name, name=f"Nightly {name}")
        return store.start(flow, params, **options).run_id

    each = auto(
        for_each="run.params.codes",
        on_item_failure="continue",
        command=["test", "{{ item }}", "=", "0"],
    )
    runs = {
        "running stopped": started("stopped", {"a": auto()}, advance=False),
        "running waits for an agent": started("asking", {"a": agent()}),
        "completed failed elements": started("marred", {"a": each}, {"codes": [0, 1]}),
        "aborted rejected": started("refused", {"a": auto(trust="human_confirmed")}),
        "completed": started("Payroll", {"a": auto()}, {"month": "May"}),
    }
    store.respond(runs["aborted rejected"], None, "reject")
    page.goto(link())
    rows = {said: page.locator(f"#run-{run_id}") for said, run_id in runs.items()}
    colours = {}
    for said, row in rows.items():
        assert " ".join(row.locator(".badge").all_inner_texts()) == said
        colours[said] = row.locator(".badge").first.evaluate("it => getComputedStyle(it).color")
    assert colours["running stopped"] != colours["running waits for an agent"]
    assert list(colours.values()).count(colours["completed"]) == 1
    expect(rows["completed"]).to_contain_text("month: May")

    page.get_by_label("Needs attention").check()
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody .main")).to_contain_text(["marred", "stopped"])
    expect(page.locator("tbody tr")).to_have_count(2)
    for part in ("YROL", "nightly pay"):
        assert listed(link(more=f"&workflow={part}")) == [runs["completed"]]

    page.get_by_role("link", name="Workflows").click()
    expect(page.locator("tr", has_text="Payroll")).to_contain_text("not registered")
    page.get_by_role("link", name="Payroll").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nightly Payroll")
