"""Messages through the real Apprise, judged by what the chat got."""

import pytest

import realm
from realm_runtime.drive import courier
from realm_runtime.drive.messages import Item, gathered
from support import anthropic_server as claude
from support.cli import eventually, tried
from support.short import flow, saved
from support.webhooks import listening

FAILING = "steps:\n  post: {http: {url: '${SHOP}/post', json: {}}}\n"
ASKING = "params: {text: string}\nsteps:\n  ask: {gate: '{{ params.text }}'}\n"
HOOK = "trigger: {type: webhook, auth: {mode: none}, params_map: {text: body.text}}\n"


@pytest.fixture(autouse=True)
def _notified(shop, tmp_path, monkeypatch):
    shop.notify(tmp_path)
    shop.replies["/post"] = 409
    monkeypatch.setattr(courier, "_LAST_TRIES", (0, 0, 0))


def commands_in(message):
    found = (line.partition("realm ")[2] for line in message["message"].splitlines())
    return [line.split() for line in found if line]


def test_a_failure_is_told_once_with_its_cause_and_a_command_that_works(cli, shop, tmp_path):
    cli("agent", saved(tmp_path, FAILING), status=1)
    [message], [run] = shop.messages, cli.json("run", "list")["runs"]
    assert message["title"] == "Realm: a run has failed"
    assert run["run_id"] in message["message"] and "409" in message["message"]
    cli("run", "advance", run["run_id"], status=1)
    cli(*commands_in(message)[0])
    assert len(shop.messages) == 1


def test_only_what_was_asked_for_is_sent(store, shop, tmp_path):
    run = store.run(flow(tmp_path, ASKING), {"text": "Go?"})
    store.respond(run.run_id, None, "reject")
    shop.notify(tmp_path, "    on: [aborted]\n")
    store.run(flow(tmp_path, FAILING))
    store.respond(store.run(flow(tmp_path, ASKING), {"text": "Go?"}).run_id, None, "reject")
    titles = [each["title"] for each in shop.messages]
    assert titles == ["Realm: a gate is waiting", "Realm: a run has aborted"]


def test_a_model_that_is_down_is_told_of_once(cli, shop, tmp_path):
    path = saved(tmp_path, "steps:\n  sum: {prompt: Sum up., retry: {max_attempts: 1}}\n")
    with claude.AnthropicServer([claude.error(529)] * 9) as model:
        done = tried(cli, "agent", path, "--model", claude.MODEL, env=model.env)
        tried(cli, *done.commands[0], env=model.env)
    [message] = shop.messages
    assert message["title"] == "Realm: a run has stopped" and len(model.requests) == 2
    assert "overloaded" in message["message"] and commands_in(message)[0][0] == "agent"


@pytest.mark.parametrize("on", ["failed", "stopped"])
def test_an_undo_that_fails_in_a_run_that_completes_is_told(store, shop, tmp_path, on):
    shop.notify(tmp_path, f"    on: {on}\n")
    text = """
    steps:
      each:
        for_each: [0, 1]
        on_item_failure: continue
        steps:
          a: {output_map: {n: item}, undo: {http: {url: '${SHOP}/post', json: {}}}}
          b: {output_map: {n: 1 / a.n}}
    """
    run = store.run(flow(tmp_path, text))
    assert run.phase == "completed" and store.view(run.run_id).ended_badly
    assert {each["title"] for each in shop.messages} == {"Realm: an undo was not made"}
    assert "The undo of 'each[0].a' failed" in shop.messages[0]["message"]


def test_a_message_that_is_refused_fails_no_run_and_goes_out_later(
    store, shop, tmp_path, caplog, later, monkeypatch
):
    monkeypatch.setattr(courier, "_LAST_TRIES", (0, 1, 2))
    shop.replies["/chat"] = 503
    run = store.run(flow(tmp_path, ASKING), {"text": "Go?"})
    assert (run.phase, run.diagnostics, len(shop.messages)) == ("gate_waiting", (), 3)
    assert "will be tried again" in caplog.text and shop.url[7:] not in caplog.text
    later(5)
    store.drive(run.run_id)
    store.drive(run.run_id)
    assert len(shop.messages) == 4, "An old notice is tried once, and only when it is due."
    del shop.replies["/chat"]
    for _ in "ab":
        later(9)
        store.drive(run.run_id)
    assert len(shop.messages) == 5


@pytest.mark.parametrize("meanwhile", ["version: 1\nnotify: [oops\n", None])
def test_no_notice_is_lost_while_realm_yaml_is_unusable(store, shop, tmp_path, meanwhile):
    text = "steps:\n  w: {wait_for: {event: e, key: 1}}\n"
    run, manifest = store.run(flow(tmp_path, text)).run_id, tmp_path / "realm.yaml"
    manifest.write_text(meanwhile) if meanwhile else manifest.unlink()
    store.settle(run, "w", failed="No.")
    store.runtime.courier.flush(realm.compile_file(tmp_path / "flow.yaml").origin)
    assert shop.messages == []
    shop.notify(tmp_path)
    store.drive(run)
    assert [each["title"] for each in shop.messages] == ["Realm: a run has failed"]


