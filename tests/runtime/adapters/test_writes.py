"""What a failed write says of its effect, and the key that lets a service know a repeat."""

import gzip
import hashlib
import socket

import pytest

from realm_runtime.adapters import BUILT_IN
from realm_runtime.adapters.web import MAX_REPLY_BYTES
from support.adapters import failure, use
from support.github_server import REPO
from support.loopback import Reply, ScriptedServer

PARAMS = {"repo": REPO, "pr_number": 7, "body": "Hi", "text": "Hi", "labels": ["bug"]}
WRITES = [
    ("http", "x", "create", {}),
    ("http", "x", "update", {}),
    ("http", "x", "update", {"method": "PUT"}),
    ("http", "x", "delete", {}),
    ("http", "x", "fetch", {"method": "POST"}),
    ("github", "post_comment", "create", {}),
    ("github", "apply_labels", "create", {}),
    ("github", "set_pr_description", "update", {}),
    ("slack", "post_message", "create", {}),
]
CUT_SHORT = {"content-length": 50}
TOO_LARGE = gzip.compress(b" " * (MAX_REPLY_BYTES + 1), 1)


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


def adapter(name, url, **config):
    return BUILT_IN[name]({"webhook_url" if name == "slack" else "base_url": url, **config})


def redirect(status, location="/next"):
    return Reply("", status, {"location": location})


def assert_acted(error, acted):
    assert error.may_have_acted == acted
    assert str(error).count("may have taken effect") == acted


@pytest.mark.parametrize(("name", "operation", "method", "config"), WRITES)
def test_a_write_may_have_acted_unless_it_was_refused(server, name, operation, method, config):
    cases = [
        (Reply("", 500), True),
        (Reply("", 503, {"retry-after": 1}), True),
        (Reply("{", 200, CUT_SHORT), True),
        (Reply("{}", 201, {"content-encoding": "gzip"}), True),
        (Reply(TOO_LARGE, 200, {"content-encoding": "gzip"}), True),
        (Reply("", 303), True),
        (Reply("", 429), False),
        (Reply("{", 429, CUT_SHORT), False),
        (Reply("", 422), False),
    ]
    for reply, acted in cases:
        server.replies = [reply]
        error = failure(adapter(name, server.url), operation, PARAMS, method, config=config)
        assert_acted(error, acted)
    assert [sent.headers["idempotency-key"] for sent in server.received] == ["run:step"] * 9


@pytest.mark.parametrize(("name", "operation", "method", "config"), WRITES)
def test_a_write_that_found_no_connection_did_not_act(name, operation, method, config):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        error = failure(adapter(name, url), operation, PARAMS, method, config=config)
    assert (error.retryable, error.may_have_acted) == (True, False)


def test_a_connection_dropped_before_any_reply_may_have_acted(server):
    server.serve = lambda request: 1 / 0
    server._server.handle_error = lambda *_: None
    error = failure(adapter("http", server.url), "x", {}, "create")
    assert (error.code, len(server.received)) == ("NETWORK_UNREACHABLE", 1)
    assert_acted(error, True)


@pytest.mark.parametrize(
    ("name", "operation"), [("github", "post_comment"), ("slack", "post_message")]
)
def test_a_page_in_place_of_a_known_services_reply_may_have_acted(server, name, operation):
    server.replies = [Reply("Sign in")]
    assert_acted(failure(adapter(name, server.url), operation, PARAMS, "create"), True)


@pytest.mark.parametrize(
    ("replies", "acted"),
    [
        ([redirect(303), Reply("", 429)], True),
        ([redirect(303), redirect(307), Reply("{", 200, CUT_SHORT)], True),
        ([redirect(303, "mailto:nobody")], True),
        ([redirect(303)] * 11, True),
        ([redirect(307), Reply("", 502)], True),
        ([redirect(307), Reply("", 429)], False),
        ([redirect(308, "mailto:nobody")], True),
    ],
)
def test_a_redirect_after_a_write(server, replies, acted):
    server.replies = list(replies)
    assert_acted(failure(adapter("http", server.url), "x", {}, "create"), acted)
    keys = {(sent.method, sent.headers["idempotency-key"]) for sent in server.received}
    assert keys <= {("POST", "run:step"), ("GET", None)}


