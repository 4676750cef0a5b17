"""What a refusal, a failure and a missing value stop, judged by a ledger that commands write."""

import pytest

import realm
from support.workflows import agent, auto, compiled, write_workflow

REJECTED, APPROVED = "ask.choice == 'reject'", "ask.choice == 'approve'"
EACH = {"for_each": "run.params.items"}
ITEMS = {"items": ["a", "b", "c"]}


def act(name, *depends_on, fails=False, **keys):
    script = 'echo "$0" >> ledger; ! test -e "fail-$0"' + "; false" * fails
    return auto(*depends_on, command=["sh", "-c", script, name], **keys)


def ask(*depends_on, **keys):
    return auto(*depends_on, **{"gate": True} | keys)


@pytest.fixture
def ledger(tmp_path):
    path = tmp_path / "ledger"
    path.touch()
    return lambda: sorted(path.read_text().split())


@pytest.fixture
def play(store, tmp_path):
    def played(steps, *choices, params=None, **top):
        run = store.start(compiled(tmp_path, steps, **top), params)
        for choice in choices:
            run = store.respond(run.run_id, run.pending_gates[0]["gate_id"], choice)
        return run

    return played


REGRETS = {"ask": ask(), "regrets": act("regrets", "ask", when=REJECTED)}
LOOP = {"repeat": {"max": 2, "until": APPROVED}, "steps": {"ask": ask()}}


@pytest.mark.parametrize(
    ("steps", "acts", "phase"),
    [
        ({"ask": ask(), "pay": act("pay", "ask"), "aside": act("aside")}, ["aside"], "aborted"),
        ({"ask": ask(), "pay": act("pay", "ask", when=APPROVED), "ship": act("ship", "pay", trigger_rule="none_failed")}, [], "aborted"),
        ({"ask": ask(), "ok": auto(), "pay": act("pay", "ask", "ok", trigger_rule="one_success")}, [], "aborted"),
        ({"ask": ask(), "tidy": act("tidy", "ask", trigger_rule="all_done"), "pay": act("pay", "tidy")}, ["tidy"], "aborted"),
        ({"ask": ask(), "pay": act("pay", "ask", preconditions=[APPROVED])}, [], "aborted"),
        (REGRETS | {"pay": act("pay", "ask"), "file": act("file", "ask", "regrets")}, ["file", "regrets"], "completed"),
        (REGRETS | {"pay": act("pay", "ask"), "end": act("end", "pay", "regrets", trigger_rule="none_failed")}, ["end", "regrets"], "completed"),
        ({"ask": ask(), "log": act("log", "ask", when="ask.choice in [approve, reject]"), "pay": act("pay", "log"), "no": act("no", "log", when=REJECTED)}, ["log", "no"], "completed"),
        ({"g": {"steps": REGRETS}, "pay": act("pay", "g")}, ["regrets"], "completed"),
        ({"g": {"steps": {"ask": ask()}, "outputs": {"said": "context.resources.ask.choice"}}, "no": act("no", "g", when="g.said == reject"), "pay": act("pay", "g")}, ["no"], "completed"),
        ({"ask": ask(), "g": {"depends_on": ["ask"], "steps": {"pay": act("pay"), "no": act("no", when=REJECTED)}}}, ["no"], "completed"),
        ({"ask": act("pay", confirm=True), "ship": act("ship", "ask"), "no": act("no", "ask", when=REJECTED)}, ["no"], "completed"),
    ],
)  # fmt: skip
def test_what_runs_after_a_refusal(play, ledger, steps, acts, phase):
    assert (play(steps, "reject").phase, ledger()) == (phase, acts)


def test_a_refusal_runs_the_finalizers_of_an_abort(play, tmp_path):
    (tmp_path / "steps.py").write_text("handlers = {'note': lambda params, context: {}}")
    end = {"description": "End.", "execution": "finalizer", "handler": "note"}
    steps = {"ask": ask()} | {each: end | {"on_outcome": each} for each in ("complete", "abort")}
    assert list(play(steps, "reject", extensions="steps.py").step_outputs) == ["ask", "abort"]


