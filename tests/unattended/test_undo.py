"""Undos and finalizers, judged by the calls that the shop got."""

import random
import sys
import time

import pytest

import realm
from support.cli import tried
from support.short import flow, saved
from support.unattended import DROPPED, ORDER


def step(name, *after, undo=True, **keys):
    more = "".join(f", {key}: {value}" for key, value in keys.items())
    back = f", undo: {{http: {{url: '${{SHOP}}/un{name}', json: {{}}}}}}" if undo else ""
    call = f"http: {{url: '${{SHOP}}/{name}', json: {{}}}}"
    return f"  {name}: {{depends_on: [{', '.join(after)}], {call}{back}{more}}}\n"


CHAIN = "steps:\n" + step("a") + step("b", "a") + step("c", "b")
ELEMENTS = """
steps:
  each:
    for_each: [1, 2, 3]
    on_item_failure: continue
    steps:
      hold:
        http: {url: '${SHOP}/hold', json: {order: '{{ item }}'}}
        undo:
          http:
            url: ${SHOP}/free
            json: {order: '{{ item }}', id: '{{ hold.data.id }}', why: '{{ run.error.code }}'}
      pay: {depends_on: [hold], http: {url: '${SHOP}/pay', json: {order: '{{ item }}'}}}
  last: {depends_on: [each], http: {url: '${SHOP}/last', json: {}}}
"""


def test_a_run_that_completes_undoes_nothing(store, shop, tmp_path):
    run = store.run(flow(tmp_path, CHAIN))
    assert (run.phase, shop.calls) == ("completed", ["a", "b", "c"])
    assert store.runs()[0].total_steps == store.runs()[0].settled_steps == 3


def test_a_failure_undoes_the_completed_steps_in_reverse_and_once(store, shop, tmp_path):
    shop.replies["/c"] = 409
    tell = "  tell: {on_outcome: fail, http: {url: '${SHOP}/tell', json: '{{ run }}'}}\n"
    tell = tell.replace("'{{ run }}'", "{phase: '{{ run.phase }}', error: '{{ run.error }}'}")
    run = store.run(flow(tmp_path, CHAIN + tell))
    store.drive(run.run_id)
    assert (run.phase, shop.calls) == ("failed", ["a", "b", "c", "unb", "una", "tell"])
    [told] = shop.bodies("/tell")
    assert (told["phase"], told["error"]["step"]) == ("failed", "c")
    assert told["error"]["code"] == "SERVICE_HTTP_4XX" and "409" in told["error"]["message"]


@pytest.mark.parametrize("ending", ["gate: 'Go?'", "abort_unless: a.status == 0"])
def test_an_abort_undoes(store, shop, tmp_path, ending):
    text = "steps:\n" + step("a") + f"  end: {{depends_on: [a], {ending}}}\n"
    run = store.run(flow(tmp_path, text))
    run = store.respond(run.run_id, None, "reject") if run.is_open else run
    assert (run.phase, shop.calls) == ("aborted", ["a", "una"])


def test_a_failure_that_is_made_good_undoes_nothing(store, shop, tmp_path):
    shop.replies["/b"] = 409
    other = step("c", "b", trigger_rule="one_failed", recovers="true")
    run = store.run(flow(tmp_path, "steps:\n" + step("a") + step("b", "a") + other))
    assert (run.phase, shop.calls) == ("completed", ["a", "b", "c"])


def test_a_failed_undo_needs_attention_until_its_printed_command_makes_it(cli, shop, tmp_path):
    shop.replies |= {"/c": 409, "/unb": 409}
    done = tried(cli, "agent", saved(tmp_path, CHAIN))
    assert (done.status, shop.calls) == (1, ["a", "b", "c", "unb", "una"])
    [stuck] = cli.json("run", "list", "--stuck")["runs"]
    assert [each["kind"] for each in stuck["findings"]] == ["not_undone"]
    cli("run", "purge", stuck["run_id"], "--force", status=1)
    cli("run", "retry", stuck["run_id"], status=1)
    shop.replies.clear()
    again = tried(cli, *done.commands[0])
    tried(cli, *again.commands[0])
    assert shop.calls[5:] == ["unb"]
    assert cli.json("run", "list", "--stuck")["runs"] == []
    cli("db", "check")


def test_the_undo_of_a_step_in_doubt_is_not_made(cli, shop, tmp_path):
    shop.replies["/b"] = 500
    done = tried(cli, "agent", saved(tmp_path, CHAIN))
    assert (done.status, shop.calls) == (1, ["a", "b", "una"])
    assert "Step 'b' may have taken effect, and was not undone" in done.text
    cli(*done.commands[1])
    assert (cli.json("run", "list", "--stuck")["runs"], shop.calls[3:]) == ([], [])
    cli("db", "check")


