"""Which requests may have an effect, and how a service is told that one is a repeat."""

import hashlib
import re
from urllib.parse import urlsplit

from realm_grammar.values import Json
from realm_grammar.vocabulary import SAFE_METHODS
from realm_runtime.adapters.contract import StepError

_HEADER_SAFE = re.compile(r"[!-~]{1,255}")
_GRAPHQL_QUERY = re.compile(r"(?:\s|#[^\n]*+)*+(?:\{|query\b|fragment\b)")
_MUTATION = re.compile(r"\bmutation\b")


def is_write(method: str, url: str, body: Json) -> bool:
    """Anything but a GET and what is surely a GraphQL query."""
    match method, body:
        case "POST", {"query": str(document)} if is_graphql(url):
            return not _GRAPHQL_QUERY.match(document) or bool(_MUTATION.search(document))
    return method not in SAFE_METHODS


def is_graphql(url: str) -> bool:
    return "graphql" in urlsplit(url).path.lower()


def key_header(key: str) -> dict[str, str]:
    """A key that a header cannot hold, or that is longer than services take, goes as its hash."""
    fits = _HEADER_SAFE.fullmatch(key)
    return {"idempotency-key": key if fits else hashlib.sha256(key.encode()).hexdigest()}


def after_write(error: StepError, may_have_acted: bool) -> StepError:
    """The error, marked if the service may have taken a write."""
    if may_have_acted and not error.may_have_acted:
        error.may_have_acted = True
        error.message += " The request may have taken effect."
        error.args = (error.message,)
    return error
