"""Every `sh`, `console` and `python` block of the manual is run as printed, but for the lines in NOT_RUN.

A page that needs more than the examples has a scene, which prepares, has the page followed, and
looks at the outcome.
"""

import json
import os
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

import realm
from realm_compiler import pipeline
from realm_runtime import models
from support.anthropic_server import AnthropicServer, message, submit, text, tool_use
from support.assistant import over_stdio
from support.batch_servers import AnthropicBatchServer
from support.cli import CHECKOUT, eventually
from support.cluster import free_port
from support.github_server import REPO, TOKEN, GitHubServer
from support.manual import NOT_RUN, PAGES, Reader, blocks, read, shell_lines
from support.node import node_program
from support.programs import require
from support.rows import saying
from support.workflows import agent, compiled

WITH_A_CLUSTER = "docs/guides/deploy.md"
"""It is followed in cluster/test_docs_deploy.py, where the servers are."""
WRITTEN = [page for page in PAGES if not read(page).startswith("<!-- Made by")]
FOLLOWED = [
    name
    for page in WRITTEN
    if blocks(read(page), "sh", "console", "python")
    and (name := str(page.relative_to(CHECKOUT))) != WITH_A_CLUSTER
]
SCENES = {}


@pytest.mark.parametrize("page", FOLLOWED)
def test_the_page_works_as_typed(cli, page):
    with Reader(cli, page) as reader:
        SCENES.get(page, Reader.follow)(reader)


def test_nothing_escapes_and_no_excuse_is_stale():
    text = "\n".join(map(read, WRITTEN))
    assert blocks(text, "bash", "shell", "zsh", "py", "python3", "pycon") == []
    lines = shell_lines("".join(blocks(text, "sh")))
    assert [start for start in NOT_RUN if not any(x.startswith(start) for x in lines)] == []
    assert set(SCENES) <= set(FOLLOWED)


@pytest.mark.parametrize(
    "block",
    [
        "sh\nrealm validate absent.yaml | cat\ntrue",
        "python\nimport realm\nrealm.absent",
        "console\n$ realm validate absent.yaml\n…",
        "console\n$ echo absent; echo too\nabsent",
        "console\n$ echo absent\n…\npresent…",
    ],
)
def test_a_block_that_fails_is_noticed(cli, block):
    (page := cli.folder / "page.md").write_text(f"```{block}\n```\n")
    with Reader(cli, page) as reader, pytest.raises(AssertionError, match="absent"):
        reader.follow()


def scene(page):
    return lambda function: SCENES.setdefault(page, function)


def model(reader, replies):
    server = AnthropicServer(replies, models=("claude-sonnet-5-5", "claude-haiku-5-5"))
    reader.cli.env |= reader.enter_context(server).env
    return server


def npx(reader):
    """It stands for the installed server, so that nothing is fetched."""
    server = node_program("mcp-server-filesystem")
    reader.program("npx", f'shift 2\nexec "{server}" "$@"')


def browser(reader):
    """Returns what gives the page that was opened."""
    link = reader.folder / "link"
    reader.program("browser", f"echo \"$1\" > '{link}'")
    reader.cli.env["BROWSER"] = "browser"

    def page():
        url = eventually(lambda: link.exists() and link.read_text().strip())
        with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
            return client.get(url).raise_for_status().text

    return page


def on_a_free_port(reader, command, usual):
    port = free_port()
    reader.fills |= {command: f"{command} --port {port}", f":{usual}/": f":{port}/"}
    return f"http://127.0.0.1:{port}"


def in_example(reader, name):
    reader.cli.folder /= f"examples/{name}"


def phases(reader):
    return [run["run_phase"] for run in reader.cli.json("run", "list")["runs"]]


@scene("docs/guides/cost.md")
def cost(reader):
    server = reader.enter_context(AnthropicBatchServer(lambda it: saying(it, {"team": "tech"})))
    reader.cli.env |= server.env
    reader.save("tickets.csv", "text\nMy kettle leaks\nI was billed twice\n")
    reader.follow()
    assert (phases(reader), server.alone) == (["completed"], [])


@scene("docs/guides/models.md")
def models_guide(reader):
    server = model(reader, [message(submit({"team": "tech"})), message(text("We are on it."))])
    reader.follow()
    assert [it["model"] for it in server.requests] == ["claude-haiku-5-5", "claude-sonnet-5-5"]
    assert reader.shown.count("We are on it.") == 2


@scene("docs/guides/python.md")
def python_guide(reader):
    reader.follow()
    assert reader.shown.startswith(reader.block("text"))


@scene("README.md")
def readme(reader):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(CHECKOUT / name, reader.folder)
    reader.save(".venv/installed", "")
    reader.follow()
    assert "Within 30 days" in reader.shown.partition("$ realm run inspect")[2]
    reader.save("refund.yaml", reader.block("yaml").replace("amuont", "amount"))
    reader.cli("validate", "refund.yaml", "--strict")


