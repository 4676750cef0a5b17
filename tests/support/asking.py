"""Puts single requests to a provider."""

import asyncio
import json

from realm_runtime.models import check_choice
from realm_runtime.models.conversation import ModelRequest, ProviderError, UserTurn
from support.loopback import EVENTS, Reply


def outcomes(wire, replies, **settings):
    """For each reply, its turn or the kind of its failure."""

    async def ask(provider):
        request = ModelRequest("a", "", (UserTurn("Go."),), **settings)
        try:
            return await provider.complete(request)
        except ProviderError as error:
            return error.diagnostic.details["kind"]

    async def ask_all(provider):
        try:
            return [await ask(provider) for _ in replies]
        finally:
            await provider.aclose()

    with wire.server(replies) as server:
        return asyncio.run(ask_all(check_choice(*wire.connect(server.url, wire.model))()))


def chat_stream(*deltas, finish="tool_calls"):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"delta": {}, "finish_reason": finish}]})
    return Reply("".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks), headers=EVENTS)
