"""A payment whose outcome nobody saw, and the operator's word on it."""

import json
import socket
import threading

import pytest

import realm
from support import bank
from support.cli import tried
from support.workflows import auto, compiled, write_workflow

RECEIPT = {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}}
MAPPED = {"id": "context.resources.pay.id"}


@pytest.fixture
def paying(cli, store, tmp_path):
    def until_it_stops(fault, env=None, **keys):
        steps = {
            "pay": auto(handler="pay", output_schema=RECEIPT, **keys),
            "mail": auto("pay", handler="pay"),
        }
        path = write_workflow(
            tmp_path, steps, outputs=MAPPED, **bank.open_bank(tmp_path, {"pay": [fault]})
        )
        run_id = store.start(realm.compile_file(path), advance=False).run_id
        return run_id, tried(cli, "run", "advance", run_id, env=env)

    return until_it_stops


@pytest.mark.parametrize("fault", ["killed_after", "ctrl_c", "lost_after"])
def test_a_settled_payment_is_not_made_again_and_the_record_says_whose_word_it_is(
    cli, store, tmp_path, paying, fault
):
    run_id, _ = paying(fault)
    settle = ["run", "settle", run_id, "--step", "pay", "--by", "dana", "--output"]
    refused = tried(cli, *settle, '{"id": 7}')
    assert refused.status == 1 and "VALIDATION_OUTPUT_SCHEMA" in refused.text
    [advance] = tried(cli, *settle, '{"id": "pay_1"}').commands
    assert tried(cli, *advance).status == 0
    assert (bank.paid(tmp_path), store.state(run_id).outputs) == (["pay", "mail"], {"id": "pay_1"})
    *_, word = (each for each in store.inspect(run_id)["evidence"] if each["step_id"] == "pay")
    assert (word["settled_by_operator"], word["driven_by"]["by"]) == (True, "dana")
    assert "Settled by an operator" in tried(cli, "run", "inspect", run_id).text
    tried(cli, "run", "export", run_id, "--format", "html", "--out", "run.html")
    assert "Settled by" in (tmp_path / "run.html").read_text()
    assert tried(cli, *settle, '{"id": "pay_2"}').status == 1


def test_settled_as_failed_it_fails_with_the_reason(store, paying):
    run_id, _ = paying("killed_before")
    run = store.settle(run_id, "pay", failed="The card was declined.")
    assert (run.phase, run.failures[0].code) == ("failed", "SETTLED_AS_FAILED")
    assert "The card was declined." in run.reason


@pytest.mark.parametrize(
    ("output", "failed"), [(None, None), ({"id": "1"}, "both"), (None, " "), ([1], None)]
)
def test_a_word_that_says_nothing_clear_is_refused(store, paying, output, failed):
    run_id, _ = paying("killed_after")
    version = store.version_of(run_id)
    with pytest.raises(realm.RealmError) as refusal:
        store.settle(run_id, "pay", output, failed=failed)
    assert (refusal.value.code, store.version_of(run_id)) == ("VALIDATION_VALUE_INVALID", version)


def test_a_step_that_never_began_cannot_be_settled(store, tmp_path):
    run = store.start(compiled(tmp_path, {"a": auto(), "b": auto("a")}), advance=False)
    for step in "ab":
        with pytest.raises(realm.RealmError, match="nothing to settle"):
            store.settle(run.run_id, step, {})


def test_a_step_that_is_being_worked_on_cannot_be_settled(store, tmp_path, home):
    (tmp_path / "code.py").write_text(
        "import realm\n"
        "def meddle(params, context):\n"
        f"    with realm.Realm({str(home)!r}, environ={{}}) as store:\n"
        "        try:\n"
        "            store.settle(context.run_id, 'a', {})\n"
        "        except realm.RealmError as error:\n"
        "            return {'code': error.code}\n"
        "handlers = {'meddle': meddle}\n"
    )
    run = store.start(compiled(tmp_path, {"a": auto(handler="meddle")}, extensions="code.py"))
    assert run.step_outputs == {"a": {"code": "STATE_STEP_ALREADY_CLAIMED"}}


def test_settling_a_gated_step_does_not_pass_its_gate(store, paying):
    run_id, _ = paying("killed_after", gate={"after": True})
    assert store.settle(run_id, "pay", {"id": "1"}).phase == "gate_waiting"


