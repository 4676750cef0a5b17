"""The log, its hash chain, and the leases beside it."""

import hashlib
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import realm
from realm_runtime.drive.runtime import Runtime
from realm_runtime.interpreter.commands import Answer, Take
from realm_runtime.interpreter.events import Work
from realm_runtime.projects import Projects
from realm_runtime.system import clock
from realm_runtime.validation import Verdict
from support.workflows import ACTOR, agent, auto, compiled, start


def sql(home, statement):
    with closing(sqlite3.connect(home / "realm.db")) as database, database:
        return database.execute(statement).fetchall()


def claim(engine, run_id):
    with engine.edit(run_id) as edit:
        edit.catch_up_with_time()
        return edit.do(Take(Work("a"), ACTOR))[0].seq


def answer(engine, run_id, fence):
    with engine.edit(run_id) as edit:
        edit.do(Answer(Work("a"), Verdict({"fence": fence}), ACTOR, fence))


def test_each_event_holds_the_hash_of_the_text_before_it(tmp_path, home, store):
    store.start(compiled(tmp_path, {"a": auto(), "b": auto("a")}), {"word": "größe"})
    texts = [text for (text,) in sql(home, "SELECT text FROM events ORDER BY seq")]
    hashes = [hashlib.sha256(text.encode()).hexdigest() for text in texts]
    assert [json.loads(text)["prev"] for text in texts] == ["", *hashes[:-1]]
    assert sql(home, "SELECT head_hash FROM runs") == [(hashes[-1],)]
    assert json.loads(texts[0])["format_version"] == 1
    assert home.stat().st_mode & 0o777 == 0o700


@pytest.mark.damages_store
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET text = replace(text, 'honest', 'forged') WHERE seq = 2",
        "DELETE FROM events WHERE seq = 1",
        "DELETE FROM events WHERE seq = 3",
        "UPDATE plans SET text = replace(text, 'Act.', 'Lie.')",
    ],
)
def test_a_changed_record_is_not_read_as_if_it_were_whole(tmp_path, home, store, damage):
    run = store.start(compiled(tmp_path, {"a": auto()}), {"word": "honest"})
    sql(home, damage)
    with realm.Realm(home) as reader, pytest.raises(realm.RealmError) as raised:
        reader.state(run.run_id)
    assert raised.value.code == "STATE_RUN_UNREADABLE"


def test_a_live_claim_keeps_others_out(tmp_path, engine, store):
    run_id = start(engine, compiled(tmp_path, {"a": agent()}))
    claim(engine, run_id)
    with pytest.raises(realm.RealmError) as raised:
        store.submit(run_id, "a", {})
    assert raised.value.code == "STATE_STEP_ALREADY_CLAIMED"


def test_a_lapsed_lease_can_be_neither_used_nor_renewed(tmp_path, engine, store, monkeypatch):
    run_id = start(engine, compiled(tmp_path, {"a": agent()}))
    first = claim(engine, run_id)
    later = clock.now() + 31_000
    monkeypatch.setattr(clock, "now", lambda: later)
    engine.renew(run_id, [first])
    with pytest.raises(realm.RealmError, match="lapsed"):
        answer(engine, run_id, first)

    second = claim(engine, run_id)
    with pytest.raises(realm.RealmError, match="no longer held"):
        answer(engine, run_id, first)
    answer(engine, run_id, second)
    assert store.state(run_id).step_outputs == {"a": {"fence": second}}


def test_a_renewed_lease_outlives_its_first_term(tmp_path, engine, monkeypatch):
    run_id = start(engine, compiled(tmp_path, {"a": agent()}))
    fence, began = claim(engine, run_id), clock.now()
    monkeypatch.setattr(clock, "now", lambda: began + 20_000)
    engine.renew(run_id, [fence])
    monkeypatch.setattr(clock, "now", lambda: began + 40_000)
    assert engine.live_fences(run_id) == {fence}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_claim_of_a_dead_process_lapses_at_once(tmp_path, home, engine, store):
    run_id = start(engine, compiled(tmp_path, {"a": agent()}))
    program = f"""
from realm_runtime.drive.runtime import Runtime
from realm_runtime.projects import Projects
from realm_runtime.interpreter.commands import Take, Work
with Runtime(Projects({{"REALM_HOME": {str(home)!r}}})).edit({run_id!r}) as edit:
    edit.do(Take(Work("a"), {ACTOR!r}))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert store.inspect(run_id)["next_actions_status"] == "claim_stale"
    assert store.submit(run_id, "a", {}).phase == "completed"


def test_a_write_that_fails_leaves_no_trace_in_memory_or_on_disk(tmp_path, engine):
    run_id = start(engine, compiled(tmp_path, {"a": agent()}))
    with pytest.raises(ZeroDivisionError), engine.edit(run_id) as edit:
        edit.do(Take(Work("a"), ACTOR))
        raise ZeroDivisionError
    with engine.read(run_id) as run:
        assert (len(run.entries), run.claims) == (1, {})


def test_a_store_from_a_newer_realm_is_refused_and_left_alone(home, engine):
    sql(home, "PRAGMA user_version=999")
    with pytest.raises(realm.RealmError, match="newer Realm"):
        Runtime(Projects({"REALM_HOME": str(home)}))
    assert sql(home, "PRAGMA user_version") == [(999,)]
