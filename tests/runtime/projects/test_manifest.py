import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from realm import RealmError
from realm_compiler.files.origin import Origin
from realm_runtime.projects import Projects
from realm_runtime.projects.fingerprint import fingerprint
from support.workflows import auto

ECHO = """
    calls = []
    def create(entry):
        calls.append(entry)
        return lambda params, context: {"entry": entry, "calls": len(calls)}
    def strict(entry):
        raise KeyError(entry["config"]["token"])
"""


def files(config=None, use="echo.py", dotenv="TOKEN=from-dotenv\n", **top):
    entry = {"use": use, "config": config or {"token": "${secret:TOKEN}"}}
    manifest = json.dumps({"version": 1, "handlers": {"echo": entry}, **top}, indent=1)
    return {"realm.yaml": manifest, "echo.py": ECHO, ".env": dotenv}


def echoed(project):
    return project.handlers["echo"]({}, None)


def token(project):
    return echoed(project)["entry"]["config"]["token"]


def test_with_no_manifest_there_is_only_the_filesystem(tree):
    site = tree({"realm.yml": "nonsense: ["})
    project = site.load()
    assert (list(project.adapters), dict(project.handlers)) == (["filesystem"], {})
    assert (site.project().declared_secrets, site.fingerprint()) == ({}, {})


def test_built_in_adapters_and_model_aliases(tree):
    adapters = {"api": {"use": "http", "config": {"base_url": "https://example.com"}}}
    site = tree(files(adapters=adapters, models={"cheap": "anthropic:small"}))
    assert type(site.load().adapters["api"]).__name__ == "HttpAdapter"
    assert site.project().models == {"cheap": "anthropic:small"}


