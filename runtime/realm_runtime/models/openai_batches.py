"""OpenAI's Batch API, which takes its requests and gives its results as files."""

import json
from collections.abc import Mapping
from typing import Any

from realm_grammar.values import Json
from realm_runtime.models.batches import BatchApi, NotTaken, WasCancelled, by_custom_id, checked_id
from realm_runtime.models.conversation import ModelRequest, ModelTurn
from realm_runtime.models.endpoint import ReportedError
from realm_runtime.models.openai import OpenAIProvider

_PATH = "/v1/responses"


class OpenAIBatches(BatchApi):
    def __init__(self, provider: OpenAIProvider) -> None:
        super().__init__(provider.endpoint)
        self._provider = provider
        self._api: Any = provider.client.batches
        self._files: Any = provider.client.files

    async def stage(self, tag: str, requests: Mapping[str, ModelRequest]) -> Json:
        items = (
            {"custom_id": name, "method": "POST", "url": _PATH, "body": self._provider.body(each)}
            for name, each in requests.items()
        )
        content = "".join(f"{json.dumps(item)}\n" for item in items).encode()
        file = await self._files.create(file=(f"realm-{tag}.jsonl", content), purpose="batch")
        return checked_id(file.id)

    async def submit(self, tag: str, staged: Json) -> str:
        batch = await self._api.create(
            input_file_id=staged, endpoint=_PATH, completion_window="24h", metadata={"realm": tag}
        )
        return checked_id(batch.id)

    async def find(self, tag: str, count: int, since: float) -> str | None:
        async for batch in self._api.list(limit=100):
            if (batch.metadata or {}).get("realm") == tag:
                return checked_id(batch.id)
            if batch.created_at < since:
                break
        return None

    async def has_ended(self, id: str) -> bool:
        batch = await self._api.retrieve(id)
        if batch.status == "failed" and not batch.output_file_id:
            errors = (batch.errors and batch.errors.data) or ()
            raise NotTaken(next((str(each.message) for each in errors), "no reason given"))
        if batch.status == "cancelled":
            raise WasCancelled
        return batch.status in ("completed", "expired", "failed")

    async def results(self, id: str) -> dict[str, Json]:
        batch, results = await self._api.retrieve(id), dict[str, Json]()
        for file in filter(None, (batch.error_file_id, batch.output_file_id)):
            results |= by_custom_id((await self._files.content(file)).content)
        return results

    async def cancel(self, id: str) -> None:
        await self._api.cancel(id)

    def _turn(self, request: ModelRequest, result: Json) -> ModelTurn:
        match result:
            case {"response": {"status_code": 200, "body": body}}:
                return self._provider.read_turn(request, body)
            case {"error": {"code": "batch_expired" | "batch_cancelled" as code}}:
                raise self._unanswered(is_cancelled=code == "batch_cancelled")
        raise ReportedError(result.get("error") or result["response"]["body"]["error"])
