"""What one listener answers, and what it stores."""

import base64
import hmac
import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from realm.listen.auth import is_authentic
from realm_grammar.documents.trigger import AuthDocument
from realm_runtime.drive.runtime import Runtime
from realm_runtime.projects import Projects
from support.cli import Cli, eventually
from support.webhooks import OPEN, listening, write_workflow

SECRET = "It's a Secret to Everybody"
ODD_SECRET = "pässwörd-密码"
TOKEN = {"X-Token": SECRET}
MOST_BYTES = 200_000


def auth(mode, **keys):
    return {"auth": {"mode": mode, "secret_from": "HOOK_SECRET", **keys}}


TRIGGERS = {
    "token": auth("shared_secret", header="X-Token")
    | {
        "dedup": {"id_from": "body.id"},
        "params_map": {"token": "headers.x-token", "all": "body"},
    },
    "odd-token": auth("shared_secret", header="X-Token", secret_from="ODD_SECRET"),
    "github": auth("github") | {"dedup": False, "params_map": {"all": "body"}},
    "stripe": auth("stripe") | {"dedup": False},
    "sha256": auth("hmac", header="X-Sig"),
    "sha1": auth("hmac", header="X-Sig", algorithm="sha1"),
    "sha512": auth("hmac", header="X-Sig", algorithm="sha512", encoding="base64"),
    "timed": auth("hmac", header="X-Sig", timestamp_header="X-Time", max_age_seconds=600),
    "open": OPEN
    | {
        "dedup": {"id_from": "body.id", "on_missing_id": "skip"},
        "params_map": {"value": "body.value", "second": "body.list.1", "by": "headers.x.by"},
    },
    "picky": OPEN | {"filter": {"path": "body.kind", "value": ["7", "true", "é"]}},
    "spaced": OPEN | {"path": "/in/a%20b"},
}
ORDERED = auth("shared_secret", header="X-Token") | {
    "filter": {
        "all": [{"header": "X-Event", "value": "issues"}, {"path": "body.action", "value": "new"}]
    },
    "dedup": {"id_from": "headers.x-id"},
    "params_map": {"number": "body.number"},
}
NUMBER = {"type": "object", "required": ["number"], "properties": {"number": {"type": "integer"}}}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listen")
    for name, trigger in TRIGGERS.items():
        write_workflow(folder, name, trigger)
    write_workflow(folder, "ordered", ORDERED, params_schema=NUMBER)
    return Cli(folder, folder / ".home")


@pytest.fixture(scope="module")
def server(shared):
    env = {"HOOK_SECRET": SECRET, "ODD_SECRET": ODD_SECRET + "\n"}
    flags = "--max-body-bytes", MOST_BYTES, "--body-timeout-ms", 1000, "--log-level", "debug"
    with listening(shared, *flags, env=env) as started:
        yield started
    assert "ERROR" not in started.log
    assert SECRET not in started.log


@pytest.fixture(scope="module")
def stored(shared):
    engine = Runtime(Projects(shared.env))
    yield engine
    engine.close()


def start_of(engine, run_id):
    with engine.read(run_id) as run:
        return run.start


def mac(body, algorithm="sha256", secret=SECRET):
    return hmac.digest(secret.encode(), body, algorithm)


def stripe_header(body, age=0, form="t={time},v1={mac}"):
    sent_at = int(time.time()) - age
    signature = mac(f"{sent_at}.".encode() + body).hex()
    return {"Stripe-Signature": form.format(time=sent_at, later=sent_at + 1, mac=signature)}


SIGNERS = {
    "github": lambda body: {"X-Hub-Signature-256": "sha256=" + mac(body).hex()},
    "stripe": stripe_header,
    "sha256": lambda body: {"X-Sig": mac(body).hex()},
    "sha1": lambda body: {"X-Sig": "sha1=" + mac(body, "sha1").hex().upper()},
    "sha512": lambda body: {"X-Sig": base64.b64encode(mac(body, "sha512"))},
    "timed": lambda body: {"X-Sig": mac(body).hex(), "X-Time": int(time.time()) - 400},
}


@pytest.mark.parametrize("name", SIGNERS)
def test_a_signature_covers_the_raw_body(server, name):
    body = '\ufeff{ "a" :\r\n"é\\u00e9" }\n'.encode()
    headers = SIGNERS[name](body)
    server.start(f"/{name}", body, headers)
    assert server.post(f"/{name}", json.loads(body), headers) == (403, {"error": "Forbidden"})
    for wrong in ({}, dict.fromkeys(headers, ""), dict.fromkeys(headers, b"\xff\xe9=,")):
        assert server.post(f"/{name}", body, wrong)[0] == 403


