"""Under reuse, an effect is made again only when it is named. A file outside Realm counts them."""

import json

import pytest

import realm
from support import bank, plain_server
from support.cli import tried
from support.loopback import Reply, ScriptedServer
from support.workflows import agent, auto, compiled, scripted, write_script, write_workflow

SCRIPT = """test -e "fail-$0" && exit 1
echo "$0" >> ledger
test -e "kill-$0" && rm "kill-$0" && kill -9 $PPID
cat "says-$0" 2>/dev/null; true"""
ANY = {"type": "object"}
EACH = {"for_each": "run.params.items"}


def act(name, *depends_on, also="", **keys):
    return auto(*depends_on, command=["sh", "-c", SCRIPT, name, also], **keys)


@pytest.fixture
def ledger(tmp_path):
    (path := tmp_path / "ledger").touch()
    return lambda: sorted(path.read_text().split())


@pytest.fixture
def go(store, tmp_path):
    def run(steps, earlier=None, items=None, model=None, top=None, **asked):
        flow, params = compiled(tmp_path, steps, **top or {}), items and {"items": items}
        return store.run(flow, params, model, reuse=earlier and earlier.run_id, **asked)

    return run


def waits(run):
    return [each.details["step"] for each in run.diagnostics if each.code == "REDO_NEEDED"]


def test_the_ledger_outlasts_any_number_of_reuses_and_purges(go, store, ledger):
    steps = {"pay": act("{{ item }}", "ask", **EACH), "ask": auto(gate=True)}
    run = store.respond(go(steps, items=["a", "b"]).run_id, None, "approve")
    for _ in range(15):
        earlier, run = run, go(steps, run)
        store.purge(earlier.run_id)
    assert (store.respond(run.run_id, None, "approve").phase, ledger()) == ("completed", ["a", "b"])


def test_two_reuses_of_one_run_share_their_effects(go, store, ledger, tmp_path):
    steps = {"pay": act("{{ item }}", **EACH)}
    first = go(steps, items=["a"])
    second = go(steps, first, ["a", "b"])
    assert (go(steps, first, ["b", "a", "c"]).phase, ledger()) == ("completed", ["a", "b", "c"])
    store.purge(second.run_id)
    with pytest.raises(realm.RealmError, match="has been purged"):
        go(steps, first)


def test_a_reused_run_can_no_longer_act(go, store, ledger, tmp_path):
    steps = {"ask": auto(gate=True), "pay": act("pay", "ask")}
    first = go(steps)
    second = go(steps, first)
    with pytest.raises(realm.RealmError, match=second.run_id):
        store.respond(first.run_id, None, "approve")
    with pytest.raises(realm.RealmError):
        store.resume(first.run_id, "ask")
    store.respond(second.run_id, None, "approve")
    assert (ledger(), store.inspect(first.run_id)["reused_by"]) == (["pay"], second.run_id)


@pytest.mark.parametrize(
    ("word", "paid"), [("keep", ["a", "b"]), ("redo", ["a", "a", "b", "b"])], ids=str
)
def test_a_changed_effect_waits_for_a_word(go, store, ledger, word, paid):
    first = go({"pay": act("{{ item }}", **EACH)}, items=["a", "b"])
    changed = {"pay": act("{{ item }}", also="memo", **EACH)}
    second = go(changed, first)
    assert (waits(second), ledger()) == (["pay"], ["a", "b"])
    done = store.drive(store.decide(second.run_id, **{word: ["pay"]}).run_id)
    assert (done.run_id, done.phase, ledger()) == (second.run_id, "completed", paid)
    assert (go(changed, done).phase, ledger()) == ("completed", paid)


def test_an_element_waits_if_what_it_reads_of_its_own_group_has_changed(go, ledger, tmp_path):
    def ran(memo, earlier=None):
        pay = act("{{ item }}", "memo", also="{{ context.resources.memo.text }}")
        steps = {"g": {"steps": {"memo": agent(prompt=memo + " {{ item }}"), "pay": pay}, **EACH}}
        turns = {
            "g[0].memo": [{"answer": {"text": memo}}],
            "g.memo": [{"answer": {"text": "same"}}],
        }
        return go(steps, earlier, ["a", "b"], scripted(tmp_path, turns))

    second = ran("Kind", ran("Plain"))
    assert (waits(second), second.reused_steps, ledger()) == (["g.pay"], ("g[1].pay",), ["a", "b"])


