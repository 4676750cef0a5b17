"""Checking a value against a schema, in bounded time."""

import json
import re
import subprocess
import sys
from dataclasses import astuple, dataclass
from itertools import islice

from realm_compiler.schemas.dialect import Path, validator
from realm_compiler.schemas.wording import worded
from realm_grammar.values import Json, JsonObject, compact, why_unstorable

MAX_VIOLATIONS = 20
DEADLINE_SECONDS = 5
# Without these keywords, work is at most the schema's size times the value's.
_CAN_BE_SLOW = re.compile(r'"(\$\w*[rR]ef|pattern\w*|unevaluated\w+)":|"format":"regex"')
_QUICK_WORK = 2_000_000
_CHILD = f"from {__name__} import answer_parent; answer_parent()"


@dataclass(frozen=True)
class Violation:
    instance_path: str
    schema_path: str
    keyword: str
    params: JsonObject
    message: str

    def to_json(self) -> JsonObject:
        names = ("instancePath", "schemaPath", "keyword", "params", "message")
        return dict(zip(names, astuple(self), strict=True))

    def __str__(self) -> str:
        extra = self.params.get("additionalProperty", self.params.get("unevaluatedProperty"))
        text = f"{self.instance_path} {self.message}".lstrip()
        return text if extra is None else f"{text} ('{extra}')"


def violations(schema: Json, value: Json) -> list[Violation]:
    """How the value breaks a sound schema. A check that cannot finish is a violation too."""
    if reason := why_unstorable(value):
        return _gave_up(reason)
    schema_text, value_text = compact(schema), compact(value)
    if len(schema_text) * len(value_text) <= _QUICK_WORK and not _CAN_BE_SLOW.search(schema_text):
        return _check(schema_text, value_text)
    # Native code cannot be interrupted, but a process can be killed.
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=f"{schema_text}\n{value_text}".encode(),
            capture_output=True,
            timeout=DEADLINE_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return _gave_up(f"it took over {DEADLINE_SECONDS} s; simplify the schema or send less")
    except (subprocess.CalledProcessError, OSError):
        return _gave_up("the checking process failed; simplify the schema or send less")
    return [Violation(*fields) for fields in json.loads(child.stdout)]


def answer_parent() -> None:
    """The child's side: a schema and a value on stdin, the violations on stdout."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (DEADLINE_SECONDS + 1, DEADLINE_SECONDS + 1))
    found = _check(*sys.stdin.buffer.read().decode().split("\n"))
    json.dump([astuple(violation) for violation in found], sys.stdout, default=float)


def _check(schema_text: str, value_text: str) -> list[Violation]:
    found = (
        Violation(_pointer(e.instance_path), f"#{_pointer(e.schema_path)}", e.kind.name, *words)
        for e in validator(schema_text).iter_errors(json.loads(value_text))
        for words in worded(e.kind)
    )
    return list(islice(found, MAX_VIOLATIONS))


def _pointer(path: Path) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


def _gave_up(reason: str) -> list[Violation]:
    return [Violation("", "#", "limit", {}, f"could not be checked: {reason}")]