def test_the_vector_that_github_publishes_passes_auth(server):
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    status, reply = server.post("/github", b"Hello, World!", {"X-Hub-Signature-256": signature})
    assert (status, reply["error"][:20]) == (400, "The body is not JSON")
    assert server.post("/github", b"Hello, World?", {"X-Hub-Signature-256": signature})[0] == 403


def test_github_may_send_a_form(server, stored):
    body = urlencode({"payload": '{"title": "a+b & é"}'}).encode()
    run_id = server.start("/github", body, SIGNERS["github"](body))
    assert start_of(stored, run_id).params == {"all": {"title": "a+b & é"}}


def test_a_header_made_by_the_stripe_package_passes(monkeypatch):
    # From WebhookSignature.generate_signature_header in stripe 17.2.0.
    header = "t=1700000000,v1=6c4724a33ab9d8bd243219e92cf6f201dbb28676dda83825bed1861e360bd8dc"
    monkeypatch.setattr(time, "time", lambda: 1_700_000_000)
    headers, body = {"stripe-signature": header}, '{"id": "évt_1"}'.encode()
    assert is_authentic(AuthDocument(mode="stripe"), "whsec_test", headers, body)
    assert not is_authentic(AuthDocument(mode="stripe"), "whsec_other", headers, body)


@pytest.mark.parametrize(
    ("age", "form", "status"),
    [
        (200, "t={time},v1=00,v1={mac},v0=00", 202),
        (400, "t={time},v1={mac}", 403),
        (-400, "t={time},v1={mac}", 403),
        (0, "t={time},v0={mac}", 403),
        (0, "t={later},v1={mac}", 403),
        (0, "v1={mac}", 403),
        (0, "t=nan,v1={mac}", 403),
        pytest.param(0, "t=" + "9" * 5000 + ",v1={mac}", 403, id="long"),
    ],
)
def test_stripe_needs_a_recent_time_and_any_v1(server, age, form, status):
    assert server.post("/stripe", b"{}", stripe_header(b"{}", age, form))[0] == status


def test_a_declared_timestamp_is_mandatory(server):
    signed = {"X-Sig": mac(b"{}").hex()}
    for more in ({}, {"X-Time": int(time.time()) - 700}, {"X-Time": "soon"}):
        assert server.post("/timed", b"{}", signed | more)[0] == 403


def test_a_shared_secret_must_be_equal(server):
    server.start("/odd-token", headers={"x-TOKEN": ODD_SECRET.encode()})
    for wrong in ("", SECRET[:-1], SECRET + "x", SECRET.lower(), ODD_SECRET.encode()):
        assert server.post("/token", headers={"X-Token": wrong})[0] == 403


def test_the_secret_stays_off_the_record(server, stored):
    run_id = server.start("/token", {"id": f"a {SECRET}", SECRET: [f"<{SECRET}>"]}, TOKEN)
    assert start_of(stored, run_id).params["token"] == "[REDACTED]"
    record = json.dumps(stored.export(run_id))
    assert SECRET not in record
    assert "was replaced by [REDACTED] in the run's params" in record


def test_auth_then_filter_then_dedup_then_params(server, stored):
    def post(headers, **body):
        return server.post("/ordered", body, headers)

    wanted = TOKEN | {"X-Event": "issues"}
    whole = wanted | {"X-Id": "d-1"}
    assert server.post("/ordered", b"not JSON")[0] == 403
    assert post(TOKEN, action="new") == post(wanted, action="old") == (200, {"status": "ignored"})
    status, reply = post(wanted, action="new")
    assert (status, "no id at headers.x-id" in reply["error"]) == (400, True)
    status, reply = post(whole, action="new", number=SECRET)
    assert (status, "/number" in reply["error"], SECRET in reply["error"]) == (400, True, False)
    assert stored.runs(workflow_id="ordered") == []

    run_id = server.start("/ordered", {"action": "new", "number": 7}, whole)
    assert start_of(stored, run_id).idempotency_key == "d-1"
    eventually(lambda: stored.runs(workflow_id="ordered", phases=["completed"]))
    assert post(whole, action="new") == (200, {"status": "deduplicated", "run_id": run_id})
    assert post(whole, action="old") == (200, {"status": "ignored"})


