"""Collects replies, takes out what differs between plays, and compares them with stored ones."""

import getpass
import json
import os
import re
import socket
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path

STORED = Path(__file__).parent / "replies"
REWRITE = "REALM_REWRITE_REPLIES"

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_VERSION = version("realm-workflows")


class Replies:
    def __init__(self, name, folder):
        self._file = STORED / f"{name}.jsonl"
        self._kept = {}
        self._ids = {"run_id": [], "gate_id": []}
        self._names = {
            str(folder.resolve()): "<folder>",
            str(folder): "<folder>",
            f"{getpass.getuser()}@{socket.gethostname()}": "<user@host>",
        }

    def keep(self, label, reply):
        assert label not in self._kept, f"two replies are labelled {label!r}"
        self._kept[label] = json.loads(json.dumps(reply))
        self._learn_ids(self._kept[label])
        return reply

    def compare(self):
        now = self._normalised(self._kept)
        if os.environ.get(REWRITE) == "1":
            lines = (json.dumps(pair, separators=(",", ":")) + "\n" for pair in now.items())
            self._file.write_text("".join(lines))
        stored = dict(map(json.loads, self._file.read_text().splitlines()))
        found = [f"[{label}]: has no snapshot" for label in now if label not in stored]
        for label, reply in stored.items():
            found += differences(reply, now.get(label), f"[{label}]")
        assert not found, "\n".join([f"{len(found)} differences from {self._file}:", *found[:20]])

    def _learn_ids(self, value):
        """Ids are numbered, not blanked, so a reply that names the wrong run differs."""
        if isinstance(value, dict):
            for key, known in self._ids.items():
                if isinstance(id_ := value.get(key), str) and len(id_) > 10 and id_ not in known:
                    known.append(id_)
                    self._names[id_] = f"<{key[:-3]} {len(known)}>"
            value = [value[key] for key in sorted(value)]
        if isinstance(value, list):
            for each in value:
                self._learn_ids(each)

    def _normalised(self, value, key=None):
        match value:
            case dict():
                return {name: self._normalised(each, name) for name, each in value.items()}
            case list():
                return [self._normalised(each) for each in value]
            case int() if key in ("duration_ms", "open_ms"):
                return "<duration>"
            case str() if key == "head_hash" and re.fullmatch("[0-9a-f]{64}", value):
                return "<hash of ids and times>"
            case str() if value == _VERSION:
                return "<version>"
            case str():
                for text in sorted(self._names, key=len, reverse=True):
                    value = value.replace(text, self._names[text])
                return _UUID.sub("<uuid>", _TIME.sub("<time>", value))
        return value


def differences(stored, now, path):
    """Where `now` lacks or changes something of `stored`. Only an object may grow."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for key, value in stored.items():
            if key in now:
                yield from differences(value, now[key], f"{path}.{key}")
            else:
                yield f"{path}.{key}: is gone; it was {value!r:.300}"
    elif isinstance(stored, list) and isinstance(now, list):
        if len(stored) != len(now):
            yield f"{path}: had {len(stored)} items, has {len(now)}"
        for index, pair in enumerate(zip(stored, now, strict=False)):
            yield from differences(*pair, f"{path}[{index}]")
    elif type(stored) is not type(now) or stored != now:
        start = 0
        if isinstance(stored, str) and isinstance(now, str):
            unequal = (i for i, (a, b) in enumerate(zip_longest(stored, now)) if a != b)
            start = max(0, next(unequal) - 60)
        was, is_ = (f"…{each[start:]}" if start else each for each in (stored, now))
        yield f"{path}: was {was!r:.300}, is {is_!r:.300}"
