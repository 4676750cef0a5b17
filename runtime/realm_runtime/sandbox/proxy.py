"""A confined program's only way out. It runs in Realm, on a socket that is inside the sandbox."""

import asyncio
import base64
import math
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from urllib.parse import SplitResult, unquote, urlsplit

from realm_grammar.hosts import Host, address_in

PORT = 47_128
_MOST_CONNECTIONS = 256
_CONNECT_SECONDS = 30
_OF_ONE_HOP = (b"host:", b"connection:", b"keep-alive:", b"proxy-")
_LOOPBACK = "localhost", "127.0.0.1", "::1"

_Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Refused(Exception):
    """This holds why, and the entry that would let it through."""


def proxy_variables(hosts: Sequence[str]) -> dict[str, str]:
    """Loopback is the sandbox's own, unless that of the machine is listed."""
    listed = {Host.parse(each).name for each in hosts}
    direct = ",".join(name for name in _LOOPBACK if name not in listed)
    url = f"http://127.0.0.1:{PORT}"
    variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct}
    variables |= {name.lower(): value for name, value in variables.items()}
    return variables | ({"NODE_USE_ENV_PROXY": "1"} if hosts else {})


class Proxy:
    def __init__(
        self,
        hosts: Sequence[str],
        environ: Mapping[str, str],
        on_refusal: Callable[[str, str], None],
    ) -> None:
        """`on_refusal` is told why, and what to list. `environ` may name a proxy further on."""
        self._hosts, self._on_refusal = list(map(Host.parse, hosts)), on_refusal
        self._environ = {name.lower(): value for name, value in sorted(environ.items())}
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self, listener: socket.socket) -> None:
        """Work until cancelled, and leave no connection open."""
        listener.setblocking(False)
        try:
            while True:
                while len(self._tasks) >= _MOST_CONNECTIONS:
                    await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._tasks.add(task := asyncio.create_task(self._attend(client)))
                task.add_done_callback(self._tasks.discard)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _attend(self, connection: socket.socket) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(suppress(OSError, EOFError, asyncio.LimitOverrunError))
            reader, writer = await asyncio.open_connection(sock=connection)
            stack.callback(writer.close)
            request, *headers = (await reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    size = _size_of_request(request, headers)
                    far_reader, far_writer = await self._opened(request, headers, size, writer)
            except _Refused as refusal:
                self._on_refusal(*refusal.args)
                writer.write(_reply("403 Forbidden", f"The sandbox {refusal.args[0]}."))
            except ValueError:
                writer.write(_reply("400 Bad Request", "The sandbox cannot read this."))
            except OSError as error:
                why = f"The host is listed, but cannot be reached: {error.strerror or 'no reply'}."
                writer.write(_reply("502 Bad Gateway", why))
            else:
                stack.callback(far_writer.close)
                stack.callback(asyncio.create_task(_pipe(reader, far_writer, size)).cancel)
                await _pipe(far_reader, writer)

    async def _opened(
        self, request: bytes, headers: Sequence[bytes], size: float, client: asyncio.StreamWriter
    ) -> _Stream:
        """Connect to the host that a request names, and pass on what it is to be told."""
        method, target, version = request.decode("ascii").split(" ")
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if is_tunnel else target)
        if url.scheme != ("https" if is_tunnel else "http") or "*" in url.netloc:
            raise ValueError(target)
        host = Host(Host.parse(url.hostname or "").name, url.port or (443 if is_tunnel else 80))
        if not any(each.admits(host) for each in self._hosts):
            raise _Refused(f"refused a connection to {host}", self._entry_for(host))
        further = self._further_proxy(url.scheme, host)
        addresses = await self._addresses(host, is_needed=not further)
        # A server that has several names must be asked for the one that was checked.
        lines = [f"Host: {host if url.port else Host(host.name)}".encode()]
        if not is_tunnel:
            lines += (it for it in headers if not it.lower().startswith(_OF_ONE_HOP))
            lines.append(b"Connection: close")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        if further and size == math.inf and not is_tunnel:
            raise ValueError("a proxy further on would take what follows for another request")
        if further:
            stream = await asyncio.open_connection(
                further.hostname, further.port or 80, ssl=further.scheme == "https"
            )
            path, lines = (
                str(host) if is_tunnel else f"http://{host}{path}",
                lines + _login(further),
            )
        else:
            stream = await _connected(addresses, host.port)
        if further or not is_tunnel:
            stream[1].write(b"\r\n".join([f"{method} {path} {version}".encode(), *lines, b"\r\n"]))
        if is_tunnel and further:
            status = (await stream[0].readuntil(b"\r\n\r\n"))[9:12].decode("ascii", "replace")
            if not status.startswith("2"):
                stream[1].close()
                raise OSError(0, f"the proxy further on answered {status}")
        if is_tunnel:
            client.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        return stream

    @staticmethod
    def _entry_for(host: Host) -> str:
        return str(Host(host.name) if host.port in (80, 443) else host)

    async def _addresses(self, host: Host, *, is_needed: bool) -> list[str]:
        """These are the ones that are connected to, so a name cannot change its answer."""
        loop = asyncio.get_running_loop()
        try:
            found = await loop.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if is_needed:
                raise
            return []  # Behind a proxy, this machine may know no outside name.
        addresses = list(filter(None, (address_in(str(each[4][0])) for each in found)))
        allowed = [
            str(address)
            for address in addresses
            if (address.is_global and not (address.is_multicast or address.is_reserved))
            or any(each.admits(Host(str(address), host.port)) for each in self._hosts)
        ]
        if not allowed:
            private = Host(str(min(addresses, key=lambda it: it.version)), host.port)
            why = f"refused a connection to {host}, as that is the private address {private.name}"
            raise _Refused(why, self._entry_for(private))
        return allowed

    def _further_proxy(self, scheme: str, host: Host) -> SplitResult | None:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        url = self._environ.get(f"{scheme}_proxy") or self._environ.get("all_proxy")
        is_direct = proxy_bypass_environment(str(host), {"no": self._environ.get("no_proxy", "")})
        if not url or is_direct or host.name in _LOOPBACK:
            return None
        return urlsplit(url if "://" in url else f"http://{url}")


def _size_of_request(request: bytes, headers: Sequence[bytes]) -> float:
    """Count the bytes that may follow its head, so that no second request rides along."""
    if any(byte in line for line in (request, *headers) for byte in b"\r\n"):
        raise ValueError("a line is not whole")
    named = [line.lower().partition(b":")[::2] for line in headers]
    if request.startswith(b"CONNECT ") or any(b"transfer-enc" in name for name, _ in named):
        return math.inf
    [size] = [int(value) for name, value in named if name == b"content-length"] or [0]
    return size


async def _connected(addresses: Sequence[str], port: int | None) -> _Stream:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
    return await asyncio.open_connection(addresses[-1], port)


def _login(proxy: SplitResult) -> list[bytes]:
    login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()
    return [b"Proxy-Authorization: Basic " + base64.b64encode(login)] if proxy.username else []


def _reply(status: str, text: str) -> bytes:
    head = f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(text) + 1}"
    return f"{head}\r\n\r\n{text}\n".encode()


async def _pipe(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, size: float = math.inf
) -> None:
    with suppress(OSError):
        while size > 0 and (data := await reader.read(int(min(size, 2**16)))):
            size -= len(data)
            writer.write(data)
            await writer.drain()
        if size > 0 and writer.can_write_eof():
            writer.write_eof()
