"""What goes wrong around a batch costs no second payment, and no effect that was not wanted."""

import json
import threading
import time
from dataclasses import replace

import pytest

import realm
from realm_runtime.system import clock
from support import library_server
from support.cli import tried
from support.loopback import Reply
from support.rows import ROWS, RULES, calling, numbering, numbers, row_of, saying

NO_REPLY = Reply("", None)
GROUP = """\
params: {rows: [string]}
steps:
  each:
    for_each: params.rows
    steps:
      a: {prompt: 'A {{ item }}', returns: {n: integer}}
      b: {prompt: 'B {{ item }} {{ a.n }}', returns: {n: integer}}
      w: {write: {path: 'out/{{ item }}.txt', content: '{{ b.n }}'}}
    outputs: {n: b.n}
"""
on_anthropic = pytest.mark.parametrize("job", ["anthropic"], indirect=True)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("realm_runtime.workers.agent.batching.pause_before_look", lambda _: 0.2)


def codes(run):
    return [fault.code for fault in run.diagnostics]


def two_hours_pass(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 7_200_000)


def filling_its_cap(body):
    return saying(body, {"n": row_of(body)}, body.get("max_tokens") or body["max_output_tokens"])


@on_anthropic
@pytest.mark.parametrize("status", [400, 404, 503])
def test_results_that_cannot_be_fetched_are_fetched_later(job, status):
    model = f"anthropic:{job.server.model}"
    models = {"m": {"model": model, "fallback": "s"}, "s": {"model": model}}
    (job.folder / "realm.yaml").write_text(json.dumps({"version": 1, "models": models}))
    job.start(3, ROWS + "    model: m\n").drive(batch=True)
    serve, refusal = job.server.serve, replace(job.server.error(status), headers={"retry-after": 0})
    job.server.serve = lambda it: refusal if it.path.endswith("/results") else serve(it)
    assert job.finish().phase == "running"
    job.server.serve = serve
    assert (numbers(job.finish()), job.sizes, job.server.alone) == ([0, 1, 2], [3], [])


@pytest.mark.parametrize("declining", [0, 39])
def test_a_failed_element_keeps_the_others_of_a_group_from_going_on(job, declining):
    no = {"__realm_decline__": "No."}
    job.replying(lambda it: saying(it, no) if row_of(it) == declining else numbering(it))
    run = job.start(40, GROUP).finish()
    assert (run.phase, job.sizes, list(job.folder.glob("out/*"))) == ("failed", [40], [])
    job.run_id = job.replying(numbering).store.retry(job.run_id).run_id
    assert (numbers(job.finish()), sum(job.sizes)) == (list(range(40)), 81)


@on_anthropic
def test_a_failed_element_keeps_the_others_from_calling_their_tools(job):
    def reply(body):
        if row_of(body) == 0:
            return calling(body, "__realm_decline__", {"reason": "No."})
        return calling(body, "library__page", {"n": row_of(body)})

    servers = json.dumps([library_server.declaration()])
    (job.folder / "calls").touch()
    job.replying(reply).start(30, ROWS + f"    tools: [library:page]\nmcp_servers: {servers}\n")
    assert job.finish().phase == "failed" and len(job.sizes) == 1
    assert len((job.folder / "calls").read_text().split()) <= 7


@on_anthropic
def test_a_batch_that_may_be_ours_is_named_and_cannot_be_sent_again(job, cli):
    job.server.is_slow, job.server.mishaps = True, [(True, NO_REPLY)]
    job.start(3).drive(batch=True)
    again = tried(cli, "run", "inspect", job.run_id).text
    assert "batch_1" in again and "run restart" not in again, again
    with pytest.raises(realm.RealmError, match="may well have"):
        job.store.restart(job.run_id, "each[0]")


def test_a_batch_that_is_being_sent_is_not_in_doubt(job):
    serve, has_come, may_go = job.server.serve, threading.Event(), threading.Event()

    def slowly(request):
        if request.method == "POST" and request.path.endswith("/batches"):
            has_come.set()
            may_go.wait(30)
        return serve(request)

    job.server.serve = slowly
    sender = threading.Thread(target=job.start(3).drive, args=(True,))
    sender.start()
    has_come.wait(30)
    run = job.drive(batch=True)
    may_go.set()
    sender.join()
    assert not codes(run) and "restart" not in [move.kind for move in run.next_moves]
    assert (numbers(job.finish()), job.sizes) == ([0, 1, 2], [3])


def test_a_run_is_not_retried_while_its_batch_is_at_work(job, cli):
    job.server.is_slow = True
    job.start(3).drive(batch=True)
    assert "BATCH_NOT_CANCELLED" in tried(cli, "run", "abandon", job.run_id).text
    with pytest.raises(realm.RealmError, match="not cancelled"):
        job.store.retry(job.run_id)
    job.store.abandon(job.run_id)
    assert job.store.retry(job.run_id).phase == "running"


def test_a_batch_that_nobody_knows_is_told_of_once_when_its_run_ends(job):
    job.server.mishaps = [(False, NO_REPLY)]
    job.start(3).finish()
    assert codes(job.store.abandon(job.run_id)) == ["BATCH_NOT_CANCELLED"]
    assert job.store.retry(job.run_id).phase == "running"


