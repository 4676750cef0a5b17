"""Batches: half the price, within the limit, and never sent twice."""

import json

import pytest

import realm
from realm_runtime.system import clock
from support import library_server
from support.cli import tried
from support.loopback import Reply
from support.rows import ROWS, RULES, calling, numbering, numbers, row_of, rows, saying
from support.short import flow, saved

NO_REPLY = Reply("", None)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("realm_runtime.workers.agent.batching.pause_before_look", lambda _: 0.2)


def cap_of(body):
    return body.get("max_tokens") or body["max_output_tokens"]


def test_a_run_parks_on_one_batch_and_pays_half(job):
    job.server.is_slow = True
    for _ in range(2):
        run = job.start(30).drive(batch=True) if not job.server.batches else job.drive(batch=True)
        assert (run.phase, run.diagnostics, job.sizes) == ("running", (), [30])
    view = job.store.view(job.run_id)
    assert (view.claims, view.status_flags.flags) == ([], ("waits for a batch",))
    job.server.is_slow = False
    run = job.finish()
    assert (numbers(run), job.sizes, job.server.alone) == (list(range(30)), [30], [])
    assert run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)
    assert job.start(30).drive().cost["usd"] > 2 * run.cost["usd"]


def test_a_batch_offers_no_tool_of_realms_and_still_says_what_is_data(job):
    job.start(1).finish()
    job.start(1, ROWS.replace("{{ item }}", "{{ item | fence }}")).finish()
    plain, fenced = job.server.asked
    assert "tools" not in plain and "__realm_decline__" in json.dumps(plain)
    assert ["are data" in json.dumps(body) for body in (plain, fenced)] == [False, True]


def test_later_steps_make_later_batches(job):
    text = ROWS + "  sum: {prompt: 'row-77 {{ each.results }}', returns: {n: integer}}\n"
    assert job.start(3, text).finish().step_outputs["sum"] == {"n": 77}
    assert job.sizes == [3, 1]


def test_what_errored_or_expired_or_was_refused_is_asked_again_alone(job):
    job.server.fate = lambda body: {1: "errored", 2: "expired"}.get(row_of(body))
    wrong = iter([True])
    job.replying(
        lambda it: saying(it, {"n": "x"}) if row_of(it) == 3 and next(wrong, 0) else numbering(it)
    )
    run = job.start(5).finish()
    assert (numbers(run), job.sizes) == (list(range(5)), [5])
    assert sorted(map(row_of, job.server.alone)) == [1, 2, 3]
    assert run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)


def test_caps_are_lowered_to_fit_and_a_cut_off_reply_is_asked_for_again(job):
    job.replying(lambda body: saying(body, {"n": row_of(body)}, 5000 if row_of(body) == 7 else 5))
    run = job.start(40).finish(max_cost=0.25)
    first, *later = (list(batch.items.values()) for batch in job.server.batches.values())
    assert numbers(run) == list(range(40)) and len(first) == 40 and cap_of(first[0]) < 5000
    assert [[row_of(body) for body in batch] for batch in later] == [[7]]


@pytest.mark.parametrize("stated", ["", "    max_output_tokens: 3000\n"], ids=["no cap", "a cap"])
def test_the_limit_holds_when_every_reply_fills_its_cap(job, stated):
    job.replying(lambda body: saying(body, {"n": row_of(body)}, cap_of(body)))
    run = job.start(100, ROWS + stated).finish(max_cost=0.1)
    assert {fault.code for fault in run.diagnostics} == {"BUDGET_EXHAUSTED"}
    assert 0.05 < job.server.till.usd <= 0.1
    assert not stated or {cap_of(body) for body in job.server.asked} == {3000}


def test_what_does_not_fit_one_batch_goes_in_the_next(job):
    job.server.fate = lambda body: "errored" if row_of(body) == 0 else None
    run = job.start(60, ROWS + "    max_output_tokens: 3000\n").finish(max_cost=0.2)
    assert numbers(run) == list(range(60)) and len(job.sizes) > 1 and sum(job.sizes) == 60


