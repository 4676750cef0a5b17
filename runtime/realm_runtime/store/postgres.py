"""PostgreSQL, shared by many machines. Writers to one run take turns by an advisory lock."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.redaction import MASK
from realm_runtime.store.database import BUSY_SECONDS, Row, busy
from realm_runtime.store.migrations import MIGRATIONS, readable, statements_after, summarise_runs

_MOST_CONNECTIONS = 10
_NOW = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
# The inner query waits for the lock before the outer one reads the clock.
_LOCK_THEN_NOW = (
    f"SELECT {_NOW} FROM (SELECT pg_advisory_xact_lock(hashtextextended(?, 0)) OFFSET 0) AS locked"
)
_USUAL: dict[str, Any] = {
    "connect_timeout": BUSY_SECONDS,
    "fallback_application_name": "realm",
    # With these, a server that vanishes without a word is given up after 20 seconds.
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
# libpq gives no code for a failure to connect.
_DENIED = re.compile(
    "authentication failed|no password supplied|pg_hba|does not exist|permission denied for"
    r"|invalid \S+ value|unsupported startup parameter"
)
# A pooler may give each transaction another connection, so nothing is set for a session.
_SETTINGS = (
    f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s';"
    # Or the planner prefers reading every finished run to looking up the open ones.
    "SET LOCAL random_page_cost = 1.1;"
    # A process that freezes inside a write must not keep its lock.
    f"SET LOCAL idle_in_transaction_session_timeout = '{2 * BUSY_SECONDS}s'"
)
_OWN_TABLES = (
    "CREATE TABLE IF NOT EXISTS realm_version (version INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS workflows (id TEXT PRIMARY KEY, text TEXT NOT NULL)",
)

# The pool reports each failed attempt to reconnect. Callers get one error instead.
logging.getLogger("psycopg").setLevel(logging.CRITICAL)


class _Current(threading.local):
    connection: psycopg.Connection[Row] | None = None
    now: int | None = None


class Postgres:
    def __init__(self, url: str) -> None:
        settings = _USUAL | _parts_of(url)
        settings.update(autocommit=True, client_encoding="UTF8", prepare_threshold=None)
        self._password = str(settings.get("password") or "")
        self._current = _Current()
        # Connected to directly first, as the pool would hide why it cannot connect.
        with self._explained(), psycopg.connect(**settings) as first:
            _require_unicode(first)
            self._current.connection = first
            with first.transaction():
                self._migrate()
            self._current.connection = None
        self._pool = ConnectionPool(
            kwargs=settings,
            min_size=1,
            max_size=_MOST_CONNECTIONS,
            timeout=BUSY_SECONDS,
            # Gives up its ever longer waits, so that the next caller tries again at once.
            reconnect_timeout=BUSY_SECONDS,
            open=True,
        )

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        if self._current.connection is None:
            with self.transaction(lock=None):
                return self.query(sql, parameters)
        with self._explained():
            cursor = self._current.connection.execute(sql.replace("?", "%s"), parameters)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[None]:
        current = self._current
        with self._explained():
            current.connection = connection = self._begun(read_only=lock is None)
        try:
            if lock is not None:
                [(current.now,)] = self.query(_LOCK_THEN_NOW, [ascii(lock)])
            yield
            with self._explained(in_doubt=lock is not None):
                connection.execute("COMMIT")
        except RealmError as error:
            if error.code == Code.ENGINE_STORE_UNAVAILABLE:
                connection.close()  # It may lead to a server that is no longer the primary.
            raise
        finally:
            current.connection = current.now = None
            self._pool.putconn(connection)  # It rolls back what was not committed.

    def hold(self, lock: str, *, shared: bool) -> None:
        take = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self.query(f"SELECT {take}(hashtextextended(?, 0))", [ascii(lock)])

    def now(self) -> int:
        now: int = self._current.now or self.query(f"SELECT {_NOW}")[0][0]
        return now

    def damage(self) -> list[str]:
        """The server looks after its own files."""
        return []

    def close(self) -> None:
        self._pool.close()

    def _migrate(self) -> None:
        """Many processes may start at once, so one migrates while the rest wait."""
        self.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self.query("SET LOCAL idle_in_transaction_session_timeout = '30s'")
        self.query("SELECT pg_advisory_xact_lock(hashtextextended('realm migrations', 0))")
        exists = self.query("SELECT to_regclass('realm_version')")[0][0]
        rows = self.query("SELECT version FROM realm_version") if exists else []
        if (version := readable(rows[0][0] if rows else 0, "in PostgreSQL")) == len(MIGRATIONS):
            return
        for statement in (*_OWN_TABLES, *statements_after(version), "DELETE FROM realm_version"):
            # Ids are compared byte by byte, whatever the database's locale.
            self.query(statement.replace(" TEXT", ' TEXT COLLATE "C"'))
        summarise_runs(self, version)
        self.query("INSERT INTO realm_version VALUES (?)", [len(MIGRATIONS)])

    def _begun(self, read_only: bool) -> psycopg.Connection[Row]:
        """Connections that died with a restart of the server are passed over."""
        begin = "BEGIN ISOLATION LEVEL " + (
            "REPEATABLE READ READ ONLY" if read_only else "READ COMMITTED"
        )
        while True:
            connection = self._pool.getconn()
            try:
                connection.execute(f"{begin}; {_SETTINGS}")
            except psycopg.OperationalError:
                connection.close()
                self._pool.putconn(connection)
            else:
                return connection

    @contextmanager
    def _explained(self, in_doubt: bool = False) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise busy() from None
        except psycopg.Error as error:
            why = str(error).replace(self._password, MASK) if self._password else str(error)
            raise RealmError(_fault(error, " ".join(why.split()), in_doubt)) from None


def _fault(error: psycopg.Error, why: str, in_doubt: bool) -> Diagnostic:
    lost = psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout
    # A former primary is read-only after a failover.
    if isinstance(error, lost | psycopg.errors.ReadOnlySqlTransaction) and not _DENIED.search(why):
        return Diagnostic(
            Code.ENGINE_STORE_UNAVAILABLE,
            f"The database is not available: {why}",
            "The write may have been stored. Look at the run before you retry."
            if in_doubt
            else "Check REALM_DATABASE_URL and the server, then retry.",
            details={"retryable": True, "in_doubt": in_doubt},
        )
    hint = "Check REALM_DATABASE_URL, and the rights of its user."
    if "startup parameter" in why:
        hint = "A pooler takes no 'options' in the URL. Use ALTER ROLE … SET search_path instead."
    return Diagnostic(Code.ENGINE_STORE_FAILED, f"The database refused: {why}", hint)


def _parts_of(url: str) -> dict[str, Any]:
    """A faulty URL is never quoted, as its password may have landed in any of its parts."""
    try:
        parts = conninfo_to_dict(url.strip())
        host, port, name = (str(parts.get(part, "")) for part in ("host", "port", "dbname"))
        for each in host.split(","):
            if not each.startswith("/"):
                each.encode("idna")
        if "@" not in host + name and re.fullmatch(r"[0-9,]*", port):
            return parts
    except (psycopg.Error, UnicodeError):
        pass
    message = "REALM_DATABASE_URL is not a PostgreSQL address."
    hint = (
        "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
        "In the password, write @ as %40, / as %2F, % as %25 and a space as %20."
    )
    raise RealmError(Diagnostic(Code.VALIDATION_SETTING_INVALID, message, hint))


def _require_unicode(connection: psycopg.Connection[Row]) -> None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        message = f"The database's encoding is {encoding}, which cannot hold every text."
        hint = "Create it with: createdb --encoding UTF8 --template template0 NAME"
        raise RealmError(Diagnostic(Code.ENGINE_STORE_FAILED, message, hint))
