"""What both stores promise. Each of the two engines stands for a process of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import realm
from realm_compiler.files.origin import Origin
from realm_runtime.drive.runtime import Runtime
from realm_runtime.engine.operations import submit
from realm_runtime.interpreter.commands import Abandon, Answer, Resume, Take
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.idempotency import Idempotency
from realm_runtime.projects import Projects
from realm_runtime.system import clock
from realm_runtime.validation import Verdict
from support.cli import eventually
from support.workflows import ACTOR, agent, auto, compiled, start

AWKWARD = ["a\0b", "a\ud800b", "100%s ?", "'; DROP TABLE runs; --"]
ABANDON = Abandon("Not wanted.", ACTOR, "abandon_requested")


@pytest.fixture(params=["sqlite", "postgres"])
def environ(request, home):
    environ = {"REALM_HOME": str(home)}
    if request.param == "postgres":
        environ["REALM_DATABASE_URL"] = request.getfixturevalue("url")
    yield environ
    with realm.Realm(environ=environ) as reader:
        assert reader.check() == []


@pytest.fixture
def one(environ):
    with closing(Runtime(Projects(environ))) as engine:
        yield engine


@pytest.fixture
def other(environ):
    with closing(Runtime(Projects(environ))) as engine:
        yield engine


@pytest.fixture
def workflow(tmp_path):
    return compiled(tmp_path, {"a": agent()})


def outcome(action, *arguments, **options):
    """The result, or the code of the refusal."""
    try:
        return action(*arguments, **options)
    except realm.RealmError as error:
        return error.code


def race(*actions):
    barrier = threading.Barrier(len(actions))

    def together(action):
        barrier.wait()
        return outcome(action)

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(together, actions))


def claim(engine, run_id):
    return do(engine, run_id, Take(Work("a"), ACTOR))[-1].seq


def do(engine, run_id, command):
    with engine.edit(run_id) as edit:
        edit.catch_up_with_time()
        return edit.do(command)


def due(engine, queue="workers"):
    return [each.run_id for each in engine.outbox.due(queue)]


def test_a_run_and_its_plan_are_read_back_by_another_process(one, other, workflow):
    params = {"text": "größe \0 🦉 %s ?"}
    run_id = start(one, workflow, params)
    submit(other, run_id, ACTOR, "a", params)
    with one.read(run_id) as run:
        assert (run.phase, run.start.params, run.plan) == ("completed", params, workflow.plan)


def test_runs_are_listed_by_latest_change_filtered_and_paged(one, workflow, monkeypatch):
    monkeypatch.setattr(clock, "now", iter(range(1000, 2000)).__next__)
    a, b, c = (start(one, workflow) for _ in range(3))
    do(one, a, ABANDON)

    def listed(**filters):
        return [run.run_id for run in one.runs(**filters)]

    assert listed() == listed(workflow_id="sample", limit=10**30) == [a, c, b]
    assert listed(unfinished=True) == listed(phases=["running"]) == [c, b]
    assert (listed(limit=1, offset=1), listed(offset=10**30)) == ([c], [])


def test_a_write_that_fails_leaves_nothing(one, other, workflow):
    run_id = start(one, workflow)
    with pytest.raises(ZeroDivisionError), one.edit(run_id) as edit:
        edit.do(ABANDON)
        raise ZeroDivisionError
    for engine in (one, other):
        with engine.read(run_id) as run:
            assert run.phase == "running"


def test_racing_starts_with_one_key_make_one_run(one, other, workflow):
    for key in map(Idempotency, ["plain", "a\0b", "long " * 5000]):
        starts = [
            lambda engine=engine, key=key: engine.start(workflow.plan, Origin(), {}, ACTOR, key)
            for engine in (one, other) * 3
        ]
        results = race(*starts)
        assert len({each.run_id for each in results}) == 1
        assert sum(not each.deduped for each in results) == 1
    assert len(one.runs()) == 3


def test_of_racing_claims_one_wins(one, other, workflow):
    for run_id in [start(one, workflow) for _ in range(5)]:
        results = race(*(lambda e=engine, r=run_id: claim(e, r) for engine in (one, other) * 2))
        assert results.count("STATE_STEP_ALREADY_CLAIMED") == 3


def test_a_lapsed_lease_is_not_renewed_and_its_holder_writes_nothing(environ, other, workflow):
    with closing(Runtime(Projects(environ | {"REALM_LEASE_SECONDS": "0.05"}))) as slow:
        fence = claim(slow, run_id := start(slow, workflow))
        eventually(lambda: not other.live_fences(run_id))
        other.renew(run_id, [fence])
        assert other.live_fences(run_id) == set()
        successor = claim(other, run_id)
        late = Answer(Work("a"), Verdict({}), ACTOR, fence)
        assert outcome(do, slow, run_id, late) == "STATE_CLAIM_LOST"
        assert slow.live_fences(run_id) == {successor}


def test_only_with_postgres_is_a_lease_timed_by_another_clock(environ, one, workflow, monkeypatch):
    fence = claim(one, run_id := start(one, workflow))
    tomorrow = clock.now() + 86_400_000
    monkeypatch.setattr(clock, "now", lambda: tomorrow)
    assert one.live_fences(run_id) == ({fence} if "REALM_DATABASE_URL" in environ else set())


def test_the_registry(one, other, workflow, tmp_path):
    one.registry.put(workflow.plan, workflow.origin)
    changed = compiled(tmp_path, {"b": auto()})
    race(*(lambda e=e: e.registry.put(changed.plan, changed.origin) for e in (one, other)))
    found = other.registry.get("sample")
    assert (other.registry.ids(), found.plan, found.origin) == (
        ["sample"],
        changed.plan,
        changed.origin,
    )
    other.registry.remove("sample")
    for action in (one.registry.get, one.registry.remove):
        assert outcome(action, "sample") == "STATE_WORKFLOW_NOT_FOUND"


def test_a_queued_run_is_due_when_it_is_new_or_was_moved_or_its_time_has_come(one, workflow):
    start(one, workflow)
    run_id = one.start(workflow.plan, Origin(), {}, ACTOR, queue="workers").run_id
    outbox = one.outbox
    assert (due(one), due(one, "listener")) == ([run_id], [])
    outbox.handed_over(run_id, "workers", outbox.head(run_id))
    assert due(one) == []
    fence = claim(one, run_id)
    assert due(one) == []
    one.surrender(run_id, [fence])
    assert due(one) == [run_id]
    outbox.park(run_id, fence, clock.now() + 60_000, is_at_rest=False)
    assert due(one) == []
    outbox.park(run_id, fence, clock.now(), is_at_rest=False)
    assert due(one) == [run_id]


def test_a_clock_that_steps_back_delays_no_queued_run(one, workflow, monkeypatch):
    run_id = one.start(workflow.plan, Origin(), {}, ACTOR, queue="workers").run_id
    now = clock.now
    one.outbox.park(run_id, one.outbox.head(run_id), now() + 60_000, is_at_rest=False)
    assert due(one) == []
    monkeypatch.setattr(clock, "now", lambda: now() - 3_600_000)
    assert due(one) == [run_id]
    one.outbox.park(run_id, one.outbox.head(run_id), clock.now() + 60_000, is_at_rest=False)
    assert due(one) == []


def test_a_queued_run_is_due_once_more_when_someone_else_ends_or_resumes_it(one, workflow):
    run_id = one.start(workflow.plan, Origin(), {}, ACTOR, queue="workers").run_id
    one.outbox.park(run_id, 0, None, is_at_rest=False)
    do(one, run_id, ABANDON)
    assert due(one) == [run_id]
    one.outbox.park(run_id, one.outbox.head(run_id), None, is_at_rest=True)
    one.outbox.wake_all("workers")
    assert due(one) == []
    do(one, run_id, Resume("a", ACTOR))
    assert due(one) == [run_id]


def test_a_handover_that_is_noted_late_hides_no_later_change(one, workflow):
    run_id = one.start(workflow.plan, Origin(), {}, ACTOR, queue="workers").run_id
    head = one.outbox.head(run_id)
    one.outbox.park(run_id, head, None, is_at_rest=False)
    one.outbox.wake_all("workers")
    one.outbox.handed_over(run_id, "workers", head)
    submit(one, run_id, ACTOR, "a", {})
    assert due(one) == [run_id]


def test_purging_spares_open_runs(one, other, workflow):
    run_id = one.start(workflow.plan, Origin(), {}, ACTOR, Idempotency("k"), queue="workers").run_id
    assert outcome(other.purge, run_id, dry_run=False) == "STATE_TRANSITION_DENIED"
    do(one, run_id, ABANDON)
    other.purge(run_id, dry_run=False)
    assert (one.runs(), due(one), one.run_with_key("sample", "k")) == ([], [], None)
    assert outcome(do, one, run_id, ABANDON) == "STATE_RUN_NOT_FOUND"


def test_a_key_outlives_a_purge_unless_it_is_forgotten(one, other, workflow):
    def keyed(**policy):
        return one.start(workflow.plan, Origin(), {}, ACTOR, Idempotency("k", **policy))

    def purged(started, **options):
        do(one, started.run_id, ABANDON)
        other.purge(started.run_id, dry_run=False, **options)
        return started.run_id

    first = purged(keyed())
    assert outcome(keyed) == "STATE_IDEMPOTENCY_KEY_USED"
    assert (keyed(is_delivery=True, ttl_minutes=1).run_id, one.runs()) == (first, [])
    second = keyed(on_terminal_match="rerun_if_failed")
    assert (second.rerun_of, keyed().run_id) == (first, second.run_id)
    purged(second, forget_key=True)
    assert not keyed().deduped


def test_a_purge_leaves_the_plan_to_a_run_that_is_starting(one, other, workflow):
    run_id = start(one, workflow)
    for _ in range(25):
        do(one, run_id, ABANDON)
        _, run_id = race(
            lambda old=run_id: one.purge(old, dry_run=False), lambda: start(other, workflow)
        )
        assert one.export(run_id)["plan"]


def test_every_prefix_of_an_id_finds_its_run(one, workflow):
    ids = [start(one, workflow) for _ in range(17)]
    for prefix in {run_id[:length] for run_id in ids[:3] for length in range(1, 37)}:
        [first, *more] = [run_id for run_id in ids if run_id.startswith(prefix)]
        assert outcome(one.resolve, prefix.upper()) == ("STATE_RUN_AMBIGUOUS" if more else first)
    assert outcome(one.resolve, ids[0].replace("-", "")[:12]) == "STATE_RUN_NOT_FOUND"


def test_names_that_a_database_cannot_hold_are_simply_not_found(one, workflow):
    start(one, workflow)
    for name in AWKWARD:
        assert one.runs(workflow_id=name) == one.runs(phases=[name]) == []
        assert one.run_with_key(name, "k") is None
        assert outcome(one.registry.get, name) == "STATE_WORKFLOW_NOT_FOUND"
        for action in (one.resolve, one.export, one.view):
            assert outcome(action, name) == "STATE_RUN_NOT_FOUND"


def test_an_upgrade_recounts_the_steps_of_failed_runs_once(environ, tmp_path):
    def write(store, *statements):
        with store.runtime._database.transaction("test"):
            for statement in statements:
                store.runtime._database.query(statement)

    def counts(store):
        return {run.run_id: run.settled_steps for run in store.runs()}

    is_postgres = "REALM_DATABASE_URL" in environ
    older = "UPDATE realm_version SET version = 5" if is_postgres else "PRAGMA user_version = 5"
    as_first_stored = "UPDATE runs SET settled_steps = total_steps"
    workflow = compiled(tmp_path, {"a": auto(handler="fail"), "b": auto("a"), "c": auto("b")})
    with realm.Realm(environ=environ, handlers={"fail": lambda *_: 1 / 0}) as store:
        sound, damaged = (store.start(workflow).run_id for _ in range(2))
        damage = f"DELETE FROM events WHERE run_id = '{damaged}' AND seq = 1"
        write(store, as_first_stored, damage, older)
    with realm.Realm(environ=environ) as store:
        assert counts(store) == {sound: 1, damaged: 3}
        write(store, as_first_stored, f"DELETE FROM runs WHERE run_id = '{damaged}'")
    with realm.Realm(environ=environ) as store:
        assert counts(store) == {sound: 3}
