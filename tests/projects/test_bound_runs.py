"""A run acts on the project, and with the settings, with which it began."""

import json
import shutil

import pytest

import realm
from support import plain_server
from support.assistant import over_stdio, step
from support.cli import Cli, eventually, tried
from support.loopback import ScriptedServer
from support.webhooks import listening
from support.workflows import agent, auto, write_script, write_workflow

GATE = auto(trust="human_confirmed")
WRITE = {"argv": ["sh", "-c", 'echo "$TO" >> ledger'], "env": {"TO": "${TARGET}"}}
CODE = """\
from pathlib import Path

def create(context):
    def write(_params, _context):
        with Path(__file__).with_name("ledger").open("a") as ledger:
            print(context["config"]["target"], file=ledger)
        return {}
    return write
"""
ORDER = {"uses_service": "shop", "service_method": "create", "operation": "orders"}
SERVICES = {"shop": {"adapter": "shop"}}
HOOK = {"type": "webhook", "auth": {"mode": "none"}, "dedup": {"id_from": "body.id"}}


class Project(Cli):
    """A shell in a project whose workflow asks a person, and then acts on ${TARGET}."""

    def __init__(self, cli, name, target="staging"):
        self.folder, self.env = cli.folder / name, cli.env
        self.folder.mkdir()
        self.manifest()
        self.dotenv(TARGET=target)
        self.gated(command=WRITE)

    def manifest(self, **keys):
        (self.folder / "realm.yaml").write_text(json.dumps({"version": 1, **keys}))

    def dotenv(self, file=".env", **values):
        (self.folder / file).write_text("".join(f"{name}={it}\n" for name, it in values.items()))

    def gated(self, top=None, **act):
        write_workflow(self.folder, {"ask": GATE, "act": auto("ask", **act)}, **top or {})

    def ordering(self, **config):
        self.manifest(adapters={"shop": {"use": "http", "config": config}})
        self.gated({"services": SERVICES}, **ORDER)

    def handling(self):
        (self.folder / "steps.py").write_text(CODE)
        self.manifest(handlers={"write": {"use": "./steps.py", "config": {"target": "${TARGET}"}}})
        self.gated(handler="write")

    def begin(self, *flags, **options):
        words = "agent", "--workflow", ".", "--no-wait", *flags
        return self.json(*words, status=3, **options)["run_id"]

    @property
    def ledger(self):
        path = self.folder / "ledger"
        return path.read_text().split() if path.exists() else []


@pytest.fixture
def project(cli, store):
    """The store checks every record at the end."""
    return Project(cli, "project")


@pytest.fixture
def shop():
    with ScriptedServer() as server:
        yield server


def approve(run_id):
    return "run", "respond", run_id, "--choice", "approve"


def targets(shop):
    return [request.path.split("/")[1] for request in shop.received]


def stops(cli, *words, naming="TARGET", env=None):
    done = tried(cli, *words, env=env)
    assert done.status == 1 and "--accept-changes" in done.text, done.text
    assert f"Not as when the run began: {naming}" in done.text, done.text
    return done


@pytest.fixture(params=["command", "tool", "adapter", "secret", "handler", "finalizer"])
def effects(request, project, shop):
    """Has the project act in one way. Gives a function that lists the targets that were hit."""
    match request.param:
        case "tool":
            server = plain_server.declaration(project.folder, [plain_server.tool("act")])
            wrapper = 'echo "$0" >> ledger; exec "$@"'
            words = ["-c", wrapper, "${TARGET}", server["command"], *server["args"]]
            project.gated(
                {"mcp_servers": [server | {"command": "sh", "args": words}]}, tool="plain:act"
            )
        case "adapter" | "secret":
            reference = "${TARGET}" if request.param == "adapter" else "${secret:TARGET}"
            project.ordering(base_url=f"{shop.url}/{reference}")
            return lambda: targets(shop)
        case "handler":
            project.handling()
        case "finalizer":
            project.handling()
            last = {"description": "End.", "execution": "finalizer", "on_outcome": "always"}
            write_workflow(project.folder, {"ask": GATE, "act": last | {"handler": "write"}})
    return lambda: project.ledger


