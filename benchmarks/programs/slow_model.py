"""A scripted Messages API on loopback, which answers each request after a wait.

Argument: SECONDS. Prints its port and, once its input closes, when each request arrived.
"""

import asyncio
import json
import re
import sys
import time
from contextlib import closing, suppress
from functools import partial


def reply_to(request: bytes) -> bytes:
    """Submits the word that the prompt asks for."""
    (word,) = set(re.findall(r"word-\d+", request.decode()))
    call = {"type": "tool_use", "id": "toolu_1", "name": "__realm_submit__"}
    message = {
        "id": "msg_loopback",
        "type": "message",
        "role": "assistant",
        "model": json.loads(request)["model"],
        "content": [{**call, "input": {"text": word}}],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }
    body = json.dumps(message)
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def converse(
    wait: float, arrivals: list[float], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            arrivals.append(time.time())
            (length,) = re.findall(rb"(?i)\ncontent-length: *(\d+)", head)
            reply = reply_to(await reader.readexactly(int(length)))
            await asyncio.sleep(wait)
            writer.write(reply)
            await writer.drain()


async def serve(wait: float) -> None:
    arrivals: list[float] = []
    handle = partial(converse, wait, arrivals)
    with closing(await asyncio.start_server(handle, "127.0.0.1", 0, backlog=4096)) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
    print(json.dumps(arrivals))


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1])))