def test_what_elements_share_is_cached_by_one_that_goes_first(job):
    run = job.start(10, ROWS + f"    instructions: {json.dumps(RULES)}\n").finish()
    tokens = job.server.till.tokens
    assert (len(job.server.alone), job.sizes, tokens["read"]) == (1, [9], 9 * tokens["written"])
    assert run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)


def test_a_tool_loop_begins_in_batches_and_makes_each_call_once(job):
    text = (
        ROWS
        + f"    tools: [library:page]\nmcp_servers: [{json.dumps(library_server.declaration())}]\n"
    )

    def reply_to(body):
        made = json.dumps(body).count("page 1")
        return numbering(body) if made == 6 else calling(body, "library__page", {"n": 10 + made})

    assert numbers(job.replying(reply_to).start(1, text).finish()) == [0]
    assert (job.sizes, len(job.server.alone)) == ([1] * 5, 2)
    assert (job.folder / "calls").read_text().split() == [str(n) for n in range(10, 16)]


def test_results_that_were_paid_for_are_kept_when_an_element_fails(job):
    job.replying(
        lambda it: numbering(it) if row_of(it) else saying(it, {"__realm_decline__": "No."})
    )
    run = job.start(20).finish()
    assert run.failures[0].code == "STEP_DECLINED"
    assert run.phase == "failed" and run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)
    job.run_id = job.replying(numbering).store.retry(job.run_id).run_id
    assert (numbers(job.finish()), job.sizes) == (list(range(20)), [20, 1])


@pytest.mark.parametrize("mishap", [NO_REPLY, Reply("<html>", 504)], ids=["no reply", "504"])
def test_a_batch_whose_reply_was_lost_is_found_among_others(job, mishap):
    other = job.start(4).run_id
    job.server.is_slow, job.server.mishaps = True, [(True, mishap), (True, None)]
    job.start(4).drive(batch=True)
    own, job.run_id = job.run_id, other
    job.drive(batch=True)
    job.server.is_slow, job.run_id = False, own
    assert (numbers(job.finish()), job.sizes, job.server.alone) == ([0, 1, 2, 3], [4, 4], [])


def test_a_batch_that_cannot_be_found_stops_in_doubt_until_a_person_says(job):
    job.server.mishaps = [(False, NO_REPLY)]
    job.start(3)
    for _ in range(2):
        run = job.finish()
        assert ([fault.code for fault in run.diagnostics], job.sizes) == (["BATCH_IN_DOUBT"], [])
    [move] = (move for move in run.next_moves if move.kind == "restart")
    job.store.restart(job.run_id, move.step)
    assert (numbers(job.finish()), job.sizes) == ([0, 1, 2], [3])


def test_a_refused_submission_is_simply_made_again(job):
    job.server.mishaps = [(False, job.server.error(429)), (False, job.server.error(401))]
    assert job.start(3).finish().diagnostics[0].details["kind"] == "authentication"
    assert (numbers(job.finish()), job.sizes) == ([0, 1, 2], [3])


def test_a_batch_that_the_provider_no_longer_knows_is_not_sent_again_unasked(job):
    job.start(3).drive(batch=True)
    kept, job.server.batches = job.server.batches, {}
    assert [fault.code for fault in job.finish().diagnostics] == ["BATCH_IN_DOUBT"]
    job.server.batches = kept
    assert (numbers(job.finish()), job.sizes) == ([0, 1, 2], [3])


def test_abandoning_cancels_and_a_resume_asks_only_what_was_not_answered(job):
    job.server.is_slow = True
    job.start(3).drive(batch=True)
    with pytest.raises(realm.RealmError, match="has a batch"):
        job.store.start(flow(job.folder, ROWS), rows(3), reuse=job.run_id)
    assert job.store.abandon(job.run_id).diagnostics == ()
    assert job.server.batches["batch_1"].is_cancelled
    job.server.is_slow = False
    job.store.resume(job.run_id, "each")
    assert (numbers(job.finish()), job.sizes, job.server.alone) == ([0, 1, 2], [3, 3], [])