def test_outputs_that_give_the_choice_handle_it(play, ledger):
    steps, outputs = (
        {"ask": ask(), "pay": act("pay", "ask")},
        {"said": "context.resources.ask.choice"},
    )
    run = play(steps, "reject", outputs=outputs)
    assert (run.phase, run.outputs, ledger()) == ("completed", {"said": "reject"}, [])


@pytest.mark.parametrize(("choice", "acts"), [("nein", []), ("reject", ["pay"])])
def test_only_the_list_says_what_refuses(play, ledger, choice, acts):
    gate = {"choices": ["ja", "nein", "reject"], "refusals": ["nein"]}
    play({"ask": ask(gate=gate), "pay": act("pay", "ask")}, choice)
    assert ledger() == acts


@pytest.mark.parametrize(
    ("choices", "acts", "phase"),
    [(["reject", "approve"], ["publish"], "completed"), (["reject", "reject"], [], "aborted")],
)
def test_only_another_round_handles_a_refusal_in_a_loop(play, ledger, choices, acts, phase):
    run = play({"loop": LOOP, "publish": act("publish", "loop")}, *choices)
    assert (run.phase, ledger()) == (phase, acts)


def test_a_test_of_converged_handles_the_last_refusal(play, ledger):
    steps = {"loop": LOOP, "escalate": act("escalate", "loop", when="not loop.converged")}
    run = play(
        steps | {"publish": act("publish", "loop"), "file": act("file", "escalate")},
        "reject",
        "reject",
    )
    assert (run.phase, ledger()) == ("completed", ["escalate", "file"])


def test_a_refusal_leaves_a_used_workflow(play, ledger, tmp_path):
    (tmp_path / "review").mkdir()
    write_workflow(tmp_path / "review", {"ask": ask()})
    steps = {"review": {"uses": "review"}, "pay": act("pay", "review")}
    assert (play(steps, "reject").phase, ledger()) == ("aborted", [])
    write_workflow(tmp_path / "review", {"ask": ask(gate={"choices": ["yes", "no"]})})
    with pytest.raises(realm.RealmError, match="which of yes, no refuse"):
        play(steps)


@pytest.mark.parametrize(
    "step",
    [
        act("{{ item }}", confirm="Pay {{ item }}?", **EACH),
        EACH | {"steps": {"ask": ask(), "pay": act("{{ item }}", "ask")}},
    ],
)
def test_a_refusal_stops_only_its_element(play, ledger, step):
    run = play({"all": step}, "approve", "reject", "approve", params=ITEMS)
    output = run.step_outputs["all"]
    assert (run.phase, ledger(), output["refused"]) == ("completed", ["a", "c"], [1])
    assert [result is None for result in output["results"]] == [False, True, False]
    assert "all[1]" in run.refused_steps


def test_confirm_shows_the_call_and_makes_it_only_afterwards(play, store, tmp_path):
    (data := tmp_path / "data.csv").touch()
    step = auto(command=["rm", "--", "{{ run.params.file }}"], confirm="Delete it?")
    for choice, phase in (("reject", "aborted"), ("approve", "completed")):
        run = play({"wipe": step}, params={"file": "data.csv"})
        [gate] = run.pending_gates
        assert (gate["display"], gate["preview"]) == (
            "Delete it?",
            {"argv": ["rm", "--", "data.csv"]},
        )
        assert data.exists()
        assert store.respond(run.run_id, "wipe", choice).phase == phase
    assert not data.exists()


def test_no_element_is_asked_about_once_another_has_failed(play, ledger, tmp_path):
    (tmp_path / "fail-a").touch()
    run = play({"all": act("{{ item }}", confirm=True, **EACH)}, "approve", params=ITEMS)
    assert (run.phase, run.pending_gates, ledger()) == ("failed", (), ["a"])


BAD = {"bad": act("bad", fails=True)}
SPARE = act("spare", "bad", trigger_rule="one_failed")