def test_answered_from_another_project_a_run_acts_on_its_own(cli, project, effects):
    production = Project(cli, "production")
    shutil.copytree(project.folder, production.folder, dirs_exist_ok=True)
    production.dotenv(TARGET="production")
    production(*approve(project.begin()))
    assert (effects(), production.ledger) == (["staging"], [])


def test_a_changed_variable_stops_the_next_effect_until_it_is_accepted(project, effects):
    run_id = project.begin()
    project.dotenv(TARGET="production")
    stops(project, *approve(run_id))
    stops(project, "run", "advance", run_id)
    assert effects() == []
    project("run", "advance", run_id, "--accept-changes")
    assert effects() == ["production"]
    project("db", "check")


def test_a_variable_of_the_shell_stops_a_run_only_while_it_differs(project):
    run_id = project.begin()
    stops(project, *approve(run_id), env={"TARGET": "production"})
    project("run", "advance", run_id)
    assert project.ledger == ["staging"]


def test_a_workflow_with_no_project_keeps_the_one_that_it_was_lent(cli, project, shop):
    production = Project(cli, "production")
    for each, target in ((project, "staging"), (production, "production")):
        each.ordering(base_url=f"{shop.url}/{target}")
    (loose := cli.folder / "loose").mkdir()
    shutil.copy(project.folder / "workflow.yaml", loose)
    run_id = project.json("agent", "--workflow", loose, "--no-wait", status=3)["run_id"]
    production(*approve(run_id))
    assert targets(shop) == ["staging"]


def test_a_changed_adapter_entry_stops_the_run(project, shop):
    project.ordering(base_url=f"{shop.url}/staging")
    run_id = project.begin()
    project.ordering(base_url=f"{shop.url}/production")
    stops(project, *approve(run_id), naming="adapters.shop in realm.yaml")
    assert shop.received == []
    project("run", "advance", run_id, "--accept-changes")
    assert targets(shop) == ["production"]


@pytest.mark.parametrize("command", ["respond", "agent", "printed", "python"])
def test_each_way_of_accepting_changes_goes_on(project, command):
    run_id = project.begin()
    project.dotenv(TARGET="production")
    if command == "respond":
        project(*approve(run_id), "--accept-changes")
    elif command == "agent":
        stops(project, *approve(run_id))
        stops(project, "agent", "--run-id", run_id)
        project("agent", "--run-id", run_id, "--accept-changes")
    elif command == "printed":
        printed = stops(project, *approve(run_id)).commands
        project(*next(words for words in printed if "--accept-changes" in words))
    else:
        with realm.Realm(environ=project.env) as store:
            stopped = store.respond(run_id, None, "approve")
            assert ([it.code for it in stopped.diagnostics], project.ledger) == (
                ["PROJECT_CHANGED"],
                [],
            )
            store.accept_changes(run_id)
            assert store.drive(run_id).phase == "completed"
    assert project.ledger == ["production"]


@pytest.mark.parametrize("effects", ["finalizer"], indirect=True)
def test_an_owed_finalizer_is_drained_only_once_changes_are_accepted(project, effects):
    run_id = project.begin()
    project.dotenv(TARGET="production")
    stops(project, *approve(run_id))
    stops(project, "run", "drain", run_id, "--force")
    project("run", "drain", run_id, "--accept-changes")  # A preview accepts nothing.
    stops(project, "run", "drain", "--all", "--force")
    assert effects() == []
    project("run", "drain", run_id, "--force", "--accept-changes")
    assert effects() == ["production"]


