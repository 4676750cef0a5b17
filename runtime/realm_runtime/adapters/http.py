"""The `http` adapter: any API under one base address."""

import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partialmethod
from urllib.parse import quote, urlencode

from realm_grammar.javascript import stringify
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters import settings
from realm_runtime.adapters.contract import Cancellation, Warned
from realm_runtime.adapters.errors import bad_param, bad_reply
from realm_runtime.adapters.web import Reply, Site
from realm_runtime.adapters.writes import after_write, is_graphql

_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
URL_PUNCTUATION = "/?&=%:@+,;$!*'()"
_WITH_BODY = ("POST", "PUT", "PATCH")
_STEP_CONFIG = {
    "method": {"enum": ["GET", *_WITH_BODY, "DELETE"]},
    "pages": {"enum": ["all", "first"]},
}


class HttpAdapter:
    config_schema = settings.NO_STEP_CONFIG | {"properties": _STEP_CONFIG}

    def __init__(self, config: JsonObject) -> None:
        config = settings.section(config, "config", "base_url", "headers", "auth")
        base = settings.address(config.get("base_url"), "base_url")
        headers = {
            settings.header_name(name, "headers"): settings.header_value(value, f"headers.{name}")
            for name, value in settings.mapping(config.get("headers"), "headers").items()
        }
        secrets = []
        if config.get("auth") is not None:
            name, prefix, credential = _authorization(config["auth"])
            headers[name] = prefix + credential
            secrets = [credential, config["auth"]["token"].strip()]
        self._site = Site(base, headers, secrets)

    async def _request(
        self,
        usual_method: str,
        operation: str,
        params: JsonObject,
        config: JsonObject,
        signal: Cancellation,
    ) -> JsonObject | Warned:
        method = config.get("method", usual_method)
        path, _, query = operation.partition("?")
        path, query = _filled(path, params, in_path=True), _filled(query, params, in_path=False)
        placed = _PLACEHOLDER.findall(operation)
        rest = {name: value for name, value in params.items() if name not in placed}
        if method == "DELETE" and (
            empty := [name for name in rest if not query_text({name: rest[name]})]
        ):
            raise bad_param(empty[0], "a value, as a DELETE without it could remove all records")
        body = rest if method in _WITH_BODY else None
        url = self._site.url(path, query, query_text(rest) if body is None else "")
        exchange = Exchange(self._site, f"{method} '{operation}'", signal)
        reply = await exchange.send(method, url, body, config["idempotency_key"])
        if config.get("pages") == "all":
            items = await self._site.pages(reply, exchange.page, exchange.what)
            return {"status": reply.status, "data": items}
        if "pages" not in config:
            ways = (
                "'config: {pages: all}' to join all pages, or 'config: {pages: first}' to take one"
            )
            exchange.require_last_page(reply, ways)
        return exchange.result(reply)

    fetch = partialmethod(_request, "GET")
    create = partialmethod(_request, "POST")
    update = partialmethod(_request, "PATCH")
    delete = partialmethod(_request, "DELETE")


@dataclass(frozen=True)
class Exchange:
    """One request with its later pages, for this adapter or for an `http` step."""

    site: Site
    what: str
    """It names the request, and holds no secret."""
    signal: Cancellation

    async def send(self, method: str, url: str, body: Json, key: str | None) -> Reply:
        reply = await self.site.send(method, url, self.signal, body, key=key)
        has_query = "query" in body if isinstance(body, dict) else "query=" in url
        if has_query and is_graphql(url) and _has_graphql_errors(reply):
            raise self.site.failure(reply, f"{self.what} with GraphQL errors, and")
        if not reply.is_success:
            raise self.site.failure(reply, self.what)
        return reply

    async def page(self, url: str) -> Reply:
        return await replace(self, what=f"a later page of {self.what}").send("GET", url, None, None)

    def require_last_page(self, reply: Reply, ways: str) -> None:
        if reply.next_page is not None:
            error = bad_reply(f"{self._subject} has a next page. Give the step {ways}.")
            raise after_write(error, reply.may_have_acted)

    def result(self, reply: Reply) -> JsonObject | Warned:
        with suppress(ValueError):
            return {"status": reply.status, "data": reply.json()}
        subject = self._subject
        try:
            result = {"status": reply.status, "data": reply.text()}
        except ValueError:
            if not reply.may_have_acted:
                raise bad_reply(
                    f"{subject} is not text in its charset. Check the address."
                ) from None
            # The write worked, and a failure would invite a second one.
            nothing = {"status": reply.status, "data": None}
            return Warned(nothing, f"{subject} is not text, so the output's 'data' is null.")
        if "json" in reply.headers.get("content-type", "").lower():
            if not reply.may_have_acted:
                raise bad_reply(f"{subject} is labelled JSON and is not. Check the service.")
            return Warned(result, f"{subject} is labelled JSON and is not, so it is kept as text.")
        return result

    @property
    def _subject(self) -> str:
        return f"The reply of {self.site.name} to {self.what}"


def _has_graphql_errors(reply: Reply) -> bool:
    """GraphQL reports a failure with the status 200."""
    with suppress(ValueError):
        body = reply.json()
        return reply.is_success and isinstance(body, dict) and bool(body.get("errors"))
    return False


def _authorization(auth: Json) -> tuple[str, str, str]:
    """The header's name, what comes before the credential, and the credential."""
    auth = settings.section(auth, "auth", "type", "token", "header_name")
    kind = auth.get("type")
    if kind not in ("bearer", "basic", "header"):
        raise ValueError("'auth.type' must be bearer, basic or header")
    if kind != "header" and "header_name" in auth:
        raise ValueError("'auth.header_name' needs 'auth.type' to be header")
    token = settings.text(auth.get("token"), "auth.token")
    if kind == "basic":
        if ":" not in token:
            raise ValueError("'auth.token' must be user:password when 'auth.type' is basic")
        return "authorization", "Basic ", b64encode(token.encode(errors="surrogateescape")).decode()
    token = settings.header_value(token, "auth.token")
    if kind == "bearer":
        return "authorization", "Bearer ", token
    name = settings.header_name(auth.get("header_name", "X-Auth-Token"), "auth.header_name")
    return name, "", token


def _filled(template: str, params: JsonObject, *, in_path: bool) -> str:
    pieces = _PLACEHOLDER.split(template)
    pieces[::2] = [quote(written, safe=URL_PUNCTUATION) for written in pieces[::2]]
    pieces[1::2] = [_placed(name, params.get(name), in_path) for name in pieces[1::2]]
    return "".join(pieces)


def _placed(name: str, value: Json, in_path: bool) -> str:
    if not isinstance(value, str | int | float):
        raise bad_param(name, f"text or a number, to fill {{{name}}} in the operation")
    if in_path and value in ("", ".", ".."):
        raise bad_param(name, "a path segment, which cannot be empty, '.' or '..'")
    return quote(_text(value), safe="")


def query_text(params: JsonObject) -> str:
    pairs = [
        (name, _text(item))
        for name, value in params.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return urlencode(pairs, quote_via=quote)


def _text(value: Json) -> str:
    return value if isinstance(value, str) else stringify(value)
