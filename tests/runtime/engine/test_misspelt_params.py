"""A near miss of a param starts nothing, whichever way it comes in."""

import json

import pytest

import realm
from support.assistant import over_stdio
from support.workflows import agent, auto, compiled

DECLARED = {"type": "object", "properties": {"dry_run": {"type": "boolean", "default": False}}}


@pytest.fixture(params=[{"params_schema": DECLARED}, {}], ids=["declared", "only read"])
def tidy(request, tmp_path):
    (tmp_path / "data.csv").touch()
    steps = {"delete": auto(command=["rm", "data.csv"], when="not run.params.dry_run")}
    return compiled(tmp_path, steps, **request.param)


@pytest.mark.parametrize("name", ["dryRun", "dry-run", "DRY_RUN", "dryrun", "dry_rnu", "dry_rn"])
def test_a_near_miss_is_refused_with_the_right_spelling(store, tidy, tmp_path, name):
    with pytest.raises(realm.RealmError, match="write 'dry_run'") as refusal:
        store.start(tidy, {name: True})
    assert (refusal.value.code, (tmp_path / "data.csv").exists()) == ("PARAM_UNKNOWN", True)


def test_the_command_and_an_assistant_are_refused_alike(cli, store, tidy, tmp_path):
    store.register(tidy)
    wrong = {"dryRun": True}
    said = cli("agent", "--workflow", ".", "--params", json.dumps(wrong), status=1).stderr
    assert "write 'dry_run'" in said
    with over_stdio(cli) as call:
        alone = call("start_run", workflow_id="sample", params=wrong)
        batch = call("start_run_batch", workflow_id="sample", items=[{}, {"params": wrong}])
    assert (alone["error_code"], "write 'dry_run'" in str(batch)) == ("PARAM_UNKNOWN", True)
    assert (cli.json("run", "list")["runs"], (tmp_path / "data.csv").exists()) == ([], True)


def test_a_listener_does_not_serve_a_trigger_that_maps_a_near_miss(cli, tmp_path):
    trigger = {"type": "webhook", "auth": {"mode": "none"}, "params_map": {"dryRun": "body.dry"}}
    compiled(tmp_path, {"a": agent(when="not run.params.dry_run")}, trigger=trigger)
    assert "write 'dry_run'" in cli("listen", ".", "--port", "0", status=1).stderr


def meant(store, folder, read, given, also=""):
    prompt = " ".join(f"{{{{ run.params.{name} | default('') }}}}" for name in read)
    steps = {"a": agent(prompt=prompt + also)}
    try:
        store.start(compiled(folder, steps), given)
    except realm.RealmError as error:
        return error.diagnostic.did_you_mean
    return None


@pytest.mark.parametrize(
    ("read", "given", "guess"),
    [
        (["id"], {"ID": 1}, "id"),
        (["id"], {"to": 1, "ids": 1, "ip": 1}, None),
        (["id"], {"id": 1, "_id": 2}, None),
        (["items"], {"item": 1}, "items"),
        (["items"], {"item": 1, "items": [2]}, None),
        (["items", "item"], {"item": 1}, None),
        (["dry_run", "dryRun"], {"dryRun": True}, None),
        (["dry_run"], {"dry_run": False, "dryRun": True}, "dry_run"),
        (["dry_run"], {"dry_run": True, "dryRun": True, "colour": "red"}, None),
        (["line1", "team_a", "address"], {"line2": 1, "team_b": 1, "address2": 1}, None),
        (["min_size"], {"max_size": 1}, None),
        (["options.dry_run"], {"options": {"dryRun": True}}, "options.dry_run"),
        (["event.labels"], {"event": {"label": "bug"}}, None),
    ],
)
def test_what_may_be_another_param_is_let_through(store, tmp_path, read, given, guess):
    assert meant(store, tmp_path, read, given) == guess


@pytest.mark.parametrize(
    ("name", "guess"), [("item", None), ("itmes", "items"), ("Items", "items")]
)
def test_where_all_params_are_used_only_a_sure_slip_is_refused(store, tmp_path, name, guess):
    assert meant(store, tmp_path, ["items"], {name: 1}, also="{{ run.params }}") == guess


def test_a_param_that_only_the_outputs_read_is_known(store, tmp_path):
    workflow = compiled(tmp_path, {"a": agent(prompt="Go.")}, outputs={"to": "run.params.user_id"})
    with pytest.raises(realm.RealmError, match="write 'user_id'"):
        store.start(workflow, {"userId": 1})
