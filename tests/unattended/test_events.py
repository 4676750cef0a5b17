"""A run waits for an event, which comes from the command line, from Python or by webhook."""

import json
import time

import pytest

import realm
from support.cli import eventually, tried
from support.short import flow, saved
from support.unattended import ORDER, SERVED, opened
from support.webhooks import listening

DAY = 86_400


@pytest.fixture
def order(tmp_path):
    return flow(tmp_path, ORDER)


def test_an_event_wakes_only_the_run_with_its_key(store, shop, order):
    first, second = (store.run(order, {"order": n}).run_id for n in (1, 2))
    sent = store.send_event("payment", "2", {"amount": 5, "more": [1]})
    assert sent == realm.SentEvent("taken", second)
    assert store.state(second).step_outputs["paid"] == {
        "amount": 5,
        "data": {"amount": 5, "more": [1]},
    }
    assert (store.state(first).phase, shop.bodies("/ship")) == (
        "running",
        [{"order": 2, "paid": 5}],
    )


def test_a_payment_finds_its_run_after_the_project_is_named_and_the_file_moved(
    store, shop, order, tmp_path
):
    run = store.run(order, {"order": 1}).run_id
    (tmp_path / "realm.yaml").write_text("version: 1\nname: shop\n")
    (tmp_path / "orders").mkdir()
    moved = realm.compile_file((tmp_path / "flow.yaml").rename(tmp_path / "orders/flow.yaml"))
    assert store.send_event("payment", 1, {"amount": 5}, workflow=moved).run_id == run
    assert shop.calls == ["reserve", "ship"]


def test_an_event_for_one_run_is_taken_by_no_other(store, order):
    first, second = (store.run(order, {"order": 1}).run_id for _ in "ab")
    assert store.send_event("payment", 1, {"amount": 5}, run_id=second).run_id == second
    assert (store.drive(first).phase, store.state(second).phase) == ("running", "completed")


def test_a_late_event_that_finds_the_wait_over_has_the_run_undone(cli, shop, tmp_path):
    cli("agent", saved(tmp_path, ORDER.replace("3d", "1s")), "-p", "order=1", "--no-wait", status=3)
    time.sleep(1)
    said = cli("event", "send", "payment", "--key", "1", "--data", '{"amount": 5}', status=1)
    assert "too late" in said.stdout and shop.calls == ["reserve", "cancel"]


BESIDE = "  check: {depends_on: [reserve], http: {url: '${SHOP}/check', json: {}}}\n"


def test_a_run_that_can_only_fail_stops_waiting_and_undoes(store, shop, tmp_path):
    shop.replies["/check"] = 409
    tell = (
        "  tell: {on_outcome: fail, http: {url: '${SHOP}/tell', json: {s: '{{ run.error.step }}'}}}"
    )
    run = store.run(flow(tmp_path, ORDER + BESIDE + tell), {"order": 1})
    assert (run.phase, shop.calls) == ("failed", ["reserve", "check", "cancel", "tell"])
    assert shop.bodies("/tell") == [{"s": "check"}]


def test_what_was_written_for_a_timeout_does_not_run_for_another_steps_failure(
    store, shop, tmp_path
):
    shop.replies["/check"] = 409
    dun = "  dun: {depends_on: [paid], trigger_rule: one_failed, http: {url: '${SHOP}/dun', json: {}}}"
    run = store.run(flow(tmp_path, ORDER + BESIDE + dun), {"order": 1})
    assert (run.phase, shop.calls) == ("failed", ["reserve", "check", "cancel"])


def test_a_failure_that_may_be_made_good_leaves_the_wait_alone(store, shop, tmp_path):
    shop.replies["/check"] = 409
    mend = "  mend: {depends_on: [check], trigger_rule: one_failed, recovers: true, wait: 1ms}\n"
    run = store.run(flow(tmp_path, ORDER + BESIDE + mend), {"order": 1}).run_id
    store.send_event("payment", 1, {"amount": 5})
    assert eventually(lambda: store.drive(run).phase == "completed")


