"""No restore, purge or shared key makes an effect twice. A file outside Realm is the judge."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import realm
from support import plain_server
from support.cli import tried
from support.workflows import agent, auto, write_script, write_workflow


def effect(name, *after, **keys):
    return auto(*after, command=["sh", "-c", f"echo {name} >> ledger"], **keys)


def ledger(folder):
    return (folder / "ledger").read_text().split() if (folder / "ledger").exists() else []


def sql(home, *statements):
    with closing(sqlite3.connect(home / "realm.db", isolation_level=None)) as database:
        for statement in statements:
            database.execute(statement)


def keyed(cli, key="k", *flags, status=0, workflow="."):
    return cli("agent", "--workflow", workflow, "--idempotency-key", key, *flags, status=status)


@pytest.fixture
def paid(cli):
    """A run that had not begun at the backup, and has paid and mailed since."""
    write_workflow(cli.folder, {"pay": effect("pay"), "mail": effect("mail", "pay")})
    run_id = cli.json("run", "start", ".")["run_id"]
    cli("db", "backup", "copy.db")
    cli("run", "advance", run_id)
    return run_id


def test_a_restore_previews_and_then_keeps_what_the_store_knows(cli, home, paid):
    keyed(cli)
    cli("workflow", "register", ".")
    files = sorted(home.rglob("*.json"))
    assert "Nothing was changed" in cli("db", "restore", "copy.db").stdout
    assert (sorted(home.rglob("*.json")), list(home.glob("replaced*"))) == (files, [])
    cli("db", "restore", "copy.db", "--force")
    cli("agent", "--run-id", paid)
    keyed(cli)
    cli("run", "retry", paid)
    assert ledger(cli.folder) == ["pay", "mail"] * 2
    cli("db", "check")


@pytest.mark.parametrize("loss", ["store", "record", "purge"])
def test_each_further_effect_of_a_run_from_the_backup_waits(cli, home, paid, loss):
    if loss == "store":
        shutil.rmtree(home)
    elif loss == "record":
        sql(home, "DELETE FROM events WHERE seq = 2")
    else:
        cli("run", "purge", paid, "--force")
    assert "may have gone on" in cli("db", "restore", "copy.db", "--force").stdout
    for _ in range(2):
        moves = tried(cli, "run", "advance", paid).commands
        assert [words[1] for words in moves] == ["settle", "reclaim", "settle"]
    cli("run", "settle", paid, "--step", "pay", "--output", '{"exit_code": 0, "stdout": ""}')
    cli("run", "advance", paid, status=1)
    assert ledger(cli.folder) == ["pay", "mail"]
    cli("run", "reclaim", paid, "--step", "mail", "--force")
    cli("run", "advance", paid)
    assert ledger(cli.folder) == ["pay", "mail", "mail"]
    cli("db", "check")


def test_a_reuse_of_a_run_from_the_backup_waits_too(cli, home, paid):
    shutil.rmtree(home)
    cli("db", "restore", "copy.db")
    cli("agent", "--workflow", ".", "--reuse", paid, status=1)
    assert ledger(cli.folder) == ["pay", "mail"]
    cli("agent", "--workflow", ".", "--reuse", paid, "--redo", "pay", status=1)
    assert ledger(cli.folder) == ["pay", "mail", "pay"]
    cli("db", "check")


def test_a_failed_run_may_have_been_resumed_and_a_finalizer_run(cli, home):
    steps = {
        "check": auto(command=["test", "-e", "ready"], idempotent=True),
        "pay": effect("pay", "check"),
        "end": {
            "description": "End.",
            "execution": "finalizer",
            "on_outcome": "complete",
            "handler": "end",
        },
    }
    (cli.folder / "code.py").write_text(
        "handlers = {'end': lambda *_: open('ledger', 'w').write('end')}"
    )
    write_workflow(cli.folder, steps, extensions="./code.py")
    run_id = cli.json("agent", "--workflow", ".", status=1)["run_id"]
    cli("db", "backup", "copy.db")
    (cli.folder / "ready").touch()
    shutil.rmtree(home)
    cli("db", "restore", "copy.db")
    cli("run", "resume", run_id, "--from", "check")
    cli("run", "advance", run_id, status=1)
    cli("run", "settle", run_id, "--step", "pay", "--output", '{"exit_code": 0, "stdout": ""}')
    assert "'end' may have taken effect" in cli("run", "advance", run_id, status=1).stderr
    assert ledger(cli.folder) == []
    cli("db", "check")


def test_a_models_call_in_a_run_from_the_backup_waits(cli, home):
    server = plain_server.declaration(cli.folder, [plain_server.tool("pay")])
    step = agent(tools=["plain:pay"], input_schema={"type": "object"})
    write_workflow(cli.folder, {"a": step}, mcp_servers=[server])
    script = write_script(cli.folder, {"a": [{"call": "plain:pay"}, {"answer": {}}]})
    run_id = cli.json("run", "start", ".")["run_id"]
    cli("db", "backup", "copy.db")
    shutil.rmtree(home)
    cli("db", "restore", "copy.db")
    drive = "agent", "--run-id", run_id, "--provider", "script", "--script", script
    for _ in range(2):
        assert f"realm run restart {run_id} --step a" in cli(*drive, status=1).stderr
    assert not (cli.folder / "calls").exists()
    cli("run", "restart", run_id, "--step", "a")
    cli(*drive)
    assert len((cli.folder / "calls").read_text().splitlines()) == 1
    cli("db", "check")


def test_a_word_from_before_a_second_restore_does_not_count(cli, home, paid):
    shutil.rmtree(home)
    cli("db", "restore", "copy.db")
    cli("run", "advance", paid, status=1)
    cli("run", "reclaim", paid, "--step", "pay", "--force")
    cli("db", "backup", "second.db")
    shutil.rmtree(home)
    cli("db", "restore", "second.db")
    cli("run", "advance", paid, status=1)
    assert ledger(cli.folder) == ["pay", "mail"]
    cli("db", "check")


def test_the_keys_that_a_damaged_store_can_still_give_are_kept(cli, home, paid):
    keyed(cli)
    sql(home, "DROP TABLE events")
    assert "Nothing was changed" in cli("db", "restore", "copy.db").stdout
    cli("db", "restore", "copy.db", "--force")
    assert "STATE_IDEMPOTENCY_KEY_USED" in keyed(cli, status=1).stderr
    assert ledger(cli.folder) == ["pay", "mail"] * 2


def test_a_purged_key_stays_used_through_a_migration_and_a_backup(cli, home):
    write_workflow(cli.folder, {"pay": effect("pay")})
    keyed(cli)
    columns = (f"ALTER TABLE idempotency_keys DROP COLUMN {c}" for c in ("created_at", "phase"))
    sql(home, *columns, "PRAGMA user_version=4")
    cli("run", "purge", "--older-than", "0s", "--force")
    cli("db", "backup", "copy.db")
    shutil.rmtree(home)
    cli("db", "restore", "copy.db")
    assert "another key" in keyed(cli, status=1).stderr
    keyed(cli, "other")
    cli("run", "purge", "--older-than", "0s", "--force", "--forget-keys")
    keyed(cli, "other")
    assert ledger(cli.folder) == ["pay"] * 3


def test_a_key_of_other_params_or_another_project_is_refused(cli):
    for name in ("acme", "globex"):
        (cli.folder / name).mkdir()
        (cli.folder / name / "realm.yaml").write_text("version: 1\n")
        write_workflow(cli.folder / name, {"pay": effect("pay")})
    ten = "--params", '{"amount": 10}'
    keyed(cli, "k", *ten, workflow="acme")
    cli("workflow", "register", "acme")
    assert cli.json("run", "start", "sample", "--idempotency-key", "k", *ten)["deduped"]
    said = keyed(cli, "k", "--params", '{"amount": 250}', workflow="acme", status=1).stderr
    assert "other params" in said
    for flags in ((), ("--project", "globex")):
        assert (
            "another project" in keyed(cli, "k", *ten, *flags, workflow="globex", status=1).stderr
        )
    assert (ledger(cli.folder / "acme"), ledger(cli.folder / "globex")) == (["pay"], [])


def test_params_are_the_same_though_a_default_has_changed(store, tmp_path):
    def started(default, params):
        schema = {"type": "object", "properties": {"n": {"type": "integer", "default": default}}}
        path = write_workflow(tmp_path, {"a": auto()}, params_schema=schema)
        return store.start(realm.compile_file(path), params, idempotency_key="k").run_id

    assert started(1, {}) == started(2, {}) == started(2, {"n": 1})
