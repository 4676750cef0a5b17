"""A provider of the Messages API: Anthropic itself, a cloud or a compatible server."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from realm_grammar.limits import MIB
from realm_grammar.values import JsonObject
from realm_runtime.models import anthropic_messages as wire
from realm_runtime.models import clouds, streams, strict
from realm_runtime.models.choice import (
    ModelChoice,
    key_and_address,
    overridden_headers,
    read_key,
    require_model,
)
from realm_runtime.models.claude import traits_of
from realm_runtime.models.conversation import (
    PDF,
    Carrier,
    Media,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
)
from realm_runtime.models.endpoint import CONNECT_SECONDS, Endpoint
from realm_runtime.models.services import SERVICES

# The SDK's own version of the API has no `temperature`, and Bedrock lacks it for older models.
OLDER_VERSION = {"anthropic-version": "2023-06-01"}
_OLDER_IN_BODY = {
    "AsyncAnthropicBedrock": "bedrock-2023-05-31",
    "AsyncAnthropicVertex": "vertex-2023-10-16",
}


def prepare(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    key, url = key_and_address(choice, environ)
    headers, model = overridden_headers(choice, environ, key), require_model(choice)
    if SERVICES[choice.provider].is_cloud:
        client = clouds.client_for(choice, key, url, environ)
        return partial(AnthropicProvider, choice, key, client, headers)
    if not key:
        headers |= dict.fromkeys(("Authorization", "X-Api-Key"))
    elif workspace := read_key(environ, "ANTHROPIC_WORKSPACE_ID"):
        headers["anthropic-workspace-id"] = workspace
    # With no key, the SDK would look for credentials of its own.
    options = {"api_key": key or "none", "base_url": url}
    client = clouds.Client("AsyncAnthropic", choice.deployment or model, lambda: options)
    return partial(AnthropicProvider, choice, key, client, headers)


class AnthropicProvider:
    def __init__(
        self,
        choice: ModelChoice,
        key: str,
        client: clouds.Client,
        headers: Mapping[str, str | None],
    ) -> None:
        import anthropic

        self._service, self._model, self._sdk_client = choice.provider, choice.model.strip(), client
        service = SERVICES[choice.provider]
        who = f"{service.title} ({self._model})"
        self.endpoint = Endpoint(anthropic, who, key, clouds.CREDENTIALS_HINTS.get(choice.provider))
        with self.endpoint.finding_credentials():
            self.client: Any = getattr(anthropic, client.class_name)(
                **client.options(),
                max_retries=0,
                timeout=anthropic.Timeout(None, connect=CONNECT_SECONDS),
                default_headers={name: value or anthropic.omit for name, value in headers.items()},
                open_telemetry=False,  # Its spans could hold prompts, and nothing redacts them.
            )
        self._api = self.client.messages.with_streaming_response

    def media_obstacle(self, media: Media) -> str | None:
        most = 5 if self._service in ("bedrock", "vertex") else 10  # This is in MiB of base64.
        if media.media_type == PDF or len(media.data) <= most * MIB:
            return None
        return f"{SERVICES[self._service].title} takes no image over {most * 0.75:g} MiB"

    def can_decline(self, request: ModelRequest) -> bool:
        return True

    def carrier(self, request: ModelRequest) -> Carrier:
        if wire.offers_answer_tool(request):
            return "tool"
        return "format" if strict.is_all_enforced(request, "anthropic") else "prompt"

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        if not traits_of(self._model).has_strict_output:
            return "provider_unsupported"
        return strict.obstacle(request, "anthropic")

    def body(self, request: ModelRequest) -> JsonObject:
        return wire.body(self._model, request) | {"model": self._sdk_client.model}

    async def complete(self, request: ModelRequest) -> ModelTurn:
        body, headers = self.body(request), {}
        extra = {key: body.pop(key) for key in ("temperature",) if key in body}
        if extra or self._service == "bedrock":
            if version := _OLDER_IN_BODY.get(self._sdk_client.class_name):
                extra["anthropic_version"] = version
            else:
                headers = OLDER_VERSION
        sending = self._api.create(**body, stream=True, extra_body=extra, extra_headers=headers)
        try:
            return await self.endpoint.exchange(
                sending, request, streams.messages, wire.read_turn, _downgrade_reason
            )
        except ProviderError as error:
            error.refused_calls = wire.calls_named(error.objection, body, request)
            raise
        finally:
            request.meter.usage = wire.usage_at_start(request.meter.events)

    async def aclose(self) -> None:
        await self.client.close()


def _downgrade_reason(status: int, words: str) -> str | None:
    if status == 503:
        return "grammar_unavailable" if "grammar" in words.lower() else "service_unavailable"
    return strict.downgrade_reason(status, words)
