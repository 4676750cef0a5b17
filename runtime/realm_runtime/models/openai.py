"""OpenAI through Responses, and the servers that imitate it through Chat Completions."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from realm_grammar.values import JsonObject, compact
from realm_runtime.models import openai_chat, openai_responses, streams, strict
from realm_runtime.models.choice import (
    ModelChoice,
    key_and_address,
    overridden_headers,
    require_model,
)
from realm_runtime.models.conversation import (
    Carrier,
    Media,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
)
from realm_runtime.models.endpoint import CONNECT_SECONDS, Endpoint

_SPARE_FIELDS = {
    "stream_options": "stream_options|include_usage",
    "stream": r"\bstream(ing)?\b",
    "include": "encrypted.content",
    "cache_control": "cache_control",
    "max_tokens": "max_completion_tokens",
}
"""What some server refuses, and in which words. No answer depends on one being sent as it is."""


def prepare(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    key, url = key_and_address(choice, environ)
    headers = overridden_headers(choice, environ, key)
    return partial(OpenAIProvider, choice, require_model(choice), key, url, headers)


class OpenAIProvider:
    def __init__(
        self,
        choice: ModelChoice,
        model: str,
        key: str,
        base_url: str,
        headers: Mapping[str, str | None],
    ) -> None:
        import openai

        self._model = model
        self._is_chat = choice.base_url is not None
        self._enforces = choice.strict_base_url or not self._is_chat
        # A server that only imitates OpenAI may refuse a field it does not know.
        self._caches = choice.prompt_cache not in (("off", "auto") if self._is_chat else ("off",))
        # The client cannot be made without a key, but a request can leave the header out.
        self._headers: JsonObject = {} if key else {"Authorization": openai.omit}
        address = urlsplit(base_url)
        query = dict(parse_qsl(address.query))
        if key and ("api-version" in query or (address.hostname or "").endswith(".azure.com")):
            self._headers = {"api-key": key}
        # OpenRouter caches Claude only when it is asked to.
        self._marks_cache = model.startswith("anthropic/") and choice.prompt_cache != "off"
        self._refused: set[str] = set()
        sent: JsonObject = {name: value or openai.omit for name, value in headers.items()}
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=address._replace(query="").geturl(),
            default_query=query,
            default_headers=sent,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
        )
        # The SDK imports an API when it is first named, and this is not the event loop's thread.
        api = self._client.chat.completions if self._is_chat else self._client.responses
        self._api = api.with_streaming_response
        who = f"The server at {self._client.base_url.host}" if self._is_chat else "OpenAI"
        self._endpoint = Endpoint(openai, f"{who} ({model})", key)

    def media_obstacle(self, media: Media) -> str | None:
        return None

    def can_decline(self, request: ModelRequest) -> bool:
        """A compatible server that holds a reply to a schema cannot also let it call a tool."""
        return not (self._is_chat and request.strict and not request.tools)

    def carrier(self, request: ModelRequest) -> Carrier:
        """A compatible server may enforce a schema without showing it to the model."""
        is_shown = not self._is_chat and strict.is_all_enforced(request, "openai")
        return "format" if is_shown else "prompt"

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        return strict.obstacle(request, "openai") if self._enforces else "compat_endpoint"

    async def complete(self, request: ModelRequest) -> ModelTurn:
        wire = openai_chat if self._is_chat else openai_responses
        while True:
            body = self._adapted(wire.body(self._model, request), request)
            fields = set(body)
            extra = {key: body.pop(key) for key in ("cache_control",) if key in body}
            try:
                return await self._endpoint.exchange(
                    self._api.create(**body, extra_body=extra, extra_headers=self._headers),
                    request,
                    streams.chat if self._is_chat else streams.responses,
                    partial(wire.read_turn, request),
                    strict.downgrade_reason,
                )
            except ProviderError as error:
                spare = (key for key in _SPARE_FIELDS if key in fields)
                named = [
                    key for key in spare if re.search(_SPARE_FIELDS[key], error.objection, re.I)
                ]
                if not named:
                    raise
                self._refused.add(named[0])

    def _adapted(self, body: JsonObject, request: ModelRequest) -> JsonObject:
        if "stream" not in self._refused:
            body["stream"] = True
            body |= {"stream_options": {"include_usage": True}} if self._is_chat else {}
        if self._caches:
            body["prompt_cache_key"] = _cache_key(request)
        if self._marks_cache and request.tools:
            body["cache_control"] = {"type": "ephemeral"}
        # Ollama passes over the newer name in silence, so the older is tried first.
        if "max_tokens" in self._refused & body.keys():
            body["max_completion_tokens"] = body["max_tokens"]
        return {key: value for key, value in body.items() if key not in self._refused}

    async def aclose(self) -> None:
        await self._client.close()


def _cache_key(request: ModelRequest) -> str:
    """The same for all requests that begin alike, in this run or any other."""
    prefix = compact([request.system, [tool.name for tool in request.tools]])
    return f"realm-{hashlib.sha256(prefix.encode()).hexdigest()[:32]}"
