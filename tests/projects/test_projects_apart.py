"""Two projects with the same ids, the same keys and one store never see each other's work."""

import json
from contextlib import contextmanager

import pytest

import realm
from support import plain_server
from support.anthropic_server import MODEL, AnthropicServer, message, text
from support.assistant import connected, over_stdio, serving, step
from support.cli import Cli, eventually, tried
from support.cluster import Postgres, Temporal, Worker
from support.programs import require
from support.webhooks import listening
from support.workflows import ACTOR, agent, auto, write_workflow

HOOK = {"type": "webhook", "auth": {"mode": "none"}, "dedup": {"id_from": "body.id"}}
ALL_TOOLS = "--step-tools", "--gate-answers", "offered"
ANSWER = {"type": "object"}


class Project(Cli):
    """A shell in a project. Its workflow `sample` acts at once, and `review` after an answer."""

    def __init__(self, cli, name, is_named):
        self.folder, self.env, self.name = cli.folder / name, cli.env, name
        self.review = self.folder / "review"
        self.review.mkdir(parents=True)
        manifest = {"version": 1} | ({"name": name} if is_named else {})
        (self.folder / "realm.yaml").write_text(json.dumps(manifest))
        # The files are the same in every project, so their plans are too.
        (self.folder / "owner").write_text(f"work of {name}\n")
        act = auto(command=["sh", "-c", "cat owner | tee -a ledger"])
        outputs = {"made": "context.resources.act.stdout"}
        write_workflow(self.folder, {"act": act}, outputs=outputs, trigger=HOOK)
        steps = {
            "ask": agent(tools=["plain:look"], input_schema=ANSWER),
            "act": auto("ask", command=["sh", "-c", "cat ../owner >> ../ledger"]),
        }
        server = plain_server.declaration(self.review, [plain_server.tool("look")])
        write_workflow(self.review, steps, id="review", mcp_servers=[server])

    @property
    def acts(self):
        ledger = self.folder / "ledger"
        return len(ledger.read_text().splitlines()) if ledger.exists() else 0

    @contextmanager
    def assistant(self, surface, *flags):
        flags = *flags, *("--project", str(self.folder)) * surface.endswith("--project")
        if surface.startswith("mcp"):
            with over_stdio(self, *flags) as call:
                yield call
        else:
            with serving(self, "serve", "--dev", *flags) as url, connected(url) as call:
                yield call


@pytest.fixture
def is_named():
    return True


@pytest.fixture
def acme(cli, store, is_named):
    return Project(cli, "acme", is_named)


@pytest.fixture
def globex(cli, is_named):
    return Project(cli, "globex", is_named)


named_or_not = pytest.mark.parametrize("is_named", [True, False], ids=["named", "unnamed"])
each_surface = pytest.mark.parametrize("surface", ["mcp", "mcp --project", "serve"])


def listed(call, **arguments):
    return [run["run_id"] for run in call("list_runs", **arguments)["runs"]]


@named_or_not
def test_a_key_never_gives_another_projects_run(acme, globex):
    nightly = "agent", "--workflow", ".", "--idempotency-key", "2027-01-01"
    first = acme.json(*nightly)["run_id"]
    for words in (nightly, ("run", "start", *nightly[2:])):
        refused = tried(globex, *words)
        assert (refused.status, "another project" in refused.text) == (1, True)
        assert "work of acme" not in refused.text and first not in refused.text
    assert acme.json(*nightly)["run_id"] == first
    assert (acme.acts, globex.acts) == (1, 0)


@named_or_not
def test_another_projects_run_is_not_reused(acme, globex):
    first = acme.json("agent", "--workflow", ".")["run_id"]
    reuse = "agent", "--workflow", ".", "--reuse", first
    for words in (reuse, (*reuse, "--dry-run"), ("run", "start", *reuse[2:])):
        refused = tried(globex, *words)
        assert (refused.status, "another project" in refused.text) == (1, True)
    assert acme.json(*reuse)["outputs"] == {"made": "work of acme\n"}
    assert (acme.acts, globex.acts) == (1, 0)


