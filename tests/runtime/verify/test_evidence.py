"""Exports, their verification and signatures, and backups."""

import json

import pytest

import realm
from realm_grammar.values import compact
from realm_runtime.store.chain import hash_of
from realm_runtime.verify.bundle import verify
from support.workflows import COUNT, agent, auto, compiled


@pytest.fixture
def run_id(tmp_path, store):
    steps = {
        "count": agent(input_schema=COUNT),
        "ask": auto("count", trust="human_confirmed"),
        "pay": agent("ask", when="ask.choice == approve"),
    }
    store.register(compiled(tmp_path, steps))
    run = store.submit(store.start("sample").run_id, "count", {"count": 1})
    store.respond(run.run_id, None, "approve")
    return store.submit(run.run_id, "pay", {"größe": 1.5}).run_id


def first_bad_event(bundle):
    with pytest.raises(realm.RealmError) as raised:
        verify(bundle)
    return raised.value.diagnostic.details.get("event")


def rehashed(bundle):
    last = ""
    for seq, event in enumerate(bundle["events"]):
        event |= {"seq": seq, "prev": last, "version": min(seq, 1)}
        last = hash_of(compact(event))
    return bundle | {"head": {"seq": seq, "hash": last}}


def test_every_change_drop_swap_and_cut_is_caught_at_its_event(store, run_id):
    count = verify(store.export(run_id)).events
    for seq in range(count):
        changed, dropped, swapped, cut = (store.export(run_id) for _ in range(4))
        changed["events"][seq]["at"] = "2030-01-01T00:00:00.000Z"
        del dropped["events"][seq], cut["events"][seq:]
        swapped["events"].insert(seq + 1, swapped["events"].pop(seq))
        assert [first_bad_event(each) for each in (changed, dropped, cut)] == [seq] * 3
        assert seq == count - 1 or first_bad_event(swapped) == seq


@pytest.mark.parametrize(
    "forge",
    [
        lambda events: events[1].update(output={"count": "many"}),
        lambda events: events[4].update(choice="reject"),
        lambda events: events[4].update(choice="bribe"),
        lambda events: events.pop(4),
        lambda events: events.pop(2),
        lambda events: events.pop(),
        lambda events: events.insert(1, events.pop(6)),
        lambda events: events.insert(7, dict(events[6])),
        lambda events: events[-1].update(phase="failed"),
        lambda events: events[1].update(step=["count"]),
    ],
)
def test_a_rehashed_record_with_an_impossible_history_fails(store, run_id, forge):
    bundle = store.export(run_id)
    verify(rehashed(store.export(run_id)))
    forge(bundle["events"])
    assert first_bad_event(rehashed(bundle)) is not None


def test_a_changed_plan_fails(store, run_id):
    bundle = store.export(run_id)
    del bundle["plan"]["step_list"][1]["gate"]
    with pytest.raises(realm.RealmError, match="plan was changed"):
        verify(bundle)


def test_only_a_signature_catches_a_plausible_forgery(cli, tmp_path, run_id):
    cli("key", "create", "ours")
    assert (tmp_path / "ours").stat().st_mode & 0o777 == 0o600
    cli("run", "export", run_id, "--out", "run.json", "--sign", "ours")
    assert "already exists" in cli("run", "export", run_id, "--out", "run.json", status=1).stderr
    cli.env["REALM_HOME"] = str(tmp_path / "elsewhere")
    assert cli.json("run", "verify", "run.json", "--key", "ours.pub")["signature_checked"]

    bundle = json.loads((tmp_path / "run.json").read_bytes())
    bundle["events"][6]["output"] = {"größe": 99}
    (tmp_path / "run.json").write_text(json.dumps(rehashed(bundle)), encoding="utf-16")
    cli("run", "verify", "run.json")
    assert (
        "does not match" in cli("run", "verify", "run.json", "--key", "ours.pub", status=1).stderr
    )
    assert not (tmp_path / "elsewhere").exists()


def test_a_backup_restores_over_a_store_that_is_open(cli, store, run_id):
    open_id = store.start("sample").run_id
    cli("db", "backup", "copy.db")
    store.submit(open_id, "count", {"count": 2})
    store.unregister("sample")
    assert "kept as" in cli("db", "restore", "copy.db", "--force").stdout
    assert store.state(open_id).step_outputs["count"] == {"count": 2}
    assert store.workflow("sample").plan.id == "sample"
    assert "not a database" in cli("db", "restore", "workflow.yaml", status=1).stderr


def test_a_damaged_store_says_so_and_can_be_restored(cli, tmp_path, run_id):
    cli("db", "backup", "copy.db")
    cli.env["REALM_HOME"] = str(tmp_path / "damaged")
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "realm.db").write_bytes(b"not a database" * 100)
    assert "realm db restore" in cli("run", "list", status=1).stderr
    cli("db", "restore", "copy.db", "--force")
    assert cli.json("db", "check") == {"valid": True, "runs": 1, "diagnostics": []}


def test_a_secret_is_hidden_before_a_filter_and_named_in_a_warning(tmp_path, home):
    (tmp_path / "realm.yaml").write_text("version: 1\nsecrets: {sources: [env], redact: [PIN]}\n")
    flow = compiled(tmp_path, {"a": agent(prompt="{{ run.params.text | upper }}")})
    with realm.Realm(home, environ={"PIN": "plum-7341"}) as store:
        run = store.start(flow, {"text": "use plum-7341"})
        assert (run.ready[0].prompt, "PIN" in run.warnings[0]) == ("USE [REDACTED]", True)
        assert "PIN" in store.inspect(run.run_id)["next_actions"][0]["warnings"][0]
        store.submit(run.run_id, "a", {"text": "plum-7341"})
        assert "PIN" in store.inspect(run.run_id)["evidence"][0]["warn"]