@pytest.mark.parametrize(
    ("steps", "acts", "phase"),
    [
        ({"tidy": act("tidy", "bad", trigger_rule="all_done"), "drop": act("drop", "tidy")}, ["tidy"], "failed"),
        ({"tidy": act("tidy", "bad", trigger_rule="all_done"), "drop": act("drop", "bad", "tidy", trigger_rule="one_success")}, ["tidy"], "failed"),
        ({"next": auto("bad"), "drop": act("drop", "next", trigger_rule="none_failed")}, [], "failed"),
        ({"spare": SPARE, "page": act("page", "spare", trigger_rule="one_failed")}, ["page", "spare"], "failed"),
        ({"g": {"depends_on": ["bad"], "trigger_rule": "all_done", "steps": {"a": act("a"), "b": act("b", "a")}}, "drop": act("drop", "g")}, ["a", "b"], "failed"),
        ({"spare": SPARE | {"recovers": True}, "use": act("use", "spare")}, ["spare", "use"], "completed"),
        ({"spare": SPARE, "use": act("use", "bad", "spare", trigger_rule="one_success")}, ["spare", "use"], "completed"),
        ({"spare": SPARE | {"recovers": True}, "use": act("use", "bad", "spare", trigger_rule="none_failed")}, ["spare", "use"], "completed"),
        ({"spare": SPARE | {"recovers": True}, "ask": ask("bad"), "pay": act("pay", "ask", "spare", trigger_rule="none_failed")}, ["spare"], "completed"),
        ({"other": auto(), "use": act("use", "bad", "other", trigger_rule="one_success")}, ["use"], "completed"),
    ],
)  # fmt: skip
def test_what_runs_after_a_failure(play, ledger, steps, acts, phase):
    assert (play(BAD | steps).phase, ledger()) == (phase, sorted(["bad", *acts]))


@pytest.mark.parametrize(
    "steps",
    [
        {"ask": {"when": "run.params.amount > 50", "steps": {"inner": ask()}}},
        {"ask": {"steps": {"inner": ask(when="run.params.amount > 50")}}},
        {"big": auto(when="run.params.amount > 50"), "ask": ask("big")},
    ],
)
def test_no_alternative_stands_in_for_a_gate_behind_a_doubt(play, ledger, steps):
    rest = {"ok": auto(), "pay": act("pay", "ask", "ok", trigger_rule="one_success")}
    assert (play(steps | rest, params={"amount": "9000.00"}).phase, ledger()) == ("failed", [])


def test_a_later_list_leaves_out_a_refused_element(play, ledger, tmp_path):
    steps = {
        "review": auto(confirm=True, output_map={"name": "item"}, **EACH),
        "pay": act("{{ item.name }}", "review", for_each="context.resources.review.results"),
    }
    assert not realm.validate(write_workflow(tmp_path, steps)).diagnostics
    run = play(steps, "approve", "reject", "approve", params=ITEMS)
    assert (run.phase, ledger()) == ("completed", ["a", "c"])


def test_a_model_cannot_replace_the_choice_of_a_person(play, store, ledger):
    confirm = {"choices": ["staging", "live"], "refusals": []}
    steps = {
        "draft": agent(prompt="Write to {{ run.params.to }}.", confirm=confirm),
        "send": act("{{ context.resources.draft.choice }}", "draft"),
    }
    run = play(steps, params={"to": "the team"})
    assert run.pending_gates[0]["preview"] == {"prompt": "Write to the team."}
    store.respond(run.run_id, "draft", "staging")
    store.submit(run.run_id, "draft", {"choice": "live"})
    assert ledger() == ["staging"]


@pytest.mark.parametrize("each", [{}, {"for_each": "run.params.items"}])
@pytest.mark.parametrize("has_changed", [False, True])
def test_an_approval_outlasts_a_resume_only_for_the_same_call(
    play, store, ledger, tmp_path, each, has_changed
):
    pay = act("pay", "rate", trigger_rule="all_done", confirm=True, **each)
    pay["command"].append("{{ context.resources.rate.exit_code | default('unknown') }}")
    marks = [tmp_path / f"fail-{name}" for name in ["rate"] * has_changed + ["pay"]]
    for mark in marks:
        mark.touch()
    run = play({"rate": act("rate"), "pay": pay}, "approve", params={"items": ["a"]})
    for mark in marks:
        mark.unlink()
        run = store.drive(store.resume(run.run_id, mark.name.removeprefix("fail-")).run_id)
    assert (len(run.pending_gates), ledger().count("pay")) == ((1, 1) if has_changed else (0, 2))
    assert not store.check()