@named_or_not
def test_an_id_stays_with_its_project_until_it_is_replaced(acme, globex):
    def start_by_id(project):
        project("run", "advance", project.json("run", "start", "sample")["run_id"])
        return acme.acts, globex.acts

    for _ in range(2):
        acme("workflow", "register", ".")
    for words in (("workflow", "register", "."), ("agent", "--workflow", ".", "--register")):
        assert "--replace" in globex(*words, status=1).stderr
    assert "PROJECT_MISMATCH" in globex("run", "start", "sample", status=1).stderr
    assert start_by_id(acme) == (1, 0)
    globex("workflow", "register", ".", "--replace")
    assert "PROJECT_MISMATCH" in acme("run", "start", "sample", status=1).stderr
    assert start_by_id(globex) == (1, 1)


@named_or_not
def test_python_keeps_projects_apart(acme, globex, store):
    ours, theirs = (realm.compile_file(each.folder) for each in (acme, globex))
    store.register(ours)
    first = store.start(ours, idempotency_key="today")
    for attempt in (
        lambda: store.register(theirs),
        lambda: store.start(theirs, idempotency_key="today"),
        lambda: store.run(theirs, idempotency_key="today"),
        lambda: store.dispatch(theirs, idempotency_key="today"),
        lambda: store.run(theirs, reuse=first.run_id),
    ):
        with pytest.raises(realm.RealmError, match="another project"):
            attempt()
    assert (acme.acts, globex.acts, len(store.runs())) == (1, 0, 1)
    store.register(theirs, replace=True)
    assert store.run("sample").outputs == {"made": "work of globex\n"}


def test_python_that_is_given_its_project_starts_no_namesake_of_another(acme, globex, home):
    acme("workflow", "register", ".")
    with realm.Realm(home, environ=globex.env, project=globex.folder) as store:
        with pytest.raises(realm.RealmError, match="another project"):
            store.run("sample")
        assert acme.acts == 0


@each_surface
def test_no_tool_reaches_a_run_of_another_project_or_of_the_terminal(acme, globex, store, surface):
    acme("workflow", "register", acme.review)
    with acme.assistant("mcp") as call:
        foreign = [call("start_run", workflow_id="review", params={"pay": 91000})["run_id"]]
        foreign.append(call("create_workflow", steps=[step("ask")])["run_id"])
    for project in (acme, globex):
        foreign.append(store.start(realm.compile_file(project.review), {"pay": 91000}).run_id)
    before = list(map(store.export, foreign))
    arguments = {
        **dict.fromkeys(("command", "step_id", "gate_id", "reason"), "ask"),
        "choice": "approve",
        "tool": "plain:look",
        "steps": [step("other")],
        "answers": [{"command": "ask"}],
        "entries": [{"event": "looked"}],
    }
    with globex.assistant(surface, *ALL_TOOLS) as call:
        schemas = {name: tool.input_schema for name, tool in call.tools().items()}
        taking = {
            name: it["required"] for name, it in schemas.items() if "run_id" in it["properties"]
        }
        assert {"get_run_state", "submit_human_response", "call_tool"} < set(taking)
        for name, required in taking.items():
            for run_id in (*foreign, foreign[0][:8]):
                given = {key: (arguments | {"run_id": run_id})[key] for key in required}
                reply = call(name, **given)
                assert reply["error_code"] == "STATE_RUN_NOT_FOUND", (name, reply)
                assert "91000" not in str(reply) and "review" not in str(reply)

        own = call("create_workflow", steps=[step("ask")])["run_id"]
        assert listed(call) == listed(call, open=True) == listed(call, limit=1) == [own]
        assert listed(call, workflow_id="review") == listed(call, offset=1) == []
    assert list(map(store.export, foreign)) == before
    assert not list(acme.folder.parent.glob("**/calls")) and (acme.acts, globex.acts) == (0, 0)


def test_a_prefix_is_matched_only_among_the_servers_own_runs(acme, globex, store):
    workflow = realm.compile_file(acme.review)
    with globex.assistant("mcp") as call:
        own = call("create_workflow", steps=[step("ask")])["run_id"]
        while store.start(workflow, advance=False).run_id[0] != own[0]:
            pass
        assert call("get_run_state", run_id=own[0])["run_id"] == own


