"""The manual's commands, given to a shell as they are printed."""

import json
import re
import shutil
import signal
import subprocess

import httpx2

from support.anthropic_server import AnthropicServer, message, submit
from support.cli import CHECKOUT, eventually
from support.manual import blocks, read


def typed(cli, lines):
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", lines],
        cwd=cli.folder,
        env=cli.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, lines + done.stdout + done.stderr
    return done.stdout


def opened_page(cli, line):
    """What the browser that the command opens would show."""
    browser, link = cli.folder / "browser", cli.folder / "link"
    browser.write_text(f"#!/bin/sh\necho \"$1\" > '{link}'\n")
    browser.chmod(0o755)
    env = cli.env | {"BROWSER": str(browser)}
    with subprocess.Popen(["bash", "-c", f"exec {line}"], cwd=cli.folder, env=env) as server:
        try:
            url = eventually(lambda: link.exists() and link.read_text().strip())
            with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
                return client.get(url).raise_for_status().text
        finally:
            server.send_signal(signal.SIGINT)


def test_getting_started(cli):
    page = read("docs/getting-started.md")
    _install, create, scripted, record, browse, hosted = blocks(page, "sh")
    valid, result = blocks(page, "text")

    assert valid in typed(cli, create)
    cli.folder /= "my-flow"
    shown = typed(cli, scripted)
    assert result in shown
    run_id = re.search(r"Run complete: (\S+)", shown)[1]
    assert "Summarise this text" in typed(cli, record.replace("RUN_ID", run_id[:6]))
    assert run_id in opened_page(cli, browse)

    with AnthropicServer([message(submit({"summary": "It shuts early."}))]) as model:
        (cli.folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in model.env.items()))
        assert "It shuts early." in typed(cli, hosted)
    assert "The canteen closes" in json.dumps(model.requests)


def test_the_gate_of_the_guide_is_answered_as_it_says(cli):
    page = read("docs/gates.md")
    (cli.folder / "workflow.yaml").write_text(blocks(page, "yaml")[0])
    start, respond = blocks(page, "sh")
    run_id = re.search(r"Run: (\S+)", typed(cli, f"{start.strip()} || test $? = 3"))[1]
    typed(cli, respond.replace("RUN", run_id))
    [answered] = cli.json("run", "inspect", run_id)["evidence"][-1:]
    assert "Checked with finance." in json.dumps(answered)


def test_the_fixture_of_the_guide_passes(cli):
    (cli.folder / "fixture.yaml").write_text(blocks(read("docs/testing.md"), "yaml")[0])
    result = cli.json("workflow", "test", CHECKOUT / "examples" / "refund", "-f", "fixture.yaml")
    assert result["passed"] == 1


def example_commands(cli, name):
    shutil.copytree(CHECKOUT / "examples" / name, cli.folder / "examples" / name)
    [block] = blocks(read(f"examples/{name}/README.md"), "sh")
    return block.replace("\\\n", "").splitlines()


def test_the_invoice_example(cli):
    assert "Run complete" in typed(cli, example_commands(cli, "invoice")[-1])


def test_the_draft_example(cli):
    enter, scripted, _hosted = example_commands(cli, "draft-and-revise")
    assert '"passed": true' in typed(cli, f"{enter}\n{scripted}")


def test_the_web_app_streams_a_runs_progress(cli):
    [app] = (code for code in blocks(read("docs/python-api.md"), "python") if "Starlette" in code)
    (cli.folder / "app.py").write_text(app)
    typed(cli, "python app.py")
    [run] = cli.json("run", "list", env={"REALM_HOME": "web-store"})["runs"]
    assert run["run_phase"] == "completed"
