import pytest

from realm_runtime.adapters import BUILT_IN
from support.adapters import failure, use
from support.loopback import Reply, ScriptedServer

HOOK = "/services/T000/B000/webhook-secret"


class SlackServer(ScriptedServer):
    """An incoming webhook: JSON in, plain text out."""

    def serve(self, request):
        if self.replies:
            return super().serve(request)
        if request.target != HOOK:
            return Reply("no_service", 404)
        if (request.method, request.headers["content-type"]) != ("POST", "application/json"):
            return Reply("invalid_payload", 400)
        if not (request.body.get("text") or request.body.get("blocks")):
            return Reply("no_text", 400)
        return Reply("ok")


@pytest.fixture
def server():
    with SlackServer() as running:
        yield running


@pytest.fixture
def slack(server):
    return BUILT_IN["slack"]({"webhook_url": server.url + HOOK})


def test_text_cannot_mention_or_link_and_blocks_go_as_they_are(server, slack):
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": "<!here>"}}]
    message = {"text": '<!channel> "R&D" é', "blocks": blocks}
    assert use(slack, "post_message", message, "create") == {"ok": True}
    assert server.requests == [{"text": '&lt;!channel&gt; "R&amp;D" é', "blocks": blocks}]


@pytest.mark.parametrize(
    ("reply", "code", "retryable", "wait"),
    [
        (Reply("invalid_blocks", 400), "SERVICE_HTTP_4XX", False, None),
        (Reply("invalid_token", 401), "SERVICE_AUTH_FAILED", False, None),
        (Reply("action_prohibited", 403), "SERVICE_AUTH_FAILED", False, None),
        (Reply("no_service", 404), "SERVICE_NOT_FOUND", False, None),
        (Reply("channel_is_archived", 410), "SERVICE_NOT_FOUND", False, None),
        (Reply("rate_limited", 429, {"retry-after": 30}), "SERVICE_RATE_LIMITED", True, 30),
        (Reply("rollup_error", 500), "SERVICE_HTTP_5XX", True, None),
        (Reply("Sign in"), "SERVICE_RESPONSE_INVALID", False, None),
        (Reply("Moved", 302, {"location": HOOK}), "SERVICE_RESPONSE_INVALID", False, None),
    ],
)
def test_failures(server, slack, reply, code, retryable, wait):
    server.replies = [reply]
    error = failure(slack, "post_message", {"text": "Hi"}, "create")
    assert (error.code, error.retryable, error.retry_after) == (code, retryable, wait)
    assert reply.body in error.message and len(server.received) == 1


def test_an_error_does_not_show_the_webhook(server, slack):
    server.replies = [Reply(f"Cannot POST {HOOK}", 404)]
    said = failure(slack, "post_message", {"text": "Hi"}, "create").message
    assert "Cannot POST [REDACTED]" in said and "webhook-secret" not in said


@pytest.mark.parametrize(
    ("operation", "params", "method", "code"),
    [
        ("post_message", {}, "create", "ADAPTER_VALIDATION_FAILED"),
        ("post_message", {"text": " "}, "create", "ADAPTER_VALIDATION_FAILED"),
        ("post_message", {"text": "Hi", "blocks": "[]"}, "create", "ADAPTER_VALIDATION_FAILED"),
        ("post_message", {"text": "Hi"}, "fetch", "ADAPTER_OP_UNSUPPORTED"),
        ("shout", {"text": "Hi"}, "create", "ADAPTER_OP_UNSUPPORTED"),
    ],
)
def test_a_wrong_call_sends_nothing(server, slack, operation, params, method, code):
    assert (failure(slack, operation, params, method).code, server.received) == (code, [])
