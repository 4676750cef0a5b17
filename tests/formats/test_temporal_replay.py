"""A run that waited in Temporal before an upgrade goes on after it.

The histories were recorded from the workflow of 0.1.0 on Temporal's development server, with a
scripted drive. `waits` has a timer, signals at a wait with and without a deadline, and a signal
during a drive. `continues` ends in continue-as-new. Never record them again: add others, from
`temporal workflow show --output json`.
"""

import asyncio
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from realm_runtime.dispatch.temporal_workflow import RunWorkflow

HISTORIES = sorted((Path(__file__).parent / "temporal").iterdir())


@workflow.defn(name="realm.run", sandboxed=False)
class SleepsFirst:
    @workflow.run
    async def run(self, run_id: str, lease_seconds: float) -> None:
        await workflow.sleep(1)


def replay_failure(definition, path):
    history = WorkflowHistory.from_json(f"realm-{path.stem}", path.read_text("utf-8"))
    replaying = Replayer(workflows=[definition]).replay_workflow(
        history, raise_on_replay_failure=False
    )
    return asyncio.run(replaying).replay_failure


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.stem)
def test_a_released_history_replays(path):
    assert replay_failure(RunWorkflow, path) is None


def test_a_change_of_commands_is_noticed():
    assert isinstance(replay_failure(SleepsFirst, HISTORIES[0]), workflow.NondeterminismError)
