import gzip
import logging
import random
import socket
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import anyio
import pytest

from realm_runtime.adapters import BUILT_IN
from realm_runtime.adapters.web import MAX_REPLY_BYTES
from support.adapters import failure, use, use_async
from support.loopback import Reply, ScriptedServer

SECRET = "s3cret-0123456789"
BEARER = {"type": "bearer", "token": SECRET}


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


def adapter(server, path="/v1/", **config):
    return BUILT_IN["http"]({"base_url": server.url + path, **config})


def labelled(kind):
    return {"content-type": kind}


def redirect(status, location):
    return Reply("", status, {"location": location})


@pytest.mark.parametrize(
    ("method", "config", "verb", "target", "body"),
    [
        ("fetch", {}, "GET", "/v1/items/7?a=b", None),
        ("create", {}, "POST", "/v1/items/7", {"a": "b"}),
        ("update", {}, "PATCH", "/v1/items/7", {"a": "b"}),
        ("update", {"method": "PUT"}, "PUT", "/v1/items/7", {"a": "b"}),
        ("delete", {}, "DELETE", "/v1/items/7?a=b", None),
    ],
)
def test_methods(server, method, config, verb, target, body):
    server.replies = [Reply({"done": True})]
    output = use(adapter(server), "/items/{id}", {"id": 7, "a": "b"}, method, config=config)
    (sent,) = server.received
    assert output == {"done": True}
    assert (sent.method, sent.target, sent.body) == (verb, target, body)
    assert sent.headers["content-type"] == (body and "application/json")


@pytest.mark.parametrize("config", [{"method": "TRACE"}, {"metod": "PUT"}])
def test_a_wrong_step_config_sends_nothing(server, config):
    error = failure(adapter(server), "items", config=config)
    assert (error.code, server.received) == ("ADAPTER_VALIDATION_FAILED", [])
    assert next(iter(config)) in error.message


def test_query_values_join_those_of_the_base_and_operation(server):
    params = {"q": "", "on": True, "none": None, "tag": ["a", 2.0], "where": {"x": 1}}
    use(adapter(server, "/v1?key=k"), "find?text={q}", params)
    expected = {"key": ["k"], "text": [""], "on": ["true"], "tag": ["a", "2"], "where": ['{"x":1}']}
    assert (server.received[0].path, server.received[0].query) == ("/v1/find", expected)


def test_any_text_stays_data_in_the_path_and_query(server):
    choose, http = random.Random(5), adapter(server)
    pieces = [*"/\\?#&=%+ ;@:\r\né😀a", "../", "%2e", "{id}"]
    for _ in range(60):
        text = "".join(choose.choices(pieces, k=choose.randint(1, 6)))
        use(http, "users/{id}/posts?of={id}", {"id": text, f"k{text}": text})
        sent = server.received[-1]
        assert [unquote(part) for part in sent.path.split("/")] == [
            "",
            "v1",
            "users",
            text,
            "posts",
        ]
        assert sent.query == {"of": [text], f"k{text}": [text]}


@pytest.mark.parametrize("value", ["", ".", "..", None, [1], {}, "x" * 70_000], ids=range(7))
def test_what_cannot_be_a_segment_is_refused(server, value):
    error = failure(adapter(server), "users/{id}", {"id": value}, "delete")
    assert (error.code, server.received) == ("ADAPTER_VALIDATION_FAILED", [])


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        (BEARER, "authorization", f"Bearer {SECRET}"),
        ({"type": "basic", "token": "me:pä"}, "authorization", "Basic bWU6cMOk"),
        ({"type": "header", "token": f"{SECRET}\n"}, "x-auth-token", SECRET),
        ({"type": "header", "token": SECRET, "header_name": "X-Key"}, "x-key", SECRET),
    ],
)
def test_credentials_and_headers(server, auth, header, value):
    use(adapter(server, auth=auth, headers={"Accept": "text/json", "X-Version": 2}), "me")
    sent = server.received[0].headers
    assert (sent[header], sent.get_all("accept"), sent["x-version"]) == (value, ["text/json"], "2")


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        (Reply("", 204), {}),
        (Reply("\n"), {}),
        (Reply([1], 201), {"data": [1], "status": 201}),
        (Reply({"status": 1, "data": 2}), {"status": 1, "data": 2}),
        (Reply('\ufeff{"a": "é"}'), {"a": "é"}),
        (Reply(gzip.compress(b'{"a": 1}'), 200, {"content-encoding": "gzip"}), {"a": 1}),
        (Reply("Accepted\n", 202), {"data": "Accepted\n", "status": 202}),
        (Reply("NaN"), {"data": "NaN", "status": 200}),
        (Reply("[" * 100_000), {"data": "[" * 100_000, "status": 200}),
        (Reply(b"\x80", 200, labelled("text/plain; charset=cp1252")), {"data": "€", "status": 200}),
        (Reply(b'{"a": "\xe9"}', 200, labelled("application/json; charset=ISO-8859-1")), {"a": "é"}),
        (Reply('{"a": "é"}', 200, labelled("application/json; charset=ISO-8859-1")), {"a": "é"}),
    ],
)  # fmt: skip
@pytest.mark.parametrize("method", ["fetch", "create"])
def test_replies(server, reply, output, method):
    server.replies = [reply]
    assert use(adapter(server), "x", {}, method) == output