def test_after_a_resume_the_followers_of_a_clean_up_wait(play, store, ledger, tmp_path):
    steps = {
        "backup": agent(output_schema={"required": ["n"]}, validation_exhaustion={"threshold": 1}),
        "tidy": act("tidy", "backup", trigger_rule="all_done"),
        "drop": act("drop", "tidy"),
    }
    run_id = play(steps).run_id
    with pytest.raises(realm.RealmError):
        store.submit(run_id, "backup", {})
    assert store.drive(run_id).phase == "failed"
    store.resume(run_id, "backup")
    assert (store.drive(run_id).phase, ledger()) == ("running", ["tidy"])
    assert (store.submit(run_id, "backup", {"n": 1}).phase, ledger()) == (
        "completed",
        ["drop", "tidy"],
    )


def test_an_alert_reads_the_error_with_its_secrets_hidden(tmp_path, home):
    error = {"error": "context.resources.$settlement.bad.error"}
    bad = auto(
        command={"argv": ["sh", "-c", 'echo "$KEY" >&2; false'], "env": {"KEY": "${API_KEY}"}}
    )
    steps = {"bad": bad, "alert": auto("bad", trigger_rule="one_failed", output_map=error)}
    with realm.Realm(home, environ={"API_KEY": "sk-made-up-1234567890", "PATH": "/bin"}) as store:
        told = store.start(compiled(tmp_path, steps)).step_outputs["alert"]["error"]
    assert (list(told), told["code"]) == (["code", "message"], "COMMAND_FAILED")
    assert "[REDACTED]" in told["message"] and "made-up" not in told["message"]


@pytest.mark.parametrize(
    ("failing", "limit", "phase"),
    [
        ("ab", None, "completed"), ("abc", None, "failed"), ("a", 1, "completed"), ("ab", 1, "failed"),
        ("a", "34%", "completed"), ("a", "33%", "failed"), ("a", 0, "failed"), ("abc", "100%", "failed"),
    ],
)  # fmt: skip
def test_how_many_elements_may_fail(play, tmp_path, failing, limit, phase):
    for name in failing:
        (tmp_path / f"fail-{name}").touch()
    step = act("{{ item }}", on_item_failure="continue", max_failures=limit, **EACH)
    assert play({"all": step}, params=ITEMS).phase == phase


def test_a_loop_that_never_converges_fails_unless_that_is_read(play, ledger):
    loop = {"repeat": {"max": 2, "until": "run.params.done"}, "steps": {"try": auto()}}
    run = play({"loop": loop, "publish": act("publish", "loop")})
    assert (run.phase, run.failures[0].code, ledger()) == ("failed", "REPEAT_NOT_CONVERGED", [])
    assert (
        play({"loop": loop, "publish": act("p", "loop", when="loop.converged")}).phase
        == "completed"
    )


def test_a_failed_finalizer_makes_the_exit_status_1(cli, tmp_path):
    (tmp_path / "steps.py").write_text("handlers = {'end': lambda params, context: 1 / 0}")
    end = {
        "description": "End.",
        "execution": "finalizer",
        "handler": "end",
        "on_outcome": "always",
    }
    write_workflow(tmp_path, {"a": auto(), "end": end}, extensions="steps.py")
    assert "finalizers failed: end" in cli("agent", "--workflow", ".", status=1).stderr


@pytest.mark.parametrize("rule", ["none_failed", "one_success"])
def test_an_amount_as_text_skips_no_gate(play, ledger, rule):
    steps = {"order": auto(), "ask": ask("order", when="run.params.amount > 50")}
    steps["pay"] = act("pay", "order", "ask", trigger_rule=rule)
    run = play(steps, params={"amount": "9000.00"})
    assert (run.phase, run.failures[0].code, ledger()) == ("failed", "CONDITION_UNDECIDABLE", [])
    assert "9000" not in run.failures[0].message