@pytest.mark.parametrize(("policy", "phase"), [("fail", "failed"), ("continue", "running")])
def test_an_element_that_fails_its_list_ends_the_waits_of_the_others_until_a_resume(
    store, shop, tmp_path, policy, phase
):
    text = """
    steps:
      hosts:
        for_each: [1, 2]
        on_item_failure: POLICY
        steps:
          make: {http: {url: '${SHOP}/make', json: {order: '{{ item }}'}}}
          up: {depends_on: [make], wait_for: {event: up, key: '{{ item }}'}}
      also: {steps: {paid: {wait_for: {event: up, key: 3}}}}
    """
    shop.replies["/make"] = lambda body: 409 if body["order"] == 2 else 200
    run = store.run(flow(tmp_path, text.replace("POLICY", policy)), concurrency=1)
    assert run.phase == phase
    shop.replies.clear()
    for key in (1, 2, 3):
        store.send_event("up", key)
    if phase == "failed":
        store.resume(run.run_id, "hosts")
    assert store.drive(run.run_id).phase == "completed"


def test_a_retry_waits_again_for_an_event_about_what_was_undone(store, shop, order):
    shop.replies["/ship"] = 409
    run = store.run(order, {"order": 1}).run_id
    store.send_event("payment", 1, {"amount": 5})
    assert store.retry(run).phase == "running"
    assert shop.calls == ["reserve", "ship", "cancel", "reserve"]


@pytest.mark.parametrize("how", ["--redo", "--from"])
def test_a_corrected_event_can_be_taken(cli, shop, tmp_path, how):
    text = (
        "steps:\n  got: {wait_for: {event: e, key: k}}\n  use: {output_map: {x: 1 / got.data.n}}\n"
    )
    cli(
        "event",
        "send",
        "e",
        "--key",
        "k",
        "--data",
        '{"n": 0}',
        "--workflow",
        saved(tmp_path, text).stem,
    )
    cli("agent", "flow.yaml", status=1)
    cli("event", "send", "e", "--key", "k", "--data", '{"n": 2}')
    [run] = cli.json("run", "list")["runs"]
    cli("agent", "flow.yaml", "--no-wait", "--reuse", run["run_id"], how, "got")


def test_an_early_event_is_kept_and_taken_once(store, shop, order):
    assert store.send_event("payment", 1, {"amount": 5}).status == "kept"
    assert [store.run(order, {"order": 1}).phase for _ in "ab"] == ["completed", "running"]


def test_an_early_event_is_taken_after_a_step_that_calls_nothing(store, tmp_path):
    text = "steps:\n  a: {output_map: {n: 1}}\n  w: {wait_for: {event: e, key: '{{ a.n }}'}}\n"
    workflow = flow(tmp_path, text + "  z: {output_map: {n: w.data.n}}\n")
    store.send_event("e", 1, {"n": 2}, workflow=workflow)
    assert store.run(workflow).phase == "completed"


def test_an_early_event_is_dropped_after_seven_days(store, order, later):
    store.send_event("payment", 1, {"amount": 5})
    later(7 * DAY + 1)
    assert store.run(order, {"order": 1}).phase == "running"


def test_an_event_that_came_in_time_counts_however_late_it_is_seen(store, shop, order, later):
    run = store.start(order, {"order": 1})
    store.send_event("payment", 1, {"amount": 5}, advance=False)
    later(9 * DAY)
    assert store.drive(run.run_id).phase == "completed"


def test_a_late_event_does_not_count_even_if_nothing_had_seen_the_timeout(
    store, shop, order, later
):
    run = store.run(order, {"order": 1})
    later(3 * DAY + 1)
    assert store.send_event("payment", 1, {"amount": 5}) == realm.SentEvent("late", run.run_id)
    ended = store.drive(run.run_id)
    assert ([each.code for each in ended.failures], shop.calls) == (
        ["STEP_TIMEOUT"],
        ["reserve", "cancel"],
    )
    assert store.retry(run.run_id).phase == "completed"


def test_a_retry_takes_over_the_event_that_its_source_took(store, shop, tmp_path):
    order = flow(tmp_path, ORDER[: ORDER.index("    undo:")] + ORDER[ORDER.index("  paid:") :])
    shop.replies["/ship"] = 409
    run = store.run(order, {"order": 1})
    store.send_event("payment", 1, {"amount": 5})
    again = store.retry(run.run_id)
    shop.replies.clear()
    assert (again.phase, store.retry(again.run_id).phase) == ("failed", "completed")
    assert shop.bodies("/ship") == [{"order": 1, "paid": 5}] * 3


