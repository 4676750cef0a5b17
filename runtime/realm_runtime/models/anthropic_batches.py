"""Anthropic's Message Batches."""

from collections.abc import Mapping
from urllib.parse import quote

from realm_grammar.values import Json
from realm_runtime.models.anthropic import OLDER_VERSION, AnthropicProvider
from realm_runtime.models.anthropic_messages import read_turn
from realm_runtime.models.batches import BatchApi, Undecided, WasCancelled, by_custom_id, checked_id
from realm_runtime.models.conversation import ModelRequest, ModelTurn
from realm_runtime.models.endpoint import ReportedError

_COUNTS = ("processing", "succeeded", "errored", "canceled", "expired")


class AnthropicBatches(BatchApi):
    def __init__(self, provider: AnthropicProvider) -> None:
        super().__init__(provider.endpoint)
        self._provider, self._api = provider, provider.client.messages.batches

    async def stage(self, tag: str, requests: Mapping[str, ModelRequest]) -> Json:
        body = self._provider.body
        return [{"custom_id": name, "params": body(each)} for name, each in requests.items()]

    async def submit(self, tag: str, staged: Json) -> str:
        headers = OLDER_VERSION if any("temperature" in each["params"] for each in staged) else {}
        return checked_id((await self._api.create(requests=staged, extra_headers=headers)).id)

    async def find(self, tag: str, count: int, since: float) -> str | None:
        """A batch carries no label, and another run's may be as large. Its results have ours."""
        likely = None
        async for batch in self._api.list(limit=100):
            if batch.created_at.timestamp() < since:
                break
            if sum(getattr(batch.request_counts, name) for name in _COUNTS) != count:
                continue
            if batch.processing_status != "ended":
                likely = checked_id(batch.id)
            elif any(name.startswith(tag) for name in await self.results(batch.id)):
                return checked_id(batch.id)
        if likely:
            raise Undecided(likely)
        return None

    async def has_ended(self, id: str) -> bool:
        batch = await self._api.retrieve(id)
        if batch.processing_status == "ended" and batch.request_counts.canceled:
            raise WasCancelled
        return bool(batch.processing_status == "ended")

    async def results(self, id: str) -> dict[str, Json]:
        """The SDK's own method would send the key to whatever address the batch names."""
        import httpx2

        path = f"/v1/messages/batches/{quote(id, safe='')}/results"
        return by_custom_id(
            (await self._provider.client.get(path, cast_to=httpx2.Response)).content
        )

    async def cancel(self, id: str) -> None:
        await self._api.cancel(id)

    def _turn(self, request: ModelRequest, result: Json) -> ModelTurn:
        match result["result"]:
            case {"type": "succeeded", "message": message}:
                return read_turn(message)
            case {"type": "errored", "error": error}:
                raise ReportedError(error.get("error") or error)
        raise self._unanswered(is_cancelled=result["result"]["type"] == "canceled")