def test_a_confirmed_step_is_not_asked_about_again_after_a_kill(store, tmp_path, cli):
    steps = {"pay": auto(handler="pay", confirm=True)}
    path = write_workflow(tmp_path, steps, **bank.open_bank(tmp_path, {"pay": ["killed_after"]}))
    run_id = store.start(realm.compile_file(path)).run_id
    assert bank.paid(tmp_path) == []
    tried(cli, "run", "respond", run_id, "--choice", "approve")
    assert store.settle(run_id, "pay", {"id": "1"}).step_outputs["pay"] == {
        "choice": "approve",
        "id": "1",
    }
    assert bank.paid(tmp_path) == ["pay"]


def test_sigterm_lets_the_call_finish_and_begins_no_other(store, tmp_path, paying):
    run_id, done = paying("term")
    run = store.state(run_id)
    assert (done.status, bank.paid(tmp_path)) == (143, ["pay"])
    assert (run.step_outputs, run.owed) == ({"pay": {"id": "pay"}}, ("mail",))


def test_a_call_that_outlasts_the_grace_period_waits_for_an_operator(paying):
    _, done = paying("term_and_hang", env={"REALM_GRACE_SECONDS": "0.1"})
    assert done.status == 143
    assert [words[1] for words in done.commands] == ["settle", "reclaim", "settle"]


def test_a_write_in_doubt_is_retried_only_if_it_is_idempotent(store, tmp_path, paying):
    retry = {"max_attempts": 3, "backoff": "fixed", "base_delay_ms": 0}
    run_id, done = paying("lost_after", retry=retry)
    assert (store.state(run_id).phase, bank.paid(tmp_path)) == ("failed", ["pay"])
    assert [words[1] for words in done.commands] == ["settle", "resume"]
    run_id, _ = paying("lost_before", retry=retry, idempotent=True)
    assert (store.state(run_id).phase, bank.paid(tmp_path)) == ("completed", ["pay", "mail"])


@pytest.mark.parametrize("keys", [{}, {"when": "run.params.none == null"}])
@pytest.mark.parametrize("end", [["abandon"], ["cleanup", "--older-than", "0s"]])
def test_a_payment_stays_in_doubt_when_its_run_is_abandoned_and_resumed(
    cli, store, tmp_path, paying, end, keys
):
    run_id, _ = paying("killed_after", **keys)
    assert tried(cli, "run", *end, *[run_id] * (end == ["abandon"])).status == 0
    settle, *_ = tried(cli, "run", "resume", run_id, "--from", "pay").commands
    assert tried(cli, "run", "advance", run_id).status == 1
    tried(cli, *settle[:-1], '{"id": "pay_1"}')
    assert tried(cli, "run", "advance", run_id).status == 0
    assert bank.paid(tmp_path) == ["pay", "mail"]


def test_a_run_that_goes_on_past_a_failure_in_doubt_says_so(cli, tmp_path):
    steps = {
        "pay": auto(handler="pay"),
        "tell": auto("pay", trigger_rule="one_failed", recovers=True),
    }
    path = write_workflow(tmp_path, steps, **bank.open_bank(tmp_path, {"pay": ["lost_after"]}))
    assert "may have taken effect: pay" in tried(cli, "agent", "--workflow", path).text


def test_a_result_that_misfits_its_schema_is_kept_for_the_operator(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = {"pay": auto(handler="pay", output_schema={"required": ["receipt"]})}
    run = store.start(compiled(tmp_path, steps, **bank.open_bank(tmp_path, {})))
    assert run.failures[0].details["output"] == {"id": "pay"}
    assert [move.kind for move in run.next_moves] == ["settle", "resume"]


@pytest.mark.parametrize(
    ("pay", "after"),
    [
        ({}, "one_failed"),
        ({"for_each": "run.params.list", "on_item_failure": "continue"}, "all_success"),
    ],
)
def test_nothing_acts_on_the_failure_of_a_write_whose_reply_was_lost(store, tmp_path, pay, after):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=lambda: listening.accept()[0].recv(9999), daemon=True).start()
        config = {"base_url": f"http://127.0.0.1:{listening.getsockname()[1]}"}
        manifest = {"version": 1, "adapters": {"bank": {"use": "http", "config": config}}}
        (tmp_path / "realm.yaml").write_text(json.dumps(manifest))
        steps = {
            "pay": auto(uses_service="bank", service_method="create", operation="pay", **pay),
            "next": auto("pay", trigger_rule=after),
        }
        workflow = compiled(tmp_path, steps, services={"bank": {"adapter": "bank"}})
        run = store.start(workflow, {"list": [1]})
    assert (run.phase, run.step_outputs) == ("running", {})
    assert [move.kind for move in run.next_moves] == ["settle", "reclaim", "settle"]