def test_a_lost_reply_undoes_nothing_until_a_person_has_looked(store, shop, tmp_path):
    shop.replies["/c"] = DROPPED
    run = store.run(flow(tmp_path, CHAIN))
    assert (run.phase, shop.calls) == ("running", ["a", "b", "c"])
    store.settle(run.run_id, "c", failed="It did not ship.")
    store.drive(run.run_id)
    assert shop.calls[3:] == ["unb", "una"]


def test_a_lost_reply_beside_a_slower_step_undoes_nothing(store, shop, tmp_path):
    shop.replies |= {"/a": lambda _: time.sleep(0.3) or 200, "/b": DROPPED}
    run = store.run(flow(tmp_path, "steps:\n" + step("a") + step("b", undo=False)))
    assert (run.phase, sorted(shop.calls)) == ("running", ["a", "b"])


@pytest.mark.parametrize(("first", "left"), [(DROPPED, 1), (429, 0)])
def test_an_earlier_try_that_may_have_acted_is_not_forgotten(store, shop, tmp_path, first, left):
    shop.replies["/a"] = lambda _: 409 if shop.calls[1:] else first
    text = step("a", idempotent="true", retry="{max_attempts: 2, base_delay_ms: 1}")
    run = store.run(flow(tmp_path, "steps:\n" + text))
    assert (shop.calls, len(store.view(run.run_id).not_undone)) == (["a", "a"], left)


def test_no_undo_is_offered_that_lacks_its_steps_output(store, shop, tmp_path):
    shop.replies["/reserve"] = 500
    run = store.run(flow(tmp_path, ORDER), {"order": 1})
    assert "restart" not in [move.kind for move in run.next_moves]


def test_a_step_whose_gate_expires_is_undone_with_its_output(store, shop, tmp_path, later):
    gate = "    gate: {message: 'Keep?', after: true, timeout_seconds: 9, on_expiry: abort}\n"
    run = store.run(flow(tmp_path, ORDER.replace("    undo:", gate + "    undo:")), {"order": 1})
    later(10)
    assert (store.drive(run.run_id).phase, shop.bodies("/cancel")) == ("aborted", [{"id": 101}])


def test_an_undo_can_read_a_let_that_its_step_does_not(store, shop, tmp_path):
    text = ELEMENTS.replace("    steps:", "    let: {z: item * 2}\n    steps:")
    shop.replies["/last"] = 409
    store.run(flow(tmp_path, text.replace("run.error.code", "z")))
    assert sorted(each["why"] for each in shop.bodies("/free")) == [2, 4, 6]


def test_an_effect_that_a_failed_reuse_never_took_over_is_named(cli, shop, tmp_path):
    text = "steps:\n  pre: {output_map: {x: 1 / params.n}}\n" + step("a", "pre")
    saved(tmp_path, f"params: {{n: integer}}\n{text}  ask: {{depends_on: [a], gate: 'Go?'}}\n")
    tried(cli, "agent", "flow.yaml", "-p", "n=1", "--no-wait")
    run = cli.json("run", "list")["runs"][0]["run_id"]
    done = tried(cli, "agent", "flow.yaml", "-p", "n=0", "--reuse", run)
    assert f"What 'a' did in run {run} was not undone" in done.text


def test_a_run_that_has_undone_is_not_resumed_and_a_retry_does_the_work_again(
    store, shop, tmp_path
):
    shop.replies["/c"] = 409
    text = "steps:\n" + step("a", undo=False) + step("b", "a") + step("c", "b")
    run = store.run(flow(tmp_path, text))
    assert [move.kind for move in run.next_moves] == ["retry"]
    with pytest.raises(realm.RealmError, match="realm run retry"):
        store.resume(run.run_id, "c")
    shop.replies.clear()
    assert store.retry(run.run_id).phase == "completed"
    assert shop.calls == ["a", "b", "c", "unb", "b", "c"]


def test_an_element_is_undone_when_it_fails_and_before_what_follows(store, shop, tmp_path):
    shop.replies["/pay"] = lambda body: 402 if body["order"] == 2 else 200
    run = store.run(flow(tmp_path, ELEMENTS))
    assert (run.phase, shop.calls[-1]) == ("completed", "last")
    assert shop.bodies("/free") == [{"order": 2, "id": 102, "why": "SERVICE_HTTP_4XX"}]


def test_an_element_that_was_undone_is_not_undone_again_with_its_run(store, shop, tmp_path):
    shop.replies |= {"/pay": lambda body: 402 if body["order"] == 2 else 200, "/last": 409}
    store.run(flow(tmp_path, ELEMENTS))
    assert sorted(each["id"] for each in shop.bodies("/free")) == [101, 102, 103]


