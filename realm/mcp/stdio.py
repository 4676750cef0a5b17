"""MCP over standard input and output."""

import asyncio
import os
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

import anyio
import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from realm.mcp.protocol import server_for

if TYPE_CHECKING:
    from realm.mcp.server import Service

_LAST_REPLIES_SECONDS = 5
_FIRST_REQUEST_SECONDS = 0.2
_WRITING_SECONDS = 0.005
"""Loading would hold up the thread that writes the reply."""


async def serve_stdio(load: Callable[[], "Service"], grace_seconds: float) -> None:
    """Until the input closes. The SDK alone would then fail calls whose work is done.

    The service is loaded once the first request has its reply, or needs the service for that.
    """
    is_due = asyncio.Event()

    async def load_when_due() -> "Service":
        with anyio.move_on_after(_FIRST_REQUEST_SECONDS):
            await is_due.wait()
        return await asyncio.to_thread(load)

    loading = asyncio.create_task(load_when_due())

    async def service() -> "Service":
        is_due.set()
        return await asyncio.shield(loading)

    server = server_for(service)
    unanswered: set[types.RequestId | None] = set()
    to_server, from_client = anyio.create_memory_object_stream[SessionMessage | Exception]()
    to_client, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def end_on_sigterm() -> None:
        with anyio.open_signal_receiver(signal.SIGTERM) as signals:
            await anext(signals)
        await (await service()).caller.drain(grace_seconds, unanswered)
        os._exit(0)

    async def pass_in() -> None:
        async with to_server:
            async for item in incoming:
                if isinstance(message := getattr(item, "message", None), types.JSONRPCRequest):
                    unanswered.add(message.id)
                await to_server.send(item)
            with anyio.move_on_after(_LAST_REPLIES_SECONDS):
                while unanswered:
                    await anyio.sleep(0.01)
            if not await (await service()).caller.drain(grace_seconds):
                os._exit(0)  # A thread that is still at work would keep the process alive.

    async def pass_out() -> None:
        async with outgoing:
            async for item in from_server:
                await outgoing.send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    unanswered.discard(item.message.id)
                    asyncio.get_running_loop().call_later(_WRITING_SECONDS, is_due.set)

    ending = asyncio.create_task(end_on_sigterm())
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(pass_in)
        tasks.start_soon(pass_out)
        async with to_client:
            await server.run(from_client, to_client, server.create_initialization_options())
    ending.cancel()
