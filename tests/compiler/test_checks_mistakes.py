"""A mistake gives one report, at its exact place, with the nearest name."""

import pytest

from support.authoring import (
    BRANCHES,
    FILES,
    GATE,
    HOOK,
    PARAMS,
    PERSON,
    RECOVERY,
    SEALED,
    TEMPLATE,
    TWICE,
    compiled,
    env,
    gate,
    join,
    mapped,
    prompt,
    server,
    step,
    when,
    workflow,
)
from support.mistakes import cases, only_report

# For each code: the workflows, each with the name to suggest if there is one.
MISTAKES = {
    "WHEN_PATH_UNRESOLVABLE": [
        (when("t.ok and t.»scroe > 1"), "score"),
        (when("t.people.0.»nmae == x"), "name"),
        (when("t.score > run.params.»nme") + PARAMS, "name"),
        (when("$settlement.t.»faild"), "failed"),
        (when("context.resources.t.»okk"), "ok"),
        when("t.tags.»length > 0"),
        when("»s.ok"),
        when("»$settlement"),
        when("t.»nope").rstrip() + "  # realm: ignore[WHEN_PATH_UNRESOLVABLE]\n",
        (GATE + "  m: {@agent, depends_on: [ask]}\n" + step("when: ask.»choise == approve", after="m"), "choice"),
    ],
    "WHEN_PATH_UNCERTAIN": [
        when("t.»note == x"),
        when("t.event.»url == x"),
        when("t.lead.»name == x"),
        BRANCHES + "  j: {@auto, depends_on: [fix, answer], trigger_rule: none_failed}\n" + step("abort_unless: »fix.size < 9", "guard", "j"),
    ],
    "WHEN_CHOICE_NOT_OFFERED": [(GATE + step("when: 'ask.choice in [approve, »rejct]'", after="ask"), "reject")],
    "COMPARISON_NEVER_HOLDS": [
        (when("t.kind == »bgu"), "bug"),
        when("t.ok == »'true'"),
        when("t.score > »10"),
        when("t.score == »2.5"),
        when("t.kind > »1"),
        when("t.fixed != »one"),
        when("t.loose.n == »high"),
        when("»t.score == t.kind"),
        (prompt("{% if »'apy' in ~t.tags %}x{% endif %}"), "api"),
        (BRANCHES + step("when: t.kind == »bugg", after="fix"), "bug"),
    ],
    "STEP_NEVER_RUNS": [
        when("t.score > 5 and »t.score < 3"),
        step("when: [t.kind == bug, »t.kind == question]"),
        when("»t.ok == true", "trigger_rule: one_failed"),
        BRANCHES + step("when: »t.kind == question", after="test") + "  u: {@agent, depends_on: [s]}\n",
        BRANCHES + "  s: {@agent, depends_on: »[test, answer]}\n",
        BRANCHES + step("trigger_rule: »all_failed", after="fix, answer"),
        RECOVERY.replace("}", ", recovers: true}") + "  s: {@agent, depends_on: »[t, spare]}\n",
        "  end: {@finalizer, handler: h, on_outcome: always}\n" + step("", after="»end"),
    ],
    "CONDITION_SYNTAX": [when("t.ok »&& t.ok"), when("»{{ t.ok }}"), when("»t.score >"), when("t.note == a »b"), when("t.ok »ort.ok")],
    "UNKNOWN_FIELD": [
        (prompt("{% for p in ~t.people %}{{ p.»nam }}{% endfor %}"), "name"),
        (prompt("{{ ~t.people | pluck: »nam | join }}"), "name"),
        (prompt("{{ workflow.context.»style.gide }}") + FILES, "style.guide"),
        (gate("message: 'Is {{ context.resources.s.»knid }} right?'"), "kind"),
        (step(SEALED + ", display: '{{ »nam }}'"), "name"),
        (step("display: '{{ »knid }}'", "auto"), "kind"),
        (TWICE + TEMPLATE.replace("t.kind", "t.»knid"), "kind"),
    ],
    "UNKNOWN_ROOT": [
        (TWICE + TEMPLATE.replace("{{ extra }}", "{{ »extar }}"), "extra"),
        (prompt("{{ »parms.name }}"), "params"),
        (prompt("{{ »name }}") + PARAMS, "params.name"),
        prompt("{% for p in ~t.tags %}{% endfor %}{{ »p }}"),
        step("display: '{{ »workflow.context.style.guide }}'") + FILES,
    ],
    "STEP_NOT_ANCESTOR": [prompt("{{ ~»s.x }}")],
    "TEMPLATE_PATH_UNCERTAIN": [
        join("{{ ~»fix.patch }}"),
        join("{% if ~t.ok %}{{ ~»fix.patch }}{% endif %}"),
        join("{% if ~answer %}{{ ~»fix.patch }}{% endif %}"),
        prompt("{{ ~»t.kind }}", rule="all_done"),
        prompt("{{ ~t.owner.»name }}"),
        prompt("{{ ~t.ok or ~t.»note }}"),
        prompt("{% for p in ~t.people %}{{ p.»mail }}{% endfor %}"),
    ],
    "FILTER_WRONG_TYPE": [
        prompt("{{ ~t.tags | »upper | trim }}"),
        prompt("{{ ~t.tags | join | »first }}"),
        prompt("{{ ~t.tags | »sum }}"),
        when("»len(t.score) > 1"),
        when("t.tags | »upper == 'A'"),
        mapped("context.resources.t.kind | »round"),
        prompt("{{ ~t.loose.n | »upper }}"),
        prompt("{% for p in ~t.people %}{{ p.name | »round }}{% endfor %}"),
    ],
    "INVALID_FILTER": [(prompt("{{ ~t.tags | »jion | upper }}"), "join"), prompt("{{ ~t.kind | »truncate }}")],
    "INPUT_MAP_PATH_UNRESOLVABLE": [mapped("»hello"), mapped("run.params.».x"), (mapped("['{{ t.»knd }}']"), "kind"), (mapped("1 + t.»scroe"), "score"), (mapped("{y: context.resources.t.»tgs}"), "tags")],
    "INVALID_INPUT_MAP": [mapped("{$literal: 1, »b: params.b}"), (mapped("{»$literl: 1}"), "$literal")],
    "GATE_CHOICE_UNTESTED": [
        step("»gate: {choices: [go, stop]}", "auto") + "  u: {@agent, depends_on: [s]}\n",
        step("»gate: {choices: [approve, reject, defer]}", "auto") + "  u: {@agent, depends_on: [s]}\n",
        step("»gate: {choices: [go, stop]}", "auto") + "  u: {@agent, depends_on: [s], when: s.choice == go}\n  v: {@agent, depends_on: [s]}\n",
        step("»gate: {choices: [go, stop]}", "auto") + "  u: {@agent, depends_on: [s], when: s.choice == go}\n  v: {@agent, depends_on: [u], trigger_rule: none_failed}\n",
        step("»gate: {choices: [go, stop]}", "auto") + "  u: {@finalizer, handler: h, on_outcome: complete}\n",
        step("handler: h, »confirm: {choices: [go, stop]}", "auto"),
        "  g: {steps: {ask: {@agent, »gate: {choices: [go, stop]}}}}\n  u: {@agent, depends_on: [g]}\n",
        "  g: {repeat: {max: 2, until: ask.choice != again}, steps: {ask: {@agent, »gate: {choices: [go, again, stop]}}}}\n  u: {@agent, depends_on: [g]}\n",
    ],
    "COMPARISON_ALWAYS_HOLDS": [when("»run.params.a != x or run.params.a != y"), GATE + step("when: »ask.choice", after="ask")],
    "GATE_AFTER_EFFECT": [step("command: [rm, a], »gate: Delete it?", "auto"), step("handler: h, »trust: human_confirmed", "auto")],
    "FAILURE_NOT_RECOVERED": [step("»trigger_rule: one_failed") + "  u: {@agent, depends_on: [s]}\n"],
    "UNKNOWN_KEY": [
        (gate("timeout_seconds: 5, »on_expirey: settle_default, default_choice: reject"), "on_expiry"),
        (gate("timeout_seconds: 5, on_expiry: settle_default, »default_choise: reject"), "default_choice"),
        (gate("»choises: [go, stop]") + "  u: {@agent, depends_on: [s], when: s.choice == go}\n", "choices"),
    ],
    "WHEN_BRANCH_SKIPPED": [GATE + "  note: {@agent, depends_on: [ask]}\n  s: {@agent, depends_on: »[note], when: ask.choice == reject}\n"],
    "KEY_WITHOUT_EFFECT": [
        gate("»default_choice: reject"),
        gate("timeout_seconds: 5, »reminder_seconds: 5"),
        step("»confirm: null", "auto"),
        step("»recovers: true"),
        step("for_each: run.params.all, »max_failures: 1"),
        step("»uses_service: disk") + "services: {disk: {adapter: filesystem}}\n",
        step("»trigger_rule: one_failed", after=""),
        step("»operation: read", "auto"),
    ],
    "KEY_NOT_ALLOWED": [
        step("confirm: true, »gate: true"),
        step("confirm: true, »output_schema: {type: object, properties: {choice: {}}}"),
        step("confirm: {data_schemas: {»approve: {type: object}}}"),
        step("abort_unless: t.ok, »trigger_rule: all_done", "guard"),
        step("retry: {»on_timeout: true}"),
        "»x-realm-a: 1\n",
        "trigger: {type: webhook, auth: {mode: github, secret_from: S, »header: X}}\n",
        server("transport: http, url: 'https://example.com', »command: c"),
    ],
    "MISSING_KEY": [
        "  »s: {@guard}\n",
        "  »s: {@finalizer, handler: h}\n",
        step("handler: h, timeout_seconds: 5, retry: {max_attempts: 2, »on_timeout: true}", "auto"),
        step("command: [pay], timeout_seconds: 5, »retry: {max_attempts: 2}", "auto"),
        step("validation_exhaustion: {mode: »default, default_output: {}}"),
        "trigger: {type: webhook, »auth: {mode: github}}\n",
    ],
    "INVALID_VALUE": [
        (gate("resolution_messages: {»approved: Done}"), "approve"),
        (gate("refusals: [»rejected]"), "reject"),
        step("gate: »false"),
        step("for_each: run.params.all, on_item_failure: continue, max_failures: »120%"),
        (gate("timeout_seconds: 5, on_expiry: settle_default, default_choice: »rejekt"), "reject"),
        gate("choices: »[]"),
        step("trust: »engine_managed"),
        step("handler: h, timeout_seconds: »0, retry: {max_attempts: 2}", "auto"),
        step(f"output_schema: {PERSON}, validation_exhaustion: {{mode: default, default_output: »{{}}}}"),
        HOOK + "path: »/health}\n",
        HOOK + "params_map: {a: »headers.X-Name}}\n",
        HOOK + "dedup: {id_from: body.id, ttl_minutes: »10081}}\n",
        HOOK + "dedup: »true}\n",
        HOOK + "dedup: »0}\n",
        "workflow_context: {»a.raw: {source: {path: style.md}}}\n",
    ],
    "UNKNOWN_STEP_KEY": [
        (GATE + step("»wehn: ask.choice == approve", after="ask"), "when"),
        ("  s: {@agent, »depend_on: [t], when: t.ok}\n", "depends_on"),
        TWICE.replace("prefix: a,", "prefix: a, »when: t.ok,") + TEMPLATE,
    ],
    "UNKNOWN_DEPENDENCY": [
        (TWICE + step("", after="»one") + TEMPLATE, "a_check"),
        (BRANCHES + prompt("{{ ~fix.patch }}", "»fixx"), "fix"),
        (TWICE + TEMPLATE.replace("'{{ prefix }}_write']", "»write]"), "a_write"),
    ],
    "INVALID_TEMPLATE_USE": [
        (TWICE.replace("pair, prefix: a", "»piar, prefix: a") + step("", after="a_check") + TEMPLATE, "pair"),
        "  one: {use_template: pair, prefix: a, »params: {}}\n" + TEMPLATE,
    ],
    "DUPLICATE_STEP": ["  a_write: {@agent}\n" + TWICE.replace("prefix: a", "prefix: »a") + TEMPLATE],
    "INVALID_STEP_NAME": ["  »run: {@agent}\n", "  »$settlement: {@agent}\n"],
    "INVALID_SCHEMA": [step("output_schema: »{type: array}"), step("input_schema: »false"), "params_schema: »{type: string}\n"],
    "STRICT_OUTPUT_INELIGIBLE": [step("structured_output: strict, output_schema: »{type: array}")],
    "LITERAL_CREDENTIAL": [env("DB: »'pg://u:example@h/d'"), server("transport: http, url: 'https://example.com', headers: {Authorization: »Bearer example}")],
    "PARAMS_MAP_REQUIRED_UNMAPPED": [(HOOK + "params_map: {»nmae: body.a}}\n" + PARAMS.replace("false", "true"), "name")],
    "FILE_NOT_FOUND": [(step("agent_profile: »editr"), "editor"), step('agent_profile: »"a\\0b"')],
    "INVALID_FILE_PATH": ["extensions: »../../../../../x.py\n"],
    "NOT_SUPPORTED": [HOOK + "»result_map: {}}\n"],
}  # fmt: skip


@pytest.mark.parametrize(("code", "text", "guess"), list(cases(MISTAKES)))
def test_a_mistake_gives_one_report_at_its_place(tmp_path, code, text, guess):
    report = only_report(tmp_path, code, text)
    assert report.hint
    if guess:
        assert report.did_you_mean == guess


def test_a_misspelt_key_that_a_setting_needs_refuses_the_file(tmp_path):
    block = "validation_exhaustion: {mode: default, default_ouput: {}}"
    found = compiled(tmp_path, workflow(step(f"output_schema: {{type: object}}, {block}")))
    assert [d.did_you_mean for d in found.diagnostics] == ["default_output"]
    assert found.plan is None
