"""Defines what a tool is, and reads its arguments."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import anyio

from realm.mcp.long_tasks import LongTasks
from realm.mcp.pages import Pages
from realm.reading import Reader
from realm.workflows import Workflow
from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, RealmError
from realm_grammar.spelling import within_few_edits
from realm_grammar.values import Json, JsonObject, parse_json
from realm_runtime.codes import Code
from realm_runtime.drive.runtime import Runtime
from realm_runtime.drive.step_tools import StepTools
from realm_runtime.views import Actor, RunView

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "object": (dict,),
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}


@dataclass(frozen=True, slots=True)
class Caller:
    engine: Runtime
    actor: Actor
    answers_by: Literal["tool", "form"] | None = None
    """This says how a gate can be answered through this client, if at all."""
    step_tools: StepTools | None = None
    answered: tuple[str, ...] = ()
    """This call answers these steps, so the caller has seen what they asked."""
    asked_for: str | None = None
    """This ready step is the one that the reply is to give in full."""
    knows_its_answers: bool = True
    """A caller that asks for a run's state may have forgotten what it answered."""
    set_aside: frozenset[str] = frozenset()
    """The call had arguments of these names, which its tool does not have."""
    is_gone: threading.Event = field(default_factory=threading.Event)
    """It is set once nobody waits for this call's reply."""
    in_flight: set[object] = field(default_factory=set)
    """The whole server is working on these calls, even those whose client has given up."""
    pages: Pages = field(default_factory=Pages)
    long_tasks: LongTasks = field(default_factory=LongTasks)
    runs_moved: list[str] = field(default_factory=list)
    """This call has begun to move these runs, which matters if it is too slow to say so itself."""

    async def drain(self, seconds: float, unanswered: Collection[object] = ()) -> bool:
        """Begins no new effect. Returns False if calls are still in flight when the time is up."""
        self.engine.draining.set()
        with anyio.move_on_after(seconds):
            while self.in_flight or unanswered:
                await anyio.sleep(0.01)
        return not self.in_flight

    def registered(self, workflow_id: str) -> Workflow:
        """Anyone may start an assistant's plan by its id. Raises RealmError."""
        found = Reader(self.engine).workflow(workflow_id)
        self._require_ours(found)
        return found

    def sees(self, plan: Plan, origin: Origin) -> bool:
        """Says whether to list a registered workflow."""
        with suppress(RealmError):
            self._require_ours(Workflow(plan, origin))
            return self.engine.reach is None or self.engine.reach.has_workflow(origin)
        return False

    def _require_ours(self, found: Workflow) -> None:
        reach = self.engine.reach
        if reach is None or reach.has_all_runs or found.plan.origin == "agent":
            return
        if not reach.has_workflow(found.origin):
            message = f"The workflow '{found.plan.id}' is not of this server's project."
            raise RealmError(Diagnostic(Code.PROJECT_MISMATCH, message, "Call list_workflows."))
        found.require_meant_in(reach.home)

    def view(self, run_id: str) -> RunView:
        return self.engine.view(self.engine.resolve(run_id))


class Misuse(JsonObject):
    """MCP marks this reply as an error, because the call itself was wrong."""


@dataclass(frozen=True, slots=True)
class Tool:
    run: Callable[..., JsonObject]
    """Takes the Caller and the arguments by name. Its name and docstring are the tool's."""
    schema: JsonObject
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    takes_plan: bool = False
    """The arguments are a plan, which only the compiler judges."""
    needs: Literal["tool", "form", "step_tools"] | None = None
    """It exists only where gates are answered in this way, or under `--step-tools`."""
    more: Callable[[Caller], str] | None = None
    """Gives what the description says of this server alone."""


def text(description: str) -> JsonObject:
    return {"type": "string", "description": description}


def flag(description: str) -> JsonObject:
    return {"type": "boolean", "description": description}


def one_of(description: str, *values: str) -> JsonObject:
    return {"type": "string", "enum": list(values), "description": description}


def any_object(description: str) -> JsonObject:
    return {"type": "object", "additionalProperties": True, "description": description}


def list_of(description: str, items: JsonObject) -> JsonObject:
    return {"type": "array", "items": items, "description": description}


def fields(required: JsonObject | None = None, /, **optional: JsonObject) -> JsonObject:
    properties = {**(required or {}), **optional}
    return {"type": "object", "properties": properties, "required": list(required or ())}


def undescribed(schema: JsonObject) -> JsonObject:
    """Drops the descriptions that another tool gives, as every client is sent all the tools."""
    plain = {key: value for key, value in schema.items() if key != "description"}
    if "properties" in schema:
        plain["properties"] = {key: undescribed(it) for key, it in schema["properties"].items()}
    return plain | ({"items": undescribed(schema["items"])} if "items" in schema else {})


RUN_ID: JsonObject = {"run_id": {"type": "string"}}
STEP = {"command": text("The step's name, as next_actions gives it.")}


@dataclass(slots=True)
class ArgumentReader:
    keep_unknown: bool
    faults: list[Diagnostic] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    set_aside: set[str] = field(default_factory=set)

    def read(self, value: Json, schema: JsonObject, path: KeyPath = ()) -> Json:
        kind = schema["type"]
        if isinstance(value, str) and kind in ("object", "array"):
            # Some clients send these as JSON text. A declared string is never decoded.
            with suppress(ValueError):
                decoded = parse_json(value)
                value = decoded if isinstance(decoded, _TYPES[kind]) else value
        if isinstance(value, float) and kind == "integer" and value.is_integer():
            value = int(value)
        if type(value) not in _TYPES[kind]:
            self._refuse(path, f"must be of type {kind}")
        elif "maxItems" in schema and len(value) > schema["maxItems"]:
            self._refuse(path, f"must have at most {schema['maxItems']} items")
        elif value not in schema.get("enum", [value]):
            self._refuse(path, f"must be one of {', '.join(schema['enum'])}")
        elif kind == "array":
            return [self.read(item, schema["items"], (*path, n)) for n, item in enumerate(value)]
        elif "properties" in schema:
            return self._read_fields(value, schema, path)
        return value

    def _read_fields(self, value: JsonObject, schema: JsonObject, path: KeyPath) -> JsonObject:
        declared, required, kept = schema["properties"], schema["required"], {}
        for key in required:
            if key not in value:
                self._refuse((*path, key), "is required")
        for key, item in value.items():
            if key in declared:
                if key in required or item not in (None, ""):
                    kept[key] = self.read(item, declared[key], (*path, key))
            elif self.keep_unknown:
                kept[key] = item
            else:
                self._set_aside(key, item, [name for name in declared if name not in value], path)
        return kept

    def _set_aside(self, key: str, item: Json, left_out: list[str], path: KeyPath) -> None:
        """Some clients add arguments of their own. One that may stand for ours is not ignored."""
        place = (*path, key[:200])
        guess = within_few_edits(key, left_out)
        if guess and item not in (None, "", {}):
            self._refuse(place, f"is not an argument: write '{guess}'")
        elif len(self.warnings) < 20:
            meant = f" Did you mean '{guess}'?" if guess else ""
            self.warnings.append(f"⚠ unknown argument '{_dotted(place)}' — ignored.{meant}")
        self.set_aside.add(key)

    def _refuse(self, path: KeyPath, why: str) -> None:
        message, hint = f"'{_dotted(path)}' {why}", "Correct the arguments and call again."
        self.faults.append(Diagnostic(Code.VALIDATION_ARGUMENTS, message, hint, place=Place(path)))


def _dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
