"""Every command that a page prints is pasted into a shell in another folder, and has its effect."""

import shlex
from dataclasses import dataclass
from typing import get_args

import pytest

from realm_runtime.views.moves import MoveKind
from support.cli import Cli, tried
from support.rows import ROWS, job_at
from support.short import saved
from support.workflows import write_script

BLANKS = {"JSON": '{"exit_code": 0, "stdout": ""}', "REASON": "given up"}
PAY = "command: [sh, -c, 'echo paid >> ledger']"
FLAKY = "command: [sh, -c, 'test -e mended']"
KILLS = "command: [sh, -c, 'test -e mended || kill -9 $PPID']"
ASK = "prompt: Ask., returns: {n: integer}"


@dataclass
class Scene:
    text: str
    outcomes: dict
    """For a word of each command, the phase of the last run once it and what it prints are run."""
    flags: tuple = ()
    then: tuple = ()
    mended: str = ""


SCENES = {
    "failed": Scene(f"steps: {{a: {{{FLAKY}}}}}", {"resume": "completed"}),
    "two failed": Scene(f"steps: {{a: {{{FLAKY}}}, b: {{{FLAKY}}}}}", {"resume": "completed"}),
    "interrupted": Scene(
        f"steps: {{a: {{{KILLS}}}}}",
        {"--output": "completed", "reclaim": "completed", "--failed": "failed"},
    ),
    "limit": Scene(
        f"steps: {{a: {{{ASK}}}, b: {{depends_on: [a], {ASK}}}}}",
        {"--max-tokens": "completed"},
        flags=("--max-tokens", "1000"),
    ),
    "abandoned": Scene(
        f"steps: {{a: {{{ASK}}}, b: {{depends_on: [a], {ASK}}}}}",
        {"resume": "completed"},
        flags=("--max-tokens", "1000"),
        then=("run", "abandon"),
    ),
    "abandoned after a failure": Scene(
        f"steps: {{nap: {{wait: 1s}}, bad: {{{FLAKY}}}}}",
        {"bad": "completed"},
        then=("run", "abandon"),
    ),
    "blocked": Scene(
        f"params: {{go: boolean = false}}\nsteps: {{a: {{preconditions: [params.go], {PAY}}}}}",
        {"--failed": "failed", "abandon": "abandoned", "--reuse": "completed"},
        mended=f"params: {{go: boolean = false}}\nsteps: {{a: {{{PAY}}}}}",
    ),
    "failed element": Scene(
        "steps: {a: {for_each: [1, 2], on_item_failure: continue,"
        " command: [sh, -c, 'test -e mended -o $0 = 1', '{{ item }}']}}",
        {"retry": "completed"},
    ),
    "not undone": Scene(
        f"steps: {{a: {{{PAY}, undo: {{{FLAKY}}}}}, b: {{depends_on: [a], {FLAKY}}}}}",
        {"restart": "completed", "--void": "failed"},
    ),
    "event": Scene("steps: {a: {wait_for: {event: paid, key: k}}}", {"event": "completed"}),
    "sleeping": Scene("steps: {a: {wait: 2s}}", {"agent": "completed"}),
    "confirmed": Scene(
        f"steps: {{a: {{confirm: true, {PAY}}}}}", {"advance": "completed"}, then=("approve",)
    ),
    "held": Scene(
        f"steps: {{a: {{{PAY}}}}}",
        {"--keep": "completed", "--redo": "completed"},
        then=("reuse",),
        mended=f"steps: {{a: {{{PAY.replace('paid', 'more')}}}}}",
    ),
}


def test_the_scenes_have_every_kind_of_command():
    named = {word for scene in SCENES.values() for word in scene.outcomes}
    spelt = {"drive": "agent", "settle": "--failed", "drain": "--void", "rerun": "--reuse"}
    assert {spelt.get(kind, kind) for kind in get_args(MoveKind)} - named == {"respond"}


def begin(scene, cli, store, folder):
    """The file has a neighbour that a command which named only the folder would run."""
    (flows := folder / "my flows").mkdir()
    saved(flows, "steps: {wrong: {command: [touch, wrong]}}", "workflow.yaml")
    path = saved(flows, scene.text, "staging.yaml")
    turn = [{"answer": {"n": 1}, "usage": {"input_tokens": 1500}}]
    script = ("--script", write_script(folder, dict.fromkeys("ab", turn))) * (ASK in scene.text)
    tried(cli, "agent", path, "--no-wait", *script, *scene.flags)
    run_id = store.runs()[0].run_id
    (flows / "mended").touch()
    saved(flows, scene.mended or scene.text, "staging.yaml")
    if scene.then == ("approve",):
        store.respond(run_id, None, "approve", advance=False)
    elif scene.then == ("reuse",):
        run_id = cli.json("agent", path, "--reuse", run_id, status=3)["run_id"]
    elif scene.then:
        cli(*scene.then, run_id)
    return run_id


def commands_on(page, address):
    page.goto(address)
    return [shlex.split(text)[1:] for text in page.locator("#summary pre").all_inner_texts()]


@pytest.mark.parametrize(
    ("name", "word"), [(name, word) for name, scene in SCENES.items() for word in scene.outcomes]
)
def test_a_pages_command_has_its_effect(store, home, tmp_path, cli, link, page, name, word):
    scene = SCENES[name]
    run_id = begin(scene, cli, store, tmp_path)
    commands = commands_on(page, link(f"runs/{run_id}"))
    assert len(commands) == len(scene.outcomes), commands
    assert tried(cli, "run", "inspect", run_id).commands == commands

    (words,) = (each for each in commands if word in each)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    story, before = [], store.version_of(run_id)
    for _ in range(6):
        done = tried(Cli(elsewhere, home), *(BLANKS.get(each, each) for each in words))
        story.append(done.text)
        assert done.status != 2 and "error[" not in done.text, story
        latest = max(store.runs(), key=lambda run: run.created_at)
        if latest.run_phase == scene.outcomes[word] or not done.commands:
            break
        words = done.commands[0]
    assert latest.run_phase == scene.outcomes[word], story
    assert store.version_of(run_id) > before
    assert not (tmp_path / "my flows/wrong").exists()
    if latest.run_id != run_id:
        assert commands_on(page, link(f"runs/{run_id}")) == []
        assert tried(cli, "run", "inspect", run_id).commands == []
        page.locator("#successor").get_by_role("link").click()
        assert latest.run_id in page.url


def test_a_batch_is_one_line_and_its_command_takes_the_results(home, tmp_path, cli, link, page):
    with job_at("anthropic", tmp_path, home) as job:
        job.server.is_slow = True
        job.start(30, ROWS).drive(batch=True)
        (command,) = commands_on(page, link(f"runs/{job.run_id}"))
        summary = page.locator("#summary").inner_text()
        assert "and 29 more wait for the batch batch_1" in summary and "What to do" not in summary
        assert "30 batched" in page.locator("#step-each > summary").inner_text()
        assert "running (waits for a batch)" in cli("run", "list").stdout
        job.server.is_slow = False
        cli(*command, env=job.server.env)
        assert job.store.state(job.run_id).phase == "completed"
