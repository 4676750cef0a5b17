"""Registered workflows: one file each, `workflows/<id>.json`. Deleting the file unregisters."""

import json
import os
import tempfile
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import parse_json
from realm_runtime import clock
from realm_runtime.codes import Code
from realm_runtime.origin import Origin

SCHEMA_VERSION = 1


@dataclass(frozen=True, slots=True)
class Registration:
    plan: Plan
    origin: Origin
    registered_at: int

    def to_text(self) -> str:
        fields = {
            "schema_version": SCHEMA_VERSION,
            "registered_at": clock.to_text(self.registered_at),
            "origin": self.origin.to_json(),
            "digest": self.plan.digest,
            "plan": self.plan.to_json(),
        }
        return json.dumps(fields, indent=1) + "\n"

    @classmethod
    def from_text(cls, text: str | bytes, workflow_id: str) -> "Registration":
        """Raises ValueError, saying what is wrong with it."""
        fields = parse_json(text if isinstance(text, str) else text.decode("utf-8-sig"))
        try:
            if fields["schema_version"] > SCHEMA_VERSION:
                raise ValueError("a newer Realm wrote it")
            plan = Plan.from_json(fields["plan"])
            if plan.digest != fields["digest"]:
                raise ValueError("it was changed after it was registered")
            if plan.id != workflow_id:
                raise ValueError(f"it holds the workflow '{plan.id}'")
            origin = Origin.from_json(fields["origin"])
            return cls(plan, origin, clock.from_text(fields["registered_at"]))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError("it is not a registration of this Realm") from error


class Registry:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.json"))

    def everything(self) -> tuple[list[Registration], list[Diagnostic]]:
        """The registrations by id, and a diagnostic for each that cannot be read."""
        readable, unreadable = [], []
        for workflow_id in self.ids():
            try:
                readable.append(self.get(workflow_id))
            except RealmError as error:
                if error.code == Code.STATE_WORKFLOW_UNREADABLE:
                    unreadable.append(error.diagnostic)
        return readable, unreadable

    def put(self, plan: Plan, origin: Origin) -> None:
        path = self._path(plan.id)
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            _write_atomically(path, Registration(plan, origin, clock.now()).to_text())
        except OSError as error:
            raise _cannot_change(path, error) from error

    def get(self, workflow_id: str) -> Registration:
        path = self._path(workflow_id)
        try:
            return Registration.from_text(path.read_bytes(), workflow_id)
        except FileNotFoundError:
            raise self._not_found(workflow_id) from None
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or str(error).splitlines()[0]
            raise RealmError(
                Diagnostic(
                    Code.STATE_WORKFLOW_UNREADABLE,
                    f"The registration of workflow '{workflow_id}' cannot be read: {why}.",
                    f"Register the workflow again, or delete {path}.",
                    details={"id": workflow_id, "file": path.name},
                )
            ) from error

    def remove(self, workflow_id: str) -> None:
        path = self._path(workflow_id)
        try:
            path.unlink()
        except FileNotFoundError:
            raise self._not_found(workflow_id) from None
        except OSError as error:
            raise _cannot_change(path, error) from error

    def _path(self, workflow_id: str) -> Path:
        name = f"{workflow_id}.json"
        if not name.isprintable() or "/" in name or "\\" in name or len(name.encode()) > 255:
            raise self._not_found(workflow_id)
        return self._folder / name

    def _not_found(self, workflow_id: str) -> RealmError:
        nearest = next(iter(get_close_matches(workflow_id[:200], self.ids(), n=1)), None)
        return RealmError(
            Diagnostic(
                Code.STATE_WORKFLOW_NOT_FOUND,
                f"Workflow not found: '{workflow_id[:200]}'.",
                f"Did you mean '{nearest}'?"
                if nearest
                else "Register it with: realm workflow register PATH",
                did_you_mean=nearest,
            )
        )


def _write_atomically(path: Path, text: str) -> None:
    handle, name = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _cannot_change(path: Path, error: OSError) -> RealmError:
    return RealmError(
        Diagnostic(
            Code.ENGINE_STORE_FAILED,
            f"Cannot change {path}: {error.strerror}.",
            "Make the folder writable, or set REALM_HOME to one that is.",
        )
    )
