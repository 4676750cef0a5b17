"""`realm hook`, called as each client calls it, beside a real server and without one."""

import json
import os
import pty
import subprocess
import sys

import pytest

from support.assistant import over_stdio, step
from support.cli import REALM
from support.short import flow

SECRET = "sk-live-" + "u4Kd" * 8
GATED = "id: gated\nsteps:\n  pay: {prompt: Draft., gate: {choices: [approve, reject]}}\n"
STEPS = [step("plan"), step("build"), step("other", depends_on=[])]


@pytest.fixture
def call(cli):
    with over_stdio(cli) as assistant:
        yield assistant


@pytest.fixture
def hook(cli):
    def called(event, *flags, status=0, env=None, session_id="one", **fields):
        given = json.dumps({"hook_event_name": event, "session_id": session_id, **fields})
        done = cli("hook", *(flags or ("--client", "codex")), input=given, status=status, env=env)
        return done.stderr if status else json.loads(done.stdout or "null")

    return called


@pytest.fixture
def held(call, hook):
    """Calls a tool of Realm's, and then the hook, as a client does."""

    def called(tool, **arguments):
        reply = call(tool, **arguments)
        hook(
            "PostToolUse",
            tool_name=f"mcp__realm__{tool}",
            tool_response={"structuredContent": reply},
        )
        return reply

    return called


def shell(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}


def test_a_conversation_with_no_run_is_left_alone(held, hook, home):
    run_id = held("create_workflow", steps=STEPS)["run_id"]
    respond = shell(f"realm run respond {run_id} --choice approve")
    for event in ("PreToolUse", "PostToolUse", "Stop", "SessionStart", "SessionEnd", "Other"):
        assert hook(event, session_id="two", source="clear", **respond) is None
    assert len(list(home.glob("conversations/*.json"))) == 1


def test_looking_at_a_run_does_not_take_it_up(call, held, hook):
    reply = call("create_workflow", steps=STEPS)
    held("get_run_state", run_id=reply["run_id"])
    hook("PostToolUse", **shell("cat log"), tool_response=json.dumps(reply))
    assert hook("Stop") is None


def test_it_is_reminded_three_times_and_again_after_progress(held, hook):
    run_id = held("create_workflow", steps=STEPS)["run_id"]
    for number in (1, 2, 3):
        hook("PostToolUse", **shell("ls"))
        said = hook("Stop")
        assert said["decision"] == "block" and f"{number} of 3" in said["reason"]
    assert list(hook("Stop")) == ["systemMessage"] and hook("Stop") is None
    held("execute_step", run_id=run_id, command="plan")
    assert "1 of 3" in hook("Stop")["reason"]


@pytest.mark.parametrize("how", ["declined", "ended", "revised"])
def test_it_may_stop(held, hook, store, how):
    run_id = held("create_workflow", steps=STEPS)["run_id"]
    if how == "declined":
        held("decline_step", run_id=run_id, command="plan", reason="No access.")
    elif how == "ended":
        store.abandon(run_id)
    else:
        new = held("revise_plan", run_id=run_id, reason="Less.", steps=STEPS[:1])["run_id"]
        assert new in hook("Stop")["reason"]
        held("execute_step", run_id=new, command="plan")
    assert hook("Stop") is None


@pytest.fixture
def at_a_gate(held, store, tmp_path):
    store.register(flow(tmp_path, GATED))
    run_id = held("start_run", workflow_id="gated")["run_id"]
    return held("execute_step", run_id=run_id, command="pay", params={"text": "Pay."})


def test_at_a_gate_it_may_stop_and_may_not_answer(at_a_gate, hook, store):
    command = at_a_gate["gate"]["commands"][0]
    assert hook("Stop") is None
    quoted = command.replace("run respond", "'run' \\\n \"respond\"")
    for each in (
        command.replace(at_a_gate["run_id"], "$(cat id)"),
        f'echo "$({command})"',
        f"# it's time\n{command}\n# that's all",
        f'echo ok && "/my apps/"{command}',
    ):
        assert hook("PreToolUse", **shell(each), status=2)
    for each in (command, f"cd x && /opt/bin/{command}", f"bash -c 'python -m {command}'", quoted):
        assert "only a person" in hook("PreToolUse", **shell(each), status=2)
    harmless = [shell("grep -r 'realm run respond' docs"), shell("realm run respond --help")]
    harmless += [shell(f'echo "{command}" > HOWTO.md'), shell(f"git commit -m '{command}'")]
    harmless.append({"tool_name": "apply_patch", "tool_input": {"command": command}})
    assert [hook("PreToolUse", **each) for each in harmless] == [None] * 5
    assert hook("PreToolUse", "--gate-answers", "offered", **shell(command)) is None
    assert [each["code"] for each in store.view(at_a_gate["run_id"]).warnings] == ["GATE_NOT_YOURS"]


def test_what_it_does_while_a_gate_is_open_is_on_the_record(at_a_gate, hook, cli):
    hook("PostToolUse", **shell("git push --tags"))
    words = ("run", "inspect", at_a_gate["run_id"])
    assert "git push --tags" in cli(*words).stdout
    cli("run", "respond", at_a_gate["run_id"], "--choice", "approve")
    assert "git push --tags" in cli(*words).stdout
    assert cli.json(*words)["evidence"][-1]["reported_calls"]


