"""Run logs and the plans that they are pinned to, in any `Database`."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import well_formed
from realm_runtime.codes import Code
from realm_runtime.interpreter.idempotency import KeyOwner
from realm_runtime.search import terms_of
from realm_runtime.store.chain import hash_of
from realm_runtime.store.database import Database, Row

_ALL = 2**61
RUNS_AT_ONCE = 200
_EVENTS_AT_ONCE = 500
_ID_LENGTH = 36
_ID_CHARACTERS = frozenset("0123456789abcdef-")


class Summary(NamedTuple):
    """A row of `runs`."""

    run_id: str
    workflow_id: str
    plan_digest: str
    phase: str
    created_at: int
    updated_at: int
    settled_steps: int
    total_steps: int
    open_gate: str
    """The step of the oldest open gate."""
    unfinished: int
    """1 while the run is open or owes finalizers."""
    head_seq: int
    head_hash: str
    is_eval: int = 0


_COLUMNS = ", ".join(Summary._fields)


class Logs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, summary: Summary, plan_text: str, texts: Sequence[str]) -> None:
        self.keep_plan(summary.plan_digest, plan_text)
        marks = ", ".join("?" * len(summary))
        self._database.query(f"INSERT INTO runs ({_COLUMNS}) VALUES ({marks})", summary)
        self._insert(summary.run_id, 0, texts)

    def keep_plan(self, digest: str, text: str) -> None:
        # Or a purge of the plan's last run could delete it before the new run is committed.
        self._database.hold(digest, shared=True)
        sql = "INSERT INTO plans VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._database.query(sql, (digest, text))

    def append(self, summary: Summary, texts: Sequence[str], expected_seq: int) -> None:
        """Add events after the one numbered `expected_seq`, which must be the last."""
        moved = self._database.query(
            "UPDATE runs SET updated_at = ?, settled_steps = ?, open_gate = ?, head_seq = ?,"
            " head_hash = ? WHERE run_id = ? AND head_seq = ? RETURNING phase, unfinished",
            (
                *(summary.updated_at, summary.settled_steps, summary.open_gate),
                *(summary.head_seq, summary.head_hash, summary.run_id, expected_seq),
            ),
        )
        if not moved:
            raise RealmError(
                Diagnostic(
                    Code.STATE_SNAPSHOT_MISMATCH,
                    f"Run '{summary.run_id}' changed while this write was being made.",
                    "Nothing was written. Try again.",
                )
            )
        # Setting these to what they are would still rewrite a page of each one's index.
        if tuple(moved[0]) != (indexed := (summary.phase, summary.unfinished)):
            sql = "UPDATE runs SET phase = ?, unfinished = ? WHERE run_id = ?"
            self._database.query(sql, (*indexed, summary.run_id))
        self._insert(summary.run_id, expected_seq + 1, texts)

    def _insert(self, run_id: str, first_seq: int, texts: Sequence[str]) -> None:
        for seq, text in enumerate(texts, first_seq):
            self._database.query("INSERT INTO events VALUES (?, ?, ?)", (run_id, seq, text))

    def delete(self, run_id: str) -> None:
        """The hash of its key stays, so that the same start does not act again."""
        summary = self.summary(run_id)
        sql = "UPDATE idempotency_keys SET created_at = ?, phase = ? WHERE run_id = ?"
        self._database.query(sql, (summary.created_at, summary.phase, run_id))
        for table in ("events", "leases", "outbox", "waits", "labels", "runs"):
            self._database.query(f"DELETE FROM {table} WHERE run_id = ?", (run_id,))
        self._database.hold(summary.plan_digest, shared=False)
        self._database.query(
            "DELETE FROM plans WHERE digest = ?"
            " AND NOT EXISTS (SELECT 1 FROM runs WHERE plan_digest = plans.digest)",
            (summary.plan_digest,),
        )

    def summary(self, run_id: str) -> Summary:
        sql = f"SELECT {_COLUMNS} FROM runs WHERE run_id = ?"
        rows = self._database.query(sql, (storable(run_id),))
        if not rows:
            raise no_such_run(run_id)
        return Summary(*rows[0])

    def events(self, run_id: str, after: int = -1) -> Iterator[str]:
        """A few at a time, as a log may be as large as the state that is made of it."""
        sql = "SELECT seq, text FROM events WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?"
        while True:
            rows = self._database.query(sql, (run_id, after, _EVENTS_AT_ONCE))
            yield from (text for _, text in rows)
            if len(rows) < _EVENTS_AT_ONCE:
                return
            after = rows[-1][0]

    def events_of_type(self, name: str, since: int, run_ids: Sequence[str] | None) -> Iterator[Row]:
        """The run's id, its workflow's and the text, in the runs that have changed since then."""
        if run_ids is None:
            sql = "SELECT run_id FROM runs WHERE updated_at >= ?"
            run_ids = [run_id for (run_id,) in self._database.query(sql, (since,))]
        for at in range(0, len(run_ids), RUNS_AT_ONCE):
            some = run_ids[at : at + RUNS_AT_ONCE]
            yield from self._database.query(
                "SELECT run_id, workflow_id, text FROM runs JOIN events USING (run_id)"
                f" WHERE run_id IN ({', '.join('?' * len(some))}) AND substr(text, 1, 200) LIKE ?",
                (*some, f'%"type":"{name}"%'),
            )

    def last_reuse_of(self, run: Summary) -> str | None:
        rows = self._database.query(
            "SELECT run_id, text FROM runs JOIN events USING (run_id) WHERE workflow_id = ?"
            " AND created_at >= ? AND seq = 0 AND text LIKE ? ORDER BY created_at DESC",
            (run.workflow_id, run.created_at, f'%"reuses":"{run.run_id}"%'),
        )
        return next(
            (row[0] for row in rows if json.loads(row[1]).get("reuses") == run.run_id), None
        )

    def has_event(self, run_id: str, seq: int, event_hash: str) -> bool:
        sql = "SELECT text FROM events WHERE run_id = ? AND seq = ?"
        return any(
            hash_of(row[0]) == event_hash for row in self._database.query(sql, (run_id, seq))
        )

    def plan_text(self, digest: str) -> str:
        rows = self._database.query("SELECT text FROM plans WHERE digest = ?", (digest,))
        return rows[0][0] if rows else ""

    def key_owner(self, workflow_id: str, key: str) -> KeyOwner | None:
        rows = self._database.query(
            "SELECT kept.run_id, COALESCE(runs.created_at, kept.created_at),"
            " COALESCE(runs.phase, kept.phase), runs.run_id IS NULL"
            " FROM idempotency_keys AS kept LEFT JOIN runs ON runs.run_id = kept.run_id"
            " WHERE kept.workflow_id = ? AND key_hash = ?",
            (storable(workflow_id), hash_of(key)),
        )
        return KeyOwner(*rows[0]) if rows else None

    def give_key(self, workflow_id: str, key: str, run_id: str) -> None:
        self._database.query(
            "INSERT INTO idempotency_keys (workflow_id, key_hash, run_id) VALUES (?, ?, ?)"
            " ON CONFLICT (workflow_id, key_hash) DO UPDATE SET run_id = excluded.run_id",
            (workflow_id, hash_of(key), run_id),
        )

    def forget_key(self, run_id: str) -> None:
        self._database.query("DELETE FROM idempotency_keys WHERE run_id = ?", (run_id,))

    def ids_starting(self, prefix: str) -> list[str]:
        start = prefix.strip().lower()
        if not start or not _ID_CHARACTERS.issuperset(start):
            return []
        if len(start) == _ID_LENGTH:
            return [start]  # Whoever uses it learns whether it exists.
        sql = "SELECT run_id FROM runs WHERE run_id >= ? AND run_id < ? ORDER BY run_id LIMIT 100"
        return [row[0] for row in self._database.query(sql, (start, start + "g"))]

    def first_event(self, run_id: str) -> str:
        rows = self._database.query(
            "SELECT text FROM events WHERE run_id = ? AND seq = 0", (run_id,)
        )
        return rows[0][0] if rows else ""

    def workflows(self) -> list[Row]:
        """Of each workflow that has runs: its id, their number, and the newest one and its plan."""
        runs = "FROM runs WHERE is_eval = 0"
        newest = f"{runs} AND workflow_id = used.workflow_id ORDER BY created_at DESC, run_id"
        return self._database.query(
            f"SELECT workflow_id, total, (SELECT run_id {newest} LIMIT 1),"
            f" (SELECT plan_digest {newest} LIMIT 1)"
            f" FROM (SELECT workflow_id, COUNT(*) AS total {runs} GROUP BY workflow_id) AS used"
        )

    def open_starts(self, digest: str) -> list[str]:
        """Give the first event of each unfinished run of this plan, newest first."""
        sql = (
            "SELECT text FROM runs JOIN events USING (run_id)"
            " WHERE plan_digest = ? AND unfinished = 1 AND seq = 0 ORDER BY created_at DESC"
        )
        return [text for (text,) in self._database.query(sql, (digest,))]

    def open_plans(self) -> list[str]:
        sql = (
            "SELECT plan_digest FROM runs WHERE unfinished = 1 AND is_eval = 0"
            " GROUP BY plan_digest ORDER BY MAX(created_at) DESC"
        )
        return [digest for (digest,) in self._database.query(sql)]

    def latest(
        self,
        *,
        workflow_id: str | Sequence[str] | None = None,
        phases: Sequence[str] = (),
        unfinished: bool = False,
        limit: int | None = None,
        offset: int = 0,
        since: int = 0,
        with_evals: bool = True,
        over_mcp: bool = False,
        find: str = "",
    ) -> list[Summary]:
        """Runs, latest change first. `over_mcp` leaves out most that began in another way."""
        tests = ["unfinished = 1" if unfinished else "1 = 1"]
        parameters: list[object] = []
        if not with_evals:
            tests.append("is_eval = 0")
        if since:
            tests.append("updated_at >= ?")
            parameters.append(since)
        if over_mcp:
            first = "SELECT 1 FROM events WHERE events.run_id = runs.run_id AND seq = 0"
            tests.append(f"EXISTS ({first} AND (text LIKE ? OR text LIKE ?))")
            parameters += ('%"server":%', '%"channel":"mcp%')
        for term in terms_of(find):
            label = "SELECT 1 FROM labels WHERE labels.run_id = runs.run_id AND words LIKE ?"
            tests.append(f"(run_id LIKE ? OR EXISTS ({label}))")
            parameters += (f"{term.id_start}%" if term.id_start else "", f"%{term.text}%")
        if workflow_id is not None:
            ids = [workflow_id] if isinstance(workflow_id, str) else workflow_id
            tests.append(f"workflow_id IN ({', '.join('?' * len(ids)) or 'NULL'})")
            parameters.extend(map(storable, ids))
        if phases:
            tests.append(f"phase IN ({', '.join('?' * len(phases))})")
            parameters.extend(map(storable, phases))
        rows = self._database.query(
            f"SELECT {_COLUMNS} FROM runs WHERE {' AND '.join(tests)}"
            " ORDER BY updated_at DESC, run_id LIMIT ? OFFSET ?",
            (*parameters, _ALL if limit is None else min(limit, _ALL), min(offset, _ALL)),
        )
        return [Summary(*row) for row in rows]


def storable(name: str) -> str:
    """No database takes a lone surrogate, and PostgreSQL takes no NUL."""
    return well_formed(name).replace("\0", "\N{REPLACEMENT CHARACTER}")


def no_such_run(run_id: str) -> RealmError:
    return RealmError(
        Diagnostic(
            Code.STATE_RUN_NOT_FOUND,
            f"Run not found: '{run_id[:200]}'.",
            "Check that REALM_HOME is as where it began. See the stored runs with: realm run list",
        )
    )
