"""What would be ignored or sent as written does not compile, and what was meant can be written."""

import json

import pytest

import realm
from realm_compiler.pipeline import compile_created
from support import workflows
from support.authoring import HOOK, PERSON, compiled, env, gate, server, step, workflow
from support.mistakes import cases, only_report
from support.workflows import agent, auto, write_workflow

TAG = "{{ run.params.name }}"
OPEN_PARAMS = f"params_schema: {PERSON.replace('additionalProperties: false, ', '')}\n"
KEY = "ghp_" + "a1" * 12
HMAC = "trigger: {type: webhook, auth: {mode: hmac, secret_from: S, header: X, "


def raw(text):
    return f"{{% raw %}}{text}{{% endraw %}}"


def command(written):
    return step(f"command: {written}", "auto")


def field(schema, more=""):
    return step(f"output_schema: {{{more}type: object, properties: {{n: {schema}}}}}")


def service(keys, settings="adapter: http"):
    return step(keys, "auto") + f"services: {{api: {{{settings}}}}}\n"


REFUSED = {
    "UNKNOWN_KEY": [
        (step("retry: {»max_atempts: 3}"), "max_attempts"),
        (step("validation_exhaustion: {»treshold: 2}"), "threshold"),
        (gate("»mesage: Go"), "message"),
        step("retry: {max_attempts: 3, »jitter: true}"),
    ],
    "KEY_WITHOUT_EFFECT": [
        step("»handler: send"),
        step("abort_unless: t.ok, »retry: {max_attempts: 2}", "guard"),
        step("»command: ", "auto"),
        step("»max_items: 5"),
        step("»input_map: {a: run.params.a}", "auto"),
        step("command: [ls], »config: {dry_run: true}", "auto"),
        step("handler: h, timeout_seconds: 5, retry: {»backoff: linear}", "auto"),
        step("handler: h, timeout_seconds: 5, idempotent: true, retry: {max_attempts: 1, »on_timeout: true}", "auto"),
        step("validation_exhaustion: {»default_output: {}}"),
        service("uses_service: api", "adapter: own, rate_limit: {»burst: 1}"),
        HMAC + "»max_age_seconds: 60}}\n",
        (server("transport: stdio, command: c, labels: {»fnd: [effect]}"), "find"),
    ],
    "NOT_A_TEMPLATE": [
        step(f"instructions: 'Greet »{TAG}'"),
        step(f"instructions: 'Greet {{% raw %}}»{TAG}{{% endraw %}}'"),
        step("for_each: run.params.rows, as: row, instructions: 'Judge »{{ row }}'"),
        step(f"handler: h, config: {{to: ['»{TAG}']}}", "auto"),
        step(f"output_map: {{to: {{$literal: '»{TAG}'}}}}", "auto"),
        f"  g: {{steps: {{a: {{@agent}}}}, outputs: {{to: {{$literal: '»{TAG}'}}}}}}\n",
        server("transport: stdio, command: c").replace("'w:find'", f"{{tool: 'w:find', bind: {{to: {{$literal: '»{TAG}'}}}}}}"),
    ],
    "INVALID_VALUE": [
        step("»prompt: ' '"),
        step("»prompt: "),
        "  s: {description: »'', execution: agent}\n",
        command("{argv: [curl, -H, 'X-Key: »${API_KEY}'], env: {API_KEY: '${API_KEY}'}}"),
        command("[sh, -c, 'rm -r \"»$BUILD_DIR/out\"']"),
        command("[make, all, »'||', echo]"),
        command("[make, »'2>&1']"),
    ],
    "TEMPLATE_IN_PROGRAM": [command(f"[python3, -c, »'print({TAG})']")],
    "UNKNOWN_ROOT": [env("A: '{{ »env.A }}'")],
    "LITERAL_CREDENTIAL": [
        env("DB_PASSWORD: »hunter22"),
        server("transport: stdio, command: c, args: [»'pg://u:hunter22@h/d']"),
        command(f"[curl, -H, »'Authorization: Bearer {KEY}']"),
        step(f"handler: h, config: {{key: »{KEY}}}", "auto"),
    ],
    "INVALID_SCHEMA": [
        field("{»maximum: 5}"),
        field("{type: string, »maximum: 5}"),
        field("{type: string, format: »phone}"),
        field("{type: string, »allowed: [a]}", "$schema: 'https://json-schema.org/draft/2020-12/schema', "),
        gate("data_schemas: {reject: {type: object, properties: {n: {»minLength: 1}}}}"),
    ],
    "MISSING_KEY": [service("»uses_service: api")],
    "PARAMS_MAP_UNKNOWN_PARAM": [(HOOK + "params_map: {name: body.a, »mial: body.b}}\n" + OPEN_PARAMS, "mail")],
}  # fmt: skip

SOUND = [
    step("handler: h, idempotent: true", "auto") + "  f: {@finalizer, handler: h, on_outcome: always}\n",
    step("output_schema: {required: [n], properties: {n: {type: [string, number], maximum: 5}}}"),
    field("{type: string, x-format: phone}"),
    step("instructions: 'Keep {{ placeholders }} as they are.'"),
    env("DB_PASSWORD: '${DB_PASSWORD:-test}'"),
    env(f"DB_PASSWORD: '{raw('test')}'"),
    env(f"FORMAT: '{raw('{{ item }}')}'"),
    command(f"[grep, '{raw('-----BEGIN PRIVATE KEY')}', notes]"),
    command("[pip, install, sk-learn-contrib-imbalanced]"),
    command("[sh, -c, 'echo ${JAVA_HOME:?} $BASH_SOURCE $LOGNAME \\$PRICE']"),
    command("[sh, -c, \"awk '{print $FILENAME}' notes\"]"),
    command("[sh, -c, '. ./settings && echo $REGION']"),
    command("[node, -e, 'const MAX = 1; console.log(`${MAX}`)']"),
    command("[cut, -d, '|', -f1]"),
    command("[ssh, host, ls, '|', wc]"),
    service("uses_service: api, service_method: fetch"),
    service("uses_service: api, config: {method: PUT}"),
    service("uses_service: api", "adapter: filesystem"),
    HMAC + "timestamp_header: T, max_age_seconds: 60}}\n",
    HOOK + "params_map: {name: body.a, extra: body.b}}\n" + f"params_schema: {PERSON.replace('false', 'true')}\n",
]  # fmt: skip