@pytest.mark.parametrize(
    ("reply", "data", "warning"),
    [
        (Reply(b"\x89PNG"), None, "is not text"),
        (Reply('{"a":', 200, labelled("application/json")), '{"a":', "labelled JSON and is not"),
    ],
)
def test_a_write_with_an_odd_reply_succeeds_with_a_warning(server, reply, data, warning):
    server.replies, warnings = [reply], []
    output = use(adapter(server), "x", {}, "create", warn=warnings.append)
    assert output == {"data": data, "status": 200} and warning in warnings[0]


@pytest.mark.parametrize("nothing", [None, [], [None]])
def test_a_delete_is_not_sent_without_its_filter(server, nothing):
    assert (
        "customer" in failure(adapter(server), "records", {"customer": nothing}, "delete").message
    )
    assert server.requests == []


@pytest.mark.parametrize(("query", "may_have_acted"), [("{ a }", False), ("mutation { a }", True)])
def test_graphql_errors_fail_the_step_despite_their_200(server, query, may_have_acted):
    server.replies = [Reply({"data": None, "errors": [{"message": "Not allowed"}]})]
    error = failure(adapter(server), "graphql", {"query": query}, "create")
    assert ("Not allowed" in error.message, error.may_have_acted) == (True, may_have_acted)


@pytest.mark.parametrize(
    ("reply", "code", "retryable", "wait"),
    [
        (Reply("no", 401), "SERVICE_HTTP_4XX", False, None),
        (Reply("no", 404, {"retry-after": 3}), "SERVICE_HTTP_4XX", False, None),
        (Reply("", 429, {"retry-after": 3}), "SERVICE_RATE_LIMITED", True, 3),
        (Reply("", 429, {"retry-after": "soon"}), "SERVICE_RATE_LIMITED", True, None),
        (Reply("", 503, {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}), "SERVICE_HTTP_5XX", True, 0),
        (Reply("{", 200, {"content-length": 50}), "NETWORK_UNREACHABLE", True, None),
        (Reply("a", 200, labelled("text/plain; charset=zlib")), "SERVICE_RESPONSE_INVALID", False, None),
        (Reply('{"a":', 200, labelled("application/json")), "SERVICE_RESPONSE_INVALID", False, None),
        (Reply(b"\xff{}"), "SERVICE_RESPONSE_INVALID", False, None),
        (Reply("{}", 200, {"content-encoding": "gzip"}), "SERVICE_RESPONSE_INVALID", False, None),
        (Reply("", 302), "SERVICE_RESPONSE_INVALID", False, None),
        (redirect(302, "mailto:nobody"), "SERVICE_RESPONSE_INVALID", False, None),
        (redirect(302, "http://[oops"), "SERVICE_RESPONSE_INVALID", False, None),
    ],
)  # fmt: skip
def test_failures(server, reply, code, retryable, wait):
    server.replies = [reply]
    error = failure(adapter(server), "x")
    assert (error.code, error.retryable, error.retry_after) == (code, retryable, wait)


def test_the_size_limit_counts_decompressed_bytes(server):
    packed = gzip.compress(b" " * (MAX_REPLY_BYTES + 1), 1)
    server.replies = [Reply(packed, 200, {"content-encoding": "gzip"})]
    assert "limit of 16 MiB" in failure(adapter(server), "x").message


def test_a_service_that_is_down_is_retryable():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        error = failure(BUILT_IN["http"]({"base_url": f"{url}/{SECRET}"}), "x")
    assert (error.code, error.retryable) == ("NETWORK_UNREACHABLE", True)
    assert url in error.message and SECRET not in error.message


def test_errors_and_logs_hold_no_secret_of_the_address_or_credentials(server, caplog):
    caplog.set_level(logging.INFO)
    encoded = b64encode(b"me:password").decode()
    server.replies = [Reply(f"No route /{SECRET}/x?key=query-secret for {encoded}", 404)]
    auth = {"type": "basic", "token": "me:password"}
    said = failure(adapter(server, f"/{SECRET}?key=query-secret", auth=auth), "x").message
    assert "HTTP 404: No route" in said
    assert [s for s in (SECRET, "query-secret", encoded) if s in said + caplog.text] == []


