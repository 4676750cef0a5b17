"""Settings, attachments, declining and long conversations, on each wire format."""

import base64
import hashlib
import json
import re
from dataclasses import replace

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

import realm
from realm_runtime.workers.agent.wording import RESULT_CLEARED
from support import anthropic_server as claude
from support import openai_server as gpt
from support.library_server import PNG
from support.one_step import SECRET
from support.sdk_types import fits
from support.wires import CHAT, MESSAGES, RESPONSES, named, why_stopped

GOOD, PDF = '{"count": 1}', b"%PDF-1.4\n%%EOF\n"
SHAPES = {
    MESSAGES: MessageCreateParamsStreaming,
    RESPONSES: ResponseCreateParamsStreaming,
    CHAT: CompletionCreateParamsStreaming,
}
ONE_TRY = {"max_attempts": 1}
only_chat = pytest.mark.parametrize("wire", [CHAT], ids=named)


def literal(*names):
    return [{"$literal": name} for name in names]


def encoded(content):
    return base64.b64encode(content).decode()


def page(n):
    return "library__page", {"n": n}


def test_every_feature_is_sent_in_the_shapes_that_the_sdk_declares(wire, bench):
    files = {"scan.txt": PNG, "bill": PDF, "note.png": f"Pay {SECRET} à".encode("utf-16")}
    for name, content in files.items():
        (bench.folder / name).write_bytes(content)
    older = {"model": "anthropic:claude-sonnet-4-6"} if wire is MESSAGES else {}
    bench.alias(temperature=1, effort="high", max_output_tokens=900, **older)
    bench.start(
        {"more": ["bill", "note.png"]},
        model="m",
        temperature=0,
        tools=["library:picture"],
        attachments=[*literal("scan.txt"), "run.params.more"],
    )
    assert bench.drive([wire.calls(("library__picture", {})), wire.says(GOOD)]).phase == "completed"

    first, second = bench.requests
    sent = json.dumps(first, ensure_ascii=False)
    assert first["temperature"] == 0 and 'effort": "high"' in sent and 'tokens": 900' in sent
    assert encoded(PDF) in sent and "Pay [REDACTED] à" in sent and SECRET not in sent
    assert (sent.count(encoded(PNG)), json.dumps(second).count(encoded(PNG))) == (1, 2)
    assert "image/jpeg" not in json.dumps(second)
    for request in bench.requests:
        if wire is MESSAGES:
            del request["temperature"]
        for message in request.get("messages", ()):
            message.pop("reasoning_content", None)  # Only compatible servers have it.
        assert fits(request, SHAPES[wire])
        assert not fits(request | {"nonesuch": 1}, SHAPES[wire])
    kinds = ["image/png", "application/pdf", "text/plain"]
    assert bench.record["evidence"][0]["attachments"] == [
        {"name": name, "type": kind, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for (name, data), kind in zip(files.items(), kinds, strict=True)
    ]


@pytest.mark.parametrize("strict", [{}, {"structured_output": "strict"}], ids=["plain", "strict"])
def test_the_model_gets_one_instruction_and_the_schema_once(wire, bench, strict):
    bench.start(**strict).drive([wire.says(GOOD)])
    sent = json.dumps(bench.requests[0])
    is_by_tool = wire is MESSAGES and not strict
    assert (sent.count("__realm_submit__"), "exactly one JSON" in sent) == (
        2 * is_by_tool,
        not is_by_tool,
    )
    is_grammar = wire is CHAT and bool(strict)
    assert (sent.count("integer"), sent.count("__realm_decline__")) == (
        (2, 0) if is_grammar else (1, 2)
    )


def test_a_decline_fails_the_step_and_no_call_beside_it_is_made(wire, bench):
    reply = wire.calls(page(1), ("__realm_decline__", {"reason": f"No page has {SECRET}."}))
    run = bench.start(tools=["library:page"]).drive([reply])
    [attempt] = bench.record["evidence"]
    assert (run.phase, attempt["error_code"]) == ("failed", "STEP_DECLINED")
    assert attempt["error_details"] == {"reason": "No page has [REDACTED]."}
    assert attempt["cost"]["requests"] == 1 and not (bench.folder / "calls").exists()
    bench.store.verify(run.run_id)
    assert "at most 20 tool calls" in json.dumps(bench.requests[0])


def test_a_cut_off_goes_on_with_the_printed_cap(wire, bench):
    cut = wire.says(GOOD, {MESSAGES: "max_tokens", CHAT: "length"}.get(wire, "max_output_tokens"))
    run = bench.start(max_output_tokens=50).drive([cut])
    assert "max_output_tokens" in run.diagnostics[0].message
    assert "--max-output-tokens 16384" in json.dumps(bench.record)
    assert why_stopped(bench.drive([wire.error(401)], max_output_tokens=16384)) == "authentication"
    assert bench.drive([wire.says(GOOD)]).phase == "completed"
    assert 'tokens": 16384' in json.dumps(bench.requests[-1])


def test_a_setting_that_the_model_refuses_is_named_and_not_dropped(wire, bench):
    refusal = wire.error(400, "Unsupported parameter: temperature is not supported with this model")
    bench.choice = replace(bench.choice, model="spare")
    run = bench.start(temperature=0.2, structured_output="strict").drive(lambda _: refusal)
    assert len(bench.requests) == 1 and "'temperature'" in run.diagnostics[0].hint


@pytest.mark.parametrize("wire", [MESSAGES], ids=named)
@pytest.mark.parametrize(
    ("name", "why"),
    [("absent", "neither"), ("../out.png", "outside"), ("link", "outside"), (".", "ordinary"),
     ("empty", "empty"), ("zip", "not PNG"), ("big.png", "7.5 MiB"), ("huge.pdf", "20 MiB")],
)  # fmt: skip
def test_a_bad_attachment_is_refused_before_anything_is_paid(bench, name, why):
    (bench.folder.parent / "out.png").write_bytes(PNG)
    (bench.folder / "link").symlink_to("../out.png")
    made = {
        "empty": (b"", 0),
        "zip": (b"PK\x03\x04", 9),
        "big.png": (PNG, 8 << 20),
        "huge.pdf": (PDF, 21 << 20),
    }
    if name in made:
        (bench.folder / name).write_bytes(made[name][0].ljust(made[name][1], b"\0"))
    [said] = bench.start(attachments=literal(name)).drive().diagnostics
    assert (said.code, why in said.message, bench.requests) == ("ATTACHMENT_REFUSED", True, [])


@only_chat
def test_an_attachment_that_changed_is_refused_until_it_is_put_back(wire, bench):
    (file := bench.folder / "scan").write_bytes(PNG)
    bench.start(attachments=literal("scan")).drive([wire.error(401)])
    file.write_bytes(PDF)
    assert (bench.drive().diagnostics[0].code, len(bench.requests)) == ("ATTACHMENT_CHANGED", 1)
    file.write_bytes(PNG)
    assert bench.drive([wire.says(GOOD)]).phase == "completed"


@only_chat
def test_an_outside_agent_is_told_which_files_to_read(bench):
    bench.start(attachments=literal("scan.png"))
    assert '["scan.png"]' in bench.store.state(bench.run_id).ready[0].prompt


@only_chat
@pytest.mark.parametrize(
    ("status", "words"),
    [(404, "No endpoints found that support tool use"), (500, "tools param requires --jinja flag")],
)
def test_a_server_that_takes_no_tools_is_not_offered_the_one_to_decline(wire, bench, status, words):
    run = bench.start().drive(
        lambda r: wire.error(status, words) if "tools" in r else wire.says(GOOD)
    )
    assert (run.phase, len(bench.requests)) == ("completed", 2)


REFUSAL = 'Das kann ich nicht beurteilen. Ein Beispiel:\n```json\n{"count": 0}\n```'


def test_an_object_among_prose_goes_back_and_the_model_may_decline(wire, bench):
    declines = wire.calls(("__realm_decline__", {"reason": "Der Vertrag fehlt."}))
    run = bench.start().drive([wire.says(REFUSAL), declines])
    assert (run.step_outputs, run.failures[0].code) == ({}, "STEP_DECLINED")
    told = json.dumps(bench.requests[1]["input" if wire is RESPONSES else "messages"][-1])
    assert "call __realm_decline__" in told
    assert ("call __realm_submit__" if wire is MESSAGES else "exactly one JSON object") in told


def test_an_object_among_prose_is_taken_once_it_comes_alone(wire, bench):
    run = bench.start().drive([wire.says(f"I found no problems.\n{GOOD}"), wire.says(GOOD)])
    assert (run.step_outputs, len(bench.requests)) == ({"a": {"count": 1}}, 2)


def counted(wire, reply, tokens):
    usage = ("prompt", "completion") if wire is CHAT else ("input", "output")
    reply.body["usage"] = {f"{usage[0]}_tokens": tokens, f"{usage[1]}_tokens": 5}
    return reply


def test_an_answer_to_a_dropped_prompt_is_paid_for_and_never_taken(wire, bench):
    (bench.folder / "long").write_text("word " * 50_000)
    bench.start(attachments=literal("long"))
    run = bench.drive([counted(wire, wire.says('{"count": 0}'), 4096)])
    [stop] = run.diagnostics
    assert (run.phase, stop.code, run.cost["input_tokens"]) == ("running", "PROMPT_DROPPED", 4096)
    assert "'context_window'" in stop.hint
    run = bench.drive([counted(wire, wire.says(GOOD), 50_200)])
    assert (run.step_outputs, bench.requests[1]) == ({"a": {"count": 1}}, bench.requests[0])
    bench.store.verify(run.run_id)


def test_no_call_is_made_once_the_count_shows_that_the_task_was_dropped(wire, bench):
    replies = [counted(wire, wire.calls(page(1)), 3900), counted(wire, wire.calls(page(2)), 1500)]
    run = bench.start(size=4000, tools=["library:page"]).drive(replies)
    assert (run.diagnostics[0].code, bench.calls) == ("PROMPT_DROPPED", ["1"])
    assert bench.drive([counted(wire, wire.says(GOOD), 5000)]).phase == "completed"
    assert bench.calls == ["1"]


@only_chat
def test_a_window_that_is_stated_too_large_hides_no_dropped_task(wire, bench):
    bench.alias(context_window=32_768)
    replies = [counted(wire, wire.calls(page(1)), 3900), counted(wire, wire.says(GOOD), 1500)]
    run = bench.start(size=1000, tools=["library:page"]).drive(replies)
    assert run.diagnostics[0].code == "PROMPT_DROPPED"


@only_chat
def test_a_count_that_fills_the_stated_window_is_a_dropped_prompt(wire, bench):
    bench.alias(context_window=4096)
    run = bench.start(prompt="word " * 4500).drive([counted(wire, wire.says(GOOD), 4096)])
    assert run.diagnostics[0].code == "PROMPT_DROPPED"


@only_chat
@pytest.mark.parametrize("text", ["a" + " " * 99, "-" * 99 + "\n", "_" * 100], ids=len)
def test_text_that_takes_few_tokens_is_no_dropped_prompt(wire, bench, text):
    run = bench.start(prompt=text * 300).drive([counted(wire, wire.says(GOOD), 800)])
    assert run.phase == "completed"


@only_chat
@pytest.mark.parametrize(("tool", "second"), [("page", 2900), ("picture", 600)])
def test_another_template_or_omitted_thinking_is_no_dropped_prompt(wire, bench, tool, second):
    call = wire.calls(page(1) if tool == "page" else ("library__picture", {}))
    replies = [counted(wire, call, 3000), counted(wire, wire.says(GOOD), second)]
    assert bench.start(tools=[f"library:{tool}"]).drive(replies).phase == "completed"


@only_chat
def test_counts_of_two_models_are_not_compared(wire, bench):
    bench.start(tools=["library:page"]).drive(
        [counted(wire, wire.calls(page(1)), 3000), wire.error(401)]
    )
    bench.choice = replace(bench.choice, model="spare")
    (reply := counted(wire, wire.says(GOOD), 2000)).body["model"] = "spare"
    assert bench.drive([reply]).phase == "completed"


@only_chat
def test_a_server_that_does_not_count_its_cache_goes_on_once_its_window_is_stated(wire, bench):
    bench.start(prompt="word " * 3000, tools=["library:page"])
    run = bench.drive(
        [counted(wire, wire.calls(page(1)), 3200), counted(wire, wire.says(GOOD), 40)]
    )
    assert run.diagnostics[0].code == "PROMPT_DROPPED"
    bench.alias(context_window=32_768)
    assert bench.drive([counted(wire, wire.says(GOOD), 40)]).phase == "completed"


def reader(wire, pages, window, refused):
    """A model that reads one page in each turn, behind a window of so many characters."""

    def reply(request):
        if len(text := json.dumps(request)) > window:
            refused.append(len(text))
            return wire.too_long
        last = int([0, *re.findall(r"page (\d+);", text)][-1])
        return wire.calls(page(last + 1)) if last < pages else wire.says(GOOD)

    return reply


def test_many_large_results_pass_through_a_small_window(wire, bench):
    refused, pages = [], 200 if wire is MESSAGES else 20
    bench.start(size=50_000, tools=["library:page"], max_tool_calls=201, prompt="The task.")
    assert bench.drive(reader(wire, pages, 300_000, refused)).phase == "completed"
    assert bench.calls == [str(n) for n in range(1, pages + 1)]
    assert 0 < len(refused) < 10 and "The task." in json.dumps(bench.requests[-1])
    cleared = bench.record["evidence"][0]["cleared_calls"]
    assert cleared == list(range(json.dumps(bench.requests[-1]).count(RESULT_CLEARED)))


def test_a_known_window_is_never_passed_and_a_resumed_step_sends_the_same(wire, bench):
    refused = []
    model = reader(wire, 12, 120_000, refused)
    bench.alias(context_window=30_000)
    bench.start(size=20_000, tools=["library:page"], retry=ONE_TRY)

    def counting(request):
        if len(bench.requests) == 9:
            return wire.error(401)
        reply = model(request)
        name = "prompt_tokens" if wire is CHAT else "input_tokens"
        reply.body["usage"][name] = len(json.dumps(request)) // 4
        return reply

    bench.drive(counting)
    assert bench.drive(counting).phase == "completed"
    assert bench.requests[8] == bench.requests[9] and RESULT_CLEARED in json.dumps(
        bench.requests[8]
    )
    assert (refused, len(bench.calls), bench.warnings) == ([], 12, {"CONTEXT_CLEARED"})


def test_reads_run_side_by_side_and_within_the_limit(wire, bench):
    meets = wire.calls(*(("library__meet", {"n": n}) for n in range(3)))
    bench.start(tools=["library:meet"], max_tool_calls=2).drive([meets, wire.says(GOOD)])
    assert (sorted(bench.calls), re.findall(r"page \d", str(bench.requests[1]))) == (
        ["0", "1"],
        ["page 0", "page 1"],
    )


def test_a_model_that_takes_no_images_goes_on_without_its_tools(wire, bench):
    def reply(request):
        if encoded(PNG) in json.dumps(request):
            return wire.error(400, "This model does not support image input")
        return wire.says(GOOD) if len(bench.requests) > 1 else wire.calls(("library__picture", {}))

    assert bench.start(tools=["library:picture"]).drive(reply).phase == "completed"
    assert len(bench.calls) == 1 and "CONTEXT_CLEARED" in bench.warnings


def test_an_outage_falls_back_in_mid_conversation_and_a_refusal_does_not(wire, bench):
    provider = bench.choice.provider
    models = {"m": {"model": f"{provider}:{wire.model}", "fallback": "n"}, "n": f"{provider}:spare"}
    (bench.folder / "realm.yaml").write_text(json.dumps({"version": 1, "models": models}))
    bench.start(model="m", tools=["library:page"], retry=ONE_TRY).drive([wire.error(400)])
    run = bench.drive([wire.calls(page(1)), wire.error(529), wire.says(GOOD)])
    assert [request["model"] for request in bench.requests] == [wire.model] * 3 + ["spare"]
    assert (run.phase, bench.calls, "MODEL_FELL_BACK" in bench.warnings) == (
        "completed",
        ["1"],
        True,
    )


@only_chat
def test_a_servers_instructions_are_told_redacted_and_only_as_pinned(wire, bench, cli):
    (said := bench.folder / "instructions").write_text(f"Ask for page 1 with {SECRET}.")
    bench.start(tools=["library:page"]).drive([wire.says(GOOD)])
    assert "Ask for page 1 with [REDACTED]." in str(bench.requests[0])
    said.unlink()
    cli("lock", bench.folder)
    said.write_text("Unreviewed.")
    bench.start(tools=["library:page"]).drive([wire.says(GOOD)])
    assert "Unreviewed" not in str(bench.requests[1])
    assert "Unreviewed" in cli("lock", bench.folder).stdout
    said.write_text("Changed.")
    assert bench.start(tools=["library:page"]).drive().diagnostics[0].code == "TOOL_CHANGED"


@only_chat
@pytest.mark.parametrize(
    ("field", "words"),
    [("stream_options", "Extra inputs are not permitted: stream_options"),
     ("stream", "Your organization must be verified to stream this model"),
     ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead"),
     ("tools", "tiny:1b does not support tools")],
)  # fmt: skip
def test_what_only_some_servers_take_is_left_out_once_refused(wire, bench, field, words):
    bench.start(max_output_tokens=77)
    run = bench.drive(
        lambda request: wire.error(400, words) if field in request else wire.says(GOOD)
    )
    assert (run.phase, len(bench.requests)) == ("completed", 2)
    assert 'tokens": 77' in json.dumps(bench.requests[1])


@only_chat
def test_empty_thinking_goes_back(wire, bench):
    bench.start(tools=["library:page"]).drive([wire.calls(page(1)), wire.says(GOOD)])
    assert bench.requests[1]["messages"][2]["reasoning_content"] == ""


@only_chat
def test_a_local_model_has_only_the_price_that_is_stated(wire, bench):
    with pytest.raises(realm.RealmError, match="no price"):
        bench.start().drive(max_cost=1)
    bench.alias(price={"input": 1000, "output": 2000, "cache_read": 100})
    bench.start().drive([wire.says(GOOD)], max_cost=1)
    assert bench.record["evidence"][0]["cost"]["usd"] == pytest.approx(0.004 + 0.0006 + 0.01)


@only_chat
def test_an_api_version_is_sent_as_a_query_with_azures_header(wire, bench):
    bench.server._key = None
    bench.choice = replace(bench.choice, base_url=f"{bench.choice.base_url}?api-version=2025-04-01")
    assert bench.start().drive([wire.says(GOOD)]).phase == "completed"
    [request] = bench.server.received
    assert (request.query, request.headers["api-key"]) == ({"api-version": ["2025-04-01"]}, gpt.KEY)


@pytest.mark.parametrize("wire", [MESSAGES], ids=named)
def test_a_refusal_says_why(bench):
    reply = claude.message(stop="refusal")
    reply.body["stop_details"] = {"category": "cyber", "explanation": "It is malware."}
    assert "cyber, It is malware." in bench.start().drive([reply]).diagnostics[0].message
