"""What a sender does its own way, besides signing: its handshake, its headers and its replies."""

import base64
import hmac
from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

from realm.listen.auth import standard_key
from realm.listen.hooks import Hook
from realm.listen.reading import is_form
from realm_grammar.values import Json, JsonObject, well_formed

_STANDARD_HEADERS = ("id", "timestamp", "signature")


def with_aliases(hook: Hook, headers: Mapping[str, str]) -> Mapping[str, str]:
    """Svix's names and the standard's get one value, so that the id read is the one signed."""
    if hook.auth.mode != "standard_webhooks":
        return headers
    both = {
        f"{prefix}-{name}": headers.get(f"webhook-{name}") or headers.get(f"svix-{name}", "")
        for name in _STANDARD_HEADERS
        for prefix in ("webhook", "svix")
    }
    return {**headers, **both}


def unsigned_handshake(hook: Hook, headers: Mapping[str, str], body: bytes) -> Response | None:
    """The reply to a request that only tries the endpoint, and need not be signed."""
    mode = hook.auth.mode
    if mode == "standard_webhooks" and (challenge := headers.get("webhook-challenge")):
        key = hmac.digest(standard_key(hook.secret), b"wev-v1", "sha256")
        proof = base64.b64encode(hmac.digest(key, challenge.encode(), "sha256")).decode()
        return Response(None, 204, {"webhook-challenge-response": f"v1,{proof}"})
    if mode == "slack" and is_form(body) and b"ssl_check=1" in body[:1000].split(b"&"):
        return Response()
    return None


def signed_handshake(hook: Hook, body: Json) -> Response | None:
    match hook.auth.mode, body:
        case "slack", {"type": "url_verification", "challenge": str(challenge)}:
            return JSONResponse({"challenge": well_formed(challenge)})
    return None


def acknowledgement(hook: Hook, body: bytes, outcome: JsonObject) -> Response:
    if hook.auth.mode == "slack":
        # Slack takes only a 200, and treats the reply to a command as a message for the user.
        return Response() if is_form(body) else JSONResponse(outcome)
    return JSONResponse(outcome, 202 if outcome["status"] == "accepted" else 200)
