"""A sender that never tries again loses nothing to a crowd, a large body or a busy store."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlencode

from starlette.requests import Request

from realm.listen.spool import Spool
from support.cli import eventually
from support.webhooks import OPEN, listening, write_workflow

NUMBERED = OPEN | {"params_map": {"n": "body.n"}}


def numbers(engine):
    found = []
    for summary in engine.runs():
        with engine.read(summary.run_id) as run:
            found.append(run.start.params["n"])
    return sorted(found)


def test_400_deliveries_at_once_are_all_stored(cli, engine):
    write_workflow(cli.folder, "hook", NUMBERED)
    with listening(cli) as server, ExitStack() as stack:
        senders = [stack.enter_context(server.begin("/hook", 10)) for _ in range(400)]
        for number, sender in enumerate(senders):
            sender.sendall(b'{"n": %3d}' % number)
        assert {sender.recv(1000)[:12] for sender in senders} == {b"HTTP/1.1 202"}
    assert numbers(engine) == list(range(400))


def test_bodies_of_25_mb_are_taken_and_one_that_is_lost_is_named(cli, engine):
    write_workflow(cli.folder, "hook", NUMBERED)
    write_workflow(cli.folder, "whole", OPEN | {"params_map": {"n": "body"}})
    largest = b'{"n": 0, "rest": "%s"}' % (b"x" * (25 * 2**20 - 20))
    form = urlencode({"payload": '{"n": 1, "rest": "%s"}' % ("é, " * 200_000)}).encode()
    with listening(cli) as server, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda body: server.start("/hook", body), (largest, largest, form)))
        assert server.post("/hook", largest + b" ", {"X-GitHub-Delivery": "d-7"})[0] == 413
        status, reply = server.post("/whole", largest)
    assert (status, "'params_map' take only" in reply["error"]) == (400, True)
    assert numbers(engine) == [0, 0, 1]
    assert "GitHub does not resend delivery d-7" in server.log


def test_a_delivery_waits_for_a_store_that_another_writer_holds(cli, home, engine):
    write_workflow(cli.folder, "hook", NUMBERED)
    with (
        listening(cli, "--max-concurrent", 1) as server,
        closing(sqlite3.connect(home / "realm.db", timeout=30)) as database,
        server.begin("/hook", 8) as first,
        server.begin("/hook", 8) as second,
    ):
        database.execute("BEGIN IMMEDIATE")
        first.sendall(b'{"n": 1}')
        second.sendall(b'{"n": 2}')
        assert server.post("/health", None, method="GET")[0] == 200
        database.rollback()
        assert first.recv(12) == second.recv(12) == b"HTTP/1.1 202"
    assert numbers(engine) == [1, 2]


def test_a_sender_that_stops_waiting_for_the_reply_loses_nothing(cli, home, engine):
    write_workflow(cli.folder, "hook", NUMBERED)
    with (
        listening(cli) as server,
        closing(sqlite3.connect(home / "realm.db", timeout=30)) as database,
    ):
        database.execute("BEGIN IMMEDIATE")
        with server.begin("/hook", 8) as sender:
            sender.sendall(b'{"n": 1}')
            assert server.post("/health", None, method="GET")[0] == 200
        assert server.post("/health", None, method="GET")[0] == 200
        database.rollback()
        assert eventually(lambda: numbers(engine)) == [1]


def test_a_full_spool_stops_reading_and_still_takes_every_body():
    chunk, chunks, senders = 200_000, 10, 30
    spool = Spool(chunk * chunks, 60, most_held=chunk * chunks)
    held = most_held = 0

    async def send(letter):
        left = chunks

        async def receive():
            nonlocal left, held, most_held
            await asyncio.sleep(0)
            left, held = left - 1, held + chunk
            most_held = max(most_held, held)
            return {"type": "http.request", "body": letter * chunk, "more_body": left > 0}

        nonlocal held
        async with spool.body(Request({"type": "http"}, receive)) as file:
            file.seek(0)
            assert file.read() == letter * chunk * chunks
        held -= chunk * chunks

    async def send_all():
        await asyncio.gather(*(send(bytes([number])) for number in range(senders)))

    asyncio.run(send_all())
    # The spool's room, four bodies past it, and the chunk that each waiting sender has in hand.
    assert most_held <= 5 * chunk * chunks + senders * chunk