def test_accepting_one_change_does_not_accept_the_next(project):
    steps = {"ask": GATE, "act": auto("ask", command=WRITE)}
    steps |= {"again": GATE | {"depends_on": ["act"]}, "last": auto("again", command=WRITE)}
    write_workflow(project.folder, steps)
    run_id = project.begin()
    project.dotenv(TARGET="production")
    project(*approve(run_id), "--accept-changes")
    project.dotenv(TARGET="staging")
    stops(project, *approve(run_id))
    assert project.ledger == ["production"]


def test_a_changed_variable_stops_an_assistants_check(project):
    project.manifest(checks={"tests": {"command": WRITE}})
    with over_stdio(project, "--project", str(project.folder)) as call:
        run_id = call("create_workflow", steps=[step("fix", check="tests")])["run_id"]
        project.dotenv(TARGET="production")
        refused = call.answer(run_id, "fix")
        assert (refused["error_code"], project.ledger) == ("PROJECT_CHANGED", [])
        assert "TARGET" in str(refused)
        tried(project, "run", "advance", run_id, "--accept-changes")
        assert call.answer(run_id, "fix")["run_phase"] == "completed"
    assert project.ledger == ["production"]


def test_a_changed_variable_stops_a_models_tool_call(project):
    server = plain_server.declaration(
        project.folder, [plain_server.tool("act")], REGION="${TARGET}"
    )
    acting = agent("ask", tools=["plain:act"], input_schema={"type": "object"})
    write_workflow(project.folder, {"ask": GATE, "act": acting}, mcp_servers=[server])
    script = write_script(project.folder, {"act": [{"call": "plain:act"}, {"answer": {}}]})
    run_id = project.begin("--script", script)
    project(*approve(run_id))
    project.dotenv(TARGET="production")
    stops(project, "agent", "--run-id", run_id)
    assert not (project.folder / "calls").exists()
    project("agent", "--run-id", run_id, "--accept-changes")
    assert (project.folder / "calls").exists()


def test_staging_and_production_of_one_workflow_differ_by_their_files(cli, project, shop):
    project.ordering(base_url=shop.url + "/${TARGET}")
    project.dotenv(TARGET="development")
    printed = []
    for target in ("staging", "production"):
        project.dotenv(f"{target}.env", TARGET=target)
        words = "agent", "--workflow", ".", "--no-wait", "--env-file", f"{target}.env"
        printed += [it for it in tried(project, *words).commands if "approve" in it]
    for words in reversed(printed):
        cli(*words, env={"TARGET": "elsewhere"})
    assert targets(shop) == ["production", "staging"]

    run_id = project.begin("--env-file", "staging.env")
    stops(project, *approve(run_id), "--env-file", "production.env")
    cli("run", "advance", run_id)  # The run knows its file.
    assert targets(shop)[2:] == ["staging"]


def test_a_key_of_staging_does_not_stand_for_the_work_of_production(project):
    write_workflow(project.folder, {"act": auto(command=WRITE)})
    nightly = "agent", "--workflow", ".", "--idempotency-key", "today"
    project(*nightly)
    refused = project(*nightly, env={"TARGET": "production"}, status=1)
    assert ("TARGET" in refused.stderr, project.ledger) == (True, ["staging"])


def test_listeners_of_staging_and_production_each_act_on_a_delivery(project, store):
    write_workflow(project.folder, {"act": auto(command=WRITE)}, trigger=HOOK)
    for target in ("staging", "production"):
        project.dotenv(f"{target}.env", TARGET=target)
        with listening(project, "--env-file", f"{target}.env") as server:
            server.start("/sample", {"id": "d-1"})
            eventually(lambda: all(run.run_phase == "completed" for run in store.runs()))
    assert project.ledger == ["staging", "production"]


def test_a_listener_leaves_the_runs_of_another_environment(project, store):
    project.gated({"trigger": HOOK}, command=WRITE)
    for target in ("staging", "production"):
        project.dotenv(f"{target}.env", TARGET=target)
    with listening(project, "--env-file", "staging.env") as server:
        run_id = server.start("/sample", {"id": "d-1"})
        eventually(lambda: store.state(run_id).pending_gates)
    store.respond(run_id, None, "approve", advance=False)
    with listening(project, "--env-file", "production.env") as server:
        eventually(lambda: "this listener leaves: 1" in server.log, 20)
    assert project.ledger == []
    with listening(project, "--env-file", "staging.env"):
        eventually(lambda: store.state(run_id).phase == "completed")
    assert project.ledger == ["staging"]