def test_a_factory_is_called_once_for_each_config(tree):
    site, projects = tree(files()), Projects({})
    with ThreadPoolExecutor(8) as pool:
        loaded = list(pool.map(lambda _: site.load(projects), range(16)))
    entry = {"id": "echo", "config": {"token": "from-dotenv"}}
    assert [echoed(project) for project in loaded] == [{"entry": entry, "calls": 1}] * 16

    before = (site.root / ".env").stat()
    site.write({".env": "TOKEN=FROM-DOTENV\n"})
    os.utime(site.root / ".env", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (token(site.load(projects)), echoed(site.load(projects))["calls"]) == ("FROM-DOTENV", 2)


@pytest.mark.parametrize(
    ("sources", "expected"),
    [(["dotenv", "env"], "from-dotenv"), (["env", "dotenv"], "from-env"), (["env"], "from-env")],
)
def test_the_first_source_wins(tree, sources, expected):
    site = tree(files(secrets={"sources": sources}))
    assert token(site.load(Projects({"TOKEN": "from-env"}))) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_read_the_same_however_they_were_saved(tree, encoding):
    saved = files(dotenv="export TOKEN='é ${HOME}'\n") | {
        "echo.py": "def create(entry):\n    return lambda *_: {'entry': entry}\n"
    }
    site = tree({name: text.replace("\n", "\r\n").encode(encoding) for name, text in saved.items()})
    assert token(site.load()) == "é ${HOME}"


def test_substitution_happens_once_at_any_depth(tree):
    secret = "$$ ${secret:OTHER} \\1"
    pieces = {"$$": "$", "${secret:A}": secret, "$${secret:A}": "${secret:A}", "é}": "é}"}
    pieces |= {"$x": "$x", "$${A}": "${A}", "${A}": secret, "${B:-b}": "b"}
    chance = random.Random(5)
    texts = [chance.choices(list(pieces), k=chance.randrange(6)) for _ in range(200)]
    config = {"token": [{"in": "".join(text)} for text in texts]}
    site = tree(files(config, secrets={"sources": ["env"]}))
    expected = [{"in": "".join(map(pieces.get, text))} for text in texts]
    assert token(site.load(Projects({"A": secret}))) == expected


def test_an_unresolved_secret_lists_its_uses_and_the_sources(tree):
    site = tree(files({"a": "${secret:TOKEN}", "b": ["x ${secret:TOKEN}"]}, dotenv=""))
    (fault,) = site.faults(Projects({"TOKEN": "not-searched", "PWD": str(site.root)}))
    assert fault.code == "SECRET_UNRESOLVED"
    for part in ("handlers.echo.config.a", "config.b.0", "realm.yaml:7:", str(site.root / ".env")):
        assert part in fault.message
    assert "'env'" in fault.hint


def test_placeholders_stand_in_with_a_warning(tree):
    project = tree(files(dotenv="")).load(placeholders=True)
    assert token(project) == "<sentinel:TOKEN>"
    assert [(w.code, w.severity) for w in project.warnings] == [("EXTENSION_SENTINEL", "warn")]
    site = tree(files(), name="set")
    assert token(site.load(placeholders=True)) == "from-dotenv"
    assert token(site.load(placeholders="always")) == "<sentinel:TOKEN>"


def test_an_entry_that_refuses_a_placeholder_is_left_out(tree):
    project = tree(files(use="echo.py#strict", dotenv="")).load(placeholders=True)
    assert (dict(project.handlers), project.skipped) == ({}, {("handlers", "echo")})


@pytest.mark.parametrize("secret", ["k3y!", "back\\slash-k3y"])
def test_a_failing_factory_shows_no_secret(tree, secret):
    site = tree(files(use="echo.py#strict", secrets={"sources": ["env"]}))
    with pytest.raises(RealmError) as raised:
        site.load(Projects({"TOKEN": secret}))
    assert "echo.py:7: KeyError: '[REDACTED]'" in str(raised.value)
    assert raised.value.__context__ is None


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"version": 2}, "INVALID_VALUE", "must be 1"),
        ({"version": True}, "WRONG_TYPE", "version"),
        ({"adaptors": {}}, "UNKNOWN_KEY", "Did you mean 'adapters'"),
        ({"secrets": {"sources": []}}, "INVALID_VALUE", "must not be empty"),
        ({"secrets": {"sources": ["env"], "redact": "A"}}, "WRONG_TYPE", "a list"),
        ({"secrets": {"dotenv": "gone.env"}}, "FILE_NOT_FOUND", "gone.env"),
        ({"models": {"cheap": "small"}}, "INVALID_VALUE", "provider:NAME"),
        ({"processors": {}}, "NOT_SUPPORTED", "processors"),
        ({"notifiers": {"a": {"config": "${secret:TOKEN}"}}}, "NOT_SUPPORTED", "notifiers"),
        ({"runner": {}}, "NOT_SUPPORTED", "runner"),
        ({"adapters": {"a": {"use": "notion"}}}, "NOT_SUPPORTED", "notion"),
        ({"adapters": {"a": {"use": "githb"}}}, "INVALID_VALUE", "Did you mean 'github'"),
        ({"adapters": {"a": {"use": "http"}}}, "INVALID_VALUE", "'base_url' is required"),
        ({"adapters": {"a": {"use": "filesystem", "config": {"x": 1}}}}, "INVALID_VALUE", "'x'"),
        ({"adapters": {"a": {}}}, "MISSING_KEY", "use"),
        ({"use": "check_quotes"}, "NOT_SUPPORTED", "check_quotes"),
        ({"use": "./a.ts#make"}, "NOT_SUPPORTED", "a.ts"),
        ({"use": "../a.py"}, "INVALID_FILE_PATH", "outside the project"),
        ({"use": "gone.py"}, "FILE_NOT_FOUND", "gone.py"),
        ({"use": "echo.py#crate"}, "EXTENSION_INVALID", "Did you mean 'create'"),
        ({"use": "${secret:TOKEN}"}, "SECRET_REFERENCE_INVALID", "used only under"),
        ({"config": {"${secret:TOKEN}": 1}}, "SECRET_REFERENCE_INVALID", "used only under"),
        ({"config": {"a": "${secret:lower}"}}, "SECRET_REFERENCE_INVALID", "malformed"),
        ({"config": {"a": "${secret:OPEN"}}, "SECRET_REFERENCE_INVALID", "malformed"),
        ({"config": {"a": "${{ secrets.A }}"}}, "SECRET_REFERENCE_INVALID", "malformed"),
    ],
)
def test_a_faulty_manifest_is_refused(tree, change, code, words):
    fault = tree(files(**change)).faults()[0]
    assert fault.code == code
    assert words in f"{fault.message} {fault.hint}"


@pytest.mark.parametrize("text", ["", "[1]", "a: [", "version: 1\nadapters: [x]", b"\xff\xff"])
def test_only_loading_refuses_what_is_no_manifest(tree, text):
    site = tree({"realm.yaml": text})
    assert "realm.yaml" in site.faults()[0].message
    assert (site.project().declared_secrets, list(site.fingerprint())) == ({}, ["realm.yaml"])


