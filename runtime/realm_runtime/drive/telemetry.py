"""OpenTelemetry spans by the GenAI conventions, made from events. They hold no prompt or result."""

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from realm_grammar.values import JsonObject
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState
from realm_runtime.models.services import SERVICES
from realm_runtime.system.threads import loaded
from realm_runtime.workers.ledger import Observer

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_NANOSECONDS = 1_000_000
_PROVIDERS = {
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
    "gemini": "gcp.gemini",
    "foundry": "azure.ai.inference",
}
_FINISHES = {
    **dict.fromkeys(("done", "paused"), "stop"),
    **dict.fromkeys(("cut_off", "context_full"), "length"),
    "refused": "content_filter",
}
_USAGE_NAMES = {
    "gen_ai.usage.input_tokens": "input_tokens",
    "gen_ai.usage.output_tokens": "output_tokens",
    "gen_ai.usage.cache_read.input_tokens": "cache_read_tokens",
    "gen_ai.usage.cache_write.input_tokens": "cache_write_tokens",
    "gen_ai.usage.cache_creation.input_tokens": "cache_write_tokens",  # Its former name.
}


@asynccontextmanager
async def traced(
    environ: Mapping[str, str], run_id: str, workflow_id: str, observer: Observer
) -> AsyncIterator[Observer]:
    """The observer, which also makes spans if an OTLP endpoint is configured."""
    is_off = environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    is_off = is_off or environ.get("OTEL_TRACES_EXPORTER") == "none"
    tracer = await loaded(_tracer) if any(map(environ.get, _ENDPOINTS)) and not is_off else None
    if tracer is None:
        yield observer
        return
    spans = _Spans(tracer, run_id, workflow_id)

    def observe(run: RunState, entries: Sequence[ev.Entry]) -> None:
        for entry in entries:
            spans.add(run, entry)
        observer(run, entries)

    try:
        yield observe
    finally:
        spans.close()


@cache
def _tracer() -> "Tracer | None":
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logging.getLogger("realm").warning(
            "No spans are sent: install Realm with the extra 'otel'."
        )
        return None
    resource = Resource.create({"service.name": "realm"}).merge(OTELResourceDetector().detect())
    # Not the global provider, as libraries would then export spans that nothing has redacted.
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("realm")


class _Spans:
    def __init__(self, tracer: "Tracer", run_id: str, workflow_id: str) -> None:
        self._tracer = tracer
        self._common = {"realm.run.id": run_id, "gen_ai.conversation.id": run_id}
        self._run = self._start(
            "invoke_workflow", workflow_id, None, None, {"gen_ai.workflow.name": workflow_id}
        )
        self._steps: dict[ev.Work, Span] = {}
        self._calls: dict[tuple[ev.Work, str], Span] = {}

    def add(self, run: RunState, entry: ev.Entry) -> None:
        event, at = entry.event, entry.at
        if isinstance(event, ev.RunEnded):
            self._run.set_attribute("realm.run.phase", event.phase)
            _mark(self._run, event.arm if event.phase == "failed" else None)
        elif isinstance(event, ev.StepClaimed):
            is_agent = run.plan.steps[event.step].execution == "agent"
            facts = {"realm.step": str(event.work)} | (
                {"gen_ai.agent.name": event.step} if is_agent else {}
            )
            operation = "invoke_agent" if is_agent else "run_step"
            self._steps[event.work] = self._start(operation, str(event.work), self._run, at, facts)
        elif isinstance(event, ev.WorkEvent) and event.work in self._steps:
            self._add_within(self._steps[event.work], event, at)
            if event.work not in run.claims and not isinstance(event, ev.Note | ev.AnswerRefused):
                _end(
                    self._steps.pop(event.work),
                    at,
                    (getattr(event, "error", None) or {}).get("code"),
                )

    def _add_within(self, step: "Span", event: ev.WorkEvent, at: int) -> None:
        match event:
            case ev.ModelReplied():
                model, usage = event.requested_model or event.model, event.usage or {}
                reason = "tool_call" if event.tool_calls else _FINISHES.get(event.stop, "error")
                facts = (
                    _about_request(event, model)
                    | {
                        "gen_ai.response.model": event.model,
                        "gen_ai.response.finish_reasons": [reason],
                    }
                    | {name: usage[ours] for name, ours in _USAGE_NAMES.items() if ours in usage}
                )
                _end(self._start("chat", model, step, at - event.duration_ms, facts), at, None)
            case ev.RequestFailed():
                facts = _about_request(event, event.model)
                failed = self._start("chat", event.model, step, at - event.duration_ms, facts)
                _end(failed, at, event.error["code"])
            case ev.ToolCalled():
                facts = {"gen_ai.tool.name": event.tool, "gen_ai.tool.call.id": event.call_id}
                self._calls[event.work, event.call_id] = self._start(
                    "execute_tool", event.tool, step, at, facts
                )
            case ev.ToolReturned() | ev.CallWithdrawn():
                if span := self._calls.pop((event.work, event.call_id), None):
                    _end(span, at, "tool_error" if event.error else None)

    def close(self) -> None:
        for span in (*self._calls.values(), *self._steps.values(), self._run):
            span.end()

    def _start(
        self, operation: str, name: str, parent: "Span | None", at: int | None, facts: JsonObject
    ) -> "Span":
        from opentelemetry import trace

        return self._tracer.start_span(
            f"{operation} {name}".strip(),
            context=trace.set_span_in_context(parent) if parent else None,
            kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
            attributes={"gen_ai.operation.name": operation, **self._common, **facts},
            start_time=at and at * _NANOSECONDS,
        )


def _about_request(event: ev.ModelReplied | ev.RequestFailed, model: str) -> JsonObject:
    """The provider's name says which API was spoken, and the address whose server it was."""
    pricing, service = event.pricing or {}, SERVICES.get(event.provider)
    url = pricing.get("server") or pricing.get("gateway") or (service and service.url) or ""
    facts = {
        "gen_ai.provider.name": _PROVIDERS.get(event.provider, event.provider),
        "gen_ai.request.model": model,
        "server.address": urlsplit(url).hostname,
    }
    return {name: value for name, value in facts.items() if value}


def _mark(span: "Span", error: str | None) -> None:
    from opentelemetry.trace import StatusCode

    if error:
        span.set_attribute("error.type", str(error))
        span.set_status(StatusCode.ERROR)


def _end(span: "Span", at: int, error: str | None) -> None:
    _mark(span, error)
    span.end(at * _NANOSECONDS)