@pytest.mark.parametrize(
    "mark", ["CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "CURSOR_AGENT", "AGENT"]
)
def test_an_assistants_shell_answers_only_where_that_is_offered(at_a_gate, cli, store, mark):
    run_id, env = at_a_gate["run_id"], {mark: "1"}
    words = ("run", "respond", run_id, "--choice", "approve", "--by", "Dana")
    assert "GATE_NOT_YOURS" in cli(*words, env=env, status=1).stderr
    assert store.view(run_id).phase == "gate_waiting"
    cli(*words, env=env | {"REALM_MCP_GATE_ANSWERS": "offered"})
    assert "by an assistant, " in cli("run", "inspect", run_id).stdout
    assert cli.json("run", "inspect", run_id)["evidence"][-1]["answered_by_assistant"]


def test_an_assistant_is_not_asked_in_a_terminal_either(cli, store, tmp_path):
    flow(tmp_path, GATED)
    keys, terminal = pty.openpty()
    os.write(keys, b'{"text": "Pay."}\napprove\n')
    command = [*REALM, "workflow", "run", *tmp_path.glob("*.yaml")]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    subprocess.run(command, env=cli.env | {"OPENCODE": "1"}, timeout=60, **streams)
    assert [store.view(run.run_id).phase for run in store.runs()] == ["gate_waiting"]


@pytest.mark.parametrize("has_server", [True, False])
def test_its_own_calls_are_recorded_on_the_open_step_and_redacted(
    cli, hook, home, store, has_server
):
    def report():
        hook("PostToolUse", **shell(f"curl -H 'key: {SECRET}'"), env={"SHOP_API_KEY": SECRET})
        long = {"content": "x" * 990 + SECRET + "y" * 3_000_000}
        hook("PostToolUseFailure", tool_name="Write", tool_input=long, env={"SHOP_API_KEY": SECRET})

    with over_stdio(cli) as call:
        reply = call("create_workflow", steps=STEPS)
        hook(
            "AfterTool",
            tool_name="mcp_realm_create_workflow",
            tool_response={"returnDisplay": json.dumps(reply)},
        )
        if has_server:
            report()
    if not has_server:
        report()
    store.submit(run_id := reply["run_id"], "plan", {})
    first, second = cli.json("run", "inspect", run_id)["evidence"][0]["reported_calls"]
    assert (first["reported_by"], first["args"]) == (
        "codex",
        {"command": "curl -H 'key: [REDACTED]'"},
    )
    assert second["failed"] and len(second["args"]["content"]) < 1100
    assert "as reported by its client, codex" in cli("run", "inspect", run_id).stdout
    assert not [file for file in home.rglob("*") if file.is_file() and b"u4Kd" in file.read_bytes()]


@pytest.mark.parametrize("source", ["compact", "clear"])
def test_the_plan_comes_back_after_the_context_is_cleared(held, hook, source):
    metadata = {"task_description": "Ship the report."}
    run_id = held("create_workflow", steps=STEPS, metadata=metadata)["run_id"]
    held("execute_step", run_id=run_id, command="plan")
    session = "one" if source == "compact" else "two"
    hook("SessionEnd", reason=source)
    told = hook("SessionStart", source=source, session_id=session)["hookSpecificOutput"]
    for part in (run_id, "Ship the report.", "plan (completed)", "build (ready): Do build."):
        assert part in told["additionalContext"]
    assert hook("Stop", session_id=session)["decision"] == "block"


def test_a_long_task_must_be_read_again_once_the_context_is_cleared(
    call, held, hook, store, tmp_path, cli
):
    store.register(flow(tmp_path, f"id: long\nsteps:\n  a: {{prompt: {'word ' * 5000}}}\n"))
    reply = held("start_run", workflow_id="long")
    call.whole(reply["next_actions"][0]["prompt"])
    with over_stdio(cli) as another:
        another("list_runs")
        hook("SessionStart", source="compact")
    assert call.answer(reply["run_id"], "a", {"text": "Done."})["status"] == "blocked"


def test_cursor_is_answered_in_its_own_words_and_only_once(call, hook):
    own = {"cursor_version": "2", "conversation_id": "c"}
    reply = json.dumps(call("create_workflow", steps=STEPS))
    flags = ("--client", "cursor")
    hook("postToolUse", *flags, tool_name="MCP:create_workflow", tool_output=reply, **own)
    assert hook("stop", *flags, **own)["followup_message"]
    assert hook("stop", "--client", "claude", **own) is None


@pytest.mark.parametrize(("words", "given"), [((), "not json"), ((), "[]"), (("--nope",), "{}")])
def test_bad_input_denies_nothing(cli, words, given):
    done = cli("hook", *words, input=given)
    assert (
        "hook failed" in json.loads(done.stdout)["systemMessage"] and "hook failed" in done.stderr
    )


def test_with_a_damaged_store_it_gets_out_of_the_way_and_says_so(cli, hook, home):
    with over_stdio(cli) as call:
        reply = call("create_workflow", steps=STEPS)
    hook("PostToolUse", tool_name="realm_create_workflow", tool_response=reply)
    for file in home.glob("realm.db*"):
        file.write_bytes(b"not a database" * 1000)
    assert hook("PreToolUse", **shell("ls")) is None
    for event in ("Stop", "PostToolUse"):
        assert list(hook(event, **shell("ls"))) == ["systemMessage"]


def test_beside_a_server_it_loads_nothing_of_the_runtime(held, cli, store):
    run_id = held("create_workflow", steps=STEPS)["run_id"]
    given = json.dumps({"hook_event_name": "PostToolUse", "session_id": "one", **shell("ls")})
    command = [sys.executable, "-X", "importtime", "-m", "realm", "hook"]
    done = subprocess.run(command, input=given, env=cli.env, capture_output=True, text=True)
    assert "realm.hooks.entry" in done.stderr
    assert "realm_runtime" not in done.stderr and "typer" not in done.stderr
    assert store.view(run_id).evidence.unfinished[0].reported_calls
