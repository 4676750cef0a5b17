"""Which environment values are settings, and where those are hidden."""

import json

import pytest

import realm
from realm_runtime.redaction import MASK
from realm_runtime.redaction.sources import redactor_from
from support.environments import NAMES, environment
from support.workflows import auto, compiled


@pytest.mark.parametrize("name", NAMES)
def test_a_real_environment_keeps_its_settings_and_hides_its_secrets(name, tmp_path):
    machine = environment(name, tmp_path)
    redactor = redactor_from(machine.variables, {})
    paths = [machine.folder / "src" / "a.py", *machine.folder.parents]
    kept = [*machine.settings.values(), *map(str, paths)]
    assert redactor.value(kept) == kept
    assert redactor.value(machine.secrets) == dict.fromkeys(machine.secrets, MASK)


@pytest.mark.parametrize(
    "pair",
    [
        "LIMIT=999999",
        "ZONE=us-central1-a",
        "GROUP=sixteen-of-these",
        "PLATFORM=linux/amd64",
        "TITLE=Order Service",
        "KEYCLOAK_REALM=master",
        "MODEL_MAX_TOKENS=64000",
        "TOKEN_TTL=86400",
        "LD_LIBRARY_PATH=/not/there:/etc:",
    ],
)
def test_a_setting_is_hidden_only_in_errors_or_on_request(pair):
    name, value = pair.split("=")
    redactor = redactor_from({name: value}, {})
    assert (redactor.text(value), redactor.error_text(value)) == (value, MASK)
    assert redactor_from({name: value, "REALM_REDACT": "all"}, {}).text(value) == MASK
    assert redactor_from({name: value}, {name: value}).text(value) == MASK


@pytest.mark.parametrize(
    "pair",
    [
        "LIMIT=1000000",
        "GROUP=seventeen-of-them",
        "THING=hunter2",
        "THING=plum-7341",
        "THING=deadbeef",
        "THING=xKqPzRvT",
        "THING=/hooks/T0001/abc:/not/there",
        "DB_PASSWORD=admin",
        "DB_PASS=admin",
        "MYSQL_PWD=admin",
        "apiKey=admin",
        "CARD_PIN=12345",
        "VAULT_TOKEN=/etc/passwd",
    ],
)
def test_any_other_value_is_a_secret(pair):
    name, value = pair.split("=")
    assert redactor_from({name: value}, {}).text(f"<{value}>") == f"<{MASK}>"


def test_errors_hide_settings_as_whole_words(tmp_path):
    environ = {"AWS_PROFILE": "admin", "HISTSIZE": "10000", "PWD": str(tmp_path)}
    hide = redactor_from(environ, {}).error_text
    longer = f"administrator sysadmin 100000 {tmp_path}-old"
    assert hide(longer) == longer
    assert hide("'admin' has 10000.") == f"'{MASK}' has {MASK}."
    assert hide(f"scandir '{tmp_path}/notes/notes'") == f"scandir '{MASK}/notes/notes'"


def test_an_unknown_choice_of_what_to_hide_is_refused(home):
    with pytest.raises(realm.RealmError, match="REALM_REDACT is 'al'"):
        realm.Realm(home, environ={"REALM_REDACT": "al"})


@pytest.mark.parametrize(
    ("error", "recorded"),
    [
        ("StepError('No.', details={key: 1, 'admin': 2})", {MASK: 1, "admin": 2}),
        ("StepError('No.', details={'in': {key: [key]}})", {"in": {MASK: [MASK]}}),
        ("Abort(f'{key} is not admin')", f"{MASK} is not {MASK}"),
    ],
)
def test_a_secret_in_an_error_is_named_and_not_stored(tmp_path, home, error, recorded):
    (tmp_path / "code.py").write_text(
        "import realm\n\n"
        "def fail(inputs, context):\n"
        "    key = 'plum' + '-7341'\n"
        f"    raise realm.{error}\n\n"
        "handlers = {'fail': fail}\n"
    )
    workflow = compiled(tmp_path, {"act": auto(handler="fail")}, extensions="./code.py")
    with realm.Realm(home, environ={"TOKEN": "plum-7341", "AWS_PROFILE": "admin"}) as store:
        record = store.inspect(store.start(workflow).run_id)
    assert json.dumps(recorded).strip('"') in json.dumps(record)
    assert "TOKEN was replaced" in record["warnings"][0]
    assert not any(b"plum-7341" in path.read_bytes() for path in home.glob("realm.db*"))
