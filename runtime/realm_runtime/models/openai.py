"""OpenAI through Responses, and the servers that imitate it through Chat Completions."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial

from realm_grammar.values import compact
from realm_runtime.models import openai_chat, openai_responses, strict
from realm_runtime.models.choice import (
    ModelChoice,
    checked_base_url,
    read_base_url,
    read_key,
    require_key,
    require_model,
)
from realm_runtime.models.conversation import ModelRequest, ModelTurn, Provider
from realm_runtime.models.endpoint import CONNECT_SECONDS, Endpoint


def prepare(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    if choice.base_url is None:
        key = require_key(environ, "OPENAI_API_KEY")
        url = read_base_url(environ, "OPENAI_BASE_URL", "https://api.openai.com/v1")
    else:
        key = read_key(environ, "OPENAI_API_KEY")
        url = checked_base_url(choice.base_url, "--base-url")
    return partial(OpenAIProvider, choice, require_model(choice), key, url)


class OpenAIProvider:
    def __init__(self, choice: ModelChoice, model: str, key: str, base_url: str) -> None:
        import openai

        self._model = model
        self._is_chat = choice.base_url is not None
        self._enforces = choice.strict_base_url or not self._is_chat
        # A server that only imitates OpenAI may refuse a field it does not know.
        self._caches = choice.prompt_cache not in (("off", "auto") if self._is_chat else ("off",))
        # The client cannot be made without a key, but a request can leave the header out.
        self._headers = {} if key else {"Authorization": openai.omit}
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=base_url,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
        )
        # The SDK imports an API when it is first named, and this is not the event loop's thread.
        api = self._client.chat.completions if self._is_chat else self._client.responses
        self._api = api.with_raw_response
        who = f"The server at {self._client.base_url.host}" if self._is_chat else "OpenAI"
        self._endpoint = Endpoint(openai, f"{who} ({model})", key)

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        return strict.obstacle(request, "openai") if self._enforces else "compat_endpoint"

    async def complete(self, request: ModelRequest) -> ModelTurn:
        wire = openai_chat if self._is_chat else openai_responses
        body = wire.body(self._model, request)
        if self._caches:
            body["prompt_cache_key"] = _cache_key(request)
        return await self._endpoint.exchange(
            self._api.create(**body, extra_headers=self._headers),
            partial(wire.read_turn, request),
            strict.downgrade_reason if request.strict else None,
        )

    async def aclose(self) -> None:
        await self._client.close()


def _cache_key(request: ModelRequest) -> str:
    """The same for all requests that begin alike, in this run or any other."""
    prefix = compact([request.system, [tool.name for tool in request.tools]])
    return f"realm-{hashlib.sha256(prefix.encode()).hexdigest()[:32]}"
