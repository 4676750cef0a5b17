"""A scripted Messages API on loopback. It calls a tool some times, and then gives its answer.

Arguments: SECONDS to wait before each reply, and CALLS. It prints its port and, once its input
closes, when each request arrived.
"""

import asyncio
import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

ANSWER_TOOLS = ("__realm_submit__", "final_result", "Answer")


def block_for(request: bytes, body: Any, calls: int) -> dict[str, Any]:
    """The answer has the word that the prompt asks for, in the way that the caller offers."""
    tools = [tool["name"] for tool in body.get("tools", ())]
    made = request.count(b'"tool_result"')
    call = {"type": "tool_use", "id": f"toolu_{made}"}
    if made < calls:
        name = next(name for name in tools if name.endswith("page"))
        return call | {"name": name, "input": {"n": made}}
    (word,) = set(re.findall(r"word-\d+", request.decode()))
    if name := next((name for name in tools if name in ANSWER_TOOLS), None):
        return call | {"name": name, "input": {"text": word}}
    return {"type": "text", "text": json.dumps({"text": word})}


def events_of(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    (block,) = message["content"]
    if block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        start = block | {"input": {}}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def reply_to(request: bytes, calls: int) -> bytes:
    body = json.loads(request)
    block = block_for(request, body, calls)
    message = {
        "id": "msg_loopback",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [block],
        "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
        "usage": {"input_tokens": len(request) // 4, "output_tokens": 5},
    }
    kind, text = "application/json", json.dumps(message)
    if body.get("stream"):
        events = (f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events_of(message))
        kind, text = "text/event-stream", "".join(events)
    head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(text)}"
    return f"{head}\r\n\r\n{text}".encode()


async def serve(wait: float, calls: int) -> None:
    arrivals: list[float] = []

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                arrivals.append(time.time())
                (length,) = re.findall(rb"(?i)\ncontent-length: *(\d+)", head)
                reply = reply_to(await reader.readexactly(int(length)), calls)
                await asyncio.sleep(wait)
                writer.write(reply)
                await writer.drain()

    with closing(await asyncio.start_server(converse, "127.0.0.1", 0, backlog=4096)) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
    print(json.dumps(arrivals))


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1]), int(sys.argv[2])))
