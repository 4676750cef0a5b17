"""Real `realm` processes that race, freeze, or meet a store that they cannot use."""

import os
import resource
import signal
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from crashes.services import FORK, TURNS, ledger
from realm.cli.entry import main
from support.cli import eventually
from support.openai_server import MODEL

NOBODY = 65534


class Command:
    """The `realm` command in a fork of this process, which spares it its imports."""

    def __init__(self, case, *arguments, prepare=lambda: None, **env):
        handle, name = tempfile.mkstemp(dir=case.folder)
        self._output = Path(name)

        def run():
            os.chdir(case.folder)
            os.environ.clear()
            os.environ.update(env, REALM_HOME=str(case.home))
            sys.stdout = sys.stderr = os.fdopen(handle, "w")
            sys.argv = ["realm", *map(str, arguments)]
            prepare()
            main()

        self.process = FORK.Process(target=run, daemon=True)
        self.process.start()
        os.close(handle)

    def ends_with(self, status):
        self.process.join(60)
        output = self._output.read_text()
        assert self.process.exitcode == status, output
        assert "Traceback" not in output and "INTERNAL" not in output, output
        return output


def driver(case, **options):
    model = "--base-url", case.model_url, "--model", MODEL
    return Command(case, "agent", "--run-id", case.start(), "--no-wait", *model, **options)


def held_driver(case, **options):
    """A driver that is waiting for the model's second turn."""
    (case.folder / "hold").touch()
    command = driver(case, **options)
    eventually(lambda: len(ledger(case.folder, "request")) == 2)
    return command


def release(case):
    (case.folder / "hold").unlink(missing_ok=True)


def finishes_well(case):
    case.finish()
    faults, left_behind = case.audit()
    assert faults == []
    return left_behind


def connected(case):
    return closing(sqlite3.connect(case.home / "realm.db", isolation_level=None))


@contextmanager
def frozen(case, command):
    try:
        with connected(case) as database:
            database.execute("BEGIN IMMEDIATE")  # So that it does not freeze with the lock.
            os.kill(command.process.pid, signal.SIGSTOP)
            os.waitpid(command.process.pid, os.WUNTRACED)
        yield
    finally:
        os.kill(command.process.pid, signal.SIGCONT)


@pytest.fixture
def case(new_case, tmp_path):
    case = new_case(tmp_path)
    yield case
    release(case)


def test_two_drivers_on_one_run_pay_once(case):
    (case.folder / "hold").touch()
    drivers = [driver(case, REALM_OPERATOR=name) for name in ("one", "two")]
    eventually(lambda: sum(event["type"] == "drive_started" for event in case.events()) == 2)
    release(case)
    for each in drivers:
        each.ends_with(3)
    Command(case, "run", "respond", case.start(), "--choice", "approve").ends_with(0)
    for each in [driver(case), driver(case)]:
        each.ends_with(0)
    assert case.audit()[0] == []
    assert len(ledger(case.folder, "request")) == sum(map(len, TURNS.values()))
    assert len(ledger(case.folder, "call")) == 6


def test_a_killed_driver_is_succeeded_without_waiting_for_its_lease(case):
    killed = held_driver(case, REALM_LEASE_SECONDS="3600")
    killed.process.kill()
    killed.ends_with(-signal.SIGKILL)
    release(case)
    driver(case).ends_with(3)
    assert finishes_well(case)["asked_again"] == 1


def test_a_driver_frozen_past_its_lease_writes_nothing(case):
    late = held_driver(case, REALM_LEASE_SECONDS="2")
    with frozen(case, late):
        release(case)
        driver(case).ends_with(3)
        before = case.events(), ledger(case.folder, "request"), ledger(case.folder, "call")
    assert "lapsed" in late.ends_with(1)
    assert (case.events(), ledger(case.folder, "request"), ledger(case.folder, "call")) == before
    finishes_well(case)


def test_abandon_stops_a_live_driver(case):
    live = held_driver(case)
    Command(case, "run", "abandon", case.start()).ends_with(0)
    assert "abandoned" in live.ends_with(1).lower()
    assert case.events()[-1]["phase"] == "abandoned"
    assert len(ledger(case.folder, "request")) == 2
    Command(case, "run", "verify", case.start()).ends_with(0)