def test_a_batch_takes_no_parent_of_another_project(acme, globex, store):
    parent = store.start(realm.compile_file(acme.review)).run_id
    globex("workflow", "register", ".")
    with globex.assistant("mcp") as call:
        batch = {"workflow_id": "sample", "items": [{"params": {}}], "parent_run_id": parent[:8]}
        assert parent not in str(call("start_run_batch", **batch))
    assert parent not in str([store.export(run.run_id) for run in store.runs(workflow_id="sample")])


@each_surface
def test_all_runs_lets_an_assistant_finish_any_run_in_that_runs_project(
    acme, globex, store, surface
):
    run_id = store.start(realm.compile_file(acme.review)).run_id
    with globex.assistant(surface, "--all-runs") as call:
        assert listed(call) == [run_id]
        assert call.answer(run_id[:8], "ask", {})["run_phase"] == "completed"
    assert (acme.acts, globex.acts) == (1, 0)


@named_or_not
@pytest.mark.parametrize("surface", ["mcp", "mcp --project", "serve", "serve --project"])
def test_a_server_in_a_project_starts_no_namesake_of_another(acme, globex, surface):
    acme("workflow", "register", ".")
    with globex.assistant(surface) as call:
        started = call("start_run", workflow_id="sample")
        assert (acme.acts, started["status"]) == (0, "error")
        assert call.raw("get_workflow_protocol", workflow_id="sample").is_error


@each_surface
def test_a_server_lists_no_workflow_that_it_refuses_as_another_projects(acme, globex, surface):
    acme("workflow", "register", ".")
    globex("workflow", "register", globex.review)
    with globex.assistant(surface) as call:
        assert [each["id"] for each in call("list_workflows")["workflows"]] == ["review"]


@named_or_not
def test_assistants_plans_and_keys_stay_in_their_project(acme, globex):
    acme("workflow", "register", acme.review)
    keyed = {"workflow_id": "review", "idempotency_key": "today"}
    with acme.assistant("mcp") as ours, globex.assistant("mcp") as theirs:
        plan = ours("create_workflow", steps=[step("ask")])["data"]["workflow_id"]
        assert plan in str(ours("list_workflows")) and plan not in str(theirs("list_workflows"))

        first = ours("start_run", **keyed)["run_id"]
        assert ours("start_run", **keyed)["run_id"] == first
        globex("workflow", "register", globex.review, "--replace")
        for policy in ({}, {"on_live_match": "fail"}):
            refused = theirs("start_run", **keyed, **policy)
            assert refused["status"] == "error" and first not in str(refused)
        items = [{"params": {}, "idempotency_key": "today"}]
        assert first not in str(theirs("start_run_batch", workflow_id="review", items=items))
        assert ours.answer(first, "ask", {})["run_phase"] == "completed"
    assert (acme.acts, globex.acts) == (1, 0)


def test_a_plan_stays_startable_after_another_project_sends_the_same(acme, globex):
    with acme.assistant("mcp") as ours, globex.assistant("mcp") as theirs:
        plan = ours("create_workflow", steps=[step("ask")])["data"]["workflow_id"]
        other = theirs("create_workflow", steps=[step("ask")])
        assert other["data"]["workflow_id"] == plan
        again = ours("start_run", workflow_id=plan)
        assert again["status"] == "ok", again
        assert listed(theirs) == [other["run_id"]]


def test_a_key_does_not_open_a_run_of_the_terminal_to_an_assistant(acme):
    run_id = acme.json("agent", "--workflow", ".", "--register", "--idempotency-key", "k")["run_id"]
    with acme.assistant("mcp") as call:
        reply = call("start_run", workflow_id="sample", idempotency_key="k")
    assert reply["status"] == "error" and run_id not in str(reply)
    assert "work of acme" not in str(reply) and acme.acts == 1


