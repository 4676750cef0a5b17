"""Workflows as authors write them are silent, and no garbling of one raises."""

import random
import re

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

SOUND = [
    when("t.kind in [bug, question] and not (t.score < 3 or t.ok == false)"),
    when("t.note != null and t.note != 'x'"),
    when("t.note == null or t.note == 'a b'"),
    when("t.note"),
    when("context.resources.t.ok and t.tags[0] == ui and t.score * 2 > t.tags | count"),
    prompt("{{ t.kind }} {{ params.name }} {{ run.id }} {{ run.started_at | date }}") + PARAMS,
    *map(mapped, ["'{{ run.params.x }}'", "['{{ params.a }}', b.c]", "true", "3", "null", "t.score + 1"]),
    when("len(t.tags) > 0 and t.tags.0 == ui and t.people.0.name == 'A > B'"),
    when("t.score >= 0 and t.score <= 10 and t.score != 4"),
    when("t.event.is == link and t.event.url != ''"),
    when("t.owner != null and t.owner.name == Ann"),
    when("t.lead and t.lead.name == Ann"),
    when("t.loose.id == 1 and t.loose.other == v1.2"),
    when("t.score > run.params.least and t.kind in run.params.kinds"),
    when("$settlement.t.settled_by_default == false"),
    when("$settlement.t.failed == true", "trigger_rule: all_done"),
    when("t.kind == null", "trigger_rule: one_failed"),
    when("t.note != null", "prompt: '{{ context.resources.t.note }}'"),
    step("preconditions: [t.ok, t.score > 2, 'run.params.go == true']"),
    step("abort_unless: [t.note != null], abort_message: No note", "guard")
    + "  u: {@auto, depends_on: [s], handler: h, input_map: {n: context.resources.t.note}}\n",
    prompt("{{ ~t.note | default: none | upper }} {{ ~t.note | default('') | truncate(40) }}"),
    prompt("{% if ~t.note %}{{ ~t.note }}{% endif %} {{ ~t.note if ~t.note else 'none' }}"),
    prompt("{% if ~t.note is defined and ~t.ok %}{{ ~t.note | trim }}{% endif %}"),
    prompt("{% if ~t.lead %}{{ ~t.lead.name }}{% endif %}{% if ~t.owner %}{{ ~t.owner.name }}{% endif %}"),
    prompt("{{ ~t.loose.id }} {{ ~t.loose.n | round: 1 }} {{ ~t.loose.a.b | upper }} {{ ~t }}"),
    prompt("{% for p in ~t.people %}{{ loop.index }} {{ p.name | title }} {{ p.mail | default }}{% endfor %}"),
    prompt("{% for p in ~t.people %}{% if p.mail %}{{ p.mail }}{% endif %}{% else %}-{% endfor %}"),
    prompt("{% for k, v in ~t.loose.items() %}{{ k }}={{ v }}{% endfor %}"),
    prompt("{{ ~t.people | pluck: name | sort | unique | limit: 3 | and_join }} {{ ~t.ok | yesno: on, off }}"),
    prompt("{{ ~t.tags | first | upper | split: '-' | last | code }} {{ ~t.score | percent }}"),
    prompt("{% if ~t.tags | count > 1 and 'ui' in ~t.tags %}many{% endif %}"),
    prompt("{% if ~t.event.is == 'link' %}{{ ~t.event.url }}{% else %}{{ ~t.event.text }}{% endif %}"),
    prompt('{% raw %}{{ x }} {% y %}{% endraw %} {# {{ x }} #} ${#plain} {"a": {"b": 1}}'),
    prompt("{{ ~$settlement.t.validation_rejections | abs }} {{ run.params.any.thing }} {{ run.params }}"),
    prompt("{{ workflow.context.style.guide }} {{ workflow.context.style.guide.raw | indent: 2 }}") + FILES,
    prompt("{{ run.params.name }} {{ run.params.mail | default: none }}") + PARAMS,
    join("{{ ~t.kind }} {{ ~fix.patch | default: '' }} {{ ~answer.text | default: '' }}", "none_failed"),
    join("{% if ~t.kind == 'bug' %}{{ ~test.log }}{% else %}{{ ~answer.text }}{% endif %}"),
    join("{% if ~test %}{{ ~fix.patch }}{% else %}{{ ~answer.text }}{% endif %}"),
    join("{{ ~fix.patch | default(~answer.text) }} {{ ~fix.patch or ~answer.text }}"),
    prompt("{% if (~t.ok or ~t.note) and ~t.score %}{{ ~t.note or 'none' }}{% endif %}"),
    BRANCHES + prompt("{{ ~fix.patch }}", "test"),
    BRANCHES + step("trigger_rule: none_failed, when: test.ok, prompt: '{{ context.resources.fix.x }}'", after="test, answer"),
    RECOVERY + prompt("{% if ~$settlement.t.failed %}{{ ~spare.x }}{% else %}{{ ~t.kind }}{% endif %}", "t, spare", "one_success"),
    "  call: {@auto, handler: h, depends_on: [t]}\n" + prompt("{{ ~t.kind }}", "call", "one_failed"),
    "  get-it: {@auto, depends_on: [t]}\n" + step("when: get-it.score > -1, prompt: '{{ context.resources.get-it.kind }}'", after="get-it"),
    GATE,
    GATE + step("when: ask.choice == approve and ask.score > 1", after="ask"),
    GATE + step("abort_unless: ask.choice != 'reject'", "guard", "ask") + "  u: {@agent, depends_on: [s]}\n",
    gate("choices: [go, stop]") + "  u: {@agent, depends_on: [s], when: s.choice == go}\n  v: {@agent, depends_on: [u]}\n",
    gate("choices: [go, stop]") + "  u: {@agent, depends_on: [s], when: s.choice == go}\n  v: {@agent, depends_on: [s], when: s.choice == stop}\n  w: {@agent, depends_on: [u, v], trigger_rule: none_failed}\n",
    gate("choices: [ship, reject]") + "  u: {@agent, depends_on: [s]}\n",
    gate("choices: [red, blue], refusals: []") + "  u: {@agent, depends_on: [s], prompt: '{{ context.resources.s.choice }}'}\n",
    gate("message: '{{ context.resources.s.kind }}', timeout_seconds: 60, reminder_seconds: 10, on_expiry: settle_default, default_choice: reject, resolution_messages: {approve: Done}"),
    step("trust: human_reviewed, prompt: 'Is {{ context.resources.s.kind }} right?', display: '{{ kind }}'", "auto"),
    step("trust: human_confirmed, instructions: Never call submit_human_response yourself."),
    step("trust: human_confirmed, input_schema: {type: object, properties: {choice: {enum: [go, stop]}}}")
    + "  u: {@agent, depends_on: [s], when: s.choice == go}\n",
    mapped("{a: run.params, b: {$literal: [1, {$x: 2}]}, c: context.resources.$settlement.t.failed, d: context.resources.t.people.0.name}"),
    step("handler: h, input_map: {k: context.resources.t.kind}", "auto") + "extensions: [not/yet.py]\n",
    step("handler: h, timeout_seconds: 5, idempotent: true, retry: {max_attempts: 3, on_timeout: true, total_timeout_seconds: 60}", "auto")
    + "  end: {@finalizer, handler: h, on_outcome: [fail, abort], config: {a: 1}}\n",
    step("retry: {max_attempts: 5}, agent_profile: editor, trace_schema: {type: array}, trace_validation_mode: enforce"),
    step(f"output_schema: {PERSON}, validation_exhaustion: {{mode: default, default_output: {{name: x}}}}"),
    step("output_schema: {type: object, properties: {kids: {type: array, items: {$ref: '#'}}}}, display: '{{ kids.0.kids.0.kids | count }}'"),
    step("uses_service: disk, operation: read", "auto") + "services: {disk: {adapter: filesystem, rate_limit: {requests_per_second: 0.5}}}\n",
    env("API_TOKEN: '${API_TOKEN}', MAX_TOKENS: '90000', AUTH: oauth, APP_CREDENTIALS: keys/app.json, DB: 'pg://u:${PW}@h/d'"),
    server("transport: http, url: 'https://example.com/mcp', headers: {Authorization: 'Bearer ${KEY}'}"),
    TWICE + prompt("{{ ~a_write.x }} {{ ~b-2_check.y }}", "a_check, b-2_check") + TEMPLATE,
    HOOK + "dedup: false, filter: {all: [{header: X-Event, value: [a, b]}, {path: body.a, value: b}]}, params_map: {name: headers.x-name}}\n" + PARAMS,
    "trigger: {type: webhook, path: /in, auth: {mode: hmac, secret_from: S, header: X-Sig, encoding: base64}, dedup: {id_from: body.id}}\n",
    when("t.note == x").rstrip() + "  # realm: ignore[UNUSED_SERVER, WHEN_PATH_UNCERTAIN]\n",
    prompt("{{ ~t.note }}").replace("prompt: |", "prompt: |  # realm: ignore[TEMPLATE_PATH_UNCERTAIN]"),
    step("output_schema: {type: object, $ref: '#/$defs/a', $defs: {a: {type: object, properties: {n: {type: number}}}}}, display: '{{ n | abs }}'"),
    step(SEALED + ", display: '{{ name | upper }}'"),
    RECOVERY + step("trigger_rule: all_failed", after="t, spare"),
    "x-notes: {any: thing}\nprotocol: {quick_start: '', rules: [Be brief.]}\ncontext_wrapper: none\n",
]  # fmt: skip


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_a_sound_workflow_is_silent(tmp_path, text):
    found = compiled(tmp_path, workflow(text))
    assert [d.message for d in found.diagnostics] == []
    assert found.plan


@pytest.mark.parametrize("seed", range(4))
def test_no_mix_of_words_raises(tmp_path, seed):
    chance = random.Random(seed)
    words = sorted({word for text in SOUND for word in re.findall(r"[\w$.-]+", text)})
    words += ["null", "[]", "{}", "''", "true", "-1", "1e99", "$settlement", "run", "t.", "~"]
    for _ in range(60):
        pieces = re.split(r"([\w$.-]+)", workflow(chance.choice(SOUND)))
        own = range(len(re.split(r"([\w$.-]+)", workflow(""))), len(pieces), 2)
        for index in chance.choices(own, k=chance.randint(1, 2)):
            pieces[index] = chance.choice(words)
        found = compiled(tmp_path, "".join(pieces))
        assert all(d.span and d.hint for d in found.diagnostics)
        assert (found.plan is None) == any(d.severity == "error" for d in found.diagnostics)
