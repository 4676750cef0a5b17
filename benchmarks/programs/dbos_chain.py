"""A chain of steps on DBOS, with its SQLite file switched to WAL."""

from pathlib import Path

from dbos import DBOS, SetWorkflowID

from benchmarks.programs.chain import connect, report, step


def run_chain(store: Path, length: int) -> list[object]:
    database = store / "dbos.db"
    connect(database).close()
    url = f"sqlite:///{database}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    durable_step = DBOS.step()(step)

    def chain() -> None:
        for _ in range(length):
            durable_step()

    workflow = DBOS.workflow()(chain)
    DBOS.launch()
    try:
        with SetWorkflowID("chain"):
            workflow()
        return [record["output"] for record in DBOS.list_workflow_steps("chain")]
    finally:
        DBOS.destroy()


if __name__ == "__main__":
    report(run_chain)
