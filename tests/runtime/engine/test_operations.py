"""An operation decides inside its write, so what was seen earlier cannot mislead it."""

import pytest

import realm
from realm_runtime.engine import operations
from realm_runtime.interpreter.commands import Take
from realm_runtime.interpreter.events import Work
from realm_runtime.system import clock
from support.workflows import ACTOR, agent, auto, compiled


def take(store, run_id, step):
    with store.runtime.edit(run_id) as edit:
        return clock.to_text(edit.do(Take(Work(step), ACTOR))[0].at)


def test_a_claim_that_was_taken_again_is_not_the_one_that_was_seen(store, tmp_path, monkeypatch):
    run_id = store.start(compiled(tmp_path, {"a": auto(handler="pay")}), advance=False).run_id
    seen = take(store, run_id, "a")
    store.reclaim(run_id, "a", claimed_at=seen)
    later = clock.now() + 5
    monkeypatch.setattr(clock, "now", lambda: later)
    take(store, run_id, "a")
    with pytest.raises(realm.RealmError, match="not the claim that you named"):
        store.reclaim(run_id, "a", claimed_at=seen)
    assert store.inspect(run_id)["in_progress_steps"] == ["a"]


def test_a_finalizer_that_begins_just_before_the_write_is_not_voided(store, tmp_path, monkeypatch):
    end = {"description": "End.", "execution": "finalizer", "on_outcome": "always", "handler": "x"}
    run_id = store.start(compiled(tmp_path, {"a": agent(), "end": end})).run_id
    store.submit(run_id, "a", {}, advance=False)
    edit = store.runtime.edit

    def overtaken(run_id):
        monkeypatch.undo()
        take(store, run_id, "end")
        return edit(run_id)

    monkeypatch.setattr(store.runtime, "edit", overtaken)
    with pytest.raises(realm.RealmError, match="is running"):
        store.void_finalizer(run_id, "end")


def test_a_sweep_keeps_a_run_that_has_woken(store, tmp_path):
    run_id = store.start(compiled(tmp_path, {"a": agent()})).run_id
    [idle] = store.runs()
    take(store, run_id, "a")
    with pytest.raises(realm.RealmError, match="no longer idle"):
        operations.sweep(store.runtime, run_id, ACTOR, idle.updated_at)
    assert store.state(run_id).is_open