def test_naming_a_list_does_not_repeat_the_elements_that_stand(go, ledger):
    steps = {"pay": act("{{ item.id }}", also="{{ item.sum }}", **EACH)}
    first = go(steps, items=[{"id": "a", "sum": 1}, {"id": "b", "sum": 2}])
    items = [{"id": "b", "sum": 3}, {"id": "a", "sum": 1, "seen": "today"}]
    second = go(steps, first, items)
    assert (waits(second), second.reused_steps, ledger()) == (["pay"], ("pay[1]",), ["a", "b"])
    third = go(steps, second, redo=["pay"])
    assert (third.phase, ledger()) == ("completed", ["a", "b", "b"])
    go(steps, third, redo=["pay[1]"])
    assert ledger() == ["a", "a", "b", "b"]


def test_a_list_that_is_read_again_goes_on_with_what_is_left(go, store, ledger, tmp_path):
    steps = {
        "open": auto(command={"argv": ["cat", "open"], "parse": "lines"}, idempotent=True),
        "pay": act("{{ item }}", "open", for_each="context.resources.open.data"),
    }
    (tmp_path / "open").write_text("a\nb\n")
    (tmp_path / "fail-b").touch()
    first = go(steps)
    (tmp_path / "fail-b").unlink()
    (tmp_path / "open").write_text("b\n")
    second = store.retry(first.run_id)
    assert (second.phase, ledger()) == ("completed", ["a", "b"])
    (tmp_path / "open").write_text("./b\n")
    assert (waits(store.retry(second.run_id)), ledger()) == (["pay"], ["a", "b"])


@pytest.mark.parametrize(
    "steps",
    [
        {"settle_up": act("pay")},
        {"g": {"steps": {"pay": act("pay")}}},
        {"pay": {"steps": {"send": act("pay")}}},
        {"pay": auto(), "send": act("pay", "pay")},
        {"send": act("pay", also="EUR")},
        {"pay": act("pay", also="{{ item }}", **EACH)},
    ],
)
def test_a_step_that_is_renamed_or_moved_is_still_known(go, ledger, steps):
    second = go(steps, go({"pay": act("pay")}, items=["a"]))
    assert (second.phase, len(waits(second)), ledger()) == ("running", 1, ["pay"])


def test_an_element_of_a_group_that_waits_is_shown(cli, go, store, tmp_path):
    first = go({"g": {"steps": {"pay": act("{{ item }}")}, **EACH}}, items=["a"])
    edited = compiled(tmp_path, {"g": {"steps": {"pay": act("{{ item }}", also="x")}, **EACH}})
    [(name, verdict)] = store.preview(edited, first.run_id, scripted(tmp_path, {})).items()
    assert (name, verdict.partition(":")[0]) == ("g[0].pay", "waits for --redo or --keep g.pay")
    run_id = store.run(edited, reuse=first.run_id).run_id
    cli("run", "export", run_id, "--format", "html", "--out", "run.html")
    assert "would again, as its definition changed" in (tmp_path / "run.html").read_text()
    assert "--keep 'g[0].pay'" in cli("run", "inspect", run_id).stdout


def test_a_step_that_gets_its_old_name_back_forgets_nothing(go, ledger):
    run = None
    for name, items in (("pay", ["a"]), ("transfer", ["a", "b"]), ("pay", ["a", "b"])):
        run = go({name: act("{{ item }}", **EACH)}, run, items, keep=[name] if run else [])
    assert (run.phase, ledger()) == ("completed", ["a", "b"])


@pytest.mark.parametrize(
    ("before", "after"), [([7], ["7"]), ([{"id": "7"}], ["7"]), (["7"], [{"id": "7"}])]
)
def test_an_item_in_another_form_is_not_paid_again(go, ledger, before, after):
    def steps(items):
        return {"pay": act("{{ item.id }}" if isinstance(items[0], dict) else "{{ item }}", **EACH)}

    assert (waits(go(steps(after), go(steps(before), items=before), after)), ledger()) == (
        ["pay"],
        ["7"],
    )


