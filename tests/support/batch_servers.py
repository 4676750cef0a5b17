"""Loopback Anthropic and OpenAI that also take batches, and bill all that they answer."""

import email
import json
import re
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from support import anthropic_server as claude
from support import openai_server as gpt
from support.billing import LATENCY_SECONDS, Till, tokens_of
from support.loopback import Reply


@dataclass
class Batch:
    id: str
    items: dict
    """These are the requests' bodies, by custom_id."""
    extra: object
    created_at: float = field(default_factory=time.time)
    results: list | None = None
    is_cancelled: bool = False


class _Batching:
    """While `is_slow`, a batch stays at work. `fate(body)` may end an item without a reply.

    `mishaps` are given in place of the replies to submissions: (is_taken, reply).
    """

    def __init__(self, replies, models=None):
        super().__init__(replies, models or (self.model,))
        self.till, self.batches, self.alone = Till(), {}, []
        self.is_slow, self.mishaps, self.fate = False, [], lambda body: None

    @property
    def asked(self):
        return [*self.alone, *(body for it in self.batches.values() for body in it.items.values())]

    def answer(self, body, how, batched_at=None):
        self.alone += [] if batched_at else [body]
        reply = super().answer(body, how)
        if reply.status != 200:
            return reply
        said = reply.body.get("content") or reply.body["output"]
        cap = body.get("max_tokens") or body.get("max_output_tokens") or 10**9
        wanted = max(reply.body["usage"]["output_tokens"], sum(map(_tokens_said, said)))
        billed = reply.body | {"usage": self.till.charge(body, min(wanted, cap), batched_at)}
        billed |= {"model": body["model"]} | (self.cut_off if wanted > cap else {})
        return replace(reply, body=billed, delay=reply.delay or LATENCY_SECONDS)

    def _submitted(self, items, extra):
        is_taken, mishap = self.mishaps.pop(0) if self.mishaps else (True, None)
        if is_taken:
            id = f"batch_{len(self.batches) + 1}"
            self.batches[id] = Batch(id, items, extra)
        return mishap or Reply(self._shown(self.batches[id]))

    def _about(self, id, action):
        if not (batch := self.batches.get(id)):
            return self.error(404, "No such batch")
        if action == "/cancel" and batch.results is not None:
            return self.error(400, "The batch has already ended")
        batch.is_cancelled |= action == "/cancel"
        return Reply(self._shown(self._worked_on(batch)))

    def _worked_on(self, batch):
        if batch.results is None and not self.is_slow:
            began = time.monotonic()
            ends = (
                (name, body, "canceled" if batch.is_cancelled else self.fate(body))
                for name, body in batch.items.items()
            )
            batch.results = [
                {"custom_id": n} | self._result(batch, b, fate, began) for n, b, fate in ends
            ][::-1]
        return batch

    def _listed(self):
        newest_first = [self._shown(self._worked_on(it)) for it in reversed(self.batches.values())]
        return Reply({"data": newest_first, "has_more": False})


def _tokens_said(part):
    texts = [each.get("text", "") for each in (part, *part.get("content", ()))]
    said = json.dumps(part["input"]) if "input" in part else part.get("arguments", "".join(texts))
    return tokens_of(said)


def _lines(results):
    return Reply("".join(f"{json.dumps(each)}\n" for each in results))