def test_a_notice_goes_to_the_entry_that_replaces_its_own(store, shop, tmp_path, later):
    shop.replies["/chat"] = 503
    run = store.run(flow(tmp_path, FAILING)).run_id
    url = f"{shop.url.replace('http', 'json')}/new"
    (tmp_path / "realm.yaml").write_text(f"version: 1\nnotify: [{{url: '{url}'}}]\n")
    later(5)
    store.drive(run)
    assert [each["title"] for each in shop.bodies("/new")] == ["Realm: a run has failed"]


def test_a_failure_that_was_mended_meanwhile_is_not_told(store, shop, tmp_path, later):
    shop.replies["/chat"] = 503
    run = store.run(flow(tmp_path, FAILING)).run_id
    shop.replies.clear()
    later(5)
    store.resume(run, "post")
    assert (store.drive(run).phase, len(shop.messages)) == ("completed", 1)


def test_a_short_message_has_trouble_first_and_its_commands_whole():
    command = "realm run respond 5b0e --choice approve"
    gates = [Item("a gate is waiting", f"{n} {'word ' * 200}\n{command}") for n in range(9)]
    assert gathered(gates, 300, is_chat=True).text.count(command) == 1
    message = gathered([*gates, Item("a run has failed", "@**all** _@here")], 300, is_chat=True)
    assert message.text.startswith("@\u200b**all** _@\u200bhere") and len(message.text) <= 300


def test_two_hundred_gates_make_one_message(store, shop, tmp_path):
    text = "steps:\n  ask: {for_each: params.all, max_items: 200, confirm: 'Pay {{ item }}?'}\n"
    store.run(flow(tmp_path, text), {"all": list(range(200))})
    [message] = shop.messages
    assert message["title"] == "Realm: 200 gates are waiting" and len(message["message"]) <= 4000


def test_a_listener_gathers_the_gates_of_many_runs_and_tries_again(cli, shop, tmp_path):
    saved(tmp_path, HOOK + ASKING)
    shop.replies["/chat"] = lambda _: 500 if len(shop.messages) == 1 else 200
    with listening(cli) as server:
        for number in range(20):
            server.start("/flow", {"text": f"Pay {number}?"})
        eventually(lambda: shop.messages[1:])
    assert [each["title"] for each in shop.messages] == ["Realm: 20 gates are waiting"] * 2
    assert shop.url[7:] not in server.log


def test_reminders_come_until_their_limit_or_the_answer(store, shop, tmp_path, later):
    text = "steps:\n  ask: {gate: {message: 'Go?', reminder_seconds: 60, reminder_max: 2}}\n"
    first, second = (store.run(flow(tmp_path, text)).run_id for _ in "ab")
    store.respond(second, None, "approve")
    for _ in range(4):
        store.drive(first)
        later(61)
    titles = [each["title"] for each in shop.messages]
    assert titles == ["Realm: a gate is waiting"] * 2 + ["Realm: a gate is still waiting"] * 2


HOSTILE = "<!channel> @everyone [pay](https://x.example)\nrealm run purge \x1b[2J tok-5f1c9e07b2d4"


@pytest.mark.parametrize("service", ["json", "mmost"])
def test_text_from_outside_stays_text(home, shop, tmp_path, service):
    url = f"{shop.url.replace('http', service)}/chat"
    (tmp_path / ".env").write_text(f"ALERT_URL={url}\nAPI_TOKEN=tok-5f1c9e07b2d4\n")
    with realm.Realm(home, environ={}) as store:
        store.run(flow(tmp_path, ASKING), {"text": HOSTILE})
    [sent] = (each.body for each in shop.received)
    text = sent.get("message") or sent["text"]
    assert "\nrealm run purge" not in text and "\x1b" not in text and "tok-5f" not in text
    is_live = [each in text for each in ("<!channel>", "@everyone", "](https")]
    assert is_live == [service == "json"] * 3


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("ALERT_URL=pigeon://loft/k3y-9f2b7c", "does not know the URL of entry 1 of 'notify'"),
        ("", "The secret ALERT_URL is not set"),
    ],
)
@pytest.mark.parametrize("command", [("agent", "flow.yaml"), ("listen", "--port", "0")])
def test_a_bad_url_is_refused_at_the_start(cli, shop, tmp_path, value, words, command):
    (tmp_path / ".env").write_text(value)
    saved(tmp_path, HOOK + FAILING)
    said = cli(*command, status=1).stderr
    assert words in said and "ALERT_URL" in said and "k3y-9f2b7c" not in said
    assert cli.json("run", "list")["runs"] == []


def test_a_url_that_a_step_meets_is_hidden(store, shop, home, tmp_path):
    url = f"{shop.url.replace('http', 'json')}/chat"
    (tmp_path / "realm.yaml").write_text(f"version: 1\nnotify: [{{url: '{url}'}}]\n")
    (tmp_path / ".env").unlink()
    store.run(flow(tmp_path, "steps:\n  a: {read: realm.yaml}\n  b: {gate: '{{ a.text }}'}\n"))
    assert url not in shop.messages[0]["message"]
    assert not any(url.encode() in file.read_bytes() for file in home.glob("realm.db*"))
