"""What is made of the tools that a server lists: odd ones, hints, and secrets in schemas."""

import hashlib
import json

import pytest
from jsonschema import Draft202012Validator

from realm_grammar.diagnostics import RealmError
from support.plain_server import declaration, tool
from support.tool_clients import SECRET, servers_for

pytestmark = pytest.mark.anyio

OBJECT = {"type": "object"}
QUERY = {"properties": {"q": {"type": "string"}}}
READABLE = [
    ({"inputSchema": None}, OBJECT),
    ({"inputSchema": {}}, OBJECT),
    ({"inputSchema": []}, OBJECT),
    ({"inputSchema": QUERY}, OBJECT | QUERY),
    ({"inputSchema": {"type": ["object", "null"], "required": True, "$schema": 7}}, OBJECT),
    ({"inputSchema": {"properties": []}}, OBJECT | {"properties": {}}),
    ({"inputSchema": {"properties": {"q": "a"}}}, OBJECT | {"properties": {"q": {"description": "a"}}}),
    ({"description": ["a"], "title": 1, "icons": "x", "_meta": [], "execution": 2}, OBJECT),
    ({"annotations": "safe", "outputSchema": {"type": "array"}}, OBJECT),
    ({"annotations": {"readOnlyHint": "yes", "destructiveHint": 0}, "outputSchema": 3}, OBJECT),
]  # fmt: skip
UNREADABLE = [
    ("none", "is not a JSON object"),
    ({"type": "string"}, "'type'"),
    ({"properties": ["q"]}, "'properties'"),
]


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def specs_of(folder, tools, **options):
    async with servers_for(declaration(folder, tools), folder=folder, **options) as servers:
        return await servers.specs("ask", [f"plain:{each['name']}" for each in tools])


async def test_an_odd_tool_is_read_or_refused_by_name_and_the_others_work(tmp_path):
    tools = [None, "find", [], {}, {"name": 3}, {"name": "bare"}, tool("find")]
    tools += [tool(f"odd{n}", **fields) for n, (fields, _) in enumerate(READABLE)]
    tools += [tool(f"bad{n}", inputSchema=schema) for n, (schema, _) in enumerate(UNREADABLE)]
    async with servers_for(declaration(tmp_path, tools), folder=tmp_path) as servers:
        for n, (_, schema) in enumerate(READABLE):
            (spec,) = await servers.specs("ask", [f"plain:odd{n}"])
            assert (spec.input_schema, spec.non_destructive) == (schema, False)
            assert (await servers.call(spec.label, {"text": "x"}, 30)).text == f"odd{n} x"
        for n, (_, why) in enumerate(UNREADABLE):
            with pytest.raises(RealmError, match=f"'plain:bad{n}' cannot be used: .*{why}"):
                await servers.specs("ask", [f"plain:bad{n}"])
        for name in ("bare", "find"):
            assert (await servers.call(f"plain:{name}", {"text": "x"}, 30)).text == f"{name} x"


async def test_a_pin_covers_what_the_server_gave(tmp_path):
    schema = OBJECT | {"required": None, "properties": None}
    tools = [{"name": "find", "inputSchema": schema, "outputSchema": OBJECT, "title": "Find"}]
    async with servers_for(declaration(tmp_path, tools), folder=tmp_path) as servers:
        pins = await servers.pins("ask", ["plain:find"], {})
    given = {"description": "", "input_schema": schema, "output_schema": OBJECT}
    text = json.dumps(given, sort_keys=True, separators=(",", ":"))
    assert pins["plain:find"].digest == f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


async def test_hints(tmp_path):
    hints = [{}, {"readOnlyHint": True}, {"destructiveHint": False}, {"readOnlyHint": False}]
    specs = await specs_of(tmp_path, [tool(f"t{n}", annotations=h) for n, h in enumerate(hints)])
    assert [spec.read_only for spec in specs] == [False, True, False, False]
    assert [spec.non_destructive for spec in specs] == [False, True, True, False]


@pytest.mark.parametrize("secret", [SECRET, 48151623424815])
async def test_a_secret_leaves_a_schema_and_the_schema_stays_valid(tmp_path, secret):
    text = str(secret)
    field = {"description": f"Key {text}", "default": secret, "enum": [text, "a", "[REDACTED]"]}
    field |= {"pattern": f"^{text}$", "maximum": secret if secret != text else 1, f"x-{text}": 1}
    schema = OBJECT | {
        "properties": {text: field, "other": {"anyOf": [{"$ref": f"#/$defs/{text}"}, False]}},
        "patternProperties": {f"({text}": {}},
        "required": [text],
        "dependentRequired": {"other": [text]},
        "$defs": {text: {"const": {text: [secret]}}},
    }
    tools = [tool("keyed", inputSchema=schema), tool("told", text), tool("clean")]
    keyed, told, clean = await specs_of(tmp_path, tools, token=text)
    assert text not in repr((keyed, told))
    assert (keyed.hidden, told.hidden, clean.hidden) == (("TOKEN",), ("TOKEN",), ())
    Draft202012Validator.check_schema(keyed.input_schema)
    assert Draft202012Validator(keyed.input_schema).is_valid({"[REDACTED]": "a", "other": 1})
    assert keyed.input_schema["properties"]["[REDACTED]"]["enum"] == ["[REDACTED]", "a"]