def test_a_refused_element_is_undone(store, shop, tmp_path):
    run = store.run(flow(tmp_path, ELEMENTS.replace("pay: {", "pay: {confirm: true, ")))
    for index, choice in enumerate(["approve", "reject", "approve"]):
        run = store.respond(run.run_id, f"each[{index}].pay", choice)
    assert (run.phase, [each["id"] for each in shop.bodies("/free")]) == ("completed", [102])


def test_each_element_of_a_step_is_undone_with_its_own_output_and_frees_its_key(
    store, shop, tmp_path
):
    text = """
    steps:
      hold:
        for_each: [1, 2]
        once_by: item
        http: {url: '${SHOP}/hold', json: {order: '{{ item }}'}}
        undo: {http: {url: '${SHOP}/free', json: {order: '{{ item }}', id: '{{ hold.data.id }}'}}}
      last: {depends_on: [hold], http: {url: '${SHOP}/last', json: {}}}
    """
    shop.replies["/last"] = 409
    store.run(workflow := flow(tmp_path, text), concurrency=1)
    assert shop.bodies("/free") == [{"order": 2, "id": 102}, {"order": 1, "id": 101}]
    shop.replies.clear()
    store.run(workflow)
    store.run(workflow)
    assert shop.calls.count("hold") == 4


@pytest.mark.parametrize("failing", [1, 2])
def test_the_key_of_an_undone_element_is_freed_though_another_undo_fails(
    store, shop, tmp_path, failing
):
    text = "steps:\n" + step("a", for_each=[1, 2], once_by="item") + step("b", "a")
    shop.replies |= {
        "/b": 409,
        "/una": lambda _: 409 if shop.calls.count("una") == failing else 200,
    }
    for _ in "ab":
        store.run(flow(tmp_path, text))
    assert shop.calls.count("a") == 3


def test_undos_work_in_rounds_used_workflows_and_templates(store, shop, tmp_path):
    saved(tmp_path, "steps:\n" + step("a"), "inner.yaml")
    text = (
        "templates:\n  t:\n    steps:\n    " + step("t").replace("depends_on: [], ", "")
        + "steps:\n  made: {use_template: t, prefix: x}\n"
        + "  used: {depends_on: [x_t], uses: inner.yaml}\n"
        + "  loop:\n    depends_on: [used]\n    repeat: {max: 2}\n    steps:\n    " + step("b")
        + step("c", "loop")
    )  # fmt: skip
    shop.replies["/c"] = 409
    store.run(flow(tmp_path, text))
    assert shop.calls == ["t", "a", "b", "b", "c", "unb", "unb", "una", "unt"]


def test_a_command_and_a_handler_can_undo(home, tmp_path):
    text = f"""
    steps:
      a: {{output_map: {{id: 7}}, undo: {{handler: back}}}}
      b:
        depends_on: [a]
        write: {{path: made.txt, content: x}}
        undo: {{command: [{sys.executable}, -c, 'import os; os.remove("made.txt")']}}
      c: {{depends_on: [b], output_map: {{n: 1 / params.n}}}}
    """
    given = []
    handlers = {"back": lambda params, _context: given.append(params) or {}}
    with realm.Realm(home, handlers=handlers) as store:
        assert store.run(flow(tmp_path, text), {"n": 0}).failed_steps == ("c",)
    assert given == [{"id": 7}] and not (tmp_path / "made.txt").exists()


@pytest.mark.parametrize("seed", range(25))
def test_whatever_fails_each_effect_stands_or_is_undone_exactly_once(store, shop, tmp_path, seed):
    dice = random.Random(seed)
    failing = dice.choice(["continue", "fail"])
    halting = dice.choice(["", "  stop: {depends_on: [pause], abort_unless: params.go}\n"])
    text = ELEMENTS.replace("continue", failing).replace("[1, 2, 3]", "[1, 2, 3, 4, 5, 6]")
    text += f"  pause: {{wait: {dice.randint(1, 60)}ms}}\n" + halting
    odds = {
        path: {n for n in range(7) if dice.random() < 0.25} for path in ("/pay", "/free", "/last")
    }
    shop.replies = {p: lambda b, p=p: 409 if b.get("order", 0) in odds[p] else 200 for p in odds}
    run = store.run(flow(tmp_path, text), {"go": False}, concurrency=dice.randint(1, 4))
    while run.is_open:
        run = store.drive(run.run_id)
    view = store.view(run.run_id)
    held = {e.work.step for e in view.settled if e.state == "completed" and e.name.endswith("hold")}
    held = {int(name[5]) + 1 for name in held}
    wanted = held & odds["/pay"] if run.phase == "completed" else held
    assert sorted(each["order"] for each in shop.bodies("/free")) == sorted(wanted)
    assert not view.finalizers
    assert len([e for e in view.not_undone if "failed" in e.reason]) == len(wanted & odds["/free"])
