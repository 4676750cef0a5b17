"""OpenAI through Responses, and the servers that imitate it through Chat Completions."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.models import openai_chat, openai_responses, quirks, streams, strict
from realm_runtime.models.choice import (
    ModelChoice,
    key_and_address,
    overridden_headers,
    require_model,
)
from realm_runtime.models.conversation import (
    Caching,
    Carrier,
    Media,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
)
from realm_runtime.models.endpoint import CONNECT_SECONDS, Endpoint
from realm_runtime.models.services import SERVICES

_BILLS_WRITES = re.compile(r"gpt-(5\.[6-9]|5\.\d\d|[6-9])")
"""From gpt-5.6 on, writing to the cache costs extra, and a request says what is to be written."""
_GEMINI_EFFORTS = {"xhigh": "high", "max": "high"}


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

        self._model, self._choice, self._is_chat = model, choice, choice.is_chat
        is_openai = choice.provider == "openai" and not (self._is_chat and choice.base_url)
        self._enforces = choice.strict_base_url or is_openai
        # A server that only imitates OpenAI may refuse a field it does not know.
        is_asked = choice.provider == "openai" and choice.prompt_cache != "auto"
        self._has_cache_key = (is_openai or is_asked) and choice.prompt_cache != "off"
        is_hosted = is_openai or is_asked or base_url.startswith("https:")
        self._bills_writes = is_hosted and bool(_BILLS_WRITES.search(model))
        self._quirks = {quirks.UNSIGNED} if choice.provider == "gemini" else set()
        # The client cannot be made without a key, but a request can leave the header out.
        self._headers: JsonObject = {} if key else {"Authorization": openai.omit}
        address = urlsplit(base_url)
        query = dict(parse_qsl(address.query))
        if key and ("api-version" in query or (address.hostname or "").endswith(".azure.com")):
            self._headers = {"api-key": key}
        sent: JsonObject = {name: value or openai.omit for name, value in headers.items()}
        self.client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=address._replace(query="").geturl(),
            default_query=query,
            default_headers=sent,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
        )
        # The SDK imports an API when it is first named, and this is not the event loop's thread.
        api = self.client.chat.completions if self._is_chat else self.client.responses
        self._api = api.with_streaming_response
        title = SERVICES[choice.provider].title
        who = f"The server at {self.client.base_url.host}" if choice.base_url else title
        self.endpoint = Endpoint(openai, f"{who} ({model})", key)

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
        tools = [tool.name for tool in strict.offered_tools(request, "openai")]
        streamed = {"stream_options": {"include_usage": True}} if self._is_chat else {}
        usual, tried = self._usual_body(request) | {"stream": True, **streamed}, set(self._quirks)
        while True:
            body = quirks.adapted(usual, tried)
            extra = {key: body[key] for key in ("cache_control",) if key in body}
            known = {key: value for key, value in body.items() if key not in extra}
            try:
                turn = await self.endpoint.exchange(
                    self._api.create(**known, extra_body=extra, extra_headers=self._headers),
                    request,
                    partial(streams.chat, tools) if self._is_chat else streams.responses,
                    partial(self.read_turn, request),
                    strict.downgrade_reason,
                )
            except ProviderError as error:
                if not (quirk := quirks.quirk_for(error.objection, body)):
                    raise
                tried.add(quirk)
            else:
                self._quirks |= tried
                return turn

    def body(self, request: ModelRequest) -> JsonObject:
        return quirks.adapted(self._usual_body(request), self._quirks)

    def read_turn(self, request: ModelRequest, reply: Json) -> ModelTurn:
        read = openai_chat.read_turn if self._is_chat else openai_responses.read_turn
        return read(request, reply)

    def _usual_body(self, request: ModelRequest) -> JsonObject:
        if self._choice.provider == "gemini" and request.effort:
            request = replace(request, effort=_GEMINI_EFFORTS.get(request.effort, request.effort))
        marker, fields = self._cache_fields(request.caching)
        build = openai_chat.body if self._is_chat else openai_responses.body
        body = build(self._model, request, marker if request.caching.start else {})
        fields |= {"prompt_cache_key": _cache_key(request)} if self._has_cache_key else {}
        return body | fields | {"model": self._choice.deployment or self._model}

    def _cache_fields(self, caching: Caching) -> tuple[JsonObject, JsonObject]:
        """Return the marker for a part that ends a cached prefix, and the request's own fields."""
        to_the_end = caching.end or caching.history
        if self._model.startswith("anthropic/"):  # OpenRouter caches Claude only when asked to.
            marker = {"cache_control": {"type": "ephemeral"}}
            return marker, dict(marker) if to_the_end else {}
        if not self._bills_writes:
            return {}, {}
        options = {"mode": "implicit" if to_the_end else "explicit"}
        options |= {"ttl": "12h"} if caching.is_long and not self._is_chat else {}
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}, {"prompt_cache_options": options}

    async def aclose(self) -> None:
        await self.client.close()


def _cache_key(request: ModelRequest) -> str:
    """The same for all requests that begin alike, in this run or any other."""
    prefix = compact([request.system, [tool.name for tool in request.tools]])
    return f"realm-{hashlib.sha256(prefix.encode()).hexdigest()[:32]}"
