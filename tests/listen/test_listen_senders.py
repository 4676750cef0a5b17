"""Standard Webhooks and Slack: their signatures, handshakes and replies."""

import base64
import hmac
import json
import time
from urllib.parse import urlencode

import httpx2
import pytest

import realm
from realm.listen.auth import is_authentic
from realm_grammar.documents.trigger import AuthDocument
from support.cli import Cli
from support.webhooks import listening, write_workflow

# The secrets of the examples that the two senders publish.
STANDARD_KEY = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
SLACK_SECRET = "8f742231b10e8888abcd99yyyzzz85a5"
MODES = ("standard_webhooks", "slack")


def trigger(mode, **keys):
    auth = {"mode": mode, "secret_from": mode.upper(), **keys}
    return {"auth": auth, "params_map": {"all": "body"}}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("senders")
    for mode in MODES:
        write_workflow(folder, mode, trigger(mode))
    return Cli(folder, folder / ".home")


@pytest.fixture(scope="module")
def post(shared):
    env = {"STANDARD_WEBHOOKS": f"whsec_{STANDARD_KEY}\n", "SLACK": SLACK_SECRET}
    with listening(shared, env=env) as server:
        url = "http://{}:{}".format(*server.address)
        with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield lambda mode, body, headers: client.post(mode, content=body, headers=headers)
    assert "ERROR" not in server.log


@pytest.fixture(scope="module")
def stored(shared):
    with realm.Realm(environ=shared.env) as opened:
        yield opened


def standard(body, id_="msg_1", age=0, form="v1,{}", prefix="webhook"):
    sent_at = str(int(time.time()) - age)
    mac = hmac.digest(base64.b64decode(STANDARD_KEY), f"{id_}.{sent_at}.".encode() + body, "sha256")
    values = {
        "id": id_,
        "timestamp": sent_at,
        "signature": form.format(base64.b64encode(mac).decode()),
    }
    return {f"{prefix}-{name}": value for name, value in values.items()}


def slack(body, age=0):
    sent_at = str(int(time.time()) - age)
    mac = hmac.digest(SLACK_SECRET.encode(), f"v0:{sent_at}:".encode() + body, "sha256")
    return {"x-slack-request-timestamp": sent_at, "x-slack-signature": f"v0={mac.hex()}"}


@pytest.mark.parametrize("secret", [STANDARD_KEY, f"whsec_{STANDARD_KEY}"])
def test_the_example_of_standard_webhooks_passes(monkeypatch, secret):
    monkeypatch.setattr(time, "time", lambda: 1614265330)
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    auth = AuthDocument(mode="standard_webhooks")
    assert is_authentic(auth, secret, headers, b'{"test": 2432232314}')


def test_the_example_of_slack_passes(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1531420618)
    body = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow"
        b"&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner"
        b"&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands"
        b"%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
        b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    headers = {
        "x-slack-request-timestamp": "1531420618",
        "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    assert is_authentic(AuthDocument(mode="slack"), SLACK_SECRET, headers, body)


@pytest.mark.parametrize(("mode", "sign"), [("standard_webhooks", standard), ("slack", slack)])
def test_the_body_and_each_header_are_signed_and_the_time_is_recent(post, mode, sign):
    body = '{"a": "é"}'.encode()
    headers = sign(body, age=200)
    assert post(mode, body, headers).is_success
    wrong = [sign(body, age=400), sign(body, age=-400), sign(body + b" ")]
    for name, value in headers.items():
        other = str(int(value) + 1) if value.isdecimal() else value + "0"
        wrong += [headers | {name: each} for each in (other, "", b"\xff,\xe9")]
    assert {post(mode, body, each).status_code for each in wrong} == {403}


@pytest.mark.parametrize(
    ("form", "status"),
    [("v1,AAAA v2,x,y nonsense v1,{}", 202), ("v1a,{}", 403), ("{}", 403)],
)
def test_any_one_v1_signature_will_do(post, form, status):
    assert post("standard_webhooks", b"{}", standard(b"{}", form, form=form)).status_code == status


def test_a_message_starts_one_run_under_the_id_that_was_signed(post):
    first = post("standard_webhooks", b"{}", standard(b"{}", "msg_2", prefix="svix"))
    again = post("standard_webhooks", b"{}", standard(b"{}", "msg_2") | {"svix-id": "msg_3"})
    assert (first.status_code, again.json()) == (202, first.json() | {"status": "deduplicated"})
    renamed = standard(b"{}", "msg_2", prefix="svix") | {"webhook-id": "msg_3"}
    assert post("standard_webhooks", b"{}", renamed).status_code == 403


def test_handshakes_are_answered_and_start_nothing(post, stored):
    before = len(stored.runs())
    # The example in the specification's extension "Webhook endpoint verification".
    challenge = {"webhook-challenge": "0njH7N3kV5eXPB+/eh+eoA2Ahvz2JgNp0iC/BLOl6yM="}
    reply = post("standard_webhooks", b"{}", challenge | standard(b"{}", "msg_4"))
    proof = "v1,2WoO4Z1kjgoudcvk4PX/8LDD6FNJDEUHMtYqZpNx/FA="
    assert (reply.status_code, reply.headers["webhook-challenge-response"]) == (204, proof)

    body = b'{"type": "url_verification", "challenge": "3eZbrw1a"}'
    assert post("slack", body, slack(body)).json() == {"challenge": "3eZbrw1a"}
    assert post("slack", body, {}).status_code == 403
    assert post("slack", b"ssl_check=1&token=x", {}).status_code == 200
    assert len(stored.runs()) == before


def test_an_event_that_slack_sends_again_starts_one_run(post):
    body = b'{"type": "event_callback", "event_id": "Ev1"}'
    first, again = (post("slack", body, slack(body, age)) for age in (60, 0))
    assert (first.status_code, first.json()["status"]) == (200, "accepted")
    assert again.json() == first.json() | {"status": "deduplicated"}


COMMAND = {"command": "/ship", "text": "a+b & é=" * 20_000, "blank": ""}
CLICK = {"type": "block_actions", "actions": [{"value": 1}]}


@pytest.mark.parametrize(
    ("form", "params"), [(COMMAND, COMMAND), ({"payload": json.dumps(CLICK)}, CLICK)]
)
def test_slack_sends_commands_and_clicks_as_forms_and_is_told_nothing(post, stored, form, params):
    body = urlencode(form).encode()
    reply = post("slack", body, slack(body))
    assert (reply.status_code, reply.content) == (200, b"")
    starts = (stored.export(run.run_id)["events"][0] for run in stored.runs())
    assert {"all": params} in [start["params"] for start in starts]


@pytest.mark.parametrize("mode", MODES)
def test_the_compiler_knows_the_keys_of_each_mode(tmp_path, mode):
    def compiled(block):
        write_workflow(tmp_path, "hook", block)
        return realm.compile_file(tmp_path / "hook.yaml")

    compiled(trigger(mode, max_age_seconds=60))
    with pytest.raises(realm.RealmError, match=f"'mode: {mode}' takes no 'header'"):
        compiled(trigger(mode, header="X-Sig"))
    with pytest.raises(realm.RealmError, match="secret_from"):
        compiled({"auth": {"mode": mode}})


@pytest.mark.parametrize("secret", ["whsec_", "not base64!"])
def test_a_secret_that_spells_no_key_is_refused_at_the_start(cli, secret):
    write_workflow(cli.folder, "hook", trigger("standard_webhooks"))
    refused = cli("listen", "--port", 0, env={"STANDARD_WEBHOOKS": secret}, status=1)
    assert "STANDARD_WEBHOOKS, is not base64" in refused.stderr
