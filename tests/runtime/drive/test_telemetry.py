from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import realm
from realm_runtime.drive import telemetry
from support.loopback import Reply, ScriptedServer
from support.workflows import agent, compiled


def test_cache_writes_go_under_both_names(tmp_path, home, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(telemetry, "_tracer", lambda: provider.get_tracer("test"))
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_creation_input_tokens": 7}
    turn = {"content": [{"type": "text", "text": "{}"}], "stop_reason": "end_turn", "usage": usage}
    with ScriptedServer(Reply(turn)) as server:
        environ = {"ANTHROPIC_API_KEY": "x", "ANTHROPIC_BASE_URL": server.url}
        environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = server.url
        with realm.Realm(home, environ=environ) as store:
            run = store.start(compiled(tmp_path, {"a": agent()}))
            options = realm.AgentOptions(realm.ModelChoice("anthropic", "m"))
            assert store.drive(run.run_id, options).phase == "completed"
    (chat,) = (span for span in exporter.get_finished_spans() if span.name == "chat m")
    assert chat.attributes["gen_ai.usage.cache_write.input_tokens"] == 7
    assert chat.attributes["gen_ai.usage.cache_creation.input_tokens"] == 7
    assert chat.attributes["gen_ai.usage.input_tokens"] == 12
