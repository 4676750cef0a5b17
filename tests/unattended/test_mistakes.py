"""What the compiler refuses, and what a plan keeps."""

import pytest

import realm
from realm_compiler.rechecking.errors import errors_in
from support.short import flow, saved
from support.unattended import ORDER, SERVED

STEP = "steps:\n  a: {output_map: {n: 1}}\n"
WAIT = "steps:\n  a: {wait_for: {event: paid, key: k}}\n"
HOOK = "events: {paid: {auth: {mode: none}, key_from: body.id}}\n"
POST = "{url: '${URL}', json: {x: '{{ %s }}'}}"
OPEN = "trigger: {type: webhook, auth: {mode: none}}\n"
TELL = f"  tell: {{on_outcome: fail, http: {POST % 'run.error.message'}}}\n"


def schedule(keys):
    return f"trigger: {{type: schedule, {keys}}}\n{STEP}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (schedule("cron: '0 25 * * *'"), "must have a possible hour"),
        (schedule("cron: '0 0 7 * * *'"), "must have five fields"),
        (schedule("cron: '0 0 30 2 *'"), "day-of-month"),
        (schedule("cron: '@daily', timezone: oslo"), "such as Europe/Oslo"),
        (schedule("cron: '@daily', timezone: ../etc/passwd"), "must name a time zone"),
        (schedule("cron: '@daily', path: /a"), "'path'"),
        (schedule("cron: '@daily', params: {a: '{{ now }}'}"), "fixed values"),
        ("params: {n: integer}\n" + schedule("cron: '@daily'"), "'params' do not fit"),
        (HOOK + WAIT.replace("paid", "payd"), "Did you mean 'paid'?"),
        (HOOK + STEP, "No step waits for the event 'paid'"),
        ("events: {paid: {path: /p, key_from: body.id}}\n" + WAIT, "Missing required key 'auth'"),
        (HOOK.replace("body.id", "id") + WAIT, "not a path into the request"),
        (WAIT.replace("key: k", "key: params.order"), "Write '{{ params.order }}'"),
        (WAIT.replace("key: k", "key: k, timeout: soon"), "must be a time"),
        (WAIT + "  b: {output_map: {n: a.amount}}\n", "It has data"),
        (HOOK + WAIT + f"  b: {{http: {POST % 'a.data.note'}}}\n", "the event 'paid' → a.data"),
        (STEP.replace("}}", "}, undo: {prompt: Sorry}}"), "'prompt' is not allowed in 'undo'"),
        (STEP.replace("}}", "}, undo: {}}"), "'a:undo': it calls nothing"),
        (STEP.replace("}}", "}, undo: cancel}"), "'a:undo'"),
        (STEP.replace("}}", f"}}, undo: {{http: {POST % 'a.m'}}}}}"), "has no 'm'"),
        (STEP + f"  b: {{gate: true, undo: {{http: {POST % 'a.n'}}}}}\n", "An undo reads 'b'"),
        (STEP + "  b: {output_map: {n: run.phase}}\n", "the run has not ended yet"),
        (
            STEP + f"  b: {{on_outcome: always, http: {POST % 'run.error.message'}}}\n",
            "a run that completes has none",
        ),
        (STEP + f"  b: {{on_outcome: fail, http: {POST % 'a.n'}}}\n", "may be absent"),
        (
            SERVED + ORDER + f"  b: {{on_outcome: fail, http: {POST % 'run.error.message'}}}\n",
            "run.error.message → the request",
        ),
        (
            HOOK
            + WAIT
            + f"  b: {{read: '{{{{ a.data.t }}}}'}}\n  c: {{http: {POST % 'b.text'}}}\n",
            "the event 'paid' → a.data.t",
        ),
        (
            HOOK
            + WAIT
            + f"  b: {{depends_on: [a], gate: true, undo: {{http: {POST % 'a.data'}}}}}\n",
            "Step 'b:undo': untrusted",
        ),
        (
            "params: {o: {$json_schema: {type: object, default: {}}}}\n" + OPEN + "steps:\n"
            "  a: {output_map: {o: params.o}, returns: {o: {n: integer}}}\n" + TELL,
            "Send 'run.error.code'",
        ),
        (
            STEP + "  b: {depends_on: [a], trigger_rule: one_failed, recovers: true, wait: 1s}\n"
            f"  c: {{on_outcome: complete, http: {POST % 'a.n'}}}\n",
            "may be absent",
        ),
        ("steps:\n  g: {steps: {a: {wait: 1s}}, undo: {command: [x]}}\n", "on each step"),
        ("steps:\n  a: {prompt: Ask., tools: [person:asks]}\n", "Did you mean 'person:ask'?"),
        ("steps:\n  a: {tool: 'person:ask'}\n", "An agent step lists"),
        (SERVED + ORDER.replace("id: integer", "id: string"), "Step 'reserve:undo': untrusted"),
    ],
)
def test_one_mistake_gives_one_report_that_names_it(tmp_path, text, words):
    [fault] = realm.validate(saved(tmp_path, text)).diagnostics
    assert words in f"{fault.message} {fault.hint}"


def test_a_route_in_an_undo_is_accepted_on_its_own_line(tmp_path):
    text = SERVED + ORDER.replace("id: integer", "id: string")
    text = text.replace("data.id }}'}}", "data.id }}'}}  # realm: ignore[UNTRUSTED_FLOW]")
    assert realm.validate(saved(tmp_path, text)).diagnostics == ()


def test_a_finalizers_own_reply_is_no_part_of_the_runs_error(tmp_path):
    assert realm.validate(saved(tmp_path, OPEN + STEP + TELL)).diagnostics == ()


def test_a_schedule_and_an_event_do_not_make_params_untrusted(tmp_path):
    text = f"trigger: {{type: schedule, cron: '@daily', params: {{t: x}}}}\n{HOOK}{WAIT}"
    path = saved(tmp_path, text + f"  b: {{http: {POST % 'params.t'}}}\n")
    assert realm.validate(path).diagnostics == ()
    assert [each.severity for each in realm.validate(path, audit=True).diagnostics] == ["warn"]


def test_a_registered_plan_passes_its_checks_again(tmp_path):
    workflow = flow(tmp_path, SERVED + ORDER + "  ask: {prompt: Ask., tools: [person:ask]}\n")
    (tmp_path / "flow.yaml").unlink()
    assert errors_in(workflow.plan, workflow.origin) == []


def test_diff_tells_of_a_new_and_a_removed_undo(cli, tmp_path):
    without = ORDER[: ORDER.index("    undo:")] + ORDER[ORDER.index("  paid:") :]
    old, new = saved(tmp_path, without, "old.yaml"), saved(tmp_path, ORDER, "new.yaml")
    assert "reserve:undo: new http POST ${SHOP}/cancel" in cli("diff", old, new).stdout
    assert "removed   reserve:undo" in cli("diff", new, old).stdout