@pytest.mark.parametrize(
    ("status", "method", "body"),
    [(303, "GET", None), (307, "POST", {"a": 1}), (308, "POST", {"a": 1})],
)
def test_a_redirect_within_the_origin_keeps_the_credentials(server, status, method, body):
    server.replies = [redirect(status, "../moved")]
    use(adapter(server, auth=BEARER), "x", {"a": 1}, "create")
    sent = server.received[1]
    assert (sent.method, sent.path, sent.body) == (method, "/moved", body)
    assert sent.headers["authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("auth", [BEARER, {"type": "header", "token": SECRET}])
def test_nothing_configured_follows_a_redirect_to_another_origin(server, status, auth):
    with ScriptedServer(redirect(status, f"{server.url}/back")) as other:
        away = {"location": f"{other.url}/there", "set-cookie": f"session={SECRET}"}
        server.replies = [Reply("", status, away), Reply({"arrived": True})]
        http = adapter(server, f"/?key={SECRET}", auth=auth, headers={"X-Tenant": SECRET})
        assert use(http, "x") == {"arrived": True}
    for sent in (other.received[0], server.received[1]):
        assert SECRET not in f"{sent.target} {sent.headers}"


def page(items, link=None, rel="next"):
    return Reply(items, 200, {"link": f'<{link}>; rel="{rel}"'} if link else {})


@pytest.mark.parametrize("rel", ["next", "last NEXT"])
def test_a_reply_with_a_next_page_fails_unless_the_step_says_what_to_do(server, rel):
    server.replies = [page([1], "?page=2", rel), page([1], "?page=2", rel)]
    error = failure(adapter(server), "x")
    assert "{pages: all}" in error.message
    assert (error.retryable, error.may_have_acted) == (False, False)
    assert use(adapter(server), "x", config={"pages": "first"})["data"] == [1]
    assert len(server.received) == 2


def test_all_pages_are_joined_and_a_write_is_sent_once(server):
    server.replies = [redirect(307, "/v2/x"), page([1], "x?p=2"), page([2], "?p=3"), page([3])]
    output = use(adapter(server, auth=BEARER), "x", {}, "create", config={"pages": "all"})
    assert output == {"data": [1, 2, 3], "status": 200}
    later = [(sent.method, sent.target) for sent in server.received[2:]]
    assert later == [("GET", "/v2/x?p=2"), ("GET", "/v2/x?p=3")]
    assert server.received[-1].headers["authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("method", ["fetch", "create"])
def test_pages_that_cannot_all_be_read_fail_the_step(server, method):
    with ScriptedServer() as other:
        for later, said in [
            (page([2], other.url), "on another host"),
            (page([2], "?p=2"), "do not come to an end"),
            (page({"items": [2]}), "is not a list"),
            (Reply("", 404), "a later page"),
        ]:
            server.replies = [page([1], "?p=2"), later]
            error = failure(adapter(server), "x", {}, method, config={"pages": "all"})
            assert (said in error.message, error.may_have_acted) == (True, method == "create")
    assert other.received == []


def test_endless_pages_end(server):
    server.replies = [page([n], f"?p={n}") for n in range(1001)]
    assert "within 1000" in failure(adapter(server), "x", config={"pages": "all"}).message
    assert len(server.received) == 1000


def test_endless_redirects_end(server):
    server.replies = [redirect(302, "/again")] * 20
    assert "redirected more than 10 times" in failure(adapter(server), "x").message


def test_a_hanging_request_can_be_cancelled(server):
    async def cancel_once_received():
        async with anyio.create_task_group() as group:
            group.start_soon(use_async, adapter(server), "x")
            while not server.received:
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()
        return group.cancel_scope.cancelled_caught

    server.replies = [Reply({}, delay=600)]
    assert anyio.run(cancel_once_received)


def test_one_adapter_serves_several_threads_and_event_loops(server):
    http = adapter(server)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: use(http, "{n}", {"n": n}), range(12))) == [{}] * 12
    assert {sent.path for sent in server.received} == {f"/v1/{n}" for n in range(12)}


@pytest.mark.parametrize(
    ("name", "config", "key"),
    [
        ("http", {"base_url": None}, "base_url"),
        ("http", {"base_url": SECRET}, "base_url"),
        ("http", {"base_url": f"http://127.0.0.1:{SECRET}"}, "base_url"),
        ("http", {"base_url": f"http://me:{SECRET}@127.0.0.1"}, "base_url"),
        ("http", {"header": SECRET}, "Did you mean 'headers'"),
        ("http", {"headers": SECRET}, "headers"),
        ("http", {"headers": {f"Key: {SECRET}": ""}}, "headers"),
        ("http", {"headers": {"Key": f"{SECRET}\r\nMore: 1"}}, "headers.Key"),
        ("http", {"auth": {"token": SECRET}}, "auth.type"),
        ("http", {"auth": {"type": "basic", "token": SECRET}}, "auth.token"),
        ("http", {"auth": {"type": "bearer", "token": f"{SECRET}é"}}, "auth.token"),
        ("http", {"auth": BEARER | {"header_name": "Key"}}, "auth.header_name"),
        ("github", {"auth": SECRET}, "auth"),
        ("github", {"auth": {"token": ""}}, "auth.token"),
        ("slack", {"webhook_url": SECRET}, "webhook_url"),
        ("filesystem", {"root": SECRET}, "root"),
    ],
)
def test_bad_config_names_the_key_and_not_the_value(server, name, config, key):
    sound = {"base_url": server.url} if name in ("http", "github") else {}
    with pytest.raises(ValueError, match=key) as raised:
        BUILT_IN[name](sound | config)
    assert SECRET not in str(raised.value)
