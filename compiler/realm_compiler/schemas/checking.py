"""Checking a value against a schema, in bounded time."""

import json
import math
import re
import subprocess
import sys
from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from itertools import islice

from realm_compiler.schemas.dialect import Path, walk
from realm_compiler.schemas.patterns import respelt
from realm_compiler.schemas.references import expanded_size
from realm_compiler.schemas.validators import checkable, validator
from realm_compiler.schemas.wording import worded
from realm_grammar.diagnostics import Place
from realm_grammar.limits import MAX_VALUE_BYTES, MAX_VIOLATIONS
from realm_grammar.values import Json, JsonObject, compact, why_unstorable

CPU_SECONDS = 2
DEADLINE_SECONDS = 20
"""The backstop for a child that gets no time on a processor, or that has no CPU limit."""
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


def violations(schema: Json, value: Json, max_bytes: int = MAX_VALUE_BYTES) -> list[Violation]:
    """How the value breaks a sound schema. A check that cannot finish is a violation too."""
    if reason := why_unstorable(value, max_bytes):
        return _gave_up(reason)
    schema_text, value_text = compact(schema), compact(value)
    if _work_per_character(schema_text) * len(value_text) <= _QUICK_WORK:
        return _check(schema_text, value_text, linear=True)
    # Native code cannot be interrupted, but a process can be killed.
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=f"{schema_text}\n{value_text}".encode(),
            capture_output=True,
            timeout=DEADLINE_SECONDS,
            check=True,
        )
    except (subprocess.SubprocessError, OSError):
        return _gave_up("it needs too much time or memory; simplify the schema or send less")
    return [Violation(*fields) for fields in json.loads(child.stdout)]


def is_quick(schema: Json, characters: int) -> bool:
    """Say whether checking a value of this length is sure to take hardly any time."""
    return _work_per_character(compact(schema)) * characters <= _QUICK_WORK / 10


@lru_cache(maxsize=512)
def _work_per_character(schema_text: str) -> float:
    """A bound on the work of checking, or infinity where none is known."""
    schema = checkable(schema_text)
    if isinstance(schema, bool):
        return 1
    try:
        validator(schema_text, True)
    except ValueError:
        return math.inf
    nodes = [node for _, node in walk(schema)]
    # These look at a value once for each enclosing schema, or change where references point.
    if any(key.startswith("unevaluated") or key == "$id" for node in nodes[1:] for key in node):
        return math.inf
    if any("contentSchema" in node for node in nodes):
        return math.inf
    listed = max(len(node.get("required", ())) + len(node.get("enum", ())) for node in nodes)
    patterns = (p for n in nodes for p in (n.get("pattern", ""), *n.get("patternProperties", ())))
    return (expanded_size(schema) or math.inf) * (1 + listed // 10 + max(map(_states, patterns)))


def _states(pattern: str) -> int:
    """A bound on the states that even the linear engine may have to follow at once."""
    repeats = [int(count) or 1 for count in re.findall(r"(\d{1,9})(?=,?\})", pattern)]
    is_nested = "){" in pattern
    return len(pattern) * math.prod(repeats) if is_nested else len(pattern) + sum(repeats)


def answer_parent() -> None:
    """The child's side: a schema and a value on stdin, the violations on stdout."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    schema_text, value_text = sys.stdin.buffer.read().decode().split("\n")
    found = _check(schema_text, value_text, linear=False)
    json.dump([astuple(violation) for violation in found], sys.stdout, default=float)


def _check(schema_text: str, value_text: str, linear: bool) -> list[Violation]:
    found = (
        Violation(_pointer(e.instance_path), f"#{_pointer(e.schema_path)}", e.kind.name, *words)
        for e in validator(schema_text, linear).iter_errors(json.loads(value_text))
        for words in worded(e.kind, partial(_as_written, schema_text))
    )
    return list(islice(found, MAX_VIOLATIONS))


def _as_written(schema_text: str, pattern: str) -> str:
    return _written_patterns(schema_text).get(pattern, pattern)


@lru_cache(maxsize=512)
def _written_patterns(schema_text: str) -> dict[str, str]:
    nodes = (node for _, node in walk(json.loads(schema_text)))
    return {respelt(node["pattern"]): node["pattern"] for node in nodes if "pattern" in node}


def _pointer(path: Path) -> str:
    return Place(tuple(path)).pointer


def _gave_up(reason: str) -> list[Violation]:
    return [Violation("", "#", "limit", {}, f"could not be checked: {reason}")]
