"""Tool servers behind a URL, and the reference server over both transports."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from realm_grammar.diagnostics import RealmError
from support import plain_server, tool_server
from support.loopback import LoopbackServer, Reply, ScriptedServer
from support.node import node_program
from support.tool_clients import SECRET, servers_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def remote(url, **headers):
    headers = {"Authorization": "Bearer ${TOKEN}", **headers}
    return {"id": "web", "transport": "http", "url": url, "headers": headers}


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


async def refusal_of(server, **options):
    async with servers_for(server, **options) as servers:
        with pytest.raises(RealmError) as refusal:
            await servers.specs("ask", ["web:echo"])
    (diagnostic,) = refusal.value.diagnostics
    assert SECRET not in repr(diagnostic)
    return diagnostic.message


class Expiring(LoopbackServer):
    """Answers as the plain server does, until `failure` is set."""

    failure = None

    def serve(self, request):
        if request.path == "/old":
            return Reply("", 307, {"location": f"/mcp?key={request.query['key'][0]}"})
        if self.failure or "id" not in (request.body or {}):
            return self.failure or Reply("", 202 if request.body else 405)
        method, params = request.body["method"], request.body.get("params")
        listing = {"tools": [plain_server.tool("find")]}
        result = listing if method == "tools/list" else plain_server.result_of(method, params)
        reply = {"jsonrpc": "2.0", "id": request.body["id"], "result": result}
        return Reply(reply, headers={"mcp-session-id": "one"})


async def test_a_server_serves_until_it_dies():
    with running(sys.executable, tool_server.__file__, "http", stdout=subprocess.PIPE) as process:
        async with servers_for(remote(process.stdout.readline())) as servers:
            assert "timed out" in (await servers.call("web:hang", {}, 0.1)).error
            assert (await servers.call("web:echo", {"text": "x" * 2_000_000}, 30)).cut_chars
            with pytest.raises(RealmError, match="'web' closed its connection"):
                await servers.call("web:die", {}, 30)
            process.wait()
            with pytest.raises(RealmError, match="cannot be reached: the connection was refused"):
                await servers.call("web:echo", {}, 30)


async def test_a_server_with_no_handshake_is_discovered():
    class Modern(LoopbackServer):
        def serve(self, request):
            common = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            result = {
                "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {}},
                "tools/list": {"tools": [plain_server.tool("find")]},
            }.get(request.body["method"])
            reply = {"jsonrpc": "2.0", "id": request.body["id"]}
            if result is None:
                return Reply(reply | {"error": {"code": -32601, "message": "Unknown"}}, 404)
            return Reply(reply | {"result": common | result})

    with Modern() as server:
        async with servers_for(remote(server.url)) as servers:
            (spec,) = await servers.specs("ask", ["web:find"])
    assert spec.description == "Looks up."


async def test_variables_reach_the_server_and_a_later_refusal_stops_the_step():
    with Expiring() as server:
        async with servers_for(remote(server.url + "/old?key=${TOKEN}")) as servers:
            assert (await servers.call("web:find", {"text": "it"}, 30)).text == "find it"
            server.failure = Reply({}, 401)
            with pytest.raises(RealmError, match="credentials"):
                await servers.call("web:find", {}, 30)
    sent = {(each.query["key"][0], each.headers["authorization"]) for each in server.received}
    assert sent == {(SECRET, f"Bearer {SECRET}")}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply({"error": SECRET}, 401), "for its credentials (HTTP 401 Unauthorized)"),
        (Reply({"detail": SECRET}, 404), "answered with HTTP 404 Not Found"),
        (Reply(SECRET, 405), "as a server of the older HTTP+SSE transport does"),
        (Reply(SECRET, 502), "answered with HTTP 502 Bad Gateway"),
        (Reply(f"<html>{SECRET}</html>"), "answered with a page that is not MCP"),
        (Reply({"welcome": SECRET}), "not valid MCP"),
    ],
)
async def test_what_is_not_a_working_server_gives_one_message(reply, message):
    with ScriptedServer(reply, reply) as server:
        assert message in await refusal_of(remote(server.url + "/?key=${TOKEN}"))


async def test_credentials_do_not_follow_a_redirect_to_another_origin():
    with ScriptedServer() as other:
        moved = Reply("", 307, {"location": f"{other.url}/?key={SECRET}"})
        with ScriptedServer(moved, moved) as server:
            assert "not followed" in await refusal_of(remote(server.url))
    assert other.received == []


async def test_faulty_settings_are_refused_before_any_request():
    with ScriptedServer() as server:
        url = server.url
        assert await refusal_of(remote(url + "/${A}")) == "MCP server 'web': env var A is not set"
        assert "env var B is not set" in await refusal_of(remote(url, Key="${B}"))
        assert "a line break" in await refusal_of(remote(url), token=f"{SECRET}\r\nX: y")
        assert "outside plain ASCII" in await refusal_of(remote(url, Key="é"))
        assert "header name" in await refusal_of(remote(url, **{"a b": "c"}))
        assert "not an http://" in await refusal_of(remote("${TOKEN}"))
    assert server.received == []


async def use_everything(server):
    async with servers_for(server) as servers:
        specs = await servers.specs("ask", ["web:echo", "web:get-sum"])
        total = await servers.call("web:get-sum", {"a": 2, "b": 3}, 30)
        wrong = await servers.call("web:get-sum", {"a": "two"}, 30)
        image = await servers.call("web:get-tiny-image", {}, 30)
        weather = await servers.call("web:get-structured-content", {"location": "Chicago"}, 30)
        slow = await servers.call("web:trigger-long-running-operation", {"duration": 1}, 0.05)
        echo = await servers.call("web:echo", {"message": SECRET}, 30)
    assert [spec.name for spec in specs] == ["web__echo", "web__get-sum"]
    assert "is 5" in total.text
    assert wrong.error
    assert "[image not shown: image/png" in image.text
    assert "temperature" in weather.structured
    assert weather.text.count("temperature") == 1
    assert "timed out" in slow.error
    assert echo.text == "Echo: [REDACTED]"


async def test_the_reference_server_over_stdio():
    await use_everything({"id": "web", "command": node_program("mcp-server-everything")})


async def test_the_reference_server_over_http():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = node_program("mcp-server-everything"), "streamableHttp"
    env = {"PATH": os.environ["PATH"], "PORT": str(port)}
    with running(*command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert any("listening" in line for line in process.stderr)
        await use_everything(remote(f"http://127.0.0.1:{port}/mcp"))
