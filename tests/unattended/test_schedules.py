"""Ticks: when they are, and that each starts one run."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from realm_grammar.schedules import ticks
from realm_runtime.dispatch.schedules import Schedule
from realm_runtime.system import clock
from support.cli import eventually
from support.short import flow, saved
from support.webhooks import listening

DAILY = """
trigger: {type: schedule, cron: '0 7 * * *', timezone: Europe/Oslo, params: {order: 3}}
params: {order: integer}
steps:
  post: {http: {url: '${SHOP}/post', json: {order: '{{ params.order }}'}}}
"""


def in_utc(cron, after, count, zone="Europe/Oslo"):
    found = ticks(cron, zone, datetime.fromisoformat(after).timestamp())
    return [f"{each.astimezone(UTC):%d %H:%M}" for each in islice(found, count)]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 7 * * *", "2027-03-27T00:00Z", ["27 06:00", "28 05:00"]),
        ("0 7 * * *", "2027-10-30T00:00Z", ["30 05:00", "31 06:00"]),
        ("0,30 2 * * *", "2027-03-27T12:00Z", ["28 01:00", "29 00:00"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["31 00:30", "01 01:30"]),
        ("30 2 * * *", "2027-10-31T01:15Z", ["01 01:30"]),
        ("30 * * * *", "2027-10-31T00:00Z", ["31 00:30", "31 01:30", "31 02:30"]),
    ],
)
def test_ticks_across_both_changes_of_summer_time(cron, after, expected):
    assert in_utc(cron, after, len(expected)) == expected


@pytest.mark.parametrize("seed", range(8))
def test_a_daily_schedule_ticks_once_on_each_day_of_a_year(seed):
    dice = random.Random(seed)
    zone = dice.choice(["Europe/Oslo", "America/New_York", "Australia/Lord_Howe", "Asia/Beirut"])
    cron = f"{dice.choice([0, 15, 30])} {dice.randint(0, 3)} * * *"
    after, days = datetime(2026, 12, 31, 12, tzinfo=ZoneInfo(zone)).timestamp(), []
    while len(days) < 365:
        tick = next(ticks(cron, zone, after))
        days.append(tick.date())
        after = tick.timestamp() + dice.choice([0, 1, 1800, 3000])
    assert days == [datetime(2027, 1, 1).date() + timedelta(n) for n in range(365)]


def test_compile_shows_the_next_three_ticks(cli, tmp_path):
    path = saved(tmp_path, DAILY)
    shown = cli.json("compile", path)["schedule"]["next_ticks"]
    moments = list(map(datetime.fromisoformat, shown))
    assert [each.hour for each in moments] == [7, 7, 7] and moments[0] > datetime.now(UTC)
    assert cli("compile", path).stdout.count(" 07:00 +0") == 3


@pytest.fixture
def schedule(store, tmp_path):
    def made(text=DAILY):
        workflow = flow(tmp_path, text)
        own = Schedule(store.runtime, workflow.plan, workflow.origin, store.actor)
        return lambda: own.tick("listener", store.drive)

    return made


def test_many_listeners_start_one_run_and_only_for_the_latest_missed_tick(
    store, shop, schedule, later
):
    first, second = schedule(), schedule()
    first()
    assert shop.calls == []
    later(40 * 86_400)
    for tick in (schedule(), first, second, first):
        tick()
    [run] = store.runs()
    coming = ticks("0 7 * * *", "Europe/Oslo", clock.now() / 1000 - 2 * 86_400)
    latest = max(takewhile(lambda it: it.timestamp() * 1000 <= clock.now(), coming))
    key = store.view(run.run_id).start.idempotency_key
    assert key.endswith(clock.to_text(int(latest.timestamp() * 1000)))
    assert shop.bodies("/post") == [{"order": 3}]


def test_a_changed_schedule_has_missed_nothing(shop, schedule, later):
    schedule()
    later(3 * 86_400)
    schedule(DAILY.replace("0 7", "0 8"))()
    assert shop.calls == []


def test_a_tick_is_skipped_and_told_of_once_while_the_last_run_is_open(
    store, shop, schedule, later, tmp_path, caplog
):
    shop.notify(tmp_path, "    on: stopped\n")
    tick = schedule(DAILY.replace("post: {", "post: {confirm: true, "))
    for _ in range(3):
        later(25 * 3600)
        tick()
    [run] = store.runs()
    assert caplog.text.count(f"was skipped, as run {run.run_id} is still open") == 2
    store.respond(run.run_id, None, "approve")
    store.drive(run.run_id)
    assert [each["title"] for each in shop.messages] == ["Realm: a tick was skipped"]
    later(25 * 3600)
    tick()
    assert len(store.runs()) == 2


def test_two_listeners_with_no_webhook_make_up_for_downtime_once(cli, shop, home, tmp_path):
    saved(tmp_path, DAILY)
    with listening(cli) as server:
        eventually(lambda: "The next tick of 'flow' is at" in server.log)
    with closing(sqlite3.connect(home / "realm.db")) as database, database:
        database.execute("UPDATE schedules SET last_tick = last_tick - 5 * 86400000")
    with listening(cli), listening(cli):
        eventually(lambda: cli.json("run", "list", "--status", "completed")["runs"])
    assert (len(cli.json("run", "list")["runs"]), shop.calls) == (1, ["post"])
