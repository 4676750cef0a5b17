"""A tool step against a real server: its arguments and results, by the lock and by a probe."""

import json

import pytest

import realm
from realm_runtime.redaction import Redactor
from realm_runtime.tools.results import outcome_of
from realm_runtime.workers.auto.tool_outputs import ToolOutput
from support.plain_server import declaration, tool
from support.workflows import COUNT, agent, auto, write_workflow

ORDER = {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}}
FIELDS = {"amount": {"type": "integer", "minimum": 1}, "unit": {"enum": ["eur"]}, "order": ORDER}
TAKES = {"type": "object", "required": ["amount"], "properties": FIELDS}
REFUND = tool("refund", inputSchema=TAKES, outputSchema=COUNT)
LOOK = tool("look", annotations={"readOnlyHint": True})
PARAMS = {"type": "object", "properties": {"name": {"type": "string"}, "n": {"type": "number"}}}
FIVE = {"amount": {"$literal": 5}}


def write(folder, arguments=FIVE, reads="pay.count", lists="look", tools=(REFUND, LOOK), gate=True):
    steps = {
        "pay": auto(tool="plain:refund", input_map=arguments),
        "ask": agent(
            "pay",
            when=reads,
            tools=[f"plain:{lists}"],
            output_schema=COUNT,
            gate=gate,
        ),
    }
    servers = [declaration(folder, list(tools))]
    return write_workflow(folder, steps, mcp_servers=servers, params_schema=PARAMS)


def test_the_lock_checks_offline(cli, tmp_path):
    def found(**changes):
        compilation = realm.validate(write(tmp_path, **changes))
        misfits = [d for d in compilation.diagnostics if d.code == "TOOL_ARGUMENT_MISFIT"]
        assert not (misfits and compilation.plan)
        return [(d.code, d.did_you_mean or d.message) for d in compilation.diagnostics]

    assert [code for code, _ in found()] == ["GATE_AFTER_EFFECT"]
    cli("lock")
    assert found() == found(arguments={"amount": "run.params.n"}) == []
    assert found(reads="pay.cuont") == [("WHEN_PATH_UNRESOLVABLE", "count")]
    assert ("TOOL_NOT_IN_LOCK", "plain:look") in found(lists="lok")
    for arguments, said in [
        ({"amout": {"$literal": 5}}, "amount"),
        ({}, "needs the argument 'amount'"),
        ({"amount": {"$literal": "5"}}, 'given the text "5"'),
        ({"amount": {"$literal": 0}}, "given the number 0"),
        ({"amount": {"$first": ["run.params.n", "run.params.name"]}}, "'run.params.name' is text"),
        ({"amount": {"$template": "5"}}, "a template gives text"),
        (FIVE | {"unit": {"$literal": "usd"}}, 'one of "eur"'),
        (FIVE | {"order": {"$literal": {}}}, "needs the argument 'order.id'"),
    ]:
        [(code, message)] = found(arguments=arguments)
        assert (code, said in message) == ("TOOL_ARGUMENT_MISFIT", True), message


def test_a_probe_refuses_a_misspelt_argument(cli, tmp_path):
    write(tmp_path, {"amout": {"$literal": 5}}, gate={"after": True})
    cli("workflow", "register", ".")
    for target in (["."], ["--registered", "sample"]):
        [file] = cli.json("validate", "--probe", *target, status=1)["files"]
        assert [(d["code"], d["did_you_mean"]) for d in file["diagnostics"]] == [
            ("TOOL_ARGUMENT_MISFIT", "amount")
        ]


def test_old_damaged_and_outdated_locks(cli, tmp_path):
    path, lock = write(tmp_path), tmp_path / "realm.lock"
    lock.write_text("<<<<<<< ours")
    assert realm.validate(path).diagnostics[0].code == "LOCK_UNREADABLE"
    cli("lock", "--check", status=1)
    cli("lock")
    assert (tmp_path / "realm.lock.damaged").read_text() == "<<<<<<< ours"

    fields = json.loads(lock.read_text())
    del fields["workflows"]["sample"]["plain:look"]["read_only"]
    lock.write_text(json.dumps(fields))
    assert "up to date" in cli("lock", "--check").stdout
    assert "marked   plain:look as read-only" in cli("lock").stdout

    write(tmp_path, tools=(REFUND, tool("look")))
    assert "TOOL_CHANGED" in cli("validate", "--probe", ".", status=1).stdout


def closed(**kinds):
    properties = {name: {"type": kind} for name, kind in kinds.items()}
    return {"type": "object", "additionalProperties": False, "properties": properties}


def output_of(text, schema=None, **secrets):
    outcome = outcome_of({"content": [{"type": "text", "text": text}]}, Redactor(secrets))
    return outcome.parsed and ToolOutput({"text": outcome.whole_text}, outcome.parsed, ()).output(
        schema
    )


@pytest.mark.parametrize(
    ("text", "schema", "fields", "has_whole_text"),
    [
        ('{"n": 3}', None, {"n": 3}, True),
        ("[3]", None, {"json": [3]}, True),
        ('{"text": "hi"}', None, {"json": {"text": "hi"}}, True),
        ('{"n": 3, "text": "hi"}', closed(text="string"), {}, True),
        ('{"n": 3}', closed(n="number"), {"n": 3}, False),
        ('{"n": 3, "m": 4}', closed(n="number", text="string"), {"n": 3}, True),
        ('{"n": "x"}', closed(n="number", text="string") | {"required": ["text"]}, {}, True),
        (
            '{"n": 3, "m": 4, "text": "hi"}',
            closed(n="number", text="string"),
            {"n": 3, "text": "hi"},
            False,
        ),
        ('{"n": 3}', closed(n="number", text="string"), {"n": 3}, True),
        (
            '{"n": 3, "text": "hi"}',
            closed(n="number", text="string"),
            {"n": 3, "text": "hi"},
            False,
        ),
    ],
)
def test_json_text_gives_its_fields(text, schema, fields, has_whole_text):
    assert output_of(text, schema) == fields | ({"text": text} if has_whole_text else {})


def test_fields_keep_secrets_hidden_and_odd_json_stays_text():
    text = '{"key": "pl\\u0075m-7341-x", "pin": 48151623421, "n": 1}'
    output = output_of(text, KEY="plum-7341-x", PIN="48151623421")
    assert (output["key"], output["pin"], output["n"]) == ("[REDACTED]", "[REDACTED]", 1)
    odd = ("3", "{", '{"n": 1e999}', '{"s": "\\ud800"}', "[" * 200 + "]" * 200)
    assert [output_of(text) for text in odd] == [None] * len(odd)
