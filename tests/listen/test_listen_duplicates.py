"""A delivery starts one run, however often it is sent."""

import hmac
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.cli import eventually
from support.webhooks import OPEN, listening, write_workflow

SECRET = "made-up-hook-secret"
ENV = {"HOOK_SECRET": SECRET}


def trigger(mode, **keys):
    auth = {"mode": mode, "secret_from": "HOOK_SECRET"}
    return {"auth": auth, "params_map": {"all": "body"}, **keys}


def delivery(mode, id_, **fields):
    """The body and the headers."""
    if mode == "github":
        body = json.dumps(fields).encode()
        mac = hmac.digest(SECRET.encode(), body, "sha256").hex()
        return body, {"X-Hub-Signature-256": f"sha256={mac}", "X-GitHub-Delivery": id_}
    body, now = json.dumps({"id": id_, **fields}).encode(), int(time.time())
    mac = hmac.digest(SECRET.encode(), f"{now}.".encode() + body, "sha256").hex()
    return body, {"Stripe-Signature": f"t={now},v1={mac}"}


@pytest.mark.parametrize("mode", ["github", "stripe"])
def test_a_known_senders_delivery_starts_one_run_by_default(cli, store, mode):
    write_workflow(cli.folder, "once", trigger(mode))
    write_workflow(cli.folder, "always", trigger(mode, dedup=False))
    with listening(cli, env=ENV) as server, ThreadPoolExecutor(8) as pool:
        sent = [delivery(mode, "d-1", pending_webhooks=n) for n in range(8)]
        replies = list(pool.map(lambda each: server.post("/once", *each), sent))
        assert sorted(status for status, _ in replies) == [200] * 7 + [202]
        server.start("/once", *delivery(mode, "d-2", pending_webhooks=0))
        assert server.post("/once", *delivery(mode, ""))[0] == 400
        for _ in range(2):
            server.start("/always", *delivery(mode, "d-1"))
    assert [len(store.runs(workflow_id=name)) for name in ("once", "always")] == [2, 2]


@pytest.mark.parametrize("is_purged", [False, True])
def test_an_id_holds_for_good_or_for_its_stated_time(cli, store, home, is_purged):
    write_workflow(cli.folder, "kept", OPEN | {"dedup": {"id_from": "body.id"}})
    write_workflow(cli.folder, "brief", OPEN | {"dedup": {"id_from": "body.id", "ttl_minutes": 60}})

    def after(minutes):
        with closing(sqlite3.connect(home / "realm.db", isolation_level=None)) as database:
            for table in ("runs", "idempotency_keys"):
                database.execute(f"UPDATE {table} SET created_at = created_at - {minutes * 60_000}")
        return [server.post(path, {"id": 1})[1]["status"] for path in ("/kept", "/brief")]

    with listening(cli) as server:
        run_ids = [server.start(path, {"id": 1}) for path in ("/kept", "/brief")]
        eventually(lambda: len([run for run in store.runs() if run.run_phase == "completed"]) == 2)
        for run_id in run_ids if is_purged else ():
            store.purge(run_id)
        assert after(58) == ["deduplicated", "deduplicated"]
        assert after(2) == ["deduplicated", "accepted"]
        assert after(0) == ["deduplicated", "deduplicated"]


def test_two_projects_each_take_an_event_once_if_names_tell_them_apart(cli):
    for name in ("acme", "globex", "nameless"):
        (cli.folder / name).mkdir()
        named = f"name: {name}" * (name != "nameless")
        (cli.folder / name / "realm.yaml").write_text(f"version: 1\n{named}")
        write_workflow(cli.folder / name, "hook", OPEN | {"dedup": {"id_from": "body.id"}})
    with listening(cli, "acme") as server:
        theirs = server.start("/hook", {"id": 1})
    with listening(cli, "globex") as server:
        ours = server.start("/hook", {"id": 1})
        assert server.post("/hook", {"id": 1})[1] == {"status": "deduplicated", "run_id": ours}
    with listening(cli, "acme") as server:
        assert server.post("/hook", {"id": 1})[1] == {"status": "deduplicated", "run_id": theirs}
    with listening(cli, "nameless") as server:
        status, reply = server.post("/hook", {"id": 1})
    assert (status, "acme" in reply["error"], "acme" in server.log) == (409, False, True)
    assert ours != theirs
