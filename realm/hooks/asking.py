"""Has a running Realm server do a hook's work, as loading the runtime takes ten times as long."""

import json
import os
import socket
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

FOLDER = "hooks"
"""Each server has a socket in this folder of Realm's home."""
_TO_GREET_SECONDS = 0.5
_TO_REPLY_SECONDS = 8


def ask(home: Path, request: dict[str, Any], env_file: str | None) -> dict[str, Any]:
    """Without a server that has all the request's runs, this process does the work."""
    asked = (_ask_server(home / FOLDER, name, request) for name in _sockets(home / FOLDER))
    # Any of them may be the one that believes the assistant has read a task.
    for reply in filter(None, list(asked) if request["is_cleared"] else asked):
        return reply
    from realm.hooks.runs import answer_alone

    return answer_alone(home, env_file, request)


def _sockets(folder: Path) -> list[str]:
    """The one that answered last comes first."""
    with suppress(FileNotFoundError):
        found = sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
        return [each.name for each in found]
    return []


def _ask_server(folder: Path, name: str, request: dict[str, Any]) -> dict[str, Any] | None:
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(_TO_GREET_SECONDS)
        try:
            with chdir(folder):  # A socket's path may have only about 100 bytes.
                line.connect(name)
            # A server that is suspended is sent nothing, or it would act on it when it wakes.
            if not line.recv(1):
                return None
        except ConnectionRefusedError:
            (folder / name).unlink(missing_ok=True)
            return None
        except OSError:
            return None
        line.settimeout(_TO_REPLY_SECONDS)
        line.sendall(f"{json.dumps(request)}\n".encode())
        with line.makefile("rb") as replies:
            reply: dict[str, Any] | None = json.loads(replies.readline() or "null")
    if reply is not None:
        with suppress(OSError):
            os.utime(folder / name)
    return reply