def test_rounds_and_elements_each_take_their_own_event(store, tmp_path):
    text = """
    steps:
      each: {for_each: [a, b], wait_for: {event: vote, key: '{{ item }}'}}
      loop:
        repeat: {max: 3, until: next.last}
        steps:
          next: {wait_for: {event: vote, key: fixed}, returns: {last: boolean = false}}
    outputs: {votes: "each.results | pluck('data')", rounds: loop.rounds}
    """
    workflow = flow(tmp_path, text)
    store.send_event("vote", "fixed")
    run = store.run(workflow)
    for key, data in (("b", {"n": 2}), ("fixed", {"last": True}), ("a", {"n": 1})):
        store.send_event("vote", key, data)
    assert store.state(run.run_id).outputs == {"votes": [{"n": 1}, {"n": 2}], "rounds": 2}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("paymnet", "--key", "1"), "Did you mean 'payment'?"),
        (("payment", "--key", "1", "--data", '{"amount": "five"}'), "/data/amount must be number"),
        (("payment", "--key", " ", "--data", '{"amount": 5}'), "An event's key must be"),
        (("payment", "--key", "x" * 1001, "--data", '{"amount": 5}'), "1 to 1,000 characters"),
    ],
)
def test_a_bad_event_is_refused_and_not_stored(cli, shop, order, arguments, words):
    assert words in cli("event", "send", *arguments, status=1).stderr
    assert cli.json("event", "list") == {"events": []}


def test_the_printed_command_sends_the_event_and_an_id_deduplicates(cli, shop, tmp_path):
    done = tried(cli, "agent", saved(tmp_path, ORDER), "-p", "order=7", "--no-wait")
    [command] = done.commands
    command = [word.replace("JSON", '{"amount": 5}') for word in command] + ["--id", "p1"]
    assert (done.status, "Phase: completed" in cli(*command).stdout) == (3, True)
    assert cli.json(*command) == {"status": "deduplicated", "run_id": None}
    assert shop.calls == ["reserve", "ship"]


def test_a_waiting_command_goes_on_when_the_event_comes(cli, store, shop, tmp_path):
    with cli.fork("agent", saved(tmp_path, ORDER), "-p", "order=7") as process:
        eventually(lambda: shop.calls)
        store.send_event("payment", 7, {"amount": 5}, advance=False)
        assert process.wait(60) == 0
    assert shop.calls == ["reserve", "ship"]


def test_an_operator_can_end_a_wait(store, shop, order):
    run = store.run(order, {"order": 1})
    store.settle(run.run_id, "paid", failed="The customer withdrew.")
    assert (store.drive(run.run_id).phase, shop.calls) == ("failed", ["reserve", "cancel"])


def test_an_event_stays_in_its_environment_and_its_workflow(home, store, shop, order, tmp_path):
    (tmp_path / "staging.env").write_text("A=1\n")
    production = store.run(order, {"order": 1})
    environ = {"REALM_HOME": str(home), "SHOP": shop.url}
    with realm.Realm(environ=environ, env_file="staging.env") as staging:
        assert staging.send_event("payment", 1, {"amount": 5}).status == "kept"
        assert store.drive(production.run_id).is_open
        assert staging.run(order, {"order": 1}).phase == "completed"
    other = store.run(flow(tmp_path, ORDER, "other.yaml"), {"order": 1})
    with pytest.raises(realm.RealmError, match="Several workflows"):
        store.send_event("payment", 1, {"amount": 5})
    assert store.send_event("payment", 1, {"amount": 5}, workflow="other").run_id == other.run_id


def test_a_secret_in_an_event_is_never_stored(home, shop, order):
    with opened(home, shop, API_TOKEN="tok-5f1c9e07b2d4") as store:
        store.send_event("payment", 1, {"amount": 5, "by": "tok-5f1c9e07b2d4"}, workflow=order)
        assert store.run(order, {"order": 1}).step_outputs["paid"]["data"]["by"] == "[REDACTED]"
    assert not any(b"tok-5f1c9e07b2d4" in file.read_bytes() for file in home.glob("realm.db*"))


def test_waits_and_kept_events_come_back_from_a_backup(cli, store, shop, order, tmp_path):
    waiting = store.run(order, {"order": 1})
    store.send_event("payment", 2, {"amount": 5})
    cli("db", "backup", "saved.db")
    cli("db", "restore", "saved.db", "--latest", env={"REALM_HOME": str(tmp_path / "new")})
    with opened(tmp_path / "new", shop) as restored:
        assert restored.send_event("payment", 1, {"amount": 5}).run_id == waiting.run_id
        assert restored.run(order, {"order": 2}).phase == "completed"


