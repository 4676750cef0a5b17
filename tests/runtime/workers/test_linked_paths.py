"""A rule's `under` holds for where a path really leads, judged by what the server got."""

import json

import pytest

from support import plain_server
from support.workflows import agent, compiled, scripted


@pytest.fixture
def folder(tmp_path):
    for name in ("job/docs/v2", "job/secrets", "job/root/docs", "outside/inner"):
        (tmp_path / name).mkdir(parents=True)
    links = {
        "docs/out": tmp_path / "outside/inner",
        "docs/dangling": "../../outside/new",
        "docs/latest": "v2",
        "docs/deep": "v2/more",
        "docs/keys": "../secrets",
        "root/docs/away": tmp_path / "outside",
        "manual": "docs",
    }
    for name, target in links.items():
        (tmp_path / "job" / name).symlink_to(target)
    return tmp_path / "job"


@pytest.fixture
def sent(store, folder):
    def paths_sent(rule, paths, *args):
        server = plain_server.declaration(folder, [plain_server.tool("write")])
        server["args"] += args
        step = agent(tools=[{"tool": "plain:write", **rule}], output_schema={"type": "object"})
        calls = [{"call": "plain:write", "arguments": {"path": path}} for path in paths]
        run = store.start(compiled(folder, {"s": step}, mcp_servers=[server]))
        run = store.drive(run.run_id, scripted(folder, {"s": [*calls, {"answer": {}}]}))
        assert run.phase == "completed" and "symbolic link" in str(store.inspect(run.run_id))
        store.verify(run.run_id)
        return [json.loads(line)["path"] for line in (folder / "calls").read_text().splitlines()]

    return paths_sent


@pytest.mark.parametrize("start", ["docs", "manual", "{}/docs", "file://{}/docs"])
def test_a_link_is_followed_only_within_the_folder(sent, folder, start):
    start = start.format(folder)
    inside = [f"{start}/{rest}" for rest in ("new/a.md", "latest/a.md")]
    ways_out = ("out/a.md", "dangling", "out/../a.md", "deep/../out/a.md")
    outside = [f"{start}/{rest}" for rest in ways_out]
    assert sent({"allow": f"args.path under '{start}'"}, outside + inside) == inside


@pytest.mark.parametrize(
    "rule",
    [
        {"allow": "not args.path under 'secrets'"},
        {"allow": "args.path under ['docs', 'root'] or args.path == 'README'"},
        {"ask": "args.path under 'secrets'"},
        {"ask": "not args.path under 'docs'"},
    ],
)
def test_a_link_gets_round_no_form_of_rule(sent, rule):
    assert sent(rule, ["docs/keys/id", "docs/a.md"]) == ["docs/a.md"]


@pytest.mark.parametrize("argument", ["./root", "--dir=root"])
def test_a_relative_path_may_start_at_a_folder_that_the_server_is_given(sent, argument):
    rule = {"allow": "args.path under 'docs'"}
    assert sent(rule, ["docs/away/a.md", "docs/a.md"], argument) == ["docs/a.md"]