def test_a_variable_is_pinned_when_it_is_first_set(project):
    steps = {"act": auto(command=WRITE), "ask": GATE | {"depends_on": ["act"]}}
    write_workflow(project.folder, steps | {"last": auto("ask", command=WRITE)})
    project.dotenv()
    run_id = project.json("run", "start", ".")["run_id"]
    project("run", "advance", run_id, env={"TARGET": "staging"})
    stops(project, *approve(run_id), env={"TARGET": "production"})
    assert project.ledger == ["staging"]


def test_a_fallback_that_was_used_is_pinned_too(project):
    write = WRITE | {"env": {"TO": "${TARGET:-staging}"}}
    steps = {"act": auto(command=write), "ask": GATE | {"depends_on": ["act"]}}
    write_workflow(project.folder, steps | {"last": auto("ask", command=write)})
    project.dotenv()
    stops(project, *approve(project.begin()), env={"TARGET": "production"})
    assert project.ledger == ["staging"]


def test_a_rotated_credential_stops_nothing(project, shop):
    def rotate(age):
        project.dotenv(
            SHOP=f"{age}-bearer",
            TENANT=f"{age}7Qx91LmZ04pTk83vRw2",
            API_KEY=f"{age}-key",
            DATABASE=f"postgresql://app:{age}-password@127.0.0.1/orders",
        )

    auth, headers = {"type": "bearer", "token": "${secret:SHOP}"}, {"X-Tenant": "${secret:TENANT}"}
    project.ordering(base_url=shop.url, auth=auth, headers=headers)
    write = WRITE | {"env": {"TO": "${API_KEY} ${DATABASE}"}}
    steps = {"ask": GATE, "order": auto("ask", **ORDER), "write": auto("ask", command=write)}
    write_workflow(project.folder, steps, services=SERVICES)
    rotate("old")
    run_id, other = project.begin(), project.begin()
    rotate("new")
    project(*approve(run_id))
    [sent] = (request.headers for request in shop.received)
    assert (sent["authorization"], sent["x-tenant"][:3]) == ("Bearer new-bearer", "new")
    assert project.ledger == ["new-key", "postgresql://app:new-password@127.0.0.1/orders"]
    elsewhere = {"DATABASE": "postgresql://app:new-password@127.0.0.1/live"}
    stops(project, *approve(other), naming="DATABASE", env=elsewhere)


@pytest.mark.parametrize("way", ["retry", "reuse"])
def test_a_run_that_takes_over_work_takes_over_its_pins(project, way):
    breaking = WRITE | {"argv": ["sh", "-c", 'test ! -e broken && echo "$TO" >> ledger']}
    ship = auto("reserve", command=breaking, idempotent=True)
    write_workflow(project.folder, {"reserve": auto(command=WRITE), "ship": ship})
    (project.folder / "broken").touch()
    run_id = project.json("agent", "--workflow", ".", status=1)["run_id"]
    (project.folder / "broken").unlink()
    project.dotenv(TARGET="production")
    words = ("run", "retry") if way == "retry" else ("agent", "--workflow", ".", "--reuse")
    stops(project, *words, run_id)
    assert project.ledger == ["staging"]
    project(*words, run_id, "--accept-changes")
    assert project.ledger == ["staging", "production"]


def test_code_that_changed_while_a_person_was_asked_stops_the_run(project):
    project.handling()
    run_id = project.begin()
    changed = CODE.replace('context["config"]["target"]', '"half-written"')
    (project.folder / "steps.py").write_text(
        f"{changed}\nPath(__file__).with_name('loaded').touch()"
    )
    stops(project, *approve(run_id), naming="steps.py")
    assert (project.ledger, (project.folder / "loaded").exists()) == ([], False)
    project("run", "advance", run_id, "--accept-changes")
    assert project.ledger == ["half-written"]