class AnthropicBatchServer(_Batching, claude.AnthropicServer):
    model, error, cut_off = (
        "claude-sonnet-5-5",
        staticmethod(claude.error),
        {"stop_reason": "max_tokens"},
    )

    def serve(self, request):
        found = re.fullmatch(r"/v1/messages/batches(?:/(\w+)(/\w+)?)?", request.path)
        if not found or request.headers["authorization"] != f"Bearer {claude.KEY}":
            return self.respond(request.path, request.headers, request.body)
        if found[2] == "/results" and found[1] in self.batches:
            return _lines(self.batches[found[1]].results)
        if found[1]:
            return self._about(found[1], found[2])
        if request.method == "GET":
            return self._listed()
        items = {each["custom_id"]: each["params"] for each in request.body["requests"]}
        is_sound = all(re.fullmatch(r"[\w-]{1,64}", name) for name in items)
        if not is_sound or len(items) < len(request.body["requests"]):
            return claude.error(400, "custom_id must be unique, and match the pattern")
        return self._submitted(items, request.headers["anthropic-version"])

    def _result(self, batch, body, fate, began):
        if fate in ("canceled", "expired"):
            return {"result": {"type": fate}}
        reply = (
            claude.error(500) if fate or "stream" in body else self.answer(body, batch.extra, began)
        )
        if reply.status != 200:
            return {"result": {"type": "errored", "error": reply.body}}
        reply.body["usage"]["service_tier"] = "batch"
        return {"result": {"type": "succeeded", "message": reply.body}}

    def _shown(self, batch):
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for each in batch.results or batch.items:
            counts[each["result"]["type"] if batch.results else "processing"] += 1
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": datetime.fromtimestamp(batch.created_at, UTC).isoformat(),
            "processing_status": "ended" if batch.results else "in_progress",
            "request_counts": counts,
            "results_url": "https://elsewhere.invalid/results",
        }


class OpenAIBatchServer(_Batching, gpt.OpenAIServer):
    model, error = "gpt-6.1-terra", staticmethod(gpt.error)
    cut_off = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    refusal = None
    """With this, every batch fails its validation."""

    def __init__(self, replies, models=None):
        super().__init__(replies, models)
        self._files = []

    def serve(self, request):
        found = re.fullmatch(r"/v1/(batches|files)(?:/([\w-]+)(/\w+)?)?", request.path)
        if not found or request.headers["authorization"] != f"Bearer {gpt.KEY}":
            return self.respond(request.path, request.headers, request.body)
        if found[3] == "/content":
            kind, _, id = found[2].partition("-")
            is_good = lambda each: (each["response"] or {}).get("status_code") == 200  # noqa: E731
            return _lines(it for it in self.batches[id].results if is_good(it) == (kind == "out"))
        if found[1] == "files":
            form = email.message_from_bytes(
                f"content-type: {request.headers['content-type']}\n\n".encode() + request.body
            )
            [file] = (part for part in form.get_payload() if part.get_filename())
            self._files.append(
                [json.loads(line) for line in file.get_payload(decode=True).splitlines()]
            )
            return Reply({"id": str(len(self._files) - 1), "object": "file"})
        if found[2]:
            return self._about(found[2], found[3])
        if request.method == "GET":
            return self._listed()
        lines = self._files[int(request.body["input_file_id"])]
        if {(each["url"], each["body"]["model"]) for each in lines} != {
            (request.body["endpoint"], lines[0]["body"]["model"])
        }:
            return gpt.error(400, "A batch has one endpoint and one model")
        return self._submitted(
            {it["custom_id"]: it["body"] for it in lines}, request.body["metadata"]
        )

    def _result(self, batch, body, fate, began):
        if self.refusal or fate in ("canceled", "expired"):
            code = "batch_expired" if fate == "expired" else "batch_cancelled"
            return {"response": None, "error": {"code": code, "message": "Not executed."}}
        reply = (
            gpt.error(500)
            if fate or "stream" in body
            else self.answer(body, "/v1/responses", began)
        )
        return {"response": {"status_code": reply.status, "body": reply.body}, "error": None}

    def _shown(self, batch):
        shown = {"id": batch.id, "created_at": int(batch.created_at), "metadata": batch.extra}
        if not batch.results:
            return shown | {"status": "in_progress"}
        if self.refusal:
            return shown | {"status": "failed", "errors": {"data": [{"message": self.refusal}]}}
        files = {"output_file_id": f"out-{batch.id}", "error_file_id": f"errors-{batch.id}"}
        return shown | files | {"status": "cancelled" if batch.is_cancelled else "completed"}