@pytest.mark.parametrize("reply", [Reply("", 502), Reply("{", 200, CUT_SHORT)])
def test_a_read_has_no_effect_and_no_key(server, reply):
    server.replies = [redirect(303), reply]
    error = failure(adapter("http", server.url), "x")
    assert (error.retryable, error.may_have_acted) == (True, False)
    assert [sent.headers["idempotency-key"] for sent in server.received] == [None, None]


@pytest.mark.parametrize(
    ("path", "query", "acted"),
    [
        ("graphql", "{ viewer { login } }", False),
        ("api/graphql.json", "# Who?\nquery Me { viewer { login } }", False),
        ("graphql", "mutation { pay }", True),
        ("graphql", "query A { a } mutation B { pay }", True),
        ("graphql", "", True),
        ("graphql", None, True),
        ("saved-searches", "query logs", True),
    ],
)
def test_only_what_is_surely_a_graphql_query_is_a_read(server, path, query, acted):
    server.replies = [Reply("", 502)]
    assert_acted(failure(adapter("http", server.url), path, {"query": query}, "create"), acted)


@pytest.mark.parametrize("key", ["r:zahlen ä", "r:a\r\nb", "r:a ", "r:" + "a" * 254])
def test_a_key_that_does_not_fit_a_header_goes_as_its_hash(server, key):
    use(adapter("http", server.url), "x", {}, "create", key=key)
    assert server.received[0].headers["idempotency-key"] == hashlib.sha256(key.encode()).hexdigest()


def test_a_configured_key_wins(server):
    use(adapter("http", server.url, headers={"Idempotency-Key": "mine"}), "x", {}, "create")
    assert server.received[0].headers.get_all("idempotency-key") == ["mine"]


@pytest.mark.parametrize(("name", "operation", "method", "config"), WRITES)
def test_a_write_that_is_redirected_elsewhere_is_in_doubt_and_goes_no_further(
    server, name, operation, method, config
):
    with ScriptedServer() as other:
        away = [redirect(status, other.url) for status in (301, 302, 307, 308)]
        for reply in (redirect(301), redirect(302, "/login"), *away):
            server.replies = [reply]
            error = failure(adapter(name, server.url), operation, PARAMS, method, config=config)
            assert_acted(error, True)
            assert not error.retryable
    assert (len(server.received), other.received) == (6, [])


def test_a_graphql_query_is_not_sent_to_another_origin_either(server):
    with ScriptedServer() as other:
        server.replies = [redirect(307, f"{other.url}/graphql")]
        error = failure(adapter("http", server.url), "graphql", {"query": "{ a }"}, "create")
    assert (error.may_have_acted, other.received) == (False, [])


def test_after_a_303_another_origin_gets_neither_the_body_nor_the_key(server):
    with ScriptedServer() as other:
        server.replies = [redirect(307), redirect(303, other.url)]
        use(adapter("http", server.url), "x", {"card": 1}, "create", key="r:pay[2]")
    sent = [(s.body, s.headers["idempotency-key"]) for s in (*server.received, *other.received)]
    assert sent == [({"card": 1}, "r:pay[2]"), ({"card": 1}, "r:pay[2]"), (None, None)]


def test_github_reads_the_further_pages_of_a_writes_reply(server):
    server.replies = [Reply([{"name": "a"}], 200, {"link": '<?p=2>; rel="next"'}), Reply([{}])]
    output = use(adapter("github", server.url), "apply_labels", PARAMS, "create")
    assert output["data"] == [{"name": "a"}, {}]
    assert [sent.method for sent in server.received] == ["POST", "GET"]
