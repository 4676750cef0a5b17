"""A drive leaves its caller's event loop free. Nothing here is timed: slow things are held."""

import asyncio
import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from realm_runtime import validation as verdicts
from realm_runtime.drive.options import DriveOptions
from realm_runtime.redaction import Redactor
from realm_runtime.tools import servers
from support import anthropic_server as claude
from support import openai_server as gpt
from support.tool_server import declaration
from support.workflows import COUNT, agent, auto, compiled, scripted, write_workflow

ECHO = auto(tool="test:echo", input_map={"text": {"$literal": "x"}})
HANDLERS = "handlers = {'count': lambda params, _: {'count': 1} | params}"


class Held:
    """Holds the first call of a function until the test lets it go."""

    def __init__(self, monkeypatch, owner, name):
        self.entered, self.released = threading.Event(), threading.Event()
        self.threads = []
        real = getattr(owner, name)

        def held(*arguments, **keys):
            self.threads.append(threading.current_thread())
            self.entered.set()
            assert threading.current_thread() is not threading.main_thread()
            assert self.released.wait(60)
            return real(*arguments, **keys)

        monkeypatch.setattr(owner, name, held)

    def drive(self, store, run_id, options=None, cancel=False):
        async def main():
            drive = asyncio.create_task(store.drive_async(run_id, DriveOptions(options)))
            while not (self.entered.is_set() or drive.done()):
                await asyncio.sleep(0.005)
            if cancel:
                drive.cancel()
                await asyncio.sleep(0.02)
            self.released.set()
            await asyncio.wait([drive])

        asyncio.run(main())
        assert self.threads and threading.main_thread() not in self.threads
        return store.state(run_id)


def started(store, flow, params=None):
    """`Realm.start` would also do the auto steps."""
    return store.runtime.start(flow.plan, flow.origin, params or {}, store.actor).run_id


def counting(store, folder, params=None, **keys):
    (folder / "code.py").write_text(HANDLERS)
    flow = compiled(folder, {"a": auto(handler="count", **keys)}, extensions="code.py")
    return started(store, flow, params)


@pytest.mark.parametrize("key", ["input_schema", "output_schema"])
def test_the_loop_turns_during_a_schema_check(store, tmp_path, monkeypatch, key):
    run_id = counting(store, tmp_path, {"count": 2}, **{key: COUNT})
    assert Held(monkeypatch, verdicts, "violations").drive(store, run_id).phase == "completed"


def test_the_loop_turns_while_an_answer_meets_a_slow_pattern(store, tmp_path, monkeypatch):
    schema = COUNT | {"patternProperties": {"^(?!count)": {"type": "string"}}}
    run_id = store.start(compiled(tmp_path, {"a": agent(input_schema=schema)}), {}).run_id
    options = scripted(tmp_path, {"a": [{"answer": {"count": 1}}]})
    run = Held(monkeypatch, verdicts, "violations").drive(store, run_id, options)
    assert run.phase == "completed"


def test_a_cancellation_during_the_check_does_not_lose_the_result(store, tmp_path, monkeypatch):
    run_id = counting(store, tmp_path, output_schema=COUNT)
    run = Held(monkeypatch, verdicts, "violations").drive(store, run_id, cancel=True)
    assert run.step_outputs == {"a": {"count": 1}}


@pytest.mark.parametrize(("size", "on_the_loop"), [(10, True), (100_000, False)])
def test_only_a_large_output_gets_a_thread(store, tmp_path, monkeypatch, size, on_the_loop):
    run_id = counting(store, tmp_path, {"text": "x" * size})
    seen, real = [], Redactor.names_in

    def names_in(self, value, **keys):
        if isinstance(value, dict) and "count" in value:
            seen.append(threading.current_thread() is threading.main_thread())
        return real(self, value, **keys)

    monkeypatch.setattr(Redactor, "names_in", names_in)
    assert store.drive(run_id).phase == "completed"
    assert seen == [on_the_loop]


def test_the_loop_turns_while_the_lock_file_is_read(store, tmp_path, monkeypatch):
    run_id = started(store, compiled(tmp_path, {"a": ECHO}, mcp_servers=[declaration()]))
    (tmp_path / "realm.lock").write_text('{"format_version": 1, "workflows": {}}')
    monkeypatch.setattr(servers, "pin_fault", lambda *_: None)
    assert Held(monkeypatch, servers, "read_lock").drive(store, run_id).phase == "completed"


def test_the_loop_turns_while_another_writer_holds_the_store(store, tmp_path):
    run_id = counting(store, tmp_path)

    async def main(other):
        other.execute("BEGIN IMMEDIATE")
        drive = asyncio.create_task(store.drive_async(run_id, DriveOptions()))
        for _ in range(20):
            await asyncio.sleep(0.005)
        assert not drive.done()
        other.rollback()
        return await drive

    with closing(sqlite3.connect(next(tmp_path.rglob("realm.db")))) as other:
        assert asyncio.run(main(other)).phase == "completed"


FRESH = """
import asyncio, json, ssl, sys, threading
import realm
from realm_runtime.drive.options import DriveOptions

path, provider, model = sys.argv[1:]
store, on_the_loop = realm.Realm(), []
flow = realm.compile_file(path)
run_id = store.runtime.start(flow.plan, flow.origin, {}, store.actor).run_id

def note(what):
    if threading.current_thread() is threading.main_thread():
        on_the_loop.append(what)

sys.addaudithook(lambda event, arguments: event == "import" and note(arguments[0]))
ssl.SSLContext.__init__ = lambda *_: note("ssl")
agent = realm.AgentOptions(realm.ModelChoice(provider, model), max_cost=5)
run = asyncio.run(store.drive_async(run_id, DriveOptions(agent)))
print(json.dumps([run.phase, on_the_loop, list(sys.modules)]))
"""


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_fresh_process_loads_no_library_on_the_loop(cli, tmp_path, provider):
    steps = {"a": ECHO, "b": agent("a", tools=["test:echo"], input_schema=COUNT)}
    path = write_workflow(tmp_path, steps, mcp_servers=[declaration()])
    if provider == "openai":
        server, model = gpt.OpenAIServer([gpt.response(gpt.text('{"count": 1}'))]), gpt.MODEL
    else:
        server = claude.AnthropicServer([claude.message(claude.submit({"count": 1}))])
        model = claude.MODEL
    with server:
        words = [sys.executable, "-c", FRESH, path, provider, model]
        printed = subprocess.check_output(words, env=cli.env | server.env)
    phase, on_the_loop, modules = json.loads(printed)
    slow = {provider, "mcp", "genai_prices", "jsonschema_rs", "httpx2", "ssl"}
    assert phase == "completed"
    assert slow <= set(modules)
    assert [name for name in on_the_loop if name.partition(".")[0] in slow] == []
