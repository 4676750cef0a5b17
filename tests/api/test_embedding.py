"""Realm inside another program: objects, async forms, events and typed values."""

import asyncio
import datetime
from decimal import Decimal

import pydantic
import pytest

import realm
from support.workflows import auto, compiled


class Bill(pydantic.BaseModel):
    due: datetime.date
    total: Decimal


def test_models_dates_and_decimals_go_in_and_come_out_typed(home, tmp_path):
    def double(params, _context):
        return {
            "due": datetime.date.fromisoformat(params["due"]),
            "total": Decimal(params["total"]) * 2,
        }

    outputs = {key: f"context.resources.a.{key}" for key in ("due", "total")}
    workflow = compiled(tmp_path, {"a": auto(handler="double")}, outputs=outputs)
    with realm.Realm(home, handlers={"double": double}) as store:
        run = store.run(workflow, Bill(due="2027-01-31", total="0.10"))
        assert run.outputs_as(Bill) == Bill(due="2027-01-31", total="0.20")
        assert [event.kind for event in store.events(run.run_id)] == [
            "started",
            "claimed",
            "completed",
            "ended",
        ]
        assert store.run(workflow, reuse=run.run_id).reused_steps == ()
    with pytest.raises(realm.RealmError, match="do not fit"):
        run.outputs_as(dict[str, int])


def test_async_handlers_run_on_the_callers_loop_and_a_cancelled_call_lets_go(home, tmp_path):
    steps = {"a": auto(trust="human_confirmed"), "b": auto("a", handler="wait", idempotent=True)}

    async def main():
        loops, begun, may_end = [], asyncio.Event(), asyncio.Event()

        async def wait(_params, _context):
            loops.append(asyncio.get_running_loop())
            begun.set()
            await may_end.wait()
            return {}

        async with realm.Realm(home, handlers={"wait": wait}) as store:
            run_id = (await store.run_async(compiled(tmp_path, steps))).run_id
            call = asyncio.create_task(store.respond_async(run_id, None, "approve"))
            await begun.wait()
            call.cancel()
            await asyncio.wait([call])
            assert call.cancelled() and (await store.state_async(run_id)).owed == ("b",)
            may_end.set()
            drive = asyncio.create_task(store.drive_async(run_id))
            assert [event.kind async for event in store.events(run_id)][-1] == "ended"
            assert (await drive).phase == "completed"
        assert loops == [asyncio.get_running_loop()] * 2

    asyncio.run(main())


def test_every_method_that_can_block_has_an_async_form():
    names = {
        name
        for name in dir(realm.Realm)
        if not name.startswith("_") and not name.endswith("_async")
    }
    assert {name for name in names if not hasattr(realm.Realm, f"{name}_async")} == {
        "acting_as",
        "answering_as",
        "over",
        "events",
    }