def test_a_list_of_another_step_says_nothing_of_this_ones_items(go, ledger):
    def steps(source):
        rich = auto(output_map={"id": "item.id", "ok": {"$literal": True}}, **EACH)
        note = act("note", "rich", for_each="context.resources.rich.results")
        return {
            "rich": rich,
            "note": note,
            "pay": act("{{ item.id }}", "rich", also="{{ item | tojson }}", for_each=source),
        }

    first = go(steps("run.params.items"), items=[{"id": "a"}])
    second = go(steps("context.resources.rich.results"), first)
    assert (waits(second), ledger()) == (["pay"], ["a", "note"])


def test_an_output_of_another_shape_cannot_be_kept(go, store):
    parsed = act("pay") | {"command": {"argv": act("pay")["command"], "parse": "json"}}
    run = go({"pay": parsed}, go({"pay": act("pay")}), keep=["pay"])
    assert [move.kind for move in run.next_moves] == ["settle", "drive", "settle"]


def test_an_index_does_not_free_the_item_that_has_moved_there(go, ledger):
    steps = {"pay": act("{{ item }}", **EACH)}
    run = go(steps, go(steps, items=["a", "b"]), ["b", "a"], redo=["pay[1]"])
    assert (run.phase, ledger()) == ("completed", ["a", "b"])


def test_a_printed_redo_frees_only_what_it_is_printed_for(cli, go, store, ledger, tmp_path):
    write_workflow(tmp_path, {"pay": act("{{ item }}", **EACH)})
    (tmp_path / "kill-c").touch()
    params = json.dumps({"items": list("abc")})
    tried(cli, "agent", "--workflow", ".", "--concurrency", "1", "--params", params)
    run = go({"pay": act("{{ item }}", also="memo", **EACH)}, store.runs()[0])
    assert (tried(cli, *run.next_moves[1].words).status, ledger()) == (3, list("aabbc"))


def test_the_run_that_takes_over_to_redo_a_step_keeps_the_bill(go, store, tmp_path):
    turn = [{"answer": {}, "usage": {"input_tokens": 600}}]
    model = scripted(tmp_path, {"note": turn, "later": turn}, max_tokens=500)
    steps = {"test": act("test"), "note": agent(), "ship": act("ship", "test", "note")}
    first = go({"test": act("test"), "later": agent()}, model=model)
    second = go(steps | {"later": agent("ship")}, first, model=model)
    third = store.drive(store.decide(second.run_id, redo=["test"]).run_id, model)
    assert (third.run_id != second.run_id, third.diagnostics[0].code) == (True, "BUDGET_EXHAUSTED")


def test_an_earlier_run_gives_its_own_answers_though_it_was_reused_since(go, tmp_path):
    model = scripted(tmp_path, {"a": [{"answer": {}}]})
    first = go({"a": agent(prompt="One.")}, model=model)
    go({"a": agent(prompt="Two.")}, first, model=model)
    assert go({"a": agent(prompt="One.")}, first, model=model).reused_steps == ("a",)


def test_what_a_model_found_before_an_effect_is_not_taken_over_after_it(go, tmp_path):
    look = plain_server.tool("look", annotations={"readOnlyHint": True})
    top = {"mcp_servers": [plain_server.declaration(tmp_path, [look])]}
    model = scripted(tmp_path, {"see": [{"call": "plain:look"}, {"answer": {}}]})
    see = agent("ask", prompt="Look.", input_schema=ANY, tools=["plain:look"])
    steps = {"edit": act("edit"), "ask": auto("edit"), "see": see}
    first = go(steps, None, None, model, top)
    assert go(steps, first, None, model, top, redo=["edit"]).reused_steps == ()
    stopped = go(steps | {"ask": auto("edit", gate=True)}, first, None, model, top, redo=["edit"])
    assert go(steps, stopped, None, model, top).reused_steps == ("edit",)


def test_a_step_that_was_done_again_without_its_effect_still_had_one(go, tmp_path):
    top, paying = bank.open_bank(tmp_path, {}), [{"call": "bank:pay", "arguments": {"name": "a"}}]
    run = None
    for prompt, calls, redo in (("One.", paying, []), ("Two.", [], ["a"]), ("Three.", paying, [])):
        model = scripted(tmp_path, {"a": [*calls, {"answer": {}}]})
        steps = {"a": agent(prompt=prompt, input_schema=ANY, tools=["bank:pay"])}
        run = go(steps, run, None, model, top, redo=redo)
    assert (waits(run), bank.paid(tmp_path)) == (["a"], ["a"])


