import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import realm
from realm_grammar.limits import MIB
from realm_runtime.store.sqlite import Sqlite


def write(database, count):
    for _ in range(count):
        with database.transaction("w"):
            database.query("INSERT INTO filler VALUES (zeroblob(?))", [MIB // 4])


@pytest.fixture
def database(tmp_path):
    """Reached by a link, as SQLite keeps its log beside the real file."""
    (tmp_path / "real.db").touch()
    (tmp_path / "realm.db").symlink_to("real.db")
    with closing(Sqlite(tmp_path / "realm.db")) as opened:
        opened.query("CREATE TABLE filler (bytes BLOB)")
        yield opened


def test_a_commit_is_flushed_to_the_medium(database):
    assert database.query("PRAGMA fullfsync") == [(1,)]
    assert database.query("PRAGMA synchronous") == [(2,)]


def test_checkpoints_keep_the_log_short_and_exclude_writers(database, tmp_path, monkeypatch):
    connect, could_write = sqlite3.connect, []

    def try_writing(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(database.path, timeout=0)) as rival:
                could_write.append(False)
                rival.execute("BEGIN IMMEDIATE")  # Its error ends this callback.
                could_write[-1] = True

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_writing)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    write(database, 60)
    assert could_write == [False] * 3
    assert database.query("PRAGMA wal_autocheckpoint") == [(0,)]
    assert (tmp_path / "real.db-wal").stat().st_size < 5 * MIB


def test_writers_and_a_reader_lose_nothing_over_many_checkpoints(database, tmp_path):
    def writer(_):
        with closing(Sqlite(database.path)) as own:
            write(own, 20)

    with ThreadPoolExecutor(3) as pool:
        with database.transaction(None):
            database.query("SELECT count(*) FROM filler")
            writer(None)
        list(pool.map(writer, range(3)))
    write(database, 1)
    assert (database.query("SELECT count(*) FROM filler"), database.damage()) == ([(81,)], [])
    assert (tmp_path / "real.db-wal").stat().st_size < 5 * MIB


def test_an_sqlite_without_returning_is_refused_before_anything_is_made(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(realm.RealmError, match=r"SQLite 3\.34\.1.*needs 3\.35") as raised:
        realm.Realm(home, environ={})
    assert (raised.value.code, home.exists()) == ("ENGINE_STORE_FAILED", False)
