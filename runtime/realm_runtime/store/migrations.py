"""Defines the store's tables. A released migration never changes, so add a new one at the end."""

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.store.database import Database
from realm_runtime.store.runs import Runs

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE plans (digest TEXT PRIMARY KEY, text TEXT NOT NULL)",
        # A summary of each log, for listing, and the head that vouches for its last event.
        """CREATE TABLE runs (
            run_id TEXT PRIMARY KEY,
            workflow_id TEXT NOT NULL,
            plan_digest TEXT NOT NULL,
            phase TEXT NOT NULL,
            created_at BIGINT NOT NULL,
            updated_at BIGINT NOT NULL,
            settled_steps INTEGER NOT NULL,
            total_steps INTEGER NOT NULL,
            open_gate TEXT NOT NULL,
            unfinished INTEGER NOT NULL,
            head_seq INTEGER NOT NULL,
            head_hash TEXT NOT NULL
        )""",
        "CREATE INDEX runs_by_change ON runs (updated_at)",
        "CREATE INDEX runs_by_workflow ON runs (workflow_id, created_at)",
        "CREATE INDEX runs_by_phase ON runs (phase)",
        "CREATE INDEX runs_unfinished ON runs (run_id) WHERE unfinished = 1",
        """CREATE TABLE events (
            run_id TEXT NOT NULL,
            seq INTEGER NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (run_id, seq)
        )""",
        """CREATE TABLE idempotency_keys (
            workflow_id TEXT NOT NULL,
            key_hash TEXT NOT NULL,
            run_id TEXT NOT NULL,
            PRIMARY KEY (workflow_id, key_hash)
        )""",
        "CREATE INDEX keys_by_run ON idempotency_keys (run_id)",
        "CREATE INDEX runs_by_plan ON runs (plan_digest)",
        """CREATE TABLE leases (
            run_id TEXT NOT NULL,
            fence INTEGER NOT NULL,
            process TEXT NOT NULL,
            expires_at BIGINT NOT NULL,
            PRIMARY KEY (run_id, fence)
        )""",
    ),
    (
        """CREATE TABLE outbox (
            run_id TEXT PRIMARY KEY,
            queue TEXT NOT NULL,
            seen_seq INTEGER NOT NULL,
            wake_at BIGINT
        )""",
    ),
    (
        "ALTER TABLE outbox ADD COLUMN watched INTEGER NOT NULL DEFAULT 1",
        "CREATE INDEX outbox_watched ON outbox (run_id) WHERE watched = 1",
    ),
    ("ALTER TABLE runs ADD COLUMN is_eval INTEGER NOT NULL DEFAULT 0",),
    (
        # These are set once a key's run is gone.
        "ALTER TABLE idempotency_keys ADD COLUMN created_at BIGINT",
        "ALTER TABLE idempotency_keys ADD COLUMN phase TEXT",
    ),
    (),  # No table changes. See `summarise_runs`.
    (
        """CREATE TABLE IF NOT EXISTS taken_keys (
            workflow_id TEXT NOT NULL,
            project TEXT NOT NULL,
            environment TEXT NOT NULL,
            step TEXT NOT NULL,
            key_hash TEXT NOT NULL,
            run_id TEXT NOT NULL,
            PRIMARY KEY (workflow_id, project, environment, step, key_hash)
        )""",
        """CREATE TABLE IF NOT EXISTS last_runs (
            workflow_id TEXT NOT NULL,
            project TEXT NOT NULL,
            environment TEXT NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (workflow_id, project, environment)
        )""",
    ),
    (
        # Once an event is taken or dropped, its `text` is the taker's id or is empty.
        """CREATE TABLE IF NOT EXISTS inbox (
            event_id TEXT PRIMARY KEY,
            project TEXT NOT NULL,
            address TEXT NOT NULL,
            delivery TEXT,
            arrived_at BIGINT NOT NULL,
            report_at BIGINT,
            text TEXT NOT NULL
        )""",
        "CREATE INDEX IF NOT EXISTS inbox_kept ON inbox (address) WHERE report_at IS NOT NULL",
        "CREATE INDEX IF NOT EXISTS inbox_by_delivery ON inbox (delivery)",
        "CREATE INDEX IF NOT EXISTS inbox_by_report ON inbox (project, report_at)",
        """CREATE TABLE IF NOT EXISTS waits (
            run_id TEXT NOT NULL,
            work TEXT NOT NULL,
            address TEXT NOT NULL,
            state TEXT NOT NULL,
            PRIMARY KEY (run_id, work)
        )""",
        "CREATE INDEX IF NOT EXISTS waits_by_address ON waits (address)",
        "CREATE INDEX IF NOT EXISTS waits_with_news ON waits (run_id) WHERE state = 'news'",
        """CREATE TABLE IF NOT EXISTS notices (
            notice_id TEXT NOT NULL,
            target TEXT NOT NULL,
            project TEXT NOT NULL,
            due_at BIGINT NOT NULL,
            tries INTEGER NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (project, target, notice_id)
        )""",
        "CREATE INDEX IF NOT EXISTS notices_due ON notices (project, due_at)",
        """CREATE TABLE IF NOT EXISTS schedules (
            schedule_id TEXT PRIMARY KEY,
            line TEXT NOT NULL,
            last_tick BIGINT NOT NULL
        )""",
        "CREATE INDEX IF NOT EXISTS outbox_by_time ON outbox (wake_at)",
        "CREATE INDEX IF NOT EXISTS outbox_unowned ON outbox (run_id) WHERE queue = 'nobody'",
        "UPDATE outbox SET watched = 1"
        " WHERE run_id IN (SELECT run_id FROM runs WHERE unfinished = 1)",
    ),
    (
        """CREATE TABLE IF NOT EXISTS labels (
            run_id TEXT PRIMARY KEY,
            run_key TEXT NOT NULL,
            params TEXT NOT NULL,
            outputs TEXT NOT NULL,
            words TEXT NOT NULL
        )""",
    ),
)
_FIRST_WITH_LABELS = 9


def summarise_runs(database: Database, version: int) -> None:
    """Gives the runs of an earlier release their labels, and counts their steps as today's.

    It reads them with today's code, so it comes after every statement. A damaged run is left.
    """
    if version >= _FIRST_WITH_LABELS:
        return
    runs = Runs(database)
    for (run_id,) in database.query("SELECT run_id FROM runs"):
        try:
            run = runs.load(run_id).run
        except RealmError as error:
            if error.code != Code.STATE_RUN_UNREADABLE:
                raise
        else:
            runs.labels.write(run)
            sql = "UPDATE runs SET settled_steps = ?, total_steps = ? WHERE run_id = ?"
            database.query(sql, (run.steps_reached, run.plan.size, run_id))


def readable(version: int, store_name: str) -> int:
    """Returns the store's version, or raises RealmError if a newer Realm wrote it."""
    if version > len(MIGRATIONS):
        raise RealmError(
            Diagnostic(
                Code.ENGINE_STORE_TOO_NEW,
                f"The store {store_name} was written by a newer Realm "
                f"(its format is {version}; this version reads up to {len(MIGRATIONS)}).",
                "Upgrade Realm. The store was left as it is.",
            )
        )
    return version


def statements_after(version: int) -> list[str]:
    return [statement for migration in MIGRATIONS[version:] for statement in migration]