def released(cli, old, is_deleted):
    new = Project(cli, "release-2")
    shutil.copytree(old.folder, new.folder, dirs_exist_ok=True)
    if is_deleted:
        shutil.rmtree(old.folder)
    return new


old_or_gone = pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "kept"])


@old_or_gone
def test_a_named_project_keeps_its_runs_and_keys_in_a_new_folder(cli, project, is_deleted):
    project.manifest(name="shop")
    run_id = project.begin("--idempotency-key", "today", "--register")
    new = released(cli, project, is_deleted)
    new("workflow", "register", ".")
    assert new.begin("--idempotency-key", "today") == run_id
    # While the run's own folder is there, the current one means nothing.
    new(*approve(run_id), *() if is_deleted else ("--project", "."))
    assert (project.ledger, new.ledger) == ([], ["staging"])
    new("db", "check")


@old_or_gone
def test_a_listener_in_a_new_release_takes_over_runs_and_deliveries(
    cli, project, store, is_deleted
):
    project.manifest(name="shop")
    project.gated({"trigger": HOOK}, command=WRITE)
    with listening(project) as server:
        run_id = server.start("/sample", {"id": "d-1"})
        eventually(lambda: store.state(run_id).pending_gates)
    new = released(cli, project, is_deleted)
    store.respond(run_id, None, "approve", advance=False)
    with listening(new) as server:
        reply = server.post("/sample", {"id": "d-1"})[1]
        assert (reply["status"], reply["run_id"]) == ("deduplicated", run_id)
        eventually(lambda: store.state(run_id).phase == "completed", 20)
    assert (project.ledger, new.ledger) == ([], ["staging"])
    assert "leaves" not in server.log and "--replace" not in server.log


def test_a_new_release_with_another_target_stops_the_run(cli, project):
    project.manifest(name="shop")
    run_id = project.begin()
    new = released(cli, project, is_deleted=True)
    new.dotenv(TARGET="production")
    stops(new, *approve(run_id))
    assert new.ledger == []


def test_a_run_whose_folder_is_gone_does_not_move_to_a_project_of_another_name(cli, project):
    project.manifest(name="shop")
    run_id = project.begin()
    other = released(cli, project, is_deleted=True)
    other.manifest(name="payroll")
    for flags in ((), ("--project", ".")):
        assert "PROJECT_NOT_HERE" in tried(other, *approve(run_id), *flags).text
    assert other.ledger == []


def test_an_unnamed_project_that_moved_goes_on_when_a_person_says_so(cli, project):
    run_id = project.begin()
    new = released(cli, project, is_deleted=True)
    assert "--project" in tried(new, *approve(run_id)).text
    advance = "run", "advance", run_id, "--project", "."
    stops(new, *advance, naming="the project's folder")
    assert new.ledger == []
    new(*advance, "--accept-changes")
    assert new.ledger == ["staging"]
    new("db", "check")


READS_THE_ENVIRONMENT = """\
import os
from pathlib import Path

def write(_params, _context):
    Path(__file__).with_name("ledger").write_text(os.environ["PLACE"] + " " + os.environ["TOKEN"])
    return {}

handlers = {"write": write}
"""