def test_a_purged_run_that_a_restore_brings_back_still_leads_to_its_reuse(cli, go, store, ledger):
    first = go(steps := {"pay": act("{{ item }}", **EACH)}, items=["a"])
    cli("db", "backup", "backup.db")
    go(steps, first, ["a", "b"])
    store.purge(first.run_id)
    cli("db", "restore", "backup.db", "--force")
    assert (go(steps, first, ["a", "b"]).phase, ledger()) == ("completed", ["a", "b"])


def test_runs_that_an_earlier_release_began_as_reuses_have_no_ledger(go, store, ledger, tmp_path):
    def as_before(source):
        flow = compiled(tmp_path, steps)
        edit = store.runtime.begin(
            flow.plan,
            store.runtime.projects.of(flow.origin),
            {},
            params={},
            actor=store.actor,
            reuses=source,
        )
        with store.runtime.edit(source):
            store.runtime.add(edit.run)
        return edit.run.run_id

    steps = {"pay": act("pay"), "ask": auto("pay", gate=True)}
    first = go(steps)
    third = as_before(second := as_before(first.run_id))
    assert (store.drive(third).reused_steps, store.state(second).phase) == (("pay",), "abandoned")
    assert (go(steps, first).reused_steps, store.state(third).phase) == (("pay",), "abandoned")
    assert ledger() == ["pay"]


def test_a_payment_that_a_kill_left_in_doubt_waits(cli, store, ledger, tmp_path):
    write_workflow(tmp_path, {"pay": act("{{ item }}", **EACH)})
    (tmp_path / "kill-b").touch()
    start = ["agent", "--workflow", ".", "--concurrency", "1"]
    tried(cli, *start, "--params", json.dumps({"items": list("abc")}))
    again = [*start, "--reuse", store.runs()[0].run_id]
    assert cli.json(*again, "--dry-run")["steps"]["pay[1]"].startswith("waits for --redo pay")
    done = tried(cli, *again)
    settle, redo, _ = done.commands
    assert (done.status, ledger()) == (3, list("abc"))
    assert redo[-2:] == ["--redo", "pay[1]"]
    cli(*settle[:-1], "{}")
    cli("run", "advance", settle[2])
    assert (store.state(settle[2]).phase, ledger()) == ("completed", list("abc"))


@pytest.mark.parametrize(("word", "acts"), [("keep", ["ship", "test"]), ("redo", ["test"])])
def test_a_new_effect_does_not_rest_on_an_old_verdict(cli, store, ledger, tmp_path, word, acts):
    first = store.run(compiled(tmp_path, {"test": act("test")}))
    (tmp_path / "fail-test").touch()
    write_workflow(tmp_path, {"test": act("test"), "ship": act("ship", "test")})
    done = tried(cli, "agent", "--workflow", ".", "--reuse", first.run_id)
    assert (done.status, ledger()) == (3, ["test"])
    [way_on] = (words for words in done.commands if words[-2:] == [f"--{word}", "test"])
    assert (tried(cli, *way_on).status, ledger()) == (word == "redo", acts)


def test_an_old_verdict_of_one_element_holds_up_no_other(go, store, ledger):
    steps = {"test": act("test-{{ item }}"), "ship": act("ship-{{ item }}", "test")}
    first = go({"g": {"steps": {"test": steps["test"]}, **EACH}}, items=["a"])
    second = go({"g": {"steps": steps, **EACH}}, first, ["a", "b"])
    assert (waits(second), ledger()) == (["g.test"], ["ship-b", "test-a", "test-b"])
    done = store.drive(store.decide(second.run_id, redo=["g.test"]).run_id)
    assert (done.phase, ledger()) == (
        "completed",
        ["ship-a", "ship-b", "test-a", "test-a", "test-b"],
    )


def test_a_read_runs_again_and_the_same_result_spares_its_readers(go, tmp_path):
    steps = {
        "rate": auto(uses_service="api", operation="price", service_method="fetch"),
        "note": agent("rate", prompt="It is {{ context.resources.rate.price }}."),
    }
    model, top = (
        scripted(tmp_path, {"note": [{"answer": {}}]}),
        {"services": {"api": {"adapter": "api"}}},
    )
    with ScriptedServer(*(Reply({"price": n}) for n in (10, 10, 99))) as api:
        adapter = {"use": "http", "config": {"base_url": api.url}}
        (tmp_path / "realm.yaml").write_text(
            json.dumps({"version": 1, "adapters": {"api": adapter}})
        )
        first = go(steps, None, None, model, top)
        reused = [go(steps, first, None, model, top).reused_steps for _ in range(2)]
    assert (reused, len(api.requests)) == ([("note",), ()], 3)