def test_a_run_that_times_out_cancels_its_batch(job, monkeypatch):
    job.server.is_slow = True
    job.start(3, ROWS + "limits: {timeout: 1h}\n").drive(batch=True)
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 7_200_000)
    assert job.drive(batch=True).phase == "failed" and job.server.batches["batch_1"].is_cancelled


def test_results_are_taken_whatever_model_the_run_goes_on_with(job):
    job.start(3).drive(batch=True)
    run = job.store.drive(
        job.run_id, realm.AgentOptions(realm.ModelChoice(job.provider, "another"))
    )
    assert numbers(run) == [0, 1, 2] and run.cost["usd"] == pytest.approx(
        job.server.till.usd, abs=1e-7
    )


@pytest.mark.parametrize("job", ["openai"], indirect=True)
def test_a_batch_that_fails_whole_is_not_asked_again_at_the_full_price(job):
    job.server.refusal = "Enqueued token limit reached"
    [fault] = job.start(3).finish().diagnostics
    assert (fault.code, job.server.alone) == ("BATCH_REFUSED", []) and "Enqueued" in fault.message
    assert numbers(job.drive(batch=False)) == [0, 1, 2]


def test_the_command_parks_and_its_printed_commands_go_on_or_cancel(job, cli):
    saved(job.folder, ROWS)
    env, job.server.is_slow = job.server.env, True
    start = (
        "agent",
        "flow.yaml",
        "--params",
        json.dumps(rows(3)),
        "--model",
        job.server.model,
        "--batch",
    )
    first, second = (tried(cli, *start, "--no-wait", env=env) for _ in "ab")
    assert first.status == 3 and "waiting for the batch batch_1" in first.text
    keyless = tried(cli, "run", "abandon", second.commands[0][2])
    assert keyless.status == 1 and "batch_2 was not cancelled" in keyless.text
    assert tried(cli, *keyless.commands[0], env=env).status == 0
    job.server.is_slow = False
    assert tried(cli, *first.commands[0], env=env).status == 0
    assert cli.json(*start, env=env)["run_phase"] == "completed"
    assert [batch.is_cancelled for batch in job.server.batches.values()] == [False, True, False]


@pytest.mark.parametrize("job", ["anthropic"], indirect=True)
def test_an_alias_asks_for_a_batch_and_the_flag_can_say_no(job, cli):
    saved(job.folder, ROWS)
    alias = {"model": f"anthropic:{job.server.model}", "batch": True}
    (job.folder / "realm.yaml").write_text(json.dumps({"version": 1, "models": {"default": alias}}))
    start = "agent", "flow.yaml", "--params", json.dumps(rows(2)), "--no-wait"
    cli(*start, env=job.server.env, status=3)
    cli(*start, "--no-batch", env=job.server.env)
    assert (job.sizes, len(job.server.alone)) == ([2], 2)


@pytest.mark.parametrize(
    "flags",
    [
        ["--model", "bedrock:claude-sonnet-5-5"],
        ["--model", "gemini-3-pro-preview"],
        ["--base-url", "http://127.0.0.1:9/v1", "--model", "qwen"],
        ["--model", "claude-sonnet-5-5", "--no-record-model-text"],
    ],
    ids=lambda flags: flags[-1],
)
def test_a_batch_that_cannot_be_is_refused_before_there_is_a_run(cli, flags):
    saved(cli.folder, ROWS)
    done = cli("agent", "flow.yaml", "--params", json.dumps(rows(2)), "--batch", *flags, status=1)
    assert "BATCH_UNSUPPORTED" in done.stderr and cli.json("run", "list")["runs"] == []
