"""HTTP for every adapter: requests, redirects, bounded replies and their errors."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, parse_qsl, unquote, urljoin, urlsplit

from realm_grammar.limits import MAX_PAGES, MIB
from realm_grammar.source import decode
from realm_grammar.values import Json, compact, parse_json
from realm_grammar.vocabulary import SAFE_METHODS
from realm_runtime.adapters.contract import Cancellation, StepError
from realm_runtime.adapters.errors import bad_reply, code_of_status, stop_if_cancelled
from realm_runtime.adapters.writes import after_write, is_write, key_header
from realm_runtime.codes import Code
from realm_runtime.network.outbound import SettingError, certificate_fault, http_client
from realm_runtime.network.retry_after import seconds_until
from realm_runtime.redaction.redactor import Redactor
from realm_runtime.system.threads import loaded

if TYPE_CHECKING:
    import httpx2

_loaded_schemes: set[str] = set()
MAX_REPLY_BYTES = 16 * MIB
_MAX_REDIRECTS = 10
_CONNECT_SECONDS = 30
_MAX_QUOTED_CHARS = 1000
_SHORTEST_URL_SECRET = 8
_PLAIN_HEADERS = {"accept": "application/json", "accept-encoding": "gzip", "user-agent": "realm"}

# httpx2 logs each URL, and a webhook's URL is its password.
_sending = ContextVar("sending", default=False)
logging.getLogger("httpx2").addFilter(lambda _record: not _sending.get())


@dataclass(frozen=True, slots=True)
class Encoded:
    """A body that is sent as it is, and not as JSON."""

    type: str
    text: str


@dataclass(frozen=True, slots=True)
class Reply:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    charset: str | None
    next_page: str | None
    """The target of the Link header's `next`, as written."""
    may_have_acted: bool
    """Whether it follows a write that was not plainly refused."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def text(self) -> str:
        """Raises ValueError unless it is text in its declared charset."""
        try:
            return self.body.decode(self.charset) if self.charset else decode(self.body)
        except LookupError:
            raise ValueError("unknown charset") from None

    def json(self) -> Json:
        """JSON is UTF by its standard, and often is so under another label. Raises ValueError."""
        with suppress(ValueError):
            text = decode(self.body)
            return parse_json(text) if text.strip() else {}
        return parse_json(self.text())


class Site:
    """One configured address. It keeps no connection, so any thread or event loop may use it."""

    def __init__(
        self,
        base: SplitResult,
        headers: Mapping[str, str],
        secrets: Iterable[str] = (),
        name: str = "",
    ) -> None:
        """Messages call it by `name`, or else by its origin."""
        self.base, self._headers = base, headers
        self.name = name or f"{base.scheme}://{base.netloc}"
        self._hide = Redactor({secret: secret for secret in (*secrets, *_url_secrets(base))}).text

    def url(self, path: str, *queries: str) -> str:
        """The path and queries, already percent-encoded, added to the base's own."""
        path = f"{self.base.path.rstrip('/')}/{path.lstrip('/')}" if path else self.base.path
        query = "&".join(filter(None, (self.base.query, *queries)))
        return self.base._replace(path=path, query=query).geturl()

    def owns(self, url: str) -> bool:
        return _origin(url) == _origin(self.base.geturl())

    async def send(
        self,
        method: str,
        url: str,
        signal: Cancellation,
        body: Json = None,
        *,
        key: str | None,
        accept: str | None = None,
    ) -> Reply:
        """Follows redirects. Once one leaves the site, its headers and the key are not sent."""
        headers = {**self._headers, **({"accept": accept} if accept else {})}
        done = False  # Whether a redirect may have meant "done, see there".
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                if not self.owns(url):
                    headers, key = {}, None
                reply = await self.send_once(method, url, signal, body, headers, key)
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return replace(reply, may_have_acted=reply.may_have_acted or done)
                earlier, done = done, done or reply.may_have_acted
                url = self.resolve(url, reply.headers["location"])
                if reply.status == 303:
                    method, body = "GET", None
                elif reply.status in (307, 308) and self.owns(url):
                    done = earlier  # The service says that it wants the same request there.
                elif method not in SAFE_METHODS:
                    raise bad_reply(
                        f"{self.name} redirected a {method} with HTTP {reply.status}, which was "
                        "not followed: only a 303 is, or a 307 or 308 on the same origin. "
                        "Check the credentials, and that the address is the final one."
                    )
            raise bad_reply(
                f"{self.name} redirected more than {_MAX_REDIRECTS} times. Check the address."
            )
        except StepError as error:
            raise after_write(error, done) from None

    async def pages(
        self,
        reply: Reply,
        get: Callable[[str], Awaitable[Reply]],
        what: str,
        read: Callable[[Reply, Json], tuple[Json, str | None]] = lambda it, body: (
            body,
            it.next_page,
        ),
        most: int = MAX_PAGES,
    ) -> list[Json]:
        """The items of this page and of all that follow it.

        `get` fetches one, or raises. `read` finds a page's items, and the link to the next.
        """
        items: list[Json] = []
        visited, size, acted, before = {reply.url}, 0, reply.may_have_acted, None
        try:
            for _ in range(most):
                if (size := size + len(reply.body)) > MAX_REPLY_BYTES:
                    raise self.too_large()
                page, link = read(reply, self.json(reply, what))
                if not isinstance(page, list):
                    raise bad_reply(f"The reply to {what} is not a list, as a page must be.")
                is_repeat, before = page and page == before, page
                items += page
                if link is None and not is_repeat:
                    return items
                if not self.owns(url := self.resolve(reply.url, link or "")):
                    raise bad_reply(
                        f"The next page of {what} is on another host. Check its address."
                    )
                if url in visited or is_repeat:
                    raise bad_reply(
                        f"The pages of {what} do not come to an end: one points back to a page "
                        "that was read. Check how the next page is asked for."
                    )
                visited.add(url)
                reply = await get(url) if len(visited) <= most else reply
            raise bad_reply(
                f"The pages of {what} do not come to an end within {most}. "
                + ("Raise max_pages, or ask for less." if most < MAX_PAGES else "Ask for less.")
            )
        except StepError as error:
            raise after_write(error, acted) from None

    def resolve(self, url: str, link: str) -> str:
        """Where a link in the reply from `url` leads."""
        try:
            target = urljoin(url, link)
            scheme, host, _ = _origin(target)
        except ValueError:
            scheme = host = ""
        if not host or scheme not in ("https", urlsplit(url).scheme):
            raise bad_reply(
                f"{self.name} pointed to an address that is malformed or less secure, "
                "which was not followed. Check the address."
            )
        return target

    async def send_once(
        self,
        method: str,
        url: str,
        signal: Cancellation,
        body: Json,
        headers: Mapping[str, str],
        key: str | None,
    ) -> Reply:
        """`key` is the step's idempotency key, which goes with a write."""
        await _load_client("https" if url.lower().startswith("https") else "http")
        import httpx2
        import socksio

        stop_if_cancelled(signal)
        acts = is_write(method, url, body)
        if not (body is None or isinstance(body, Encoded)):
            body = Encoded("application/json", compact(body))
        content, typed = (body.text.encode(), {"content-type": body.type}) if body else (None, {})
        sent = {**_PLAIN_HEADERS, **typed, **(key_header(key) if acts and key else {}), **headers}
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)  # The step's timeout is the rest.
        sending = _sending.set(True)
        try:
            request = httpx2.Request(method, url, headers=sent, content=content)
            async with (
                http_client(request.url.scheme, timeout=timeout) as client,
                aclosing(await client.send(request, stream=True)) as response,
            ):
                acts = acts and not response.is_client_error
                return await self._read(url, response, acts)
        except SettingError as error:
            message = f"No request to {self.name} can be made. {error}"
            raise StepError(message, code=Code.NETWORK_UNREACHABLE) from None
        except (httpx2.InvalidURL, httpx2.LocalProtocolError, UnicodeError) as error:
            message = (
                f"No request to {self.name} can be made ({type(error).__name__}). "
                "Check the address and headers, and the length of the parameters."
            )
            raise StepError(message, code=Code.ADAPTER_VALIDATION_FAILED) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise self._broken(error) from None
        except (httpx2.ProxyError, socksio.SOCKSError) as error:
            raise self._broken(error, "Check the proxy, and that the service is up.") from None
        except (httpx2.TransportError, OSError) as error:
            raise after_write(self._broken(error), acts) from None
        except httpx2.DecodingError:
            garbled = bad_reply(f"{self.name} sent a reply that cannot be decompressed.")
            raise after_write(garbled, acts) from None
        finally:
            _sending.reset(sending)

    async def _read(self, url: str, response: "httpx2.Response", acts: bool) -> Reply:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise after_write(self.too_large(), acts)
        links = response.links.items()
        next_page = next(
            (to["url"] for rel, to in links if "next" in str(rel).lower().split()), None
        )
        status, charset = response.status_code, response.charset_encoding
        return Reply(url, status, response.headers, bytes(body), charset, next_page, acts)

    def _broken(self, error: Exception, way_out: str = "Check that it is up.") -> StepError:
        cause = self._hide(str(error)).rstrip(".") or type(error).__name__
        if fault := certificate_fault(error):
            cause = f"its certificate was refused ({fault})"
            way_out = (
                "Check the address and the certificate. To trust a private authority, "
                "name its PEM file in SSL_CERT_FILE or REQUESTS_CA_BUNDLE."
            )
        message = f"The connection to {self.name} failed: {cause}. {way_out}"
        return StepError(message, True, code=Code.NETWORK_UNREACHABLE)

    def json(self, reply: Reply, what: str) -> Json:
        """The value in a successful reply. `what` names the request, and holds no secret."""
        try:
            return reply.json()
        except ValueError:
            error = bad_reply(
                f"The reply of {self.name} to {what} is not JSON{self._quoted(reply)}. "
                "Check the address."
            )
            raise after_write(error, reply.may_have_acted) from None

    def failure(self, reply: Reply, what: str, code: Code | None = None) -> StepError:
        """The error for an unwanted reply. Its status gives the code, unless one is named."""
        code = code or code_of_status(reply.status)
        retryable = code in (Code.SERVICE_RATE_LIMITED, Code.SERVICE_HTTP_5XX)
        error = StepError(
            f"{self.name} answered {what} with HTTP {reply.status}{self._quoted(reply)}. "
            + _way_out(reply.status, retryable),
            retryable,
            code=code,
            details={"status": reply.status},
            retry_after=seconds_until(reply.headers.get("retry-after")) if retryable else None,
        )
        return after_write(error, reply.may_have_acted)

    def too_large(self) -> StepError:
        limit = MAX_REPLY_BYTES // MIB
        return bad_reply(f"{self.name} sent more than the limit of {limit} MiB. Ask for less.")

    def _quoted(self, reply: Reply) -> str:
        """A long body is left out, not cut: half a secret would escape redaction."""
        text = reply.body.decode(errors="replace").strip()
        return f": {self._hide(text).rstrip('.')}" if 0 < len(text) <= _MAX_QUOTED_CHARS else ""


def _origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)


def _url_secrets(url: SplitResult) -> set[str]:
    """The parts of an address that are long enough to be a key, as a server may echo them."""
    parts = {url.path, url.query, *url.path.split("/"), *dict(parse_qsl(url.query)).values()}
    return {part for part in parts | set(map(unquote, parts)) if len(part) >= _SHORTEST_URL_SECRET}


async def _load_client(scheme: str) -> None:
    """The first client imports libraries and reads certificates, so it is made in a thread."""
    if scheme not in _loaded_schemes:
        with suppress(SettingError):  # The client that is used reports it.
            await loaded(lambda: http_client(scheme))
        _loaded_schemes.add(scheme)


def _way_out(status: int, retryable: bool) -> str:
    if retryable:
        return "It may work later."
    if status in (401, 403):
        return "Check the credentials and what they allow."
    return "Check the address and the step's parameters."
