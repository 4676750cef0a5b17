"""Reads or edits one file for a model. It runs inside the sandbox, which alone limits it.

It is given to a bare Python as text. The request is JSON on stdin, and the reply is on stdout.
"""

import json
import os
import sys
from typing import BinaryIO


class Refused(Exception):
    """This holds what the model is told."""


def read(path: str, start_line: int, end_line: int, most_chars: int) -> bytes:
    if os.path.isdir(path):  # noqa: PTH112
        names = sorted(each.name + "/" * each.is_dir() for each in os.scandir(path))
        content = os.fsencode("".join(f"{name}\n" for name in names))
    else:
        content = _content(path)
    if b"\0" in content:
        raise Refused(f"it is not UTF-8 text. It has {len(content):,} bytes")
    lines = content.split(b"\n")
    total = len(lines) - (not lines[-1])
    if start_line > max(total, 1) or end_line < start_line:
        raise Refused(f"it has {total:,} lines, and none of them is in that range")
    last, room = start_line, most_chars - len(lines[start_line - 1])
    while last < min(end_line, total) and (room := room - len(lines[last]) - 1) >= 0:
        last += 1
    rest = f" Go on with start_line {last + 1}." if last < min(end_line, total) else ""
    heading = f"Lines {start_line} to {last} of {total}.{rest}" if total else "It is empty."
    return b"\n".join([heading.encode(), *lines[start_line - 1 : last]])


def edit(path: str, old: bytes, new: bytes, is_for_all: bool) -> bytes:
    """All else stays byte for byte, whatever the file's encoding and line endings."""
    if not old:
        if os.path.isfile(path) and _content(path):  # noqa: PTH113
            raise Refused("it exists already. Give in 'old' the text that is to be replaced")
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)  # noqa: PTH103, PTH120
        with _opened(path, "ab") as file:
            file.write(new)
        return b"The file was created."
    content = _content(path)
    if 0 < content.count(b"\r\n") == content.count(b"\n"):
        old, new = (it.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for it in (old, new))
    if (first := content.find(old)) < 0:
        is_near = b" ".join(old.split()) in b" ".join(content.split())
        how = "It differs in blanks or line endings" if is_near else "Read the file again"
        raise Refused(f"'old' does not occur in it. {how}, and copy the text exactly")
    lines = [content.count(b"\n", 0, at) + 1 for at in (first, content.find(old, first + 1))]
    if content.find(old, first + 1) > 0 and not is_for_all:
        times = f"{max(2, content.count(old))} times, first in lines {lines[0]} and {lines[1]}"
        raise Refused(f"'old' occurs {times}. Give more of the text around it, or set 'all'")
    with _opened(path, "r+b") as file:
        file.write(content.replace(old, new))
        file.truncate()
    count = content.count(old)
    return f"Replaced {count} places.".encode() if count > 1 else b"Replaced at line %d." % lines[0]


def _content(path: str) -> bytes:
    with _opened(path, "rb") as file:
        if len(content := file.read((most := int(sys.argv[1])) + 1)) > most:
            raise Refused(f"it has more than {most:,} bytes. Use a shell command for it")
        return content


def _opened(path: str, mode: str) -> BinaryIO:
    """A pipe would otherwise keep the call waiting."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK, 0o666))  # type: ignore[return-value]


def main() -> int:
    asked = json.load(sys.stdin.buffer)
    path, verb = os.path.expanduser(asked["path"]), "edit" if "new" in asked else "read"  # noqa: PTH111
    try:
        if verb == "edit":
            said = edit(path, asked["old"].encode(), asked["new"].encode(), asked.get("all", False))
        else:
            start, end = asked.get("start_line", 1), asked.get("end_line", sys.maxsize)
            said = read(path, int(start), int(end), int(sys.argv[2]))
    except (Refused, OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        sys.stdout.buffer.write(f"Cannot {verb} '{path}': {why}.".encode())
        return 1
    sys.stdout.buffer.write(said)
    return 0


if __name__ == "__main__":
    sys.exit(main())