@pytest.mark.parametrize("surface", ["mcp", "serve"])
def test_replies_hide_a_secret_that_stands_in_a_runs_params(acme, globex, surface):
    secret = "made-up-Zq81xK0pLm37"
    (acme.folder / ".env").write_text(f"PAYROLL_TOKEN={secret}\n")
    prompt = "Check {{ run.params.note }}"
    steps = {"ask": agent(prompt=prompt, input_schema=ANSWER)}
    write_workflow(acme.review, steps, id="review", outputs={"note": "run.params.note"})
    params = json.dumps({"note": f"payroll with {secret}"})
    run_id = acme.json("run", "start", acme.review, "--params", params)["run_id"]
    with globex.assistant(surface, "--all-runs") as call:
        replies = [
            call("list_runs"),
            call("get_run_state", run_id=run_id, include_steps=True),
            call("advance_run", run_id=run_id),
            call.answer(run_id, "ask", {}),
            call("wait_for_run", run_id=run_id),
        ]
    assert "payroll with [REDACTED" in str(replies) and secret not in str(replies)


def test_one_delivery_starts_one_run_in_each_named_project(acme, globex):
    for each in (acme, globex):
        (each.folder / "realm.yaml").write_text(f"version: 1\nname: {each.folder.name}")
    with listening(acme, "workflow.yaml") as ours, listening(globex, "workflow.yaml") as theirs:
        runs = [server.start("/sample", {"id": "d-1"}) for server in (ours, theirs)]
        again = [server.post("/sample", {"id": "d-1"})[1] for server in (ours, theirs)]
        assert [(it["status"], it["run_id"]) for it in again] == [
            ("deduplicated", it) for it in runs
        ]
        eventually(lambda: acme.acts and globex.acts)
    assert (acme.acts, globex.acts, "--replace" in theirs.log) == (1, 1, True)
    acme("run", "advance", acme.json("run", "start", "sample")["run_id"])
    assert (acme.acts, globex.acts) == (2, 1)


@named_or_not
def test_a_listener_leaves_other_projects_runs_and_counts_them(acme, globex, engine, store):
    for project in (acme, globex):
        steps = {"ask": agent(prompt="{{ run.params.id }}", input_schema=ANSWER)}
        write_workflow(project.folder, steps, trigger=HOOK | {"params_map": {"id": "body.id"}})
    workflow = realm.compile_file(acme.folder)
    left = [
        engine.start(
            workflow.plan, workflow.origin, {"id": "acme's ticket"}, ACTOR, queue="listener"
        )
        for _ in range(2)
    ]

    def phases():
        return {store.state(each.run_id).phase for each in left}

    with AnthropicServer(lambda _: message(text("{}"))) as provider:
        listen = globex, "workflow.yaml", "--model", MODEL
        with listening(*listen, env=provider.env) as server:
            own = server.start("/sample", {"id": "d-1"})
            eventually(lambda: store.state(own).phase == "completed")
        assert server.log.count("this listener leaves: 2") == 1
        assert (phases(), "ticket" in str(provider.requests)) == ({"running"}, False)
        with listening(*listen, "--all-runs", env=provider.env) as server:
            eventually(lambda: phases() == {"completed"})
        assert "leaves" not in server.log


def test_a_cluster_keeps_projects_apart(cli, acme, globex):
    with Postgres(require("initdb")) as postgres:
        cli.env["REALM_DATABASE_URL"] = postgres.new_store()
        with acme.assistant("mcp") as ours, globex.assistant("mcp") as theirs:
            runs = [
                call("create_workflow", steps=[step("ask")])["run_id"]
                for call in [ours, theirs] * 2
            ]
            globex("run", "start", ".")
            assert (listed(ours), listed(theirs)) == (runs[2::-2], runs[::-2])
            assert listed(ours, limit=1, offset=1) == runs[:1]
            assert theirs("abandon_run", run_id=runs[0])["error_code"] == "STATE_RUN_NOT_FOUND"

        with Temporal(require("temporal"), cli.folder) as temporal:
            cli.env["REALM_TEMPORAL_ADDRESS"] = temporal.address
            with Worker(globex.folder, cli.env) as worker:
                worker.ready()
                acme("run", "start", ".")
                worker.until_it_says("'acme', and this worker is not")
                globex("run", "start", ".")
                eventually(lambda: globex.acts)
                worker.drain()
        assert (acme.acts, globex.acts) == (0, 1)
        cli("db", "check")
