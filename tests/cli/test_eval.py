"""`realm eval` and `realm cost`, judged by what the servers got."""

import json
from xml.etree import ElementTree as xml

import pytest

from realm.cli import junit
from support import plain_server
from support.anthropic_server import MODEL, AnthropicServer, error, message, submit
from support.cli import CHECKOUT
from support.workflows import COUNT, agent, auto, write_script, write_workflow

OUTPUTS = {"count": "context.resources.a.count"}
ONE = "outputs.count == 1"


def write_cases(folder, *cases):
    (path := folder / "cases.jsonl").write_text("\r\n".join(map(json.dumps, cases)), "utf-8-sig")
    return "--cases", path


def test_junit_stays_well_formed_and_times_each_suite(tmp_path):
    junit.write_junit(
        file := tmp_path / "out.xml", {"s": [junit.Tested("a\ufffe", 1.5, "skipped", ["\uffff"])]}
    )
    [suite] = xml.parse(file).getroot()
    assert (suite.get("skipped"), suite.get("time"), suite[0].get("name")) == (
        "1",
        "1.500",
        "a\\ufffe",
    )


def test_the_example_tells_two_prompts_apart(cli):
    folder = CHECKOUT / "examples/compare-prompts"
    paths = folder / "workflow.yaml", folder / "with-rule.yaml"
    given = "--cases", folder / "cases.jsonl", "--script", folder / "script.yaml"
    shown = cli("eval", *paths, *given, "--junit", "out.xml", "--min-pass", "0.9", status=1).stdout
    assert "16/20" in shown and "58% to 92%" in shown and "19/20" in shown
    differing = shown.partition("Where they differ")[2].partition("Failed in each")[0]
    assert differing.count("""outputs.team == 'billing' (found "shipping")""") == 3
    assert xml.parse(cli.folder / "out.xml").getroot().attrib == {
        "tests": "40",
        "failures": "5",
        "errors": "0",
    }
    assert (cli.json("run", "list")["runs"], len(cli.json("run", "list", "--evals")["runs"])) == (
        [],
        40,
    )


@pytest.mark.parametrize(("flags", "status"), [((), 1), (("--allow-errors",), 0)])
def test_cases_in_error_count_against_the_threshold(cli, tmp_path, flags, status):
    path = write_workflow(tmp_path, {"a": agent(output_schema=COUNT)}, outputs=OUTPUTS)
    cases = write_cases(tmp_path, *({"name": str(n), "expect": ONE} for n in range(3)))
    with AnthropicServer([message(submit({"count": 1})), error(401), error(401)]) as server:
        flags = "--model", f"anthropic:{MODEL}", "--min-pass", "0.95", *flags
        said = cli("eval", path, *cases, *flags, env=server.env, status=status).stderr
    assert ("1 of 3 passed" in said and "--allow-errors" in said) == bool(status)


def test_an_outage_is_counted_apart_and_one_limit_covers_all(cli, tmp_path):
    step = agent(prompt="{{ run.params.n }}", output_schema=COUNT, retry={"max_attempts": 1})
    path = write_workflow(tmp_path, {"a": step}, outputs=OUTPUTS)
    cases = write_cases(
        tmp_path, *({"name": str(n), "params": {"n": n}, "expect": ONE} for n in range(9))
    )
    usage = {"input_tokens": 100_000, "output_tokens": 0}
    replies = [error(529), *(message(submit({"count": n}), usage=usage) for n in (1, 2, 1))]
    with AnthropicServer(replies) as server:
        cli.env |= server.env
        flags = "--model", f"anthropic:{MODEL}", "--concurrency", "1", "--max-cost", "0.5"
        [variant] = cli.json("eval", path, *cases, *flags, status=1)["variants"]
    counts = [variant[key] for key in ("passed", "total", "errors", "not_run")]
    assert (counts, len(server.requests)) == ([2, 3, 1, 5], 4)
    [row] = cli.json("cost", "--since", "1h", "--by", "step")["rows"]
    assert (row["key"], row["runs"], row["usd"]) == (
        "sample/a",
        3,
        pytest.approx(variant["cost"]["usd"]),
    )
    assert cli.json("cost", "--since", "0s")["rows"] == []
    listed = cli.json("run", "list", "--evals", "--since", "1h")["runs"]
    assert sorted((run["cost"]["requests"], run["run_phase"]) for run in listed)[0] == (
        0,
        "abandoned",
    )


@pytest.mark.parametrize("by_model", [True, False])
def test_a_tool_that_may_act_is_called_only_when_live(cli, tmp_path, by_model):
    server = plain_server.declaration(tmp_path, [plain_server.tool("send")])
    steps = (
        {"a": agent(tools=["plain:send"], output_schema=COUNT)}
        if by_model
        else {"z": auto(tool="plain:send"), "a": agent("z")}
    )
    path = write_workflow(tmp_path, steps, outputs=OUTPUTS, mcp_servers=[server])
    script = write_script(
        tmp_path, {"a": [{"call": "plain:send"}] * by_model + [{"answer": {"count": 1}}]}
    )
    mocked = {"name": "mocked", "mocks": {"plain": {"send": {"data": {}}}}, "expect": ONE}
    words = (
        "eval",
        path,
        *write_cases(tmp_path, mocked, {"name": "bare", "expect": ONE}),
        "--script",
        script,
    )
    [variant] = cli.json(*words)["variants"]
    assert [each["verdict"] for each in variant["cases"]] == ["passed", "error"]
    stopped = variant["cases"][1]["run_id"]
    assert "an eval's" in cli("agent", "--run-id", stopped, status=1).stderr
    assert not (tmp_path / "calls").exists()
    assert cli.json(*words, "--live")["variants"][0]["passed"] == 2
    assert len((tmp_path / "calls").read_text().splitlines()) == 1


def test_each_faulty_case_is_named_by_its_line_before_anything_runs(cli, tmp_path):
    path = write_workflow(tmp_path, {"a": agent()}, outputs=OUTPUTS)
    faulty = [
        {"name": "a", "expect": ONE},
        {"name": "b", "expect": "outputs.cuont == 1"},
        {"name": "c", "expect": "outputs.count =="},
        {"name": "d"},
    ]
    said = cli(
        "eval", path, *write_cases(tmp_path, faulty[0], *faulty), "--script", "none", status=1
    ).stderr
    assert [f"cases.jsonl:{line}:" in said for line in range(1, 6)] == [
        False,
        True,
        True,
        True,
        True,
    ]
    assert "outputs.count'?" in said