@scene("CONTRIBUTING.md")
def contributing(reader):
    reader.follow()
    check, provider, adapter = (
        SimpleNamespace(**runpy.run_path(str(reader.save("added.py", code))))
        for code in blocks(reader.text, "python")
    )
    notes = reader.folder / "examples/notes/workflow.yaml"
    greedy = re.sub(r" *max_tool_calls:.*\n", "", notes.read_text())
    notes.write_text(greedy.replace("    tools:", "    max_tool_calls: 1001\n    tools:"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "CHECKS", (*pipeline.CHECKS, check.check_call_limit))
        assert [each.hint for each in realm.validate(notes).diagnostics] == ["Split the step."]
        patch.setitem(sys.modules, "realm_runtime.models.echo", provider)
        patch.setitem(models._PROVIDERS, "echo", ".echo")
        workflow = compiled(reader.folder, {"a": agent(), "b": agent("a")})
        with realm.Realm(reader.folder / "echoes", environ={}) as store:
            run = store.run(workflow, agent=realm.AgentOptions(realm.ModelChoice("echo")))
            assert run.step_outputs == {"a": {"step": "a"}, "b": {"step": "b"}}
            store.verify(run.run_id)
    assert adapter.WordsAdapter({}).fetch("count", {"text": "a b"})["data"] == {"count": 2}


@scene("docs/tutorial.md")
def tutorial(reader):
    opened = browser(reader)
    reader.follow()
    assert re.findall(r"Run: (\S+)", reader.shown)[-1] in opened()
    assert phases(reader) == ["completed", "aborted", "completed", "completed"]


@scene("docs/guides/tools.md")
def tools(reader):
    def reply(request):
        if len(request["messages"]) > 1:
            return message(submit({"reply": "Friday."}))
        [name] = (tool["name"] for tool in request["tools"] if "read_text_file" in tool["name"])
        return message(tool_use(name, {"path": "pay.md"}))

    require("bwrap")
    # It stands for the installation, so that nothing is fetched. A sandbox follows no link out.
    modules = Path(node_program("mcp-server-filesystem")).parents[1]
    reader.program("npm", f'cp -al "{modules}" . || cp -af "{modules}" .')
    model(reader, reply)
    reader.follow()
    assert "Pay comes on the last Friday." in reader.shown
    assert "read_text_file" in (reader.folder / "realm.lock").read_text()


@scene("docs/guides/assistants.md")
def assistants(reader):
    require("openssl")
    url = on_a_free_port(reader, "realm serve", 3001)
    with over_stdio(reader.cli) as call:
        made = call("create_workflow", **json.loads(reader.block("json")))
        for step in ("search", "budget", "choose"):
            call.answer(made["run_id"], step, {"room": "Hall"})
    reader.fills["export ID"] = f"export {made['data']['workflow_id']}"
    reader.follow()
    assert httpx2.get(f"{url}/health", trust_env=False).status_code == 200


@scene("docs/guides/gates.md")
def gates(reader):
    reader.follow()
    assert (reader.folder / "notice.txt").read_text() == "The lift is out of order."


@scene("docs/guides/iterating.md")
def iterating(reader):
    reader.follow()
    assert (reader.folder / "board.txt").read_text().strip() == "Notice: Use the stairs."


@scene("docs/guides/failures.md")
def failures(reader):
    reader.cli.folder /= "shop"
    reader.follow()


@scene("docs/guides/operating.md")
def operating(reader):
    opened = browser(reader)
    reader.follow()
    assert re.search(r"Run: (\S+)", reader.shown)[1] in opened()


@scene("docs/guides/unattended.md")
def unattended(reader):
    require("curl"), require("openssl")
    on_a_free_port(reader, "realm listen", 3000)
    reader.cli.folder /= "alone"
    reader.follow()
    eventually(lambda: phases(reader) == ["completed"] * 2)


@scene("examples/draft-and-revise/README.md")
def draft_and_revise(reader):
    answers = {"text": "Export any report."}, {"ok": True, "advice": ""}
    server = model(reader, [message(submit(each)) for each in answers])
    reader.follow()
    assert reader.shown.count('"passed": true') == 2
    assert len({request["model"] for request in server.requests}) == 2


@scene("examples/fact-check/README.md")
def fact_check(reader):
    npx(reader)
    reader.follow()


@scene("examples/fix-test/README.md")
def fix_test(reader):
    require("bwrap")
    reader.choice = "approve"
    reader.follow()
    reader.type('git -C "$HOME/shop" log --format=%s')
    assert reader.shown.endswith("Count the first price\nStart\n")


@scene("examples/forty-invoices/README.md")
def forty_invoices(reader):
    reader.leaves_at = r"invoices\[6\]\.ask.*\n(.*\n)*.*realm run respond"
    reader.follow()


@scene("examples/nightly-triage/README.md")
def nightly_triage(reader):
    require("jq")
    reader.follow()
    assert '"ticket": "' in reader.shown


@scene("examples/pr-review/README.md")
def pr_review(reader):
    github = reader.enter_context(GitHubServer())
    github.add_pull(12, files=[{"filename": "db.py", "patch": "+ a"}])
    found = {"findings": ["db.py: unsafe."]}
    model(reader, [message(submit(found)), message(submit(found | {"comment": "Mend it."}))])
    reader.fills = {"https://api.github.com": github.url, "=...": f"={TOKEN}", "OWNER/NAME": REPO}
    reader.follow()
    assert [comment["body"] for comment in github.comments[12]] == ["Mend it."]


@scene("examples/support/README.md")
def support(reader):
    reader.choice = "approve"
    reader.follow()
    assert reader.shown.endswith("A-1 80.0\n")


@scene("examples/upgrade-bot/README.md")
def upgrade_bot(reader):
    require("bwrap")
    reader.follow()
    assert reader.shown.endswith("\n  upgrade/money\n  upgrade/slugs\n")


@scene("examples/triage/README.md")
def triage(reader):
    keyboard, reader.stdin = (reader.enter_context(os.fdopen(x, "wb", 0)) for x in os.openpty())
    keyboard.write(b'{"kind": "spam"}\n')
    reader.follow()
    assert phases(reader) == ["completed"]
