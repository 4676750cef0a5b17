import pytest

import realm
from realm_runtime.system import clock
from support.workflows import agent, auto, compiled


@pytest.fixture
def at_gate(tmp_path, store):
    def start(**gate):
        steps = {
            "ask": auto(gate={"message": "Send {{ run.params.what }}?", **gate}),
            "send": auto("ask"),
            "aside": agent(),
        }
        run = store.start(compiled(tmp_path, steps), {"what": "it"})
        return store.submit(run.run_id, "aside", {})

    return start


def test_a_gate_holds_what_depends_on_it_and_nothing_else(at_gate, store):
    run = at_gate()
    assert (run.phase, list(run.step_outputs)) == ("gate_waiting", ["aside"])
    assert run.pending_gates[0]["display"] == "Send it?"
    for call in (
        lambda: store.abandon(run.run_id),
        lambda: store.respond(run.run_id, None, "maybe"),
    ):
        with pytest.raises(realm.RealmError):
            call()
    done = store.respond(run.run_id, run.pending_gates[0]["gate_id"], "approve", by="Front desk")
    assert done.step_outputs["send"] == {"what": "it", "choice": "approve"}
    assert store.inspect(run.run_id)["evidence"][2]["responded_by"] == "Front desk"


def test_the_same_answer_again_is_harmless_and_another_is_refused(at_gate, store):
    run_id = at_gate().run_id
    assert store.respond(run_id, "ask", "reject").skipped_steps == ("send",)
    assert store.respond(run_id, "ask", "reject").phase == "aborted"
    with pytest.raises(realm.RealmError, match="already answered"):
        store.respond(run_id, "ask", "approve")


@pytest.mark.parametrize(
    ("expiry", "arm"),
    [
        ({"on_expiry": "abort"}, "gate_expiry_abort"),
        ({"on_expiry": "settle_default", "default_choice": "reject"}, "gate_refused"),
    ],
)
def test_a_late_answer_enacts_the_expiry_instead(at_gate, store, monkeypatch, expiry, arm):
    run_id, later = at_gate(timeout_seconds=60, **expiry).run_id, clock.now() + 61_000
    monkeypatch.setattr(clock, "now", lambda: later)
    with pytest.raises(realm.RealmError, match="expired"):
        store.respond(run_id, "ask", "approve")
    assert store.inspect(run_id)["sealed_by_arm"] == arm


def test_a_message_with_a_gap_leaves_the_gate_shut_and_the_step_open(tmp_path, store):
    step = agent(gate="Pay {{ context.resources.a.sum }}?", output_schema={"type": "object"})
    run_id = store.start(compiled(tmp_path, {"a": step})).run_id
    with pytest.raises(realm.RealmError) as raised:
        store.submit(run_id, "a", {})
    assert raised.value.code == "GATE_MESSAGE_UNRESOLVABLE"
    assert store.submit(run_id, "a", {"sum": 4}).pending_gates[0]["display"] == "Pay 4?"