def test_a_filter_compares_plain_values_as_text(server):
    for kind in (b"7", b"7.0", b'"7"', b"true", '"é"'.encode()):
        server.start("/picky", b'{"kind": %s}' % kind)
    for kind in (b"8", b"[7]", b"null", b"1e999", b'"\\ud800"', b"[" * 900 + b"]" * 900):
        assert server.post("/picky", b'{"kind": %s}' % kind) == (200, {"status": "ignored"})


def test_params_keep_their_types_and_absent_ones_are_left_out(server, stored):
    def params(body, headers=None):
        return start_of(stored, server.start("/open", body, headers)).params

    value = {"a": [1.5, None, "{{ run.id }} \0 😀"]}
    assert params({"value": value, "list": [0, False]}) == {"value": value, "second": False}
    assert params(b"", {"X.By": "Zoë".encode(), "X-Unused": b"\xeb"}) == {"by": "Zoë"}
    assert server.post("/open", b"", {"X.By": "Zoë".encode("latin-1")})[0] == 400
    for body in (b"null", b"[1]", b'"text"', b" \n", b'{"unused": ["\\ud800", 1e999]}'):
        assert params(body) == {}


def test_racing_deliveries_start_one_run(server):
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: server.post("/open", {"id": "race"}), range(12)))
    assert sorted(status for status, _ in replies) == [200] * 11 + [202]
    assert len({reply["run_id"] for _, reply in replies}) == 1


def test_an_id_is_any_text_or_number(server):
    for id_ in (0, 10**30, 10**30 + 1, "\0'é😀", "x" * 100_000, "x" * 100_001):
        run_id = server.start("/open", {"id": id_})
        assert server.post("/open", {"id": id_})[1]["run_id"] == run_id
    for id_ in (None, "", True, {}, []):
        assert server.start("/open", {"id": id_}) != server.start("/open", {"id": id_})
    server.start("/token", {"id": 0}, TOKEN)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"a=1", "not JSON"),
        (b"payload=", "payload is empty"),
        (b"\xff\xfe{}", "not JSON"),
        (b'{"value": NaN}', "NaN"),
        (b'{"value": 1e999}', "infinite"),
        (b'{"id": 1e999}', "infinite"),
        (b'{"value": {"\\ud800": 1}}', "lone surrogate"),
        (b'{"id": "\\ud800"}', "lone surrogate"),
        (b'{"value": %s}' % (b"[" * 900 + b"]" * 900), "100 levels"),
        (b"[" * 150_000, "100 levels"),
        (b'{"id": %s}' % (b"9" * 5000), "digits"),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_an_unusable_body_is_told_why(server, body, why):
    status, reply = server.post("/open", body)
    assert (status, why in reply["error"]) == (400, True), reply


def test_a_damaged_body_is_never_our_fault(server):
    chance = random.Random(1)
    for _ in range(60):
        body = bytearray(b'{"id": "\\ud83d\\ude00", "value": [1e99, {"a": null}], "list": [1, 2]}')
        body[chance.randrange(len(body))] = chance.choice(b'09d"\\[{ \xff\0')
        assert server.post("/open", bytes(body))[0] in (200, 202, 400), body


def test_paths_and_methods(server):
    assert server.post("/health", None, method="GET") == (200, {"status": "ok"})
    assert server.post("/open", None, method="GET")[0] == 405
    assert server.post("/spaced")[0] == server.post("/%ff%00")[0] == 404
    server.start("/in/a%20b?from=test")


def test_the_size_limit_holds_with_or_without_a_length(server):
    server.start("/open", b"{}".ljust(MOST_BYTES))
    assert server.post("/open", b"{}".ljust(MOST_BYTES + 1))[0] == 413
    assert server.post("/open", iter([b" " * 50_000] * 5))[0] == 413


def test_slow_senders_are_cut_off(server):
    with socket.create_connection(server.address, timeout=60) as headless:
        headless.sendall(b"POST /open HTTP/1.1\r\n")
        with server.begin("/open", 10_000) as dripping:
            dripping.settimeout(0.1)
            for _ in range(300):
                try:
                    reply = dripping.recv(1000)
                    break
                except TimeoutError:
                    dripping.sendall(b" ")
        assert reply.startswith(b"HTTP/1.1 408")
        assert headless.recv(1000) == b""
