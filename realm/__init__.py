"""Realm's public Python API. Only the names in `__all__` are promised to stay."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from realm.client import Realm
    from realm.events import Event
    from realm.results import ReadyStep, Run, RunSummary
    from realm.workflows import Workflow, compile_file, validate
    from realm_compiler.pipeline import Compilation
    from realm_compiler.program.plan import Plan
    from realm_grammar.diagnostics import Diagnostic, RealmError
    from realm_runtime.adapters.contract import Abort, Context, StepError
    from realm_runtime.drive.options import DriveOptions
    from realm_runtime.engine.receiving import SentEvent
    from realm_runtime.models import ModelChoice
    from realm_runtime.models.conversation import (
        ModelRequest,
        ModelTurn,
        ProviderError,
        ToolCall,
        Usage,
    )
    from realm_runtime.views.moves import NextMove
    from realm_runtime.workers.agent.options import AgentOptions

# Loaded at first use, so that `realm --help` and `realm validate` start quickly.
_NAMES_IN = {
    "realm.client": ["Realm"],
    "realm.events": ["Event"],
    "realm.results": ["ReadyStep", "Run", "RunSummary"],
    "realm.workflows": ["Workflow", "compile_file", "validate"],
    "realm_compiler.pipeline": ["Compilation"],
    "realm_compiler.program.plan": ["Plan"],
    "realm_grammar.diagnostics": ["Diagnostic", "RealmError"],
    "realm_runtime.adapters.contract": ["Abort", "Context", "StepError"],
    "realm_runtime.drive.options": ["DriveOptions"],
    "realm_runtime.engine.receiving": ["SentEvent"],
    "realm_runtime.models": ["ModelChoice"],
    "realm_runtime.models.conversation": [
        "ModelRequest",
        "ModelTurn",
        "ProviderError",
        "ToolCall",
        "Usage",
    ],
    "realm_runtime.views.moves": ["NextMove"],
    "realm_runtime.workers.agent.options": ["AgentOptions"],
}

__all__ = [
    "Abort",
    "AgentOptions",
    "Compilation",
    "Context",
    "Diagnostic",
    "DriveOptions",
    "Event",
    "ModelChoice",
    "ModelRequest",
    "ModelTurn",
    "NextMove",
    "Plan",
    "ProviderError",
    "ReadyStep",
    "Realm",
    "RealmError",
    "Run",
    "RunSummary",
    "SentEvent",
    "StepError",
    "ToolCall",
    "Usage",
    "Workflow",
    "compile_file",
    "validate",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_IN.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'realm' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