def test_every_fault_is_reported_at_once(tree):
    site = tree(files(dotenv="", runner={}) | {"ext.py": "1/0"}, extensions="ext.py")
    codes = [fault.code for fault in site.faults()]
    assert codes == ["NOT_SUPPORTED", "SECRET_UNRESOLVED", "EXTENSION_LOAD_FAILED"]


def test_a_dotenv_that_is_no_ordinary_file_is_not_opened(tree):
    site = tree({"realm.yaml": "version: 1", ".env/pyvenv.cfg": ""})
    assert site.load().warnings == ()
    os.mkfifo(site.root / "pipe")
    site.write({"realm.yaml": "version: 1\nsecrets: {dotenv: pipe}"})
    assert site.faults()[0].code == "FILE_UNREADABLE"


def test_declared_secrets_run_no_code_and_outlast_a_broken_edit(tree):
    settings = {"secrets": {"redact": ["PIN", "TINY", "SHELLED", "UNSET"]}}
    settings["disclosure"] = {"not_secret": ["REGION"]}
    written = files(dotenv="TOKEN=abcdef\nPIN=1234\nTINY=123\nOTHER=unused\n", **settings)
    site = tree(written | {"echo.py": "open(__file__ + '.ran', 'w')"})
    projects = Projects({"SHELLED": "wxyz"})
    values = {"PIN": "1234", "SHELLED": "wxyz", "TOKEN": "abcdef"}
    assert projects.of(site.origin).declared_secrets == values
    site.write({"realm.yaml": "version: ["})
    assert projects.of(site.origin).declared_secrets == values
    assert not (site.root / "echo.py.ran").exists()


def test_the_nearest_manifest_is_the_only_one_that_is_read(tree, tmp_path):
    (tmp_path / "realm.yaml").write_text("nonsense: [")
    site = tree({f"flows/{name}": text for name, text in files().items()}, folder="flows/one")
    assert token(site.load()) == "from-dotenv"


def test_the_named_project_serves_only_workflows_that_have_none(tree):
    projects = Projects({}, tree(files(), name="shared").root)
    loose = tree({}, name="loose", marked=False)
    assert "echo" in loose.load(projects).handlers
    assert "echo" in projects.load(loose.plan, projects.of(Origin())).handlers
    assert not tree({}, name="marked").load(projects).handlers
    assert not tree({"realm.yaml": "version: 1"}, name="own", marked=False).load(projects).handlers
    assert loose.faults(Projects({}, loose.root / "gone"))[0].code == "FILE_NOT_FOUND"


def test_check_quotes_is_not_supported_unless_the_project_has_its_own(tree):
    steps = {"act": auto(handler="check_quotes")}
    assert tree({}, steps=steps).faults()[0].code == "NOT_SUPPORTED"
    own = {"ext.py": "handlers = {'check_quotes': print}"}
    assert tree(own, name="own", steps=steps, extensions="ext.py").load().handlers


def test_no_manifest_gives_anything_but_a_project_or_a_refusal(tree):
    chance = random.Random(11)
    keys = ["version", "secrets", "sources", "dotenv", "redact", "adapters", "handlers", "use"]
    keys += ["config", "models", "disclosure", "not_secret", "${secret:A}", "name", "paths"]
    leaves = [1, None, True, "", "env", "http", "echo.py", "echo.py#", "a/", "\0.py", "\ud800", "."]
    leaves += ["${secret:A}", "${secret:", "${A}", "~nobody", "x" * 5000 + ".py"]

    def value(depth):
        kind = chance.random() if depth else 0
        if kind < 0.3:
            return chance.choice(leaves)
        if kind < 0.4:
            return [value(depth - 1)]
        return {key: value(depth - 1) for key in chance.sample(keys, 3)}

    site, projects = tree({"echo.py": ECHO}), Projects(os.environ)
    plan, outcomes = site.plan, set()
    for _ in range(300):
        pointed = [{"handlers": {"h": {"use": value(0), "config": {"a": value(1)}}}}]
        pointed.append({"secrets": {"dotenv": value(0), "redact": [value(0)]}})
        pointed.append({"name": value(1), "paths": [value(0)], "models": {"m": value(1)}})
        manifest = chance.choice([value(4), {"version": 1} | chance.choice(pointed)])
        site.write({"realm.yaml": json.dumps(manifest)})
        project = projects.of(site.origin)
        assert project.redactor.text("") == "" and "realm.yaml" in fingerprint(plan, project)
        try:
            outcomes.add(type(projects.load(plan, project, placeholders=True)).__name__)
        except RealmError:
            outcomes.add("refusal")
    assert outcomes == {"Extensions", "refusal"}