@pytest.mark.parametrize(("code", "text", "guess"), list(cases(REFUSED)))
def test_it_is_an_error_that_no_comment_silences(tmp_path, code, text, guess):
    commented = text.replace("\n", f"  # realm: ignore[{code}]\n")
    fault = only_report(tmp_path, code, commented)
    assert (fault.severity, bool(fault.hint)) == ("error", True)
    assert guess in (None, fault.did_you_mean)


@pytest.mark.parametrize("text", SOUND)
def test_what_is_sound_is_silent(tmp_path, text):
    assert compiled(tmp_path, workflow(text)).diagnostics == ()


def test_what_is_marked_raw_arrives_without_the_tags(store, tmp_path):
    manual = f"Write {TAG}, or {raw('{{')} for braces.\n"
    (tmp_path / "manual.md").write_text(raw(f"\n{manual}") + "\n")
    steps = {
        "echo": auto(command=["echo", "a", raw("|"), raw("${HOME}")]),
        "map": auto(output_map={"a": {"$literal": [raw(TAG)]}, "b": {"$template": raw(TAG)}}),
        "ask": agent(prompt="{{ workflow.context.manual.raw }}", instructions=raw(TAG)),
    }
    context = {"manual": {"source": {"path": "manual.md"}}}
    found = workflows.compiled(tmp_path, steps, workflow_context=context)
    run = store.start(found, {"name": "Ann"})
    assert run.step_outputs["echo"]["stdout"] == "a | ${HOME}\n"
    assert run.step_outputs["map"] == {"a": [TAG], "b": TAG}
    assert (run.ready[0].prompt, found.plan.steps["ask"].instructions) == (manual, TAG)


def codes_of(folder, steps, **top):
    return [each.code for each in realm.validate(write_workflow(folder, steps, **top)).diagnostics]


def test_an_empty_prompt_file_is_refused(tmp_path):
    (tmp_path / "ask.md").write_text("\n")
    assert codes_of(tmp_path, {"a": agent(prompt_file="ask.md")}) == ["INVALID_VALUE"]


@pytest.mark.parametrize(("use", "codes"), [("http", ["MISSING_KEY"]), ("github", [])])
def test_realm_yaml_says_which_adapters_are_http(tmp_path, use, codes):
    (tmp_path / "realm.yaml").write_text(f"version: 1\nadapters: {{tickets: {{use: {use}}}}}\n")
    steps = {"close": auto(uses_service="desk", operation="tickets/7")}
    assert codes_of(tmp_path, steps, services={"desk": {"adapter": "tickets"}}) == codes


READS = {"a": agent(prompt="Go.", when="not run.params.dry_run")}
LISTED = {"type": "object", "properties": {"dry_run": {"type": "boolean", "default": False}}}


@pytest.mark.parametrize(
    ("steps", "top", "given", "codes"),
    [
        (READS, {"params_schema": LISTED}, "limit", ["UNKNOWN_PARAM"]),
        (READS, {"params_schema": LISTED | {"additionalProperties": True}}, "limit", []),
        (READS, {}, "limit", ["UNKNOWN_PARAM"]),
        (READS, {"outputs": {"n": "run.params.limit"}}, "limit", []),
        (READS | {"b": auto(handler="h")}, {}, "limit", []),
        (READS | {"b": auto(handler="h")}, {}, "dryRun", ["UNKNOWN_PARAM"]),
    ],
)
def test_a_used_workflow_is_given_only_what_it_takes(tmp_path, steps, top, given, codes):
    (inner := tmp_path / "inner").mkdir()
    write_workflow(inner, steps, **top)
    assert codes_of(tmp_path, {"u": {"uses": "inner", "with": {given: {"$literal": 1}}}}) == codes


def test_an_argument_that_a_pinned_tool_does_not_list_must_be_declared(tmp_path):
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    pins = {"s:drop": {"digest": "sha256:" + "0" * 64, "input_schema": schema}}
    lock = {"format_version": 1, "workflows": {"sample": pins}}
    (tmp_path / "realm.lock").write_text(json.dumps(lock))
    servers = [{"id": "s", "transport": "stdio", "command": "c"}]
    drop = auto(tool="s:drop", input_map={"dry_run": {"$literal": True}})
    found = realm.validate(write_workflow(tmp_path, {"drop": drop}, mcp_servers=servers))
    assert (found.plan, found.diagnostics[0].code) == (None, "TOOL_ARGUMENT_MISFIT")
    declared = drop | {"input_schema": LISTED}
    assert codes_of(tmp_path, {"drop": declared}, mcp_servers=servers) == []


@pytest.mark.parametrize(
    "keys",
    [{"description": f"Mend {TAG}."}, {"input_schema": {"properties": {"n": {"maximum": 5}}}}],
)
def test_an_assistant_is_told_of_braces_and_idle_keywords_and_goes_on(keys):
    plan, found = compile_created({"steps": [{"id": "a", "description": "Go.", **keys}]})
    assert (bool(plan), [each.severity for each in found]) == (True, ["warn"])
