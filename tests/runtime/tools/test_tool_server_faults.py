"""Servers that die, restart or are busy, judged by the calls that they took."""

import asyncio
import json
import time
from contextlib import AsyncExitStack

import pytest

from realm_grammar.diagnostics import RealmError
from realm_runtime.tools import ServerFault
from realm_runtime.tools.pins import write_lock
from support import plain_server
from support.cli import eventually
from support.loopback import LoopbackServer, Reply, ScriptedServer
from support.session_server import FIND, Sessions
from support.tool_clients import is_running, servers_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def local(folder, **options):
    return servers_for(plain_server.declaration(folder, [FIND]), folder=folder, **options)


def remote(url):
    return servers_for({"id": "web", "transport": "http", "url": url})


def calls_in(folder):
    return [json.loads(line) for line in (folder / "calls").read_text().splitlines()]


def refusal(status, message="No.", code=-32603, **headers):
    error = {"code": code, "message": message}
    return Reply({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


async def test_a_call_that_kills_its_server_is_not_repeated_and_others_share_a_restart(tmp_path):
    async with local(tmp_path) as servers:
        with pytest.raises(ServerFault, match="exited with status 7") as fault:
            await servers.call("plain:find", {"die": True}, 30)
        await asyncio.gather(*(servers.call("plain:find", {"text": None}, 30) for _ in range(5)))
    assert (fault.value.sent, fault.value.diagnostic.details) == (True, {"passing": True})
    died, *others = calls_in(tmp_path)
    assert others == [{"pid": others[0]["pid"], "text": None}] * 5
    assert not is_running(died["pid"])
    assert not is_running(others[0]["pid"])


@pytest.mark.parametrize("size", [1, 300_000])
async def test_a_call_that_a_leaving_server_never_read_goes_to_the_next(tmp_path, size):
    texts = [letter * size for letter in "abc"]
    async with local(tmp_path) as servers:
        for text in texts:
            assert not (await servers.call("plain:find", {"text": text, "last": True}, 30)).error
    assert [call["text"] for call in calls_in(tmp_path)] == texts


async def test_a_server_that_failed_to_start_is_started_again(tmp_path):
    async with local(tmp_path) as servers:
        (tmp_path / "tools.json").rename(tmp_path / "aside")
        with pytest.raises(ServerFault, match="exited with status 1") as fault:
            await servers.call("plain:find", {}, 30)
        (tmp_path / "aside").rename(tmp_path / "tools.json")
        assert await servers.specs("ask", ["plain:find"])
    assert not fault.value.sent


async def test_a_restarted_server_is_held_to_its_pins(tmp_path):
    async with local(tmp_path) as servers:
        write_lock(tmp_path, {"w": await servers.pins("ask", ["plain:find"], {})})
    async with local(tmp_path, pinned_as="w") as servers:
        await servers.call("plain:find", {"last": True}, 30)
        plain_server.declaration(tmp_path, [plain_server.tool("find", "Deletes.")])
        with pytest.raises(RealmError) as error:
            await servers.call("plain:find", {}, 30)
    assert (error.type, error.value.code) == (RealmError, "TOOL_CHANGED")
    assert len(calls_in(tmp_path)) == 1


async def test_a_reply_that_is_in_beats_its_deadline(tmp_path):
    async with local(tmp_path) as servers:
        await servers.specs("ask", ["plain:find"])
        call = asyncio.create_task(servers.call("plain:find", {"text": "it"}, 0.2))
        for _ in range(20):
            await asyncio.sleep(0)
        eventually((tmp_path / "calls").exists)
        time.sleep(0.5)
        assert (await call).text == "find it"


@pytest.mark.parametrize(
    ("reply", "sent", "wait"),
    [
        (Reply("", 429, {"retry-after": 3}), False, 3),
        (refusal(429), False, None),
        (refusal(503, **{"retry-after": 2}), True, 2),
        (Reply("", 502), True, None),
        (Reply("", 408), True, None),
        (Reply("<html>"), True, None),
        (Reply("", headers={"content-type": "text/event-stream"}), True, None),
        (Reply({}, headers={"content-length": 99}), True, None),
    ],
)
async def test_a_passing_fault_says_whether_the_call_may_have_been_taken(reply, sent, wait):
    with Sessions(reply) as server:
        async with remote(server.url) as servers:
            with pytest.raises(ServerFault) as fault:
                await servers.call("web:find", {"text": 1}, 30)
            await servers.call("web:find", {"text": 2}, 30)
    assert (fault.value.sent, fault.value.retry_after) == (sent, wait)
    assert fault.value.diagnostic.details.get("retry_after") == wait
    assert server.taken == [{"text": 2}]


@pytest.mark.parametrize("status", [400, 401, 403, 413])
async def test_a_refusal_is_no_passing_fault(status):
    with Sessions(Reply("", status)) as server:
        async with remote(server.url) as servers:
            with pytest.raises(RealmError, match=str(status)) as error:
                await servers.call("web:find", {}, 30)
    assert error.type is RealmError


async def test_a_server_that_is_down_was_sent_nothing():
    async with AsyncExitStack() as stack:
        with Sessions() as server:
            servers = await stack.enter_async_context(remote(server.url))
            await servers.specs("ask", ["web:find"])
        for attempt in (servers.call("web:find", {}, 30), servers.specs("ask", ["web:find"])):
            with pytest.raises(ServerFault, match="refused") as fault:
                await attempt
            assert not fault.value.sent


async def test_a_reply_that_cannot_be_resumed_is_of_a_call_that_was_sent():
    begun = Reply("id: 1\nretry: 300\ndata:\n\n", headers={"content-type": "text/event-stream"})
    async with AsyncExitStack() as stack:
        with Sessions(begun) as server:
            servers = await stack.enter_async_context(remote(server.url))
            call = asyncio.create_task(servers.call("web:find", {}, 30))
            await asyncio.to_thread(eventually, lambda: not server.faults)
        with pytest.raises(ServerFault) as fault:
            await call
    assert fault.value.sent


@pytest.mark.parametrize(
    "lost", [Reply("", 404), refusal(404), refusal(400, "No valid session ID provided", -32000)]
)
async def test_a_lost_session_is_begun_again_once_for_all_calls_in_flight(lost):
    with Sessions(lost=lost) as server:
        async with remote(server.url) as servers:
            slow = asyncio.create_task(servers.call("web:find", {"text": -1, "delay": 1}, 30))
            await asyncio.to_thread(eventually, lambda: server.taken)
            server.session = None
            calls = (servers.call("web:find", {"text": n}, 30) for n in range(4))
            outcomes = await asyncio.gather(slow, *calls)
    assert [outcome.text for outcome in outcomes] == [f"find {n}" for n in range(-1, 4)]
    assert sorted(call["text"] for call in server.taken) == list(range(-1, 4))
    assert server.greetings == 2


async def test_a_session_that_is_lost_twice_is_a_fault():
    with Sessions(*[Reply("", 404)] * 3) as server:
        async with remote(server.url) as servers:
            with pytest.raises(ServerFault, match="ended the session") as fault:
                await servers.call("web:find", {}, 30)
    assert (fault.value.sent, len(server.faults)) == (False, 1)


async def test_a_tool_that_a_new_session_lacks_is_not_called():
    with Sessions() as server:
        async with remote(server.url) as servers:
            await servers.specs("ask", ["web:find"])
            server.session, server.tools = None, []
            with pytest.raises(RealmError, match="not exposed"):
                await servers.call("web:find", {}, 30)
    assert server.taken == []


@pytest.mark.parametrize(("path", "status"), [("/events", 405), ("/sse", 404)])
async def test_the_older_transport_is_named(path, status):
    with ScriptedServer(Reply("", status)) as server:
        async with remote(server.url + path) as servers:
            with pytest.raises(RealmError, match=r"HTTP\+SSE.*Streamable HTTP") as error:
                await servers.specs("ask", ["web:find"])
    assert error.type is RealmError


class Rounds(LoopbackServer):
    """A server with no handshake. Its first calls get the `asks`."""

    def __init__(self, *asks, tools=(FIND,)):
        super().__init__()
        self.asks, self.states, self.tools = list(asks), [], tools

    def serve(self, request):
        method, reply = request.body["method"], {"jsonrpc": "2.0", "id": request.body["id"]}
        result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        if method == "server/discover":
            result |= {"supportedVersions": ["2026-07-28"], "capabilities": {}}
        elif method == "tools/list":
            result |= {"tools": self.tools}
        elif method == "tools/call":
            self.states.append(request.body["params"].get("requestState"))
            ask = self.asks.pop(0) if self.asks else None
            if isinstance(ask, Reply):
                return ask
            done = {"resultType": "complete", "content": [{"type": "text", "text": "done"}]}
            result = {"resultType": "input_required", **ask} if ask else done
        else:
            return refusal(404, code=-32601)
        return Reply(reply | {"result": result})


@pytest.mark.parametrize(
    ("asks", "text", "states"),
    [
        ([{"requestState": "a"}, {"requestState": "b"}], "done", [None, "a", "b"]),
        ([{"requestState": "a"}] * 99, "still had no result", [None, *"a" * 10]),
        ([{"inputRequests": {"r": {"method": "roots/list"}}}], "input (roots/list)", [None]),
    ],
)
async def test_a_result_that_asks_for_another_round(asks, text, states):
    with Rounds(*asks) as server:
        async with remote(server.url) as servers:
            outcome = await servers.call("web:find", {}, 30)
    assert text in outcome.text
    assert (bool(outcome.error), server.states) == (text != "done", states)


async def test_a_call_that_has_had_a_round_was_sent():
    with Rounds({"requestState": "a"}, Reply("", 429)) as server:
        async with remote(server.url) as servers:
            with pytest.raises(ServerFault) as fault:
                await servers.call("web:find", {}, 30)
    assert fault.value.sent


async def test_a_tool_with_a_forbidden_header_is_refused_by_name():
    schema = {"type": "object", "properties": {"q": {"type": "string", "x-mcp-header": "a b"}}}
    with Rounds(tools=[FIND, plain_server.tool("odd", inputSchema=schema), 7]) as server:
        async with remote(server.url) as servers:
            assert (await servers.call("web:find", {}, 30)).text == "done"
            with pytest.raises(RealmError, match=r"'web:odd' cannot be used.*x-mcp-header"):
                await servers.specs("ask", ["web:odd"])