def test_a_handler_gets_the_environment_that_its_run_began_with_or_none(project):
    (project.folder / "steps.py").write_text(READS_THE_ENVIRONMENT)
    project.gated({"extensions": "steps.py"}, handler="write")
    project.dotenv("staging.env", PLACE="staging", TOKEN="first")
    project.dotenv("live.env", PLACE="live", TOKEN="live")
    run_id = project.begin("--env-file", "staging.env")
    stopped = stops(project, *approve(run_id), "--env-file", "live.env", naming="PLACE")
    assert "was staging.env, and this process has live.env" in stopped.text
    assert stopped.commands[-1][-3:-1] == ["--accept-changes", "--env-file"]
    assert stopped.commands[-1][-1].endswith("live.env")
    shell = {"PLACE": "staging", "TOKEN": "live"}
    stops(project, "run", "advance", run_id, naming="TOKEN", env=shell)
    project.dotenv("staging.env", PLACE="staging", TOKEN="rotated")
    project(*stopped.commands[0])
    assert project.ledger == ["staging", "rotated"]


def test_a_run_whose_env_file_is_gone_goes_on_with_the_same_values(project):
    (project.folder / "steps.py").write_text(READS_THE_ENVIRONMENT)
    project.gated({"extensions": "steps.py"}, handler="write")
    project.dotenv("ci.env", PLACE="staging", TOKEN="first")
    run_id = project.begin("--env-file", "ci.env")
    (project.folder / "ci.env").unlink()
    printed = stops(project, *approve(run_id), naming="PLACE").commands[0]
    project(*printed, env={"PLACE": "staging", "TOKEN": "second"})
    assert project.ledger == ["staging", "second"]


def test_the_name_tells_apart_environments_that_differ_only_by_their_keys(project):
    project.manifest(name="shop-${STAGE}")
    project.gated(command=WRITE | {"env": {"TO": "${API_KEY}"}})
    for stage in ("test", "live"):
        project.dotenv(f"{stage}.env", STAGE=stage, API_KEY=f"key-{stage}")
        project("workflow", "register", ".", "--env-file", f"{stage}.env")
    assert "STAGE is not set" in project("run", "start", "workflow.yaml", status=1).stderr
    run_id = project.begin("--env-file", "test.env")
    stops(project, *approve(run_id), "--env-file", "live.env", naming="STAGE")
    assert project.ledger == []


def test_an_address_is_pinned_even_if_its_name_sounds_like_a_credential(project):
    project.gated(command=WRITE | {"env": {"TO": "${TOKEN_URL}"}})
    run_id = project.begin(env={"TOKEN_URL": "https://test.example.com/a"})
    other = {"TOKEN_URL": "https://example.com/a"}
    stops(project, *approve(run_id), naming="TOKEN_URL", env=other)
    project("run", "advance", run_id, env={"TOKEN_URL": "https://test.example.com/b"})
    assert project.ledger == ["https://test.example.com/b"]


def test_a_fallback_is_pinned_before_the_first_question(project):
    project.gated(command=WRITE | {"env": {"TO": "${PLACE:-test}"}})
    stops(project, *approve(project.begin()), naming="PLACE", env={"PLACE": "live"})
    assert project.ledger == []


def test_a_listener_with_a_file_leaves_the_runs_of_one_that_had_none(project):
    steps = {"wait": auto(wait=1), "act": auto("wait", command=WRITE)}
    write_workflow(project.folder, steps, trigger=HOOK)
    project.dotenv("other.env", TARGET="other")
    with listening(project) as server:
        server.start("/sample", {"id": 1})
    with listening(project, "--env-file", "other.env") as server:
        eventually(lambda: "this listener leaves: 1" in server.log)
    assert project.ledger == []


@pytest.mark.parametrize(
    ("text", "fault"),
    [("A=1\n\nTARGET: live\n", "Line 3 of the dotenv file"), (None, "missing.env")],
)
def test_an_env_file_that_cannot_be_read_starts_nothing(project, store, text, fault):
    if text:
        (project.folder / "missing.env").write_text(text)
    refused = project("agent", "--workflow", ".", "--env-file", "missing.env", status=1)
    assert (fault in refused.stderr, store.runs()) == (True, [])


def test_a_variable_without_braces_is_not_sent_as_text(project, shop):
    project.ordering(base_url=shop.url, headers={"X-Place": "$TARGET"})
    assert "Write ${TARGET}" in project("agent", "--workflow", ".", status=1).stderr
