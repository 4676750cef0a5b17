"""What a process keeps of the runs that it has read."""

import gc
import weakref

from realm_runtime.store import chain
from support.workflows import auto, compiled, start

MEGABYTE = {"text": "lorem ipsum " * 87_000}


def kept(engine, ids):
    """How many of the runs' states are still in memory once all were read."""
    states = []
    for run_id in ids:
        with engine.read(run_id) as run:
            states.append(weakref.ref(run))
    gc.collect()
    return sum(state() is not None for state in states)


def test_runs_are_kept_by_size_and_ended_ones_least(tmp_path, engine, store):
    workflow = compiled(tmp_path, {"a": auto()})
    assert kept(engine, [start(engine, workflow) for _ in range(30)]) == 30
    large = [start(engine, workflow, MEGABYTE) for _ in range(20)]
    assert 8 < kept(engine, large) <= 16
    for run_id in large:
        store.drive(run_id)
    assert kept(engine, large) <= 2


def test_a_run_that_is_being_driven_is_not_read_again(tmp_path, engine, store, monkeypatch):
    (tmp_path / "steps.py").write_text(
        "from realm_runtime.store import chain\n"
        "handlers = {'crowd': lambda params, context: chain.crowd() or {}}\n"
    )
    other = compiled(tmp_path, {"a": auto()})
    steps = {"a": auto(handler="crowd"), "b": auto("a")}
    run_id = store.start(compiled(tmp_path, steps, extensions="steps.py"), advance=False).run_id

    def crowd():
        for _ in range(20):
            store.start(other, MEGABYTE, advance=False)

    read, decode = [], chain.decode
    monkeypatch.setattr(chain, "crowd", crowd, raising=False)
    monkeypatch.setattr(
        chain, "decode", lambda text, *rest: read.append(text) or decode(text, *rest)
    )
    assert store.drive(run_id).phase == "completed"
    assert not any(run_id in text for text in read)
