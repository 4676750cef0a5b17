"""One model request, with a true deadline and a bounded number of tries."""

import asyncio
import random

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.agent.conversation import ModelRequest, ModelTurn, Provider, ProviderError
from realm_runtime.codes import Code

_TRIES = 3
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 30


async def ask(provider: Provider, request: ModelRequest, timeout: float) -> ModelTurn:
    for attempt in range(_TRIES - 1):
        try:
            return await _ask_once(provider, request, timeout)
        except ProviderError as error:
            backoff = _FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.75, 1)
            wait = max(backoff, error.retry_after or 0)
            if not error.retryable or wait > _LONGEST_WAIT_SECONDS:
                raise
            await asyncio.sleep(wait)
    return await _ask_once(provider, request, timeout)


async def _ask_once(provider: Provider, request: ModelRequest, timeout: float) -> ModelTurn:
    try:
        # The SDKs' own timeouts apply to each read, so a dripping reply would outlast them.
        async with asyncio.timeout(timeout):
            return await provider.complete(request)
    except TimeoutError:
        timed_out = Diagnostic(
            Code.MODEL_TIMEOUT,
            f"The model request timed out: no whole reply within {timeout:g} seconds.",
            "Raise --llm-timeout, or try again later.",
            details={"kind": "connection_timeout"},
        )
        raise ProviderError(timed_out, retryable=True) from None
