"""Whether a request comes from who it should. Each check is on the raw body, in constant time."""

import base64
import hmac
import time
from collections.abc import Mapping

from realm.web.guards import same_secret
from realm_grammar.documents.trigger import AuthDocument


def is_authentic(auth: AuthDocument, secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    """The headers' names are in lower case."""
    key = secret.encode(errors="surrogateescape")
    match auth.mode:
        case "none":
            return True
        case "shared_secret":
            # HTTP drops the blanks around a header's value.
            return same_secret(_named(auth.header, headers), secret.strip())
        case "github":
            expected = "sha256=" + hmac.digest(key, body, "sha256").hex()
            return same_secret(headers.get("x-hub-signature-256", ""), expected)
        case "stripe":
            return _stripe(auth, key, headers.get("stripe-signature", ""), body)
        case "standard_webhooks":
            return _standard(auth, standard_key(secret), headers, body)
        case "slack":
            return _slack(auth, key.strip(), headers, body)
        case "hmac":
            return _hmac(auth, key, headers, body)


def standard_key(secret: str) -> bytes:
    """The key that a Standard Webhooks secret spells. Empty if it spells none."""
    text = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""


def _standard(auth: AuthDocument, key: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    id_, sent_at = headers.get("webhook-id"), headers.get("webhook-timestamp", "")
    if not (id_ and _is_recent(sent_at, auth)):
        return False
    digest = hmac.digest(key, f"{id_}.{sent_at}.".encode(errors="surrogateescape") + body, "sha256")
    expected = f"v1,{base64.b64encode(digest).decode()}"
    return any(same_secret(each, expected) for each in headers.get("webhook-signature", "").split())


def _slack(auth: AuthDocument, key: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    sent_at = headers.get("x-slack-request-timestamp", "")
    if not _is_recent(sent_at, auth):
        return False
    expected = "v0=" + hmac.digest(key, f"v0:{sent_at}:".encode() + body, "sha256").hex()
    return same_secret(headers.get("x-slack-signature", ""), expected)


def _stripe(auth: AuthDocument, key: bytes, header: str, body: bytes) -> bool:
    """While a secret is being rolled, there are several `v1` signatures."""
    pairs = [part.strip().partition("=")[::2] for part in header.split(",")]
    sent_at = next((value for name, value in pairs if name == "t"), "")
    if not _is_recent(sent_at, auth):
        return False
    expected = hmac.digest(key, f"{sent_at}.".encode() + body, "sha256").hex()
    return any(same_secret(value, expected) for name, value in pairs if name == "v1")


def _hmac(auth: AuthDocument, key: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    if auth.timestamp_header and not _is_recent(_named(auth.timestamp_header, headers), auth):
        return False
    digest = hmac.digest(key, body, auth.algorithm)
    offered = _named(auth.header, headers).removeprefix(f"{auth.algorithm}=")
    if auth.encoding == "hex":
        return same_secret(offered.lower(), digest.hex())
    return same_secret(offered, base64.b64encode(digest).decode())


def _named(name: str | None, headers: Mapping[str, str]) -> str:
    return headers.get((name or "").lower(), "")


def _is_recent(seconds: str, auth: AuthDocument) -> bool:
    is_number = seconds.isascii() and seconds.isdecimal() and len(seconds) < 20
    return is_number and abs(time.time() - int(seconds)) <= auth.max_age_seconds
