import itertools
import random
import re
from xml.etree import ElementTree

import httpx2
import pytest

from realm.pages import layout
from support.gated_runs import MARKUP, gate_answer, waiting_run
from support.workflows import agent, compiled, write_workflow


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

    def listed(query):
        return re.findall(r'href="/runs/([\w-]+)\?', httpx2.get(link(more=query)).text)

    first, second = listed(""), listed("&page=2")
    assert (first[0], len(first)) == (waiting, 50)
    assert sorted(first + second) == sorted([waiting, *later])
    assert listed("&workflow=gated") == listed("&phase=gate_waiting") == [waiting]


def test_a_workflows_page_says_what_each_step_may_touch(store, tmp_path, link):
    server = {"id": "notes", "transport": "stdio", "command": "notes-server"}
    steps = {"a": agent(tools=["notes:read"], output_schema={"type": "object"})}
    store.register(compiled(tmp_path, steps, mcp_servers=[server]))
    assert "/workflows/sample?" in httpx2.get(link("workflows")).text
    assert "notes:read" in httpx2.get(link("workflows/sample")).text


def test_compile_draws_the_plan_as_svg(cli, tmp_path):
    path = write_workflow(tmp_path, {"a": agent(description=MARKUP), "b": agent("a")})
    drawing = ElementTree.fromstring(cli("compile", path, "--format", "svg").stdout)
    titles = [title.text for title in drawing.findall(".//{*}title")]
    assert titles == [f"a: {MARKUP}", "b: Think."]


@pytest.mark.parametrize("seed", range(5))
def test_steps_never_overlap_and_come_below_what_they_depend_on(tmp_path, seed):
    choose, steps = random.Random(seed), {}
    for number in range(100):
        steps[f"s{number}"] = agent(*choose.sample(list(steps), min(number, choose.randrange(3))))
    nodes = {n.step.name: n for n in layout.laid_out(compiled(tmp_path, steps).plan).nodes}

    assert nodes.keys() == steps.keys()
    for one, other in itertools.combinations(nodes.values(), 2):
        assert one.y != other.y or abs(one.x - other.x) > layout.NODE_WIDTH
    for node in nodes.values():
        assert all(nodes[name].y < node.y for name in node.step.depends_on)
