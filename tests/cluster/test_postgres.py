"""PostgreSQL as a user meets it: commands, replicas, moving in, and its faults."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx2
import psycopg
import pytest

import realm
from realm.cli.app import app_for
from realm_runtime.drive.runtime import Runtime
from realm_runtime.engine.operations import submit
from realm_runtime.projects import Projects
from realm_runtime.store.migrations import MIGRATIONS
from support.assistant import connected, serving, step
from support.cli import eventually
from support.cluster import PASSWORD, sql
from support.gated_runs import browsing, gate_answer, waiting_run
from support.workflows import ACTOR, agent, auto, compiled, start, write_script, write_workflow

GATE = auto(trust="human_confirmed", gate={"message": "Go on?"})


def refusal(url):
    with pytest.raises(realm.RealmError) as raised:
        realm.Realm(environ={"REALM_DATABASE_URL": url})
    return raised.value.diagnostic


def test_many_processes_migrate_at_once(cli, url):
    with psycopg.connect(url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(hashtextextended('realm migrations', 0))")
        commands = [cli.fork("run", "list") for _ in range(4)]
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        eventually(lambda: holder.execute(waiting).fetchone() == (4,))
    assert [each.communicate() for each in commands] == [("No runs found.\n", "")] * 4
    assert sql(url, "SELECT version FROM realm_version") == [(len(MIGRATIONS),)]
    sql(url, "UPDATE realm_version SET version = 999")
    assert refusal(url).code == "ENGINE_STORE_TOO_NEW"


def test_the_commands_work_and_leave_nothing_in_the_home(cli, url, home, monkeypatch, capsys):
    def command(*words, status=0):
        """In this process, as there are many."""
        assert (app_for()(list(map(str, words)), standalone_mode=False) or 0) == status
        return capsys.readouterr().out.strip()

    monkeypatch.setattr(os, "environ", cli.env)
    monkeypatch.chdir(cli.folder)
    path = write_workflow(cli.folder, {"a": agent(), "ask": GATE | {"depends_on": ["a"]}})
    script = write_script(cli.folder, {"a": [{"answer": {"n": 1}}]})
    command("workflow", "register", path)
    assert "sample" in command("workflow", "list")
    first, second = (command("run", "start", "sample") for _ in range(2))
    cli("agent", "--run-id", first[:13], "--script", script, "--no-wait", status=3)
    command("run", "respond", first, "--choice", "approve")
    command("run", "abandon", second)
    command("run", "dismiss", second)
    assert second not in command("run", "list", "--find", f"SAMPLE {first[:8]}") != "No runs found."
    command("run", "resume", second, "--from", "a")
    assert first in command("run", "list", "--status", "completed")
    assert second in command("run", "list", "--stuck", "--older-than", "0s")
    assert "completed" in command("run", "inspect", first)
    assert "No answer was refused" in command("run", "attempts", first)
    assert "DIFFERS" in command("run", "diff", first, second)
    assert "2 runs: ok" in command("db", "check")
    command("run", "advance", first)
    command("run", "reclaim", "--all", "--force")
    command("run", "drain", "--all", "--expired", "--force")
    command("run", "export", first, "--out", "run.json")
    command("run", "verify", first)
    command("run", "cleanup", "--older-than", "0s")
    command("run", "purge", "--older-than", "0s", "--force")
    command("workflow", "prune", "--older-than", "1d")
    command("workflow", "remove", "sample")
    assert "pg_dump" in cli("db", "backup", "file", status=2).stderr
    for table in ("runs", "events", "plans", "workflows"):
        assert sql(url, f"SELECT * FROM {table}") == []
    assert not home.exists()


def test_two_replicas_share_runs_and_outlive_an_outage(cli, url, postgres):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        urls = [stack.enter_context(serving(cli, "serve", "--dev")) for _ in range(2)]
        replicas = [stack.enter_context(connected(each)) for each in urls]
        for _ in range(5):
            run_id = replicas[0]("create_workflow", steps=[step("a"), step("b")])["run_id"]
            races = [pool.submit(r.answer, run_id, "a", {"by": n}) for n, r in enumerate(replicas)]
            assert sorted(race.result()["status"] for race in races) == ["blocked", "ok"]
        with postgres.stopped():
            during = pool.submit(replicas[1].answer, run_id, "b", {})
            [fault] = cli.json("run", "list", status=1)["diagnostics"]
            assert "retryable" in json.dumps(fault)
            assert fault["code"] == during.result()["error_code"] == "ENGINE_STORE_UNAVAILABLE"
        assert replicas[1].answer(run_id, "b", {})["run_phase"] == "completed"
        assert replicas[0]("get_run_state", run_id=run_id)["run_phase"] == "completed"


def test_the_pages_show_a_run_and_take_its_gates_answer(cli, url):
    with realm.Realm(environ=cli.env) as store, browsing(cli) as link:
        run_id = waiting_run(store, cli.folder)
        gate_id = store.inspect(run_id)["pending_gates"][0]["gate_id"]
        for page in (
            link(),
            link("waiting"),
            link("workflows"),
            link(more="&workflow=AMP&attention=1"),
        ):
            assert run_id in httpx2.get(page).text
        assert "The record verifies" in httpx2.get(link(f"runs/{run_id}")).text
        httpx2.post(link(f"runs/{run_id}/gates/{gate_id}"), data={"choice": "approve"})
        eventually(lambda: store.state(run_id).phase == "completed")
        assert gate_answer(store, run_id)["driven_by"]["channel"] == "web"


def test_a_listener_without_temporal_drives_its_runs_and_expires_their_gates(cli, url):
    expiry = {"timeout_seconds": 1, "on_expiry": "settle_default", "default_choice": "reject"}
    steps = {"ask": GATE | {"gate": expiry}, "after": auto("ask")}
    write_workflow(cli.folder, steps, trigger={"type": "webhook", "auth": {"mode": "none"}})
    with serving(cli, "listen") as address:
        assert httpx2.post(f"{address}/sample", json={}, trust_env=False).status_code == 202
        eventually(lambda: sql(url, "SELECT unfinished FROM runs") == [(0,)])
    assert sql(url, "SELECT phase FROM runs") == [("aborted",)]


@pytest.mark.parametrize("went_through", [True, False])
def test_a_commit_whose_reply_is_lost_is_looked_up(url, tmp_path, monkeypatch, went_through):
    execute = psycopg.Connection.execute

    def lose_the_connection(connection, query, *arguments):
        if (
            query == "COMMIT"
            and execute(connection, "SELECT txid_current_if_assigned()").fetchone()[0]
        ):
            monkeypatch.undo()
            execute(connection, "COMMIT" if went_through else "SELECT 1")
            execute(connection, "SELECT pg_terminate_backend(pg_backend_pid())")
        return execute(connection, query, *arguments)

    with closing(Runtime(Projects({"REALM_DATABASE_URL": url}))) as engine:
        run_id = start(engine, compiled(tmp_path, {"a": agent()}))
        monkeypatch.setattr(psycopg.Connection, "execute", lose_the_connection)
        if not went_through:
            with pytest.raises(realm.RealmError) as raised:
                submit(engine, run_id, ACTOR, "a", {})
            assert raised.value.diagnostic.details == {"retryable": True}
        submit(engine, run_id, ACTOR, "a", {})
        assert psycopg.Connection.execute is execute
        assert [run.phase for run in engine.runs()] == ["completed"]


def test_a_copied_store_verifies_and_goes_on(cli, url, store, home):
    workflow = compiled(cli.folder, {"a": agent(), "b": agent("a")})
    store.register(workflow)
    same, ahead, forked = (store.start(workflow, idempotency_key=key).run_id for key in "xyz")
    assert "Copied 3 runs and 1 workflow." in cli("db", "copy").stdout
    with realm.Realm(environ=cli.env) as moved:
        assert [moved.export(run) for run in (same, ahead)] == list(
            map(store.export, (same, ahead))
        )
        assert moved.start("sample", idempotency_key="x").run_id == same
        moved.submit(same, "a", {})
        store.submit(ahead, "a", {})
        for side in (store, moved):
            side.submit(forked, "a", {"moved": side is moved})
        again = cli("db", "copy", home / "realm.db", status=1)
        assert "Copied 1 run and 0 workflows.\nAlready there: 1 run." in again.stdout
        assert f"{forked} has gone on differently" in again.stderr
        assert moved.submit(ahead, "b", {}).phase == "completed"
        assert moved.check() == []


def test_a_copy_carries_the_keys_of_purged_runs(cli, url, store):
    workflow = compiled(cli.folder, {"a": auto()})
    store.purge(store.start(workflow, idempotency_key="k").run_id)
    cli("db", "copy")
    with realm.Realm(environ=cli.env) as moved, pytest.raises(realm.RealmError, match="is gone"):
        moved.start(workflow, idempotency_key="k")


def test_a_key_from_before_keys_outlived_their_runs_is_migrated(cli, url):
    workflow = compiled(cli.folder, {"a": auto()})
    with realm.Realm(environ=cli.env) as store:
        run_id = store.start(workflow, idempotency_key="k").run_id
    sql(url, "ALTER TABLE idempotency_keys DROP COLUMN created_at, DROP COLUMN phase")
    sql(url, "UPDATE realm_version SET version = 4")
    with realm.Realm(environ=cli.env) as store:
        assert store.start(workflow, idempotency_key="k").run_id == run_id
        store.purge(run_id)
        with pytest.raises(realm.RealmError, match="is gone"):
            store.start(workflow, idempotency_key="k")


def test_a_faulty_url_is_refused_without_its_password(postgres):
    place = f"127.0.0.1:{postgres.port}"
    malformed = [
        *(
            f"postgresql://realm:{word}@{place}/x"
            for word in ("a/sesame", "sesame%zz", "sesame%ff")
        ),
        *(
            f"postgresql://realm:{word}@{place}/x"
            for word in ("a@sesame", "sesame\ud800", "sesame%00")
        ),
        f"postgresql://realm:a?b=sesame/@{place}/x",
        f"mysql://realm:sesame@{place}/x",
        "postgresql://127.0.0.1:sesame/x",
        f"host=127.0.0.1 port={postgres.port} password=open sesame",
    ]
    denied = [postgres.url("postgres", "open sesame"), postgres.url("missing")]
    for url in (*malformed, *denied):
        fault = refusal(url)
        expected = "ENGINE_STORE_FAILED" if url in denied else "VALIDATION_SETTING_INVALID"
        assert (fault.code, fault.details.get("retryable")) == (expected, None)
        assert not any(word in repr(fault) for word in ("sesame", PASSWORD[:5]))


def test_a_database_that_cannot_hold_unicode_is_refused(postgres):
    url = postgres.new_database("TEMPLATE template0 LOCALE_PROVIDER libc ENCODING LATIN1")
    assert "encoding is LATIN1" in refusal(url).message


def test_the_password_stays_out_of_a_failed_steps_record(cli, url):
    (cli.folder / "steps.py").write_text(
        "def leak(params, context):\n"
        f"    raise ValueError({f'{PASSWORD} in {url}'!r})\n"
        "handlers = {'leak': leak}\n",
        "utf-8",
    )
    path = write_workflow(cli.folder, {"a": auto(handler="leak")}, extensions="steps.py")
    done = cli("agent", "--workflow", path, status=1)
    told = done.stdout + done.stderr + str(sql(url, "SELECT text FROM events"))
    assert "ValueError" in told
    assert PASSWORD[:5] not in told
