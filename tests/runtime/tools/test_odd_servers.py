"""Odd results, slow tools and lost sessions, judged by what reached the tool and the reader."""

import base64
import json

import pytest

from realm_grammar.diagnostics import RealmError
from realm_runtime.tools import ServerFault
from support.giving_server import DECLARATION
from support.loopback import Reply
from support.session_server import Sessions
from support.tool_clients import SECRET, servers_for
from support.workflows import agent, compiled, scripted

pytestmark = pytest.mark.anyio
POSTED = {"type": "text", "text": "Posted as 7."}
FILE = {"uri": "repo://b.json", "mimeType": "application/json"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def servers(tmp_path):
    return servers_for(DECLARATION, folder=tmp_path)


def rpc_error(status, message, id=None):
    return Reply(
        {"jsonrpc": "2.0", "id": id, "error": {"code": -32001, "message": message}}, status
    )


@pytest.mark.parametrize(
    "result",
    [
        {"content": [POSTED, {"type": "json", "json": {"id": 7}}]},
        {"content": [None, 7, POSTED, {"type": "image"}, {"type": "resource", "resource": []}]},
        {"content": [POSTED | {"annotations": "high"}], "isError": "false", "_meta": 3},
        {"content": [POSTED], "structuredContent": [1, 2]},
        {"content": POSTED},
        {"content": "Posted as 7."},
        {"content": [{"text": "Posted as 7."}]},
        {"toolResult": "Posted as 7."},
    ],
    ids=json.dumps,
)
async def test_a_result_that_is_odd_in_part_keeps_what_can_be_read(servers, result):
    async with servers:
        outcome = await servers.call("giving:give", {"result": result}, 30)
    assert ("Posted as 7." in outcome.text, outcome.error) == (True, None)


@pytest.mark.parametrize(
    "content",
    [{"text": '{"open": 3}'}, {"blob": base64.b64encode(b'{"open": 3}').decode()}],
    ids=["text", "blob"],
)
@pytest.mark.parametrize(
    ("only", "keys"),
    [
        (None, {"text", "files"}),
        ("text", {"text"}),
        ("files", {"files"}),
    ],
)
def test_an_embedded_file_is_a_field_of_its_own(store, tmp_path, content, only, keys):
    result = {"content": [POSTED, {"type": "resource", "resource": FILE | content}]}
    closed = {
        "type": "object",
        "properties": {only: {}},
        "required": [only],
        "additionalProperties": False,
    }
    step = {"tool": "giving:give", "input_map": {"result": {"$literal": result}}}
    workflow = compiled(
        tmp_path,
        {"a": step | ({"output_schema": closed} if only else {})},
        mcp_servers=[DECLARATION],
    )
    output = store.drive(store.start(workflow).run_id).step_outputs["a"]
    file = {
        "uri": FILE["uri"],
        "mime_type": FILE["mimeType"],
        "text": '{"open": 3}',
        "json": {"open": 3},
    }
    assert (output.keys(), output.get("files", [file])) == (keys, [file])


async def test_a_secret_in_an_encoded_text_file_is_hidden(servers):
    resource = FILE | {"blob": base64.b64encode(SECRET.encode()).decode()}
    async with servers:
        outcome = await servers.call(
            "giving:give", {"result": {"content": [{"type": "resource", "resource": resource}]}}, 30
        )
    assert outcome.files[0]["text"] == "[REDACTED]" and SECRET not in repr(outcome)


async def test_progress_extends_a_call_up_to_a_cap(servers, monkeypatch):
    async with servers:
        assert not (await servers.call("giving:give", {"ticks": 20}, 1)).error
        monkeypatch.setattr("realm_runtime.tools.connection.MAX_TOOL_TIMEOUTS", 2)
        assert (await servers.call("giving:give", {"ticks": 40}, 0.5)).has_timed_out


def test_the_person_is_told_of_a_timeout(store, tmp_path):
    step = agent(tools=["giving:give"], tool_timeout=1, input_schema={"type": "object"})
    run = store.start(compiled(tmp_path, {"a": step}, mcp_servers=[DECLARATION]))
    turns = [{"call": "giving:give", "arguments": {"mute": True}}, {"answer": {}}]
    store.drive(run.run_id, scripted(tmp_path, {"a": turns}))
    [warning] = store.view(run.run_id).warnings
    assert warning["code"] == "TOOL_TIMED_OUT" and "tool_timeout" in warning["hint"]


async def test_a_page_that_a_person_must_open_stops_the_step(servers):
    asked = {"mode": "url", "url": "https://shop.example/connect", "message": "Connect your shop."}
    error = {"code": -32042, "message": "More is needed.", "data": {"elicitations": [asked]}}
    async with servers:
        with pytest.raises(RealmError, match=r"Connect your shop\. https://shop\.example/connect"):
            await servers.call("giving:give", {"error": error}, 30)


async def test_a_changed_list_is_read_again_and_a_task_is_refused(servers, tmp_path):
    async with servers:
        await servers.call("giving:give", {"describe": "Newer."}, 30)
        assert (await servers.specs("a", ["giving:give"]))[0].description == "Newer."
        with pytest.raises(RealmError, match="as a task"):
            await servers.specs("a", ["giving:job"])
    assert (tmp_path / "client").read_text() == "realm"


@pytest.mark.parametrize(
    "lost",
    [
        Reply("Bad Request: No valid session ID provided", 400),
        Reply("Unauthorized: Session not found", 401),
        Reply("", 403),
        Reply("Unbekannte Sitzung", 422),
        Reply("", 410),
        Reply("No transport found for sessionId", 500),
        rpc_error(400, "Bad Request: Server not initialized"),
        rpc_error(200, "Session not found"),
    ],
    ids=lambda it: f"{it.status} {str(it.body)[-25:]}",
)
async def test_a_lost_session_is_renewed_whatever_status_reports_it(lost):
    with Sessions(lost=lost) as server:
        async with servers_for({"id": "web", "transport": "http", "url": server.url}) as servers:
            await servers.call("web:find", {"text": "a"}, 30)
            server.session = None
            assert not (await servers.call("web:find", {"text": "b"}, 30)).error
    assert (server.taken, server.greetings) == ([{"text": "a"}, {"text": "b"}], 2)


async def test_a_tools_own_fault_about_a_session_is_not_taken_for_a_lost_one():
    with Sessions(Reply("The database session has expired", 500)) as server:
        async with servers_for({"id": "web", "transport": "http", "url": server.url}) as servers:
            with pytest.raises(ServerFault) as fault:
                await servers.call("web:find", {}, 30)
    assert (fault.value.sent, server.taken, server.greetings) == (True, [], 1)


@pytest.mark.parametrize(
    "said",
    [
        Reply("This Session's transaction has been rolled back", 500),
        Reply("<html>Bad gateway <script>sessionStorage.x</script>", 502),
        Reply("The session has expired while saving", 500),
        "Session terminated while the request was running",
    ],
    ids=str,
)
async def test_a_call_is_not_repeated_because_its_server_restarted_after_it(said):
    class Restarting(Sessions):
        def serve(self, request):
            reply = super().serve(request)
            if (request.body or {}).get("method") != "tools/call":
                return reply
            self.session = None
            return rpc_error(200, said, request.body["id"]) if isinstance(said, str) else said

    with Restarting() as server:
        async with servers_for({"id": "web", "transport": "http", "url": server.url}) as servers:
            try:
                assert (await servers.call("web:find", {"text": "a"}, 30)).error
            except ServerFault as fault:
                assert fault.sent
    assert server.taken == [{"text": "a"}]


async def test_a_result_that_asks_for_input_and_names_none_is_taken(servers):
    async with servers as opened:
        result = {"content": [POSTED], "resultType": "input_required"}
        assert "Posted as 7." in (await opened.call("giving:give", {"result": result}, 30)).text
