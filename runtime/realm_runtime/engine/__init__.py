"""Joins the interpreter to the store. Every surface reads and changes runs through here."""

from realm_runtime.engine.engine import Engine
from realm_runtime.interpreter.events import SEMANTICS_VERSION
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.store.labels import Label
from realm_runtime.store.logs import Summary
from realm_runtime.store.outbox import Queue
from realm_runtime.store.registry import SCHEMA_VERSION
from realm_runtime.store.retry import with_retries

__all__ = [
    "SCHEMA_VERSION",
    "SEMANTICS_VERSION",
    "Engine",
    "Idempotency",
    "Label",
    "Queue",
    "Started",
    "Summary",
    "with_retries",
]