def test_a_listener_takes_early_repeated_and_bad_events(cli, shop, tmp_path):
    saved(tmp_path, SERVED + ORDER)
    payment = {"id": "p1", "order": 7, "amount": 5}
    with listening(cli, "--max-body-bytes", "1000") as server:
        assert server.post("/paid", payment) == (202, {"status": "accepted"})
        assert server.post("/paid", payment) == (200, {"status": "deduplicated"})
        assert server.post("/paid", {"id": "p2", "order": 7})[0] == 400
        assert server.post("/paid", {"id": "p3", "amount": 5})[0] == 400
        assert server.post("/paid", payment | {"id": "p4", "x": "x" * 1000})[0] == 413
        server.start("/order", {"order": 7})
        eventually(lambda: shop.calls == ["reserve", "ship"])
        assert server.post("/paid", payment) == (200, {"status": "deduplicated"})


def test_a_listener_adopts_a_run_times_it_out_and_reports_the_late_event(cli, shop, tmp_path):
    shop.notify(tmp_path, "    on: stopped\n")
    path = saved(tmp_path, SERVED + ORDER.replace("3d", "2s"))
    cli("agent", path, "-p", "order=7", "--no-wait", status=3)
    with listening(cli) as server:
        eventually(lambda: shop.calls == ["reserve", "cancel"])
        assert server.post("/paid", {"id": 1, "order": 7, "amount": 5})[0] == 202
        [message] = eventually(lambda: shop.messages)
    words = "Nobody took the event 'payment' with the key '7' for 'flow'"
    assert words in message["message"] and server.log.count(words) == 1
    assert [each["key"] for each in cli.json("event", "list")["events"]] == ["7"]


def test_an_answer_from_elsewhere_is_left_to_the_listener(cli, shop, tmp_path):
    saved(tmp_path, SERVED + ORDER.replace("  ship:\n", "  ship:\n    confirm: true\n"))
    with listening(cli) as server:
        run_id = server.start("/order", {"order": 7})
        eventually(lambda: "awaited_events" in cli.json("run", "inspect", run_id))
    elsewhere = {"SHOP": shop.url + "/staging"}
    cli("event", "send", "payment", "--key", "7", "--data", '{"amount": 5}', env=elsewhere)
    answered = cli("run", "respond", run_id, "--choice", "approve", env=elsewhere)
    assert "Its listener goes on" in answered.stderr and shop.calls == ["reserve"]
    with listening(cli):
        eventually(lambda: shop.calls == ["reserve", "ship"])


@pytest.mark.parametrize(
    ("events", "state", "problem"),
    [
        ({"paid": {"amount": 5}}, "completed", None),
        ({"payment": "timeout"}, "failed", None),
        ({}, "failed", 'Add events: {"paid": {}}'),
        ({"paid": {}}, "completed", "does not fit step 'paid'"),
    ],
)
def test_a_fixture_supplies_an_event_or_a_timeout(cli, shop, tmp_path, events, state, problem):
    mocks = {name: {"data": {"id": 1}} for name in ("reserve", "reserve:undo", "ship")}
    fixture = {"name": "case", "params": {"order": 1}, "mocks": {"http": mocks}, "events": events}
    saved(tmp_path, json.dumps(fixture | {"expected": {"final_state": state}}), "case.yaml")
    done = tried(cli, "workflow", "test", saved(tmp_path, ORDER), "--fixtures", "case.yaml")
    assert (done.status, shop.calls) == (int(bool(problem)), []) and (problem or "") in done.text


def test_an_early_event_finds_a_workflow_that_waits_only_in_one_that_it_uses(cli):
    (cli.folder / "pyproject.toml").touch()
    (cli.folder / "part.yaml").write_text("steps: {a: {wait_for: {event: paid, key: '1'}}}")
    (cli.folder / "whole.yaml").write_text("steps:\n  part:\n    uses: part.yaml\n")
    cli("event", "send", "paid", "--key", "1", "--workflow", "whole")
    assert cli.json("agent", "whole.yaml", "--no-wait")["run_phase"] == "completed"
