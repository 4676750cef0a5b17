import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from types import SimpleNamespace as Adapter

import anyio
import pytest

from realm_runtime.adapters.contract import Cancellation, StepError
from realm_runtime.workers.auto.rate_limits import TokenBucket
from support.adapters import failure, use, use_async


def returning(result):
    return Adapter(fetch=lambda operation, params: result)


def raising(error):
    def fetch(operation, params):
        raise error

    return Adapter(fetch=fetch)


class Project:
    def fetch(self, operation, params, *, unused=None):
        return {"got": [operation, params]}

    async def create(self, operation, params, config):
        return {"got": [operation, params, config]}

    def update(self, operation, params, config, signal=None):
        return {"got": [operation, params, config, signal]}

    async def delete(self, *arguments):
        return {"got": list(arguments)}


@pytest.mark.parametrize(
    ("method", "count"), [("fetch", 2), ("create", 3), ("update", 4), ("delete", 4)]
)
def test_a_method_gets_the_arguments_that_it_takes(method, count):
    signal = Cancellation()
    output = use(Project(), "op", {"a": 1}, method, config={"b": 2}, cancelled=signal)
    config = {"adapter": "ours", "trust": "engine_managed", "idempotency_key": "run:step", "b": 2}
    assert output["got"] == ["op", {"a": 1}, config, signal][:count]


@pytest.mark.parametrize(
    ("result", "output"),
    [
        ({"status": 201, "data": {"a": 1}}, {"a": 1}),
        ({"data": {"a": 1}}, {"a": 1}),
        ({"status": 200, "data": [1]}, {"data": [1], "status": 200}),
        ({"data": [1], "next": 2}, {"data": [1], "next": 2}),
        ({"status": "open"}, {"status": "open"}),
        ("text", {"data": "text", "status": None}),
    ],
)
def test_the_output(result, output):
    assert use(returning(result), "op") == output


@pytest.mark.parametrize(
    ("status", "code", "may_have_acted"),
    [(404, "SERVICE_HTTP_4XX", False), (503, "SERVICE_HTTP_5XX", True)],
)
def test_an_error_status_that_is_returned_fails_the_step(status, code, may_have_acted):
    adapter = Adapter(create=lambda operation, params: {"status": status, "data": {}})
    error = failure(adapter, "op", {}, "create")
    assert (error.code, error.may_have_acted) == (code, may_have_acted)


def test_a_missing_method_names_those_there_are():
    error = failure(returning({}), "op", {}, "delete")
    assert error.code == "ADAPTER_OP_UNSUPPORTED" and "service_method to fetch" in error.message


def test_a_steps_own_idempotency_key_wins():
    output = use(Project(), "op", {}, "create", config={"idempotency_key": "mine"})
    assert output["got"][2]["idempotency_key"] == "mine"


def test_a_declared_config_schema_is_checked():
    adapter = returning({"a": 1})
    adapter.config_schema = {"type": "object", "required": ["table"]}
    assert use(adapter, "op", config={"table": "t"}) == {"a": 1}
    assert "table" in failure(adapter, "op").message


@pytest.mark.parametrize("error", [KeyError("k"), StepError("Down.", True, retry_after=99)])
def test_other_errors_pass_through(error):
    with pytest.raises(type(error)) as raised:
        use(raising(error), "op", limit={"max_retry_seconds": 1})
    assert raised.value is error


@pytest.mark.parametrize(
    ("asked", "limit", "wait", "retryable"),
    [
        (None, {}, None, True),
        (None, {"fallback": 7}, 7, True),
        (0, {"fallback": 7}, 0, True),
        (None, {"min": 3}, 3, True),
        (1, {"min": 3}, 3, True),
        (5, {"min": 3, "max": 5}, 5, True),
        (None, {"fallback": 7, "max": 5}, 5, True),
        (6, {"max": 5}, 6, False),
    ],
)
def test_the_wait_after_too_many_requests(asked, limit, wait, retryable):
    adapter = raising(StepError("Busy.", True, code="SERVICE_RATE_LIMITED", retry_after=asked))
    error = failure(adapter, "op", limit={f"{key}_retry_seconds": n for key, n in limit.items()})
    assert (error.code, error.retry_after) == ("SERVICE_RATE_LIMITED", wait)
    assert error.retryable == retryable == ("max_retry_seconds" not in error.message)


@pytest.mark.parametrize(("rate", "burst", "at_once"), [(4, None, 4), (0.5, None, 1), (2, 5, 5)])
def test_no_stretch_of_time_holds_more_calls_than_the_limit(rate, burst, at_once):
    choose, now, starts = random.Random(5), [0.0], []
    bucket = TokenBucket(rate, burst, lambda: now[0])
    assert [bucket.take() for _ in range(at_once + 1)] == [0] * at_once + [1 / rate]
    for _ in range(200):
        now[0] += choose.choice([0, 0, 0, 0.125, 16])
        while wait := bucket.take():
            now[0] += wait
        starts.append(now[0])
    for (first, start), (last, end) in combinations(enumerate(starts), 2):
        assert last - first + 1 <= at_once + rate * (end - start)


def test_threads_share_a_bucket():
    bucket = TokenBucket(1, 50, lambda: 0)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: bucket.take(), range(400))).count(0) == 50


def test_an_excess_call_goes_when_its_turn_comes():
    limit = {"requests_per_second": 50, "burst": 1}
    assert [use(returning({"n": n}), "op", limit=limit)["n"] for n in range(3)] == [0, 1, 2]


def test_an_excess_call_waits_until_cancelled_and_other_workflows_go_on():
    calls, signal = [], Cancellation()
    adapter = Adapter(fetch=lambda operation, params: calls.append(operation))
    call = partial(use_async, adapter, limit={"requests_per_second": 1e-6})

    async def excess():
        with pytest.raises(StepError) as raised:
            await call("excess", workflow="one", cancelled=signal)
        calls.append(raised.value.code)

    async def later_run():
        async with anyio.create_task_group() as group:
            group.start_soon(excess)
            await anyio.wait_all_tasks_blocked()
            await call("other", workflow="two")
            signal.set()

    anyio.run(partial(call, "first", workflow="one"))
    anyio.run(later_run)
    assert calls == ["first", "other", "STEP_ABORTED"]


def test_the_http_library_is_not_loaded_until_a_request():
    code = "import sys, realm_runtime.workers.auto.services; print('httpx2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