def test_the_check_of_an_answer_runs_again(go, tmp_path):
    steps = {"fix": agent(check=["sh", "-c", "test ! -e broken || ! rm broken"])}
    model = scripted(tmp_path, {"fix": [{"answer": {}}]})
    second = go(steps, go(steps, model=model), model=model)
    (tmp_path / "broken").touch()
    third = go(steps, second, model=model)
    assert (second.reused_steps, third.reused_steps, third.phase) == (("fix",), (), "completed")


def test_a_model_does_not_pay_again_and_one_that_only_reads_is_not_held(go, store, tmp_path):
    top = bank.open_bank(tmp_path, {})
    look = plain_server.tool("look", annotations={"readOnlyHint": True})
    top["mcp_servers"] = [*top["mcp_servers"], plain_server.declaration(tmp_path, [look])]
    turns = {
        "pay": [{"call": "bank:pay", "arguments": {"name": "a"}}, {"answer": {}}],
        "look": [{"call": "plain:look"}, {"answer": {}}],
        "tip": [{"call": "bank:pay", "arguments": {"name": "tip"}}, {"answer": {}}],
    }

    def steps(prompt):
        return {
            "list": act("list"),
            "pay": agent(prompt=prompt, input_schema=ANY, tools=["bank:pay"]),
            "look": agent("list", prompt=prompt, input_schema=ANY, tools=["plain:look"]),
        }

    model = scripted(tmp_path, turns)
    first = go(steps("Do it."), None, None, model, top)
    more = steps("Do it now.") | {"tip": agent("list", input_schema=ANY, tools=["bank:pay"])}
    second = go(more, first, None, model, top)
    assert (sorted(waits(second)), list(second.step_outputs)) == (["list", "pay"], ["list", "look"])
    assert bank.paid(tmp_path) == ["a"]
    store.decide(second.run_id, keep=["pay", "list"])
    assert (store.drive(second.run_id, model).phase, bank.paid(tmp_path)) == (
        "completed",
        ["a", "tip"],
    )


def test_retry_does_the_failed_elements_of_a_completed_run(cli, store, ledger, tmp_path):
    steps = {
        "plan": agent(prompt="Due {{ '2027-01-01' | from_now }}."),
        "pay": act("{{ item }}", "plan", on_item_failure="continue", **EACH),
    }
    script = write_script(tmp_path, {"plan": [{"answer": {}}]})
    (tmp_path / "fail-b").touch()
    flags = ["--script", script, "--params", json.dumps({"items": list("abc")})]
    said = cli("agent", "--workflow", write_workflow(tmp_path, steps), *flags).stderr
    (tmp_path / "fail-b").unlink()
    (tmp_path / "workflow.yaml").unlink()
    run = cli.json(*said.partition("again:\n  realm ")[2].split())
    assert (run["failed_elements"], run["cost"]["requests"], ledger()) == ([], 0, list("abc"))


def test_only_imported_files_are_a_handlers_code(cli, store, tmp_path):
    (tmp_path / "rates.py").write_text("VAT = 1")
    (tmp_path / "steps.py").write_text("import rates\nhandlers = {'h': lambda *_: {}}")
    write_workflow(tmp_path, {"a": auto(handler="h")}, extensions="steps.py")
    again = ["agent", "--workflow", ".", "--reuse", cli.json("agent", "--workflow", ".")["run_id"]]
    (tmp_path / "notes.py").write_text("print(1)")
    assert cli.json(*again)["reused_steps"] == ["a"]
    (tmp_path / "rates.py").write_text("VAT = 2")
    assert cli.json(*again, status=3)["reused_steps"] == []


@pytest.mark.parametrize(
    ("asked", "said"),
    [({"redo": ["pya"]}, "no step 'pya'"), ({"redo": ["pay"], "keep": ["pay"]}, "both")],
)
def test_a_wrong_name_starts_nothing_and_ends_nothing(go, store, asked, said):
    first = go(steps := {"pay": act("pay", confirm=True)})
    with pytest.raises(realm.RealmError, match=said):
        go(steps, first, **asked)
    assert [run.run_phase for run in store.runs()] == ["gate_waiting"]