def test_a_batch_that_a_person_cancelled_at_the_provider_stops_the_drive(job):
    job.server.is_slow = True
    job.start(3).drive(batch=True)
    job.server.batches["batch_1"].is_cancelled, job.server.is_slow = True, False
    assert (codes(job.finish()), job.sizes) == (["BATCH_CANCELLED"], [3])
    assert (numbers(job.finish()), job.sizes, job.server.alone) == ([0, 1, 2], [3, 3], [])


def test_a_run_that_is_continued_too_late_keeps_what_its_batch_answered(job, monkeypatch):
    job.start(12, GROUP + "limits: {timeout: 1h}\n").drive(batch=True)
    two_hours_pass(monkeypatch)
    run = job.finish()
    assert (run.phase, job.sizes) == ("failed", [12])
    assert run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)
    job.run_id = job.store.retry(job.run_id).run_id
    assert (numbers(job.finish()), job.sizes) == (list(range(12)), [12, 12])


@on_anthropic
def test_a_step_beside_a_batch_is_stopped_by_the_timeout(job):
    beside = (
        "  pause: {depends_on: [], wait: 2s}\n"
        "  late: {depends_on: [pause], command: [sh, -c, 'sleep 20; touch late']}\n"
    )
    job.server.is_slow = True
    job.start(3, ROWS + beside + "limits: {timeout: 5s}\n").drive(batch=True)
    time.sleep(2)
    assert job.drive(batch=True).phase == "failed" and not (job.folder / "late").exists()


@pytest.mark.parametrize("is_at_work", [True, False])
def test_a_drive_without_a_model_times_out_only_a_batch_at_work(job, monkeypatch, is_at_work):
    job.server.is_slow = is_at_work
    job.start(3, ROWS + "limits: {timeout: 1h}\n").drive(batch=True)
    two_hours_pass(monkeypatch)
    assert job.store.drive(job.run_id).phase == ("failed" if is_at_work else "running")


def test_a_batch_that_another_key_did_not_know_is_still_cancelled(job):
    job.server.is_slow = True
    job.start(3).drive(batch=True)
    kept, job.server.batches = job.server.batches, {}
    assert codes(job.store.abandon(job.run_id)) == ["BATCH_NOT_CANCELLED"]
    job.server.batches = kept
    assert not codes(job.store.abandon(job.run_id)) and kept["batch_1"].is_cancelled
    assert job.store.retry(job.run_id).phase == "running"


def test_a_failed_element_keeps_the_others_parallel_steps_from_acting(job):
    text = GROUP.replace(" {{ a.n }}", "").replace("{{ b.n }}", "{{ a.n }}")
    no = {"__realm_decline__": "No."}
    run = job.replying(lambda it: numbering(it) if row_of(it) else saying(it, no)).start(30, text)
    assert run.finish().phase == "failed" and len(list(job.folder.glob("out/*"))) <= 4


@on_anthropic
def test_the_limit_holds_in_a_region_that_costs_more(job):
    charge = job.server.till.charge
    job.server.till.charge = lambda *given: charge(*given) | {"inference_geo": "us"}
    assert job.replying(filling_its_cap).start(20).finish(max_cost=1).cost["usd"] <= 1


@on_anthropic
def test_a_limit_that_is_too_low_for_the_step_stops_it_after_one_batch(job):
    job.replying(lambda it: saying(it, {"n": row_of(it)}, 3000))
    run = job.start(60).finish(max_cost=0.5)
    assert (set(codes(run)), job.sizes) == ({"BUDGET_EXHAUSTED"}, [60])
    assert run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)
    assert "cut off at" in str(job.store.view(job.run_id).warnings)


def test_an_element_that_the_provider_rejects_leaves_a_record_that_verifies(job):
    job.replying(lambda it: job.server.error(400) if row_of(it) == 1 else numbering(it))
    assert job.start(3).finish().phase == "failed" and job.store.check() == []


def test_a_paid_batch_is_not_passed_over_to_keep_text_off_the_record(job):
    job.start(3).drive(batch=True)
    with pytest.raises(realm.RealmError, match="was paid for"):
        job.drive(batch=False, record_model_text=False)
    assert (numbers(job.finish()), job.sizes, job.server.alone) == ([0, 1, 2], [3], [])


def test_a_later_drive_keeps_to_batches(job):
    job.start(3, GROUP).drive(batch=True)
    job.drive()
    assert (job.sizes, job.server.alone) == ([3, 3], [])


def test_what_is_shared_is_reserved_as_the_first_element_counted_it(job):
    (job.folder / "d.txt").write_text(RULES * 20)
    job.start(40, ROWS + "    attachments: [{$literal: d.txt}]\n").finish()
    assert (job.sizes, len(job.server.alone)) == ([39], 1)


@pytest.mark.parametrize(
    "files", ["'{{ item }}.txt', {$literal: d.txt}", "{$literal: d.txt}, '{{ item }}.txt'"]
)
def test_caching_moves_no_file(job, files):
    (job.folder / "d.txt").write_text("SHARED\n" + RULES)
    for n in range(2):
        (job.folder / f"row-{n}.txt").write_text("OWN")
    orders = []
    for cache in ("auto", "off"):
        job.start(2, ROWS + f"    attachments: [{files}]\n").drive(prompt_cache=cache)
        sent = json.dumps(job.server.alone[-1])
        orders.append(sorted(("SHARED", "OWN", "Number this"), key=sent.index))
    assert orders[0] == orders[1]
