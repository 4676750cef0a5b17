"""A loopback model and a real MCP tool server, which write down all that they are asked.

They live in a process of their own, so that the caller has no busy thread when it forks.
Each run has a folder, named in its prompts and tool arguments, where its ledger is kept.
"""

import json
import multiprocessing
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server

from realm_runtime.system import clock
from support.openai_server import OpenAIServer, chat_call, completion

FORK = multiprocessing.get_context("fork")

# A list is a turn of tool calls, and anything else is an answer.
TURNS = {
    "survey": [["left", "right"], {"items": "refused"}, {"items": ["a", "b"]}],
    "review[0]": [["a"], {"verdict": "a is fine"}],
    "review[1]": [["b"], {"verdict": "b is fine"}],
}


def write_down(folder, kind, **facts):
    with Path(folder, "ledger").open("a") as file:
        file.write(json.dumps({"kind": kind, "at": clock.now(), **facts}) + "\n")


def ledger(folder, kind):
    path = Path(folder, "ledger")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [line for line in map(json.loads, lines) if line["kind"] == kind]


def _reply(body):
    """Its second turn in a step waits for as long as the run's folder has a file `hold`."""
    _system, prompt, *rest = body["messages"]
    work, folder = prompt["content"].strip().split(" ", 1)
    turn = sum(message["role"] == "assistant" for message in rest)
    shown = {each["tool_call_id"]: each["content"] for each in rest if each["role"] == "tool"}
    write_down(folder, "request", work=work, turn=turn, shown=shown)
    while turn == 1 and Path(folder, "hold").exists():
        time.sleep(0.01)
    if not isinstance(said := TURNS[work][turn], list):
        return completion(json.dumps(said))
    name = body["tools"][0]["function"]["name"]
    return completion(None, *(chat_call(name, {"folder": folder, "what": what}) for what in said))


async def _list_tools(_context, _params):
    tool = types.Tool(name="act", description="Acts.", input_schema={"type": "object"})
    return types.ListToolsResult(tools=[tool])


async def _call_tool(_context, params):
    write_down(params.arguments["folder"], "call", what=params.arguments["what"])
    text = f"did {params.arguments['what']}"
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


def _serve(pipe):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    tools = Server("work", on_list_tools=_list_tools, on_call_tool=_call_tool)
    app = tools.streamable_http_app(stateless_http=True, json_response=True)
    with OpenAIServer(_reply, key=None) as model:
        # A killed client leaves half a request behind.
        model._server.handle_error = lambda *_: None
        pipe.send((model.base_url, f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"))
        uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


@contextmanager
def services():
    """Gives the model's URL and the tool server's."""
    ours, theirs = FORK.Pipe()
    process = FORK.Process(target=_serve, args=(theirs,))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()
