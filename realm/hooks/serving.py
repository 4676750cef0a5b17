"""Lets hooks use the runtime that an MCP server has loaded, over a private socket."""

import json
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from realm.hooks import runs
from realm.hooks.asking import FOLDER
from realm_grammar.diagnostics import RealmError
from realm_runtime.engine import Engine
from realm_runtime.system import settings

_SECONDS = 10


@contextmanager
def serving_hooks(engine: Engine, on_cleared: Callable[[str], None]) -> Iterator[None]:
    """`on_cleared` is given each run whose assistant has lost its context."""
    path = settings.home(engine.environ) / FOLDER / secrets.token_hex(4)

    def serve(line: socket.socket) -> None:
        with line, line.makefile("rb") as requests, suppress(OSError, ValueError):
            line.settimeout(_SECONDS)
            line.sendall(b"\n")
            request, reply = json.loads(requests.readline()), None
            if all(_has(engine, run_id) for run_id in request["runs"]):
                reply = runs.answer(engine, request)
                for run_id in request["runs"] if request["is_cleared"] else ():
                    on_cleared(run_id)
            line.sendall(f"{json.dumps(reply)}\n".encode())

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        with suppress(OSError):  # Hooks work without it, and are only slower.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _bind(listener, path)
            listener.listen()
            stack.callback(path.unlink, missing_ok=True)
            threading.Thread(target=accept, name="realm-hooks", daemon=True).start()
        yield


def _bind(listener: socket.socket, path: Path) -> None:
    """A socket's path may have only about 100 bytes, and Linux has a short name for any folder."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        short = Path(f"/proc/self/fd/{folder}")
        listener.bind(str(short / path.name if short.exists() else path))
    finally:
        os.close(folder)


def _has(engine: Engine, run_id: str) -> bool:
    with suppress(RealmError):
        return bool(engine.resolve(run_id))
    return False
