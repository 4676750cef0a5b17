"""Registered workflows: each a plan under its id, with where it was found."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_compiler.rechecking import CHECKS_VERSION
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.source import decode
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import parse_json
from realm_runtime.codes import Code
from realm_runtime.store.registry_backends import RegistryBackend
from realm_runtime.system import clock

SCHEMA_VERSION = 1


@dataclass(frozen=True, slots=True)
class Registration:
    plan: Plan
    origin: Origin
    registered_at: int
    checks_version: int = CHECKS_VERSION
    """That of the checks which the plan passed. A registration with none reads as 0."""

    @property
    def is_checked(self) -> bool:
        return self.checks_version >= CHECKS_VERSION

    def to_text(self) -> str:
        fields = {
            "schema_version": SCHEMA_VERSION,
            "checks_version": self.checks_version,
            "registered_at": clock.to_text(self.registered_at),
            "origin": self.origin.to_json(),
            "digest": self.plan.digest,
            "plan": self.plan.to_json(),
        }
        return json.dumps(fields, indent=1) + "\n"

    @classmethod
    def from_text(cls, text: str | bytes, workflow_id: str) -> "Registration":
        """Raises ValueError, saying what is wrong with it."""
        fields = parse_json(text if isinstance(text, str) else decode(text))
        try:
            if fields["schema_version"] > SCHEMA_VERSION:
                raise ValueError("a newer Realm wrote it")
            plan = Plan.from_json(fields["plan"])
            if plan.digest != fields["digest"]:
                raise ValueError("it was changed after it was registered")
            if plan.id != workflow_id:
                raise ValueError(f"it holds the workflow '{plan.id}'")
            origin = Origin.from_json(fields["origin"])
            registered_at = clock.from_text(fields["registered_at"])
            return cls(plan, origin, registered_at, int(fields.get("checks_version", 0)))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError("it is not a registration of this Realm") from error


class Registry:
    def __init__(self, backend: RegistryBackend) -> None:
        self._backend = backend

    def ids(self) -> list[str]:
        return sorted(self._backend.ids())

    def everything(self) -> tuple[list[Registration], list[Diagnostic]]:
        """The registrations by id, and a diagnostic for each that cannot be read."""
        readable, unreadable = [], []
        for workflow_id in self.ids():
            try:
                readable.append(self.get(workflow_id))
            except RealmError as error:
                if error.code == Code.STATE_WORKFLOW_UNREADABLE:
                    unreadable.append(error.diagnostic)
                elif error.code != Code.STATE_WORKFLOW_NOT_FOUND:
                    raise
        return readable, unreadable

    def holder_of(self, workflow_id: str, besides: Origin) -> str | None:
        """The other project that has registered this id, if one has."""
        with suppress(OSError, ValueError):
            theirs = _parsed(self._backend.read(self._safe(workflow_id)), workflow_id).origin
            is_same = theirs.is_of(besides) or theirs.folder == besides.folder
            return None if is_same else theirs.identity
        return None

    def put(self, plan: Plan, origin: Origin) -> None:
        try:
            self._backend.write(
                self._safe(plan.id), Registration(plan, origin, clock.now()).to_text()
            )
        except OSError as error:
            raise _cannot_change(plan.id, error) from error

    def get(self, workflow_id: str) -> Registration:
        try:
            return _parsed(self._backend.read(self._safe(workflow_id)), workflow_id)
        except FileNotFoundError:
            raise self._not_found(workflow_id) from None
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or str(error).splitlines()[0]
            raise RealmError(
                Diagnostic(
                    Code.STATE_WORKFLOW_UNREADABLE,
                    f"The registration of workflow '{workflow_id}' cannot be read: {why}.",
                    "Register the workflow again, or remove it with `realm workflow remove`.",
                    details={"id": workflow_id, "file": f"{workflow_id}.json"},
                )
            ) from error

    def remove(self, workflow_id: str) -> None:
        try:
            self._backend.delete(self._safe(workflow_id))
        except FileNotFoundError:
            raise self._not_found(workflow_id) from None
        except OSError as error:
            raise _cannot_change(workflow_id, error) from error

    def _safe(self, name: str) -> str:
        """An id can be a file's name, so none may lead out of the folder."""
        if not name.isprintable() or "/" in name or "\\" in name or len(name.encode()) > 250:
            raise self._not_found(name)
        return name

    def _not_found(self, workflow_id: str) -> RealmError:
        guess = nearest(workflow_id, self.ids())
        return RealmError(
            Diagnostic(
                Code.STATE_WORKFLOW_NOT_FOUND,
                f"Workflow not found: '{workflow_id[:200]}'.",
                suggest(guess, "Register it with: realm workflow register PATH"),
                did_you_mean=guess,
            )
        )


_parsed = lru_cache(maxsize=64)(Registration.from_text)


def _cannot_change(workflow_id: str, error: OSError) -> RealmError:
    return RealmError(
        Diagnostic(
            Code.ENGINE_STORE_FAILED,
            f"Cannot change the registration of '{workflow_id}': {error.strerror}.",
            "Make the folder writable, or set REALM_HOME to one that is.",
        )
    )
