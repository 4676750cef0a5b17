"""Schedules, events, undo and messages with two listeners, on both stores and with workers."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import realm
from support import anthropic_server as claude
from support.cli import eventually
from support.cluster import sql
from support.short import flow, saved
from support.unattended import ORDER, SERVED, Shop
from support.webhooks import listening

RACERS = 30
BACKDATING = "UPDATE schedules SET last_tick = last_tick - 400 * CAST(86400000 AS BIGINT)"


@pytest.fixture
def shop(cli):
    with Shop() as server:
        cli.env["SHOP"] = server.url
        server.notify(cli.folder)
        yield server


@pytest.fixture(params=["sqlite", "postgres", "temporal"])
def store(request, cli, shop):
    if request.param != "sqlite":
        request.getfixturevalue("url")
    if request.param == "temporal":
        request.getfixturevalue("worker")().ready()
    with realm.Realm(environ=cli.env) as opened:
        yield opened
        assert opened.check() == []


def test_an_event_races_its_timeout_on_two_listeners_and_exactly_one_wins(cli, shop, store):
    saved(cli.folder, SERVED + ORDER.replace("3d", "2s"))
    with listening(cli) as one, listening(cli) as other, ThreadPoolExecutor(RACERS) as threads:

        def race(order):
            starter, sender = (one, other) if order % 2 else (other, one)
            run_id = starter.start("/order", {"order": order})
            [wait] = eventually(lambda: store.view(run_id).waits).values()
            # The first is sure to win and the last to lose. The others come at the deadline.
            offset = {0: -2, RACERS - 1: 0.5}.get(order, (order - RACERS / 2) / 500)
            time.sleep(max(0, wait.until / 1000 + offset - time.time()))
            assert sender.post("/paid", {"id": order, "order": order, "amount": 5})[0] == 202

        race(0)
        list(threads.map(race, range(1, RACERS)))
        eventually(lambda: not store.runtime.runs(unfinished=True))
        shipped = [each["order"] for each in shop.bodies("/ship")]
        cancelled = [each["id"] - 100 for each in shop.bodies("/cancel")]
        eventually(lambda: len(store.runtime.inbox.everything()) == len(cancelled))
    assert sorted(shipped + cancelled) == list(range(RACERS))
    assert 0 in shipped and RACERS - 1 in cancelled
    untaken = [int(each.fields["key"]) for each in store.runtime.inbox.everything()]
    assert sorted(untaken) == sorted(cancelled)


def test_an_event_and_its_wait_always_meet_when_they_begin_together(cli, shop, store):
    saved(cli.folder, SERVED + ORDER)
    with listening(cli) as one, listening(cli) as other, ThreadPoolExecutor(8) as threads:

        def both(order):
            one.start("/order", {"order": order})
            eventually(lambda: {"order": order} in shop.bodies("/reserve"))
            other.post("/paid", {"id": order, "order": order, "amount": 5})

        list(threads.map(both, range(RACERS)))
        eventually(lambda: len(shop.bodies("/ship")) == RACERS)


def test_a_tick_starts_one_run_whose_failure_is_undone_and_told_once(cli, shop, store, home):
    text = "trigger: {type: schedule, cron: '@yearly', params: {order: 7}}\n" + ORDER
    store.send_event("payment", 7, {"amount": 5}, workflow=flow(cli.folder, text))
    shop.replies["/ship"] = 409
    with listening(cli) as server:
        eventually(lambda: "The next tick" in server.log)
    if url := cli.env.get("REALM_DATABASE_URL"):
        sql(url, BACKDATING)
    else:
        with closing(sqlite3.connect(home / "realm.db")) as database, database:
            database.execute(BACKDATING)
    with listening(cli), listening(cli):
        eventually(lambda: shop.messages)
        time.sleep(1.5)
    assert shop.calls == ["reserve", "ship", "cancel"]
    assert [each["title"] for each in shop.messages] == ["Realm: a run has failed"]


def test_a_worker_tells_of_a_question_and_goes_on_with_the_answer(cli, shop, request):
    cluster, worker = map(request.getfixturevalue, ("cluster", "worker"))
    asking = claude.message(claude.tool_use("person__ask", {"question": "Which unit?"}))
    with claude.AnthropicServer([asking, claude.message(claude.text("In Celsius."))]) as model:
        worker("--model", claude.MODEL, **model.env).ready()
        run = cluster.dispatch(flow(cli.folder, "steps: {a: {prompt: Go., tools: ['person:ask']}}"))
        assert "Which unit?" in eventually(lambda: shop.messages)[0]["message"]
        said = cli("run", "respond", run.run_id, "--choice", "approve", "--note", "Celsius")
        eventually(lambda: cluster.state(run.run_id).phase == "completed")
    assert "A worker goes on" in said.stderr and "Celsius" in str(model.requests[1])


def test_waits_and_kept_events_are_copied_to_postgres(cli, shop, postgres, home):
    workflow = flow(cli.folder, ORDER)
    with realm.Realm(environ=cli.env) as old:
        waiting = old.run(workflow, {"order": 1})
        old.send_event("payment", 2, {"amount": 5}, workflow=workflow)
    cli.env["REALM_DATABASE_URL"] = postgres.new_store()
    cli("db", "copy", home)
    with realm.Realm(environ=cli.env) as new:
        assert new.send_event("payment", 1, {"amount": 5}, workflow="flow").run_id == waiting.run_id
        assert new.run(workflow, {"order": 2}).phase == "completed"
