"""Proxies and certificates, against a real SOCKS proxy and a real TLS server."""

import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from cluster.test_tls import write_identity
from realm_runtime.adapters import BUILT_IN
from support.adapters import failure, use
from support.cli import CHECKOUT
from support.loopback import Reply, ScriptedServer
from support.workflows import agent, auto, write_workflow

PROVIDERS = ["openai", "anthropic"]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def certificate(server, tmp_path):
    """Turns `server` into a TLS one, and gives the file that would make it trusted."""
    cert, key = write_identity(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    accept = server._server.get_request

    def accept_tls():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    server._server.get_request, server.url = accept_tls, server.url.replace("http", "https")
    return cert


@contextmanager
def socks_proxy(url):
    """Relays to the one loopback server at `url`. Gives its address and the ports asked for."""
    asked, port = [], int(url.split(":")[2].split("/")[0])

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            near = self.request
            near.recv(257)
            near.sendall(b"\5\0")
            asked.append(int.from_bytes(near.recv(262)[-2:]))
            with socket.create_connection(("127.0.0.1", port)) as far:
                near.sendall(b"\5\0\0\1" + bytes(6))
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"socks5://127.0.0.1:{proxy.server_address[1]}", asked
        proxy.shutdown()


def http(server):
    return BUILT_IN["http"]({"base_url": server.url})


def ask_model(cli, provider, url, **env):
    write_workflow(cli.folder, {"a": agent()})
    env |= {f"{provider.upper()}_BASE_URL": url, f"{provider.upper()}_API_KEY": "x"}
    flags = ["--workflow", ".", "--provider", provider, "--model", "m"]
    return cli("agent", *flags, env=env, status=1).stderr


@pytest.mark.parametrize(("no_proxy", "relayed"), [("", 1), ("127.0.0.1", 0)])
def test_an_adapter_uses_a_socks_proxy(server, monkeypatch, no_proxy, relayed):
    server.replies = [Reply({"a": 1})]
    with socks_proxy(server.url) as (proxy, asked):
        monkeypatch.setenv("ALL_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert (use(http(server), "x"), len(asked)) == ({"a": 1}, relayed)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_provider_uses_a_socks_proxy(cli, server, provider):
    server.replies = [Reply({"error": {"message": "It arrived"}}, 401)]
    with socks_proxy(server.url) as (proxy, asked):
        assert "It arrived" in ask_model(cli, provider, server.url, ALL_PROXY=proxy)
    assert len(asked) == 1


def test_a_tool_server_is_reached_through_a_socks_proxy(cli):
    command = [sys.executable, CHECKOUT / "tests/support/tool_server.py", "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tools:
        try:
            url = tools.stdout.readline().strip()
            declared = [{"id": "t", "transport": "http", "url": url}]
            write_workflow(cli.folder, {"a": auto(tool="t:echo")}, mcp_servers=declared)
            with socks_proxy(url) as (proxy, asked):
                done = cli.json("agent", "--workflow", ".", env={"ALL_PROXY": proxy})
        finally:
            tools.kill()
    assert done["run_phase"] == "completed" and asked


def test_a_proxy_that_hangs_up_took_no_write(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def hang_up():
            with listener.accept()[0] as connection:
                connection.recv(257)

        threading.Thread(target=hang_up, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        error = failure(http(server), "x", {}, "create")
    assert (error.retryable, error.may_have_acted, server.received) == (True, False, [])
    assert "Check the proxy" in error.message


def test_a_proxy_of_an_unknown_kind_is_named(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", server.url.replace("http://", "socks4://me:hunter2@"))
    error = failure(http(server), "x", {}, "create")
    assert "ALL_PROXY" in error.message and "hunter2" not in error.message
    assert (error.retryable, error.may_have_acted) == (False, False)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_authority(server, certificate, monkeypatch, variable):
    error = failure(http(server), "x", {}, "create")
    assert "certificate was refused (self" in error.message and variable in error.message
    assert (error.may_have_acted, server.received) == (False, [])
    monkeypatch.setenv(variable, f"{certificate}.gone")
    assert f"that {variable} names cannot be read" in failure(http(server), "x").message
    with ScriptedServer() as plain:
        assert use(http(plain), "x") == {}
    monkeypatch.setenv(variable, certificate)
    assert (use(http(server), "x"), len(server.received)) == ({}, 1)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_providers_bad_certificate_has_a_way_out(cli, server, certificate, provider):
    said = ask_model(cli, provider, server.url)
    assert "certificate was refused" in said and "SSL_CERT_FILE" in said
    server.replies = [Reply({"error": {"message": "It arrived"}}, 401)]
    assert "It arrived" in ask_model(cli, provider, server.url, SSL_CERT_FILE=certificate)
