"""PostgreSQL behind PgBouncer in transaction mode."""

import psycopg

from support.programs import require
from support.workflows import auto, write_workflow


def test_a_run_completes_and_leaves_no_setting_for_other_clients(postgres, cli):
    write_workflow(cli.folder, {f"s{n}": auto(*[f"s{n - 1}"][:n]) for n in range(12)})
    with postgres.pooled(require("pgbouncer")) as url:
        for _ in range(2):
            assert (
                cli.json("agent", ".", env={"REALM_DATABASE_URL": url})["run_phase"] == "completed"
            )
        with psycopg.connect(url) as other:
            assert other.execute("SHOW lock_timeout").fetchone() == ("0",)
        refused = cli(
            "run", "list", env={"REALM_DATABASE_URL": f"{url}?options=-cgeqo%3Doff"}, status=1
        )
    assert "ALTER ROLE" in refused.stderr
