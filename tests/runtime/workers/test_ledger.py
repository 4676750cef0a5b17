"""Writes that share a commit stay independent of each other."""

import asyncio
import threading

import pytest

from realm_runtime.interpreter.commands import Answer
from realm_runtime.interpreter.events import Work
from realm_runtime.validation import Verdict
from realm_runtime.workers.ledger import Ledger
from support.workflows import ACTOR, agent, compiled, start


def answering(step, then=lambda: None):
    def change(edit):
        edit.do(Answer(Work(step), Verdict({"by": step}), ACTOR))
        then()
        return step

    return change


def fail():
    raise ValueError("half done")


@pytest.fixture
def ledger(tmp_path, engine):
    run_id = start(engine, compiled(tmp_path, {name: agent() for name in "abcd"}))
    commits = []
    made = Ledger(engine, run_id, lambda _run, entries: commits.append(entries))
    made.commits = commits
    return made


def answered(store, ledger):
    store.verify(ledger.run_id)
    return set(store.inspect(ledger.run_id)["completed_steps"])


def together(ledger, *changes):
    async def main():
        return await asyncio.gather(*map(ledger.write, changes), return_exceptions=True)

    return asyncio.run(main())


def test_writes_that_wait_together_make_one_commit(store, ledger):
    assert together(ledger, *map(answering, "abc")) == ["a", "b", "c"]
    assert len(ledger.commits) == 1
    assert answered(store, ledger) == {"a", "b", "c"}


@pytest.mark.parametrize("failing", [answering("b", fail), lambda _edit: fail()])
def test_a_failed_write_stores_nothing_and_the_others_are_stored_once(store, ledger, failing):
    first, error, last = together(ledger, answering("a"), failing, answering("c"))
    assert (first, str(error), last) == ("a", "half done", "c")
    assert len(ledger.commits) == 1
    assert answered(store, ledger) == {"a", "c"}


def test_a_cancelled_write_is_finished_if_it_has_begun_and_dropped_if_not(store, ledger):
    entered, released = threading.Event(), threading.Event()

    def hold():
        entered.set()
        assert released.wait(60)

    async def main():
        begun = asyncio.create_task(ledger.write(answering("a", hold)))
        await asyncio.to_thread(entered.wait, 60)
        dropped, kept = (asyncio.create_task(ledger.write(answering(step))) for step in "bc")
        await asyncio.sleep(0)
        begun.cancel()
        dropped.cancel()
        await asyncio.wait([dropped])
        released.set()
        await asyncio.wait([begun, kept])

    asyncio.run(main())
    assert answered(store, ledger) == {"a", "c"}


def test_a_write_is_made_after_all_tasks_were_cancelled(store, ledger):
    async def main():
        first = asyncio.create_task(ledger.write(answering("a")))
        await asyncio.sleep(0)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.wait([first])
        await asyncio.wait_for(ledger.write(answering("b")), 60)

    asyncio.run(main())
    assert answered(store, ledger) == {"b"}