def test_a_backup_of_a_live_run_can_be_finished_elsewhere(case):
    live = held_driver(case)
    before = case.events()
    Command(case, "db", "backup", "copy.db").ends_with(0)
    Command(case, "db", "check").ends_with(0)
    elsewhere = replace(case, home=case.folder / "elsewhere")
    Command(elsewhere, "db", "restore", "copy.db", "--latest").ends_with(0)
    assert elsewhere.events() == before
    release(case)
    live.ends_with(3)
    assert finishes_well(elsewhere)["interrupted"] == 0


def test_a_restore_leaves_a_live_driver_at_work(case):
    live = held_driver(case)
    Command(case, "db", "backup", "copy.db").ends_with(0)
    Command(case, "db", "restore", "copy.db", "--force").ends_with(0)
    release(case)
    live.ends_with(3)
    finishes_well(case)


def test_a_fence_that_is_used_again_after_a_restore_is_not_the_old_drivers(case):
    case.start()
    Command(case, "db", "backup", "copy.db").ends_with(0)
    old = held_driver(case)
    with frozen(case, old):
        with connected(case) as database:
            database.execute("DELETE FROM events WHERE seq = 1")
        Command(case, "db", "restore", "copy.db", "--force", "--latest").ends_with(0)
        new = driver(case)
        eventually(lambda: len(ledger(case.folder, "request")) == 4)
    with frozen(case, new):
        before = case.events()
        release(case)
        assert "lapsed" in old.ends_with(1)
        assert case.events() == before
    new.ends_with(3)


@pytest.mark.parametrize("room", [4_000, 100_000, 200_000])
def test_a_full_disk_stops_the_drive_and_loses_nothing(case, room):
    case.start()
    before = case.events()
    full = driver(case, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "space" in full.ends_with(1)
    assert case.events()[: len(before)] == before
    finishes_well(case)


def as_a_plain_user():
    if os.getuid() == 0:
        os.setuid(NOBODY)


def test_a_read_only_home_is_named_and_left_alone(new_case):
    # Another user cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory() as folder:
        case = new_case(Path(folder))
        run_id, before = case.start(), case.events()
        for path, mode in {folder: 0o755, case.home: 0o555, case.home / "realm.db": 0o444}.items():
            Path(path).chmod(mode)
        said = Command(case, "run", "abandon", run_id, prepare=as_a_plain_user).ends_with(1)
        assert str(case.home) in said and "writable" in said
        case.home.chmod(0o700)
        (case.home / "realm.db").chmod(0o600)
        assert case.events() == before


def overwrite_tables(case):
    path = case.home / "realm.db"
    whole = path.read_bytes()
    path.write_bytes(whole[:8192].ljust(len(whole), b"\xa5"))


def cut_short(case):
    os.truncate(case.home / "realm.db", 10_000)


def drop_a_table(case):
    with connected(case) as database:
        database.execute("DROP TABLE leases")


def from_a_newer_realm(case):
    with connected(case) as database:
        database.execute("PRAGMA user_version=9999")


@pytest.mark.parametrize(
    ("spoil", "way_out"),
    [
        (overwrite_tables, "realm db restore"),
        (cut_short, "realm db restore"),
        (drop_a_table, "realm db restore"),
        (from_a_newer_realm, "Upgrade Realm"),
    ],
)
def test_an_unusable_store_is_left_as_it_is_until_it_is_restored(case, spoil, way_out):
    run_id, before = case.start(), case.events()
    Command(case, "db", "backup", "copy.db").ends_with(0)
    spoil(case)
    spoilt = (case.home / "realm.db").read_bytes()
    for arguments in (("agent", "--run-id", run_id), ("db", "check"), ("db", "backup", "bad.db")):
        assert way_out in Command(case, *arguments).ends_with(1), arguments
    assert (case.home / "realm.db").read_bytes() == spoilt
    assert not (case.folder / "bad.db").exists()
    assert "kept as" in Command(case, "db", "restore", "copy.db", "--force").ends_with(0)
    assert case.events()[:-1] == before
