"""Which hosts a confined program reaches, judged by what the servers got."""

import random
import socket
import threading
from contextlib import suppress

import pytest

from realm_grammar.hosts import Host
from support.short import Site

GET = """
import sys, http.client as h, os, urllib.parse as u
proxy = u.urlsplit(os.environ['HTTP_PROXY']).netloc
for way, host in zip(sys.argv[1::2], sys.argv[2::2]):
    c = h.HTTPConnection(host if way == 'direct' else proxy, timeout=10)
    if way == 'tunnel': c.set_tunnel(host)
    try:
        c.request('POST', f'http://{host}/a?b' if way == 'plain' else '/a?b', '{}', {'Host': 'other.test'})
        print(c.getresponse().status)
    except OSError as error: print('403' if '403' in str(error) else 'unreachable')
"""


@pytest.fixture
def sites():
    with Site() as one, Site() as other:
        yield one, other


def address(site):
    return site.url.removeprefix("http://")


def reach(project, network, *pairs):
    return project.python(GET, *pairs, write=["repo"], network=network).split()


@pytest.mark.parametrize("way", ["plain", "tunnel"])
def test_only_a_listed_host_is_reached_and_a_refusal_is_recorded(project, sites, way):
    one, other = sites
    said = reach(project, [address(one)], way, address(one), way, address(other))
    assert (said, one.posts, other.received) == (["200", "403"], [{}], [])
    assert f"add '{address(other)}' to its 'network'" in project.blocked


def test_a_plain_request_is_for_the_host_that_was_checked(project, sites):
    reach(project, ["127.0.0.1"], "plain", address(sites[0]))
    assert sites[0].received[0].headers["host"] == address(sites[0])


@pytest.mark.parametrize("network", [False, ["127.0.0.1"]])
def test_a_program_that_ignores_the_proxy_reaches_nothing(project, sites, network):
    assert reach(project, network, "direct", address(sites[0])) == ["unreachable"]
    assert sites[0].received == []


def test_true_is_the_machines_own_network(project, sites):
    code = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).status)"
    assert project.python(code, sites[0].url, write=["repo"], network=True) == "200\n"


def test_urllib_follows_the_proxy_to_a_listed_loopback(project, sites):
    code = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).status)"
    assert project.python(code, sites[0].url, write=["repo"], network=["127.0.0.1"]) == "200\n"


@pytest.fixture
def names(monkeypatch):
    """Every name of these tests leads to loopback, and no other is ever looked up."""
    real, asked = socket.getaddrinfo, []

    def resolve(host, *more, **options):
        asked.append(host)
        return real("::ffff:127.0.0.1" if "six" in host else "127.0.0.1", *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.mark.parametrize("name", ["shop.test", "six.shop.test"])
def test_a_name_with_a_private_address_needs_that_address_too(project, sites, names, name):
    host, listed = address(sites[0]).replace("127.0.0.1", name), ["shop.test", "*.shop.test"]
    assert (reach(project, listed, "tunnel", host), sites[0].received) == (["403"], [])
    assert f"private address 127.0.0.1. To allow that, add '{address(sites[0])}'" in project.blocked
    assert reach(project, [*listed, address(sites[0])], "tunnel", host) == ["200"]


def test_an_unlisted_name_is_not_even_looked_up(project, names):
    hosts = ("evilshop.test", "shop.test.evil.test", "shop.test@evil.test", "shop.test:81")
    said = reach(
        project, ["*.shop.test", "shop.test:80"], *(w for h in hosts for w in ("plain", h))
    )
    assert (said, names) == (["403"] * 4, [])


def test_realms_own_proxy_is_used_and_its_login_stays_outside(project, monkeypatch):
    def unknown(host, *more, real=socket.getaddrinfo, **options):
        if host != "127.0.0.1":
            raise socket.gaierror
        return real(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with socket.create_server(("127.0.0.1", 0)) as further:
        heard = []

        def answer():
            with further.accept()[0] as connection:
                heard.append(connection.recv(9999).decode())
                connection.sendall(b"HTTP/1.1 403 No\r\n\r\n")

        (thread := threading.Thread(target=answer, daemon=True)).start()
        project.environ["HTTPS_PROXY"] = f"http://me:pw@127.0.0.1:{further.getsockname()[1]}"
        reach(project, ["shop.test"], "tunnel", "shop.test:443")
        thread.join(5)
    assert heard[0].startswith("CONNECT shop.test:443 ") and "Basic bWU6cHc=" in heard[0]
    assert project.shell("env | grep -c me:pw", write=["repo"], network=True) == "0\n"


RAW = """
import os, socket, sys, time
s = socket.create_connection(('127.0.0.1', int(os.environ['HTTP_PROXY'].split(':')[-1])))
s.sendall(sys.argv[1].encode()); time.sleep(0.2)
"""
RIDER = "GET http://other.test/ HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize(
    "first",
    [
        "CONNECT 127.0.0.2:443 HTTP/1.1\r\n\r\n",
        "GET http://127.0.0.2/ HTTP/1.1\r\nX: y\n\n",
        "GET http://127.0.0.2/ HTTP/1.1\r\n\r\n",
    ],
)
def test_no_second_request_reaches_realms_own_proxy(project, first):
    with socket.create_server(("127.0.0.1", 0)) as further:
        heard = []

        def answer():
            with suppress(OSError), further.accept()[0] as connection:
                while data := connection.recv(9999):
                    heard.append(data)
                    connection.sendall(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")

        further.settimeout(2)
        (thread := threading.Thread(target=answer)).start()
        project.environ["ALL_PROXY"] = f"http://127.0.0.1:{further.getsockname()[1]}"
        project.python(RAW, first + RIDER, write=["repo"], network=["127.0.0.2"])
        thread.join()
    assert b"other.test" not in b"".join(heard) and bool(heard) == ("X: y" not in first)


def test_any_text_is_a_host_that_reads_back_or_is_refused():
    dice, parts = random.Random(3), [*"a.:*[]/@-10 é", "::1", "127.0.0.1", "x.test", ":80"]
    taken = 0
    for _ in range(3000):
        try:
            host = Host.parse("".join(dice.choices(parts, k=dice.randint(0, 4))))
        except ValueError:
            continue
        taken += 1
        assert Host.parse(str(host)) == host and not set(host.name) & set("/@ é[")
    assert taken > 100
