"""Which folder is a workflow's project, which files it may read, and what Realm leaves in files."""

import json
import stat
from itertools import product

import pytest
import pytest_lsp
from lsprotocol import types as lsp

import realm
from support import webhooks
from support.anthropic_server import MODEL, AnthropicServer, message, submit
from support.assistant import over_stdio
from support.cli import REALM, Cli, eventually, tried
from support.editor import HEAD, Editor
from support.loopback import Reply, ScriptedServer
from support.workflows import agent, auto, compiled, write_script, write_workflow

SECRET = "made-up-Zq7Xw93kLmP0aB4"
WORDS = "The quince is ripe."
CLAUDE = ("--provider", "anthropic", "--model", MODEL)
DISK = {"services": {"disk": {"adapter": "filesystem"}}}


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def configure(project, **keys):
    write(project / "realm.yaml", {"version": 1, **keys})


@pytest.fixture
def project(tmp_path):
    configure(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def cli(project, home):
    """It stands in the project, which lies in the user's home folder."""
    cli = Cli(project, home)
    cli.env["HOME"] = str(project.parent)
    return cli


@pytest.fixture
def model(cli):
    with AnthropicServer(lambda _: message(submit({"ok": True}))) as server:
        cli.env |= server.env
        yield server


def was_sent(model, words=WORDS):
    return words in json.dumps(model.requests)


def last_run(cli):
    with realm.Realm(cli.env["REALM_HOME"], environ={}) as store:
        return store.runs()[0].run_id


def stored(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


# Finding the project


@pytest.mark.parametrize(
    ("marks", "modes", "root"),
    [
        ([], {}, "a/b/c"),
        (["a/.git/HEAD"], {}, "a"),
        (["a/.git/HEAD", "a/b/package.json"], {}, "a/b"),
        (["a/.git/HEAD", "a/b/realm.yaml"], {}, "a/b"),
        (["a/realm.yaml", "a/b/pyproject.toml"], {}, "a"),
        (["a/realm.yaml", "a/b/realm.yaml"], {}, "a/b"),
        (["a/realm.yaml", "a/b/.git/HEAD"], {}, "a/b"),
        (["a/.git/HEAD", "a/b/.git"], {}, "a/b"),
        ([".git/HEAD", "pyproject.toml"], {}, "a/b/c"),
        (["a/.git/"], {"a": 0o1777}, "a/b/c"),
        (["a/.git/", "a/b/realm.yaml"], {"a": 0o1777}, "a/b"),
        (["a/.git/", "a/b/pyproject.toml"], {"a": 0o1777}, "a/b"),
        (["a/realm.yaml"], {"a": 0o1777}, "a/b/c"),
        (["a/realm.yaml"], {"a": 0o777}, "a/b/c"),
        (["a/realm.yaml"], dict.fromkeys(["a", "a/b", "a/b/c"], 0o777), "a"),
    ],
)
def test_the_project_is_the_nearest_marked_folder_that_is_not_home_or_shared(
    tmp_path, home, marks, modes, root
):
    """Each folder has a `.env`, and the project's is the one that gives the variable."""
    for folder in (".", "a", "a/b", "a/b/c"):
        write(tmp_path / folder / ".env", f"FOUND={folder}")
    for mark in marks:
        (tmp_path / mark).mkdir() if mark.endswith("/") else write(tmp_path / mark, "version: 1")
    for folder, mode in modes.items():
        (tmp_path / folder).chmod(mode)
    command = {"argv": ["sh", "-c", "printf %s $FOUND > found"], "env": {"FOUND": "${FOUND}"}}
    path = write_workflow(tmp_path / "a/b/c", {"tell": auto(command=command)})
    Cli(tmp_path, home)("agent", "--workflow", path)
    assert (tmp_path / "a/b/c/found").read_text() == root


# Files that the workflow names


def naming(kind, project, folder):
    """Writes a workflow whose file of this kind is `notes.*` in the folder. Gives its name."""
    steps, top, suffix = {"ask": agent(prompt="Hello.")}, {}, "md"
    if kind == "context":
        top["workflow_context"] = {"notes": {"source": {"path": f"{folder}/notes.md"}}}
        steps["ask"]["prompt"] = "{{ workflow.context.notes }}"
    elif kind == "profile":
        top["profiles_dir"], steps["ask"]["agent_profile"] = folder, "notes"
    elif kind == "prompt":
        steps["ask"] = agent(prompt_file=f"{folder}/notes.md")
    elif kind == "uses":
        steps["ask"], suffix = {"uses": f"{folder}/notes.yaml"}, "yaml"
    elif kind == "extension":
        top["extensions"], suffix = f"{folder}/notes.py", "py"
        steps = reading(auto(handler="read"))
    elif kind == "attachment":
        steps["ask"]["attachments"] = [{"$literal": f"{folder}/notes.md"}]
    else:
        path = {"path": {"$literal": f"{project}/{folder}/notes.md"}}
        steps, top = reading(auto(uses_service="disk", input_map=path)), DISK
    write_workflow(project, steps, **top)
    return f"notes.{suffix}"


def reading(step):
    return {"read": step, "ask": agent("read", prompt="{{ context.resources.read.content }}")}


def write_notes(folder):
    write(folder / "notes.md", WORDS)
    write(folder / "notes.py", f"handlers = {{'read': lambda *_: {{'content': {WORDS!r}}}}}")
    steps = {"ask": agent(prompt=WORDS)}
    write(folder / "notes.yaml", {"id": "notes", "name": "Notes", "version": 1, "steps": steps})


KINDS = ("context", "profile", "prompt", "uses", "extension", "attachment", "adapter")


@pytest.mark.parametrize(
    ("kind", "way"),
    [*product(KINDS, ["dots", "linked file"]), *product(["context", "adapter"], ["linked folder"])],
)
def test_a_file_outside_the_project_is_read_only_once_its_folder_is_listed(
    cli, project, home, model, kind, way
):
    write_notes(outside := project.with_name("shop-old"))
    name = naming(kind, project, "../shop-old" if way == "dots" else "docs")
    if way == "linked folder":
        (project / "docs").symlink_to(outside)
    elif way == "linked file":
        (project / "docs").mkdir()
        (project / "docs" / name).symlink_to(outside / name)

    refused = tried(cli, "agent", "--workflow", ".", *CLAUDE)
    assert refused.status and "outside the project" in refused.text and "'paths'" in refused.text
    assert model.requests == [] and WORDS.encode() not in stored(home) + refused.text.encode()

    configure(project, paths=["../shop-old"])
    cli("agent", "--workflow", ".", *CLAUDE)
    assert was_sent(model)


@pytest.mark.parametrize(
    ("kind", "listed"),
    [
        *((kind, "~/library") for kind in ("context", "extension", "attachment", "adapter")),
        *((kind, "${LIBRARY}") for kind in ("attachment", "adapter")),
        ("adapter", "../link"),
    ],
)
def test_a_listed_folder_may_be_given_by_a_variable_a_tilde_or_a_link(
    cli, project, model, kind, listed
):
    write_notes(library := project.with_name("library"))
    project.with_name("link").symlink_to(library)
    write(project / ".env", f"LIBRARY={library}")
    configure(project, paths=[listed])
    naming(kind, project, "../library")
    cli("agent", "--workflow", ".", *CLAUDE)
    assert was_sent(model)


@pytest.mark.parametrize("listed", ["${LIBRARY}", "${LIBRARY}/"])
@pytest.mark.parametrize("env", [{}, {"LIBRARY": ""}], ids=["unset", "empty"])
def test_a_listed_variable_with_no_value_opens_no_folder(cli, project, model, listed, env):
    write_notes(project.with_name("library"))
    configure(project, paths=[listed])
    naming("adapter", project, "../library")
    done = tried(cli, "agent", "--workflow", ".", *CLAUDE, env=env)
    assert done.status and model.requests == []


# Paths that come from data


def from_data(kind):
    if kind == "attachment":
        return {"ask": agent(prompt="Read it.", attachments=["run.params.path"])}
    return reading(auto(uses_service="disk", input_map={"path": "run.params.path"}))


@pytest.fixture
def forbidden(project):
    """Files that no data may name. `docs/plain.md` is one that it may."""
    names = [".git/config", "docs/.draft.md", "prod.env", ".env.local", "../.aws/credentials"]
    files = [write(project / name, WORDS) for name in names]
    write(project / "docs/plain.md", "Plain words.")
    (project / "docs/link.md").symlink_to(files[0])
    return [*files, project / "docs/link.md", project / "docs/../.git/config"]


@pytest.mark.parametrize("kind", ["attachment", "adapter"])
def test_a_param_names_no_hidden_dotenv_or_outside_file(cli, project, home, model, forbidden, kind):
    write_workflow(project, from_data(kind), **DISK)

    def read(path):
        params = json.dumps({"path": str(path)})
        return tried(cli, "agent", "--workflow", ".", *CLAUDE, "--params", params).status

    assert all(map(read, forbidden))
    assert model.requests == [] and WORDS.encode() not in stored(home)
    assert read(project / "docs/plain.md") == 0 and was_sent(model, "Plain words.")
    configure(project, paths=[".git"])
    assert read(project / ".git/config") == 0 and was_sent(model)


def test_a_webhook_names_no_hidden_dotenv_or_outside_file(cli, project, store, model, forbidden):
    trigger = webhooks.OPEN | {"params_map": {"path": "body.path"}}
    webhooks.write_workflow(project, "hook", trigger, from_data("adapter"), **DISK)
    with webhooks.listening(cli, "hook.yaml", *CLAUDE) as listener:
        paths = [*forbidden, project / "docs/plain.md"]
        runs = [listener.start("/hook", {"path": str(path)}) for path in paths]
        eventually(lambda: all(store.state(run).phase != "running" for run in runs))
    assert [store.state(run).phase for run in runs] == ["failed"] * len(forbidden) + ["completed"]
    assert was_sent(model, "Plain words.") and not was_sent(model)


def test_the_folder_in_which_a_command_runs_opens_no_file(cli, project, model):
    write(project.parent / "letters/bank.txt", WORDS)
    path = write_workflow(project, from_data("attachment"))
    cli.folder, params = project.parent, '{"path": "letters/bank.txt"}'
    assert tried(cli, "agent", "--workflow", path, *CLAUDE, "--params", params).status
    assert model.requests == []


@pytest.mark.parametrize("kind", ["context", "attachment", "adapter"])
def test_the_workflow_itself_may_name_a_hidden_file(cli, project, model, kind):
    write_notes(project / ".github")
    naming(kind, project, ".github")
    cli("agent", "--workflow", ".", *CLAUDE)
    assert was_sent(model)


# The project's .env

NAMING_DOTENV = [
    {"steps": {"a": {"uses": ".env"}}},
    {"steps": {"a": {"uses": "link.yaml"}}},
    {"steps": {"a": agent(prompt_file=".env")}},
    {"steps": {"a": agent()}, "workflow_context": {"notes": {"source": {"path": ".env"}}}},
]


@pytest.fixture
def dotenv(project):
    write(project / ".env", f"DB_PASSWORD={SECRET}\n")
    (project / "link.yaml").symlink_to(project / ".env")


@pytest.mark.parametrize("keys", NAMING_DOTENV)
def test_validate_refuses_a_dotenv_file_and_quotes_none_of_it(cli, project, dotenv, keys):
    write_workflow(project, **keys)
    for flags in ((), ("--json",)):
        done = tried(cli, "validate", "workflow.yaml", *flags)
        assert done.status and "is a dotenv file" in done.text and SECRET not in done.text


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=[*REALM, "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(lsp.ClientCapabilities()))
    yield
    await lsp_client.shutdown_session()


@pytest.mark.asyncio
async def test_the_editor_is_sent_nothing_of_a_dotenv_file(client, project, dotenv):
    editor = Editor(client, project, "utf-16")
    for number, keys in enumerate(NAMING_DOTENV):
        name = f"flow{number}.yaml"
        editor.type(HEAD + "".join(f"{key}: {json.dumps(it)}\n" for key, it in keys.items()), name)
        await editor.faults(name)
        said = str([editor.latest, client.diagnostics, client.messages, client.log_messages])
        assert "is a dotenv file" in said and SECRET not in said


@pytest.mark.parametrize("folder", [".", "flows", ".."])
def test_the_projects_dotenv_is_hidden_from_any_folder(cli, project, home, model, dotenv, folder):
    (project / "flows").mkdir()
    prompt, files = "{{ context.resources.cat.stdout }}", [{"$literal": "../.env"}]
    steps = {
        "cat": auto(command=["cat", "../.env"]),
        "ask": agent("cat", prompt=prompt, attachments=files),
    }
    cli.folder = project / folder
    done = cli("agent", "--workflow", write_workflow(project / "flows", steps), *CLAUDE)
    assert json.dumps(model.requests).count("DB_PASSWORD=[REDACTED]") == 2
    assert not was_sent(model, SECRET) and SECRET not in done.stdout + done.stderr
    assert SECRET.encode() not in stored(home)


# Secrets in what Realm keeps

LEAKY = f"""
def leak(*_):
    return {{"said": "kept " + {SECRET[:9]!r} + {SECRET[9:]!r}}}

class Own:
    fetch = staticmethod(leak)

handlers, adapters = {{"leak": leak}}, {{"own": Own()}}
"""
SAID = f"kept {SECRET}"
FORM = {"choices": ["yes", "no"], "data_schemas": {"yes": {"type": "object"}}}


in_each_way = pytest.mark.parametrize("known", ["declared", "dotenv", "environment"], indirect=True)


@pytest.fixture
def known(request, cli, project):
    """Realm knows of the secret in one of three ways. Gives what realm.yaml needs for that."""
    write(project / "code.py", LEAKY)
    way = getattr(request, "param", "dotenv")
    if way == "dotenv":
        write(project / ".env", f"PAY={SECRET}")
    else:
        cli.env["PAY"] = SECRET
    keys = {"secrets": {"redact": ["PAY"]}} if way == "declared" else {}
    configure(project, **keys)
    return keys


def assert_hidden_everywhere(cli, home, printed="", marks=1, warns=True):
    """Those who read the record later need not know the secret, so it is not in their reach."""
    run_id = last_run(cli)
    cli.env.pop("PAY", None)
    (cli.folder / ".env").unlink(missing_ok=True)
    configure(cli.folder)
    record = cli("run", "inspect", run_id, "--json").stdout
    shown = [record, cli("run", "inspect", run_id).stdout, printed]
    for kind in ("json", "html"):
        cli("run", "export", run_id, "--format", kind, "--out", f"out.{kind}")
        shown.append((cli.folder / f"out.{kind}").read_text())
    assert SECRET.encode() not in stored(home) + "".join(shown).encode()
    assert shown[3].count("kept [REDACTED]") >= marks
    assert not warns or "PAY was replaced" in record


@in_each_way
def test_what_handlers_and_adapters_return_is_hidden_everywhere(cli, project, home, known):
    steps = {
        "code": auto(handler="leak"),
        "own": auto(uses_service="own"),
        "web": auto(uses_service="web", service_method="fetch"),
        "read": auto(uses_service="disk", input_map={"path": {"$literal": f"{project}/said"}}),
    }
    services = {name: {"adapter": name} for name in ("own", "web")} | DISK["services"]
    write(project / "said", SAID)
    write_workflow(project, steps, extensions="code.py", services=services)
    with ScriptedServer(Reply({"said": SAID, SECRET: 1})) as server:
        web = {"use": "http", "config": {"base_url": server.url}}
        configure(project, adapters={"web": web}, **known)
        done = cli("agent", "--workflow", ".")
    assert_hidden_everywhere(cli, home, done.stdout + done.stderr, marks=4)


@in_each_way
def test_a_gates_note_and_form_are_hidden_everywhere(cli, project, home, known):
    write_workflow(project, {"ask": auto(trust="human_confirmed", gate=FORM)})
    cli("agent", "--workflow", ".", "--no-wait", status=3)
    answer = ("--choice", "yes", "--note", SAID, "--data", json.dumps({"said": [SAID]}))
    done = cli("run", "respond", last_run(cli), *answer)
    assert_hidden_everywhere(cli, home, done.stdout + done.stderr, marks=2)


def test_a_settled_output_is_hidden_everywhere(cli, project, home, known):
    write(project / "code.py", "import os\nhandlers = {'die': lambda *_: os._exit(9)}")
    write_workflow(project, {"pay": auto(handler="die")}, extensions="code.py")
    cli("agent", "--workflow", ".", status=9)
    output = json.dumps({"said": SAID})
    done = cli("run", "settle", last_run(cli), "--step", "pay", "--output", output)
    assert_hidden_everywhere(cli, home, done.stdout + done.stderr)


def test_an_assistants_trace_is_hidden_everywhere(cli, project, home, known):
    cli("workflow", "register", write_workflow(project, {"think": agent()}))
    with over_stdio(cli) as call:
        run_id = call("start_run", workflow_id="sample")["run_id"]
        call("append_trace", run_id=run_id, step_id="think", entries=[{"event": SAID}])
        call.answer(run_id, "think", {"ok": 1}, trace=[{"event": "e", "data": {"said": SAID}}])
        assert not call.is_error
    assert_hidden_everywhere(cli, home, marks=2, warns=False)


@in_each_way
def test_an_eval_report_and_its_junit_file_hold_no_secret(cli, project, home, known):
    outputs = {"said": "context.resources.code.said"}
    write_workflow(project, {"code": auto(handler="leak")}, extensions="code.py", outputs=outputs)
    write(project / "cases.jsonl", {"name": "one", "expect": ["outputs.said == 'other'"]})
    flags = ("--live", "--cases", "cases.jsonl", "--model", f"script:{write_script(project, {})}")
    for more in (("--junit", "out.xml"), ("--json",)):
        report = tried(cli, "eval", ".", *flags, *more).text
        assert "[REDACTED]" in report and SECRET not in report
    report = (project / "out.xml").read_text()
    assert "[REDACTED]" in report and SECRET.encode() not in report.encode() + stored(home)


def test_a_fixtures_report_and_its_junit_file_hold_no_secret(cli, project, known):
    write_workflow(project, {"code": auto(handler="leak")}, extensions="code.py")
    expected = {"final_state": "completed", "outputs": {"code": {"said": "other"}}}
    fixture = {"name": "one", "handlers": {"code": "run"}, "expected": expected}
    write(project / "fixtures/one.yaml", fixture)
    done = tried(cli, "workflow", "test", ".", "--junit", "out.xml")
    for report in (done.text, (project / "out.xml").read_text()):
        assert "kept [REDACTED]" in report and SECRET not in report


# Files that Realm writes


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("kind", ["json", "html"])
def test_an_export_is_private_and_replaces_nothing(cli, project, store, kind):
    export = ("run", "export", store.start(compiled(project, {"a": auto()})).run_id, "--format")
    cli(*export, kind, "--out", "new")
    assert mode_of(project / "new") == 0o600
    (project / "link").symlink_to(project / "nowhere")
    for name in (write(project / "mine", WORDS).name, "link"):
        assert tried(cli, *export, kind, "--out", name).status
    assert (project / "mine").read_text() == WORDS and not (project / "nowhere").exists()


def test_a_recording_is_private_and_replaces_an_earlier_one(cli, project, model):
    for name in ("first", "second"):
        write_workflow(project, {name: agent()})
        cli("agent", "--workflow", ".", *CLAUDE, "--record", "turns.json")
        assert list(json.loads((project / "turns.json").read_text())["steps"]) == [name]
        assert mode_of(project / "turns.json") == 0o600
        (project / "turns.json").chmod(0o644)


def test_a_drive_with_no_turn_leaves_an_earlier_recording_alone(cli, project, model):
    write_workflow(project, {"ask": agent()})
    cli("agent", "--workflow", ".", *CLAUDE, "--record", "turns.json")
    before = (project / "turns.json").read_bytes()
    write_workflow(project, {"fail": auto(command=["false"]), "ask": agent("fail")})
    cli("agent", "--workflow", ".", *CLAUDE, "--record", "turns.json", status=1)
    assert (project / "turns.json").read_bytes() == before


def write_cases(project, name):
    fixture = {"handlers": {"touch": "run"}, "expected": {"final_state": "completed"}}
    write(project / "fixtures/only.yaml", {"name": name, **fixture})
    write(project / "cases.jsonl", {"name": name, "expect": ["outputs.ok == true"]})


@pytest.fixture
def writers(project):
    """The commands that write a report, for a workflow that leaves the file `ran`."""
    touch = f"open({str(project / 'ran')!r}, 'w').close() or {{}}"
    write(project / "code.py", f"handlers = {{'touch': lambda *_: {touch}}}")
    outputs = {"ok": {"$literal": True}}
    write_workflow(project, {"touch": auto(handler="touch")}, extensions="code.py", outputs=outputs)
    write_cases(project, "one")
    script = f"script:{write_script(project, {})}"
    return {
        "agent": ("agent", "--workflow", ".", "--record"),
        "test": ("workflow", "test", ".", "--junit"),
        "eval": ("eval", ".", "--live", "--cases", "cases.jsonl", "--model", script, "--junit"),
    }


@pytest.mark.parametrize("command", ["agent", "test", "eval"])
def test_another_file_is_not_replaced_and_no_work_is_done(cli, project, writers, command):
    (project / "link").symlink_to(project / "mine")
    others = ["steps:\n  ask: []\n", '{"steps": {}}', "<?xml version='1.0'?>\n<testsuites/>"]
    for content, name in zip(others, ("mine", "mine", "link"), strict=True):
        mine = write(project / "mine", content)
        done = tried(cli, *writers[command], name)
        assert done.status and "already exists" in done.text
        assert mine.read_text() == content and not (project / "ran").exists()
    cli(*writers[command], "new")
    assert (project / "ran").exists() and (project / "new").exists()


@pytest.mark.parametrize("command", ["agent", "test", "eval"])
def test_a_folder_in_the_place_of_the_file_is_refused_before_any_work(
    cli, project, writers, command
):
    assert tried(cli, *writers[command], "fixtures").status
    assert not (project / "ran").exists()


@pytest.mark.parametrize("command", ["test", "eval"])
def test_a_junit_file_replaces_an_earlier_one(cli, project, writers, command):
    cli(*writers[command], "reports/out.xml")
    write_cases(project, "two")
    cli(*writers[command], "reports/out.xml")
    report = (project / "reports/out.xml").read_text()
    assert 'name="two' in report and 'name="one' not in report


@pytest.mark.parametrize(
    "template",
    [
        "{% if 'key-' in context.resources.read.stdout %}dry{% else %}force{% endif %}",
        "{{ context.resources.read.stdout | truncate(4, true, '', 0) }}",
        "{{ context.resources.read.stdout.startswith('key-') }}",
    ],
)
def test_a_template_neither_tests_nor_rewrites_a_mark(cli, template):
    (cli.folder / "source").write_text("key-4f9a1c77e2")
    steps = {
        "read": auto(command=["cat", "source"]),
        "act": auto("read", command=["touch", f"made-{template}"]),
    }
    write_workflow(cli.folder, steps)
    stopped = cli("agent", "--workflow", ".", env={"API_KEY": "key-4f9a1c77e2"}, status=1)
    assert "API_KEY" in stopped.stderr and not list(cli.folder.glob("made-*"))
