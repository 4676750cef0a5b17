"""Realm's public Python API. Only the names in `__all__` are promised to stay."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from realm.client import Realm
    from realm.results import ReadyStep, Run, RunSummary
    from realm.workflows import Workflow, compile_file, validate
    from realm_compiler.pipeline import Compilation
    from realm_compiler.plan import Plan
    from realm_grammar.diagnostics import Diagnostic, RealmError
    from realm_runtime.adapters.contract import Abort, Context, StepError
    from realm_runtime.drive.options import DriveOptions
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
_MODULE_OF = {
    "Abort": "realm_runtime.adapters.contract",
    "AgentOptions": "realm_runtime.workers.agent.options",
    "Compilation": "realm_compiler.pipeline",
    "Context": "realm_runtime.adapters.contract",
    "Diagnostic": "realm_grammar.diagnostics",
    "DriveOptions": "realm_runtime.drive.options",
    "ModelChoice": "realm_runtime.models",
    "NextMove": "realm_runtime.views.moves",
    "Plan": "realm_compiler.plan",
    "ReadyStep": "realm.results",
    "Realm": "realm.client",
    "RealmError": "realm_grammar.diagnostics",
    "Run": "realm.results",
    "RunSummary": "realm.results",
    "StepError": "realm_runtime.adapters.contract",
    "ModelRequest": "realm_runtime.models.conversation",
    "ModelTurn": "realm_runtime.models.conversation",
    "ProviderError": "realm_runtime.models.conversation",
    "ToolCall": "realm_runtime.models.conversation",
    "Usage": "realm_runtime.models.conversation",
    "Workflow": "realm.workflows",
    "compile_file": "realm.workflows",
    "validate": "realm.workflows",
}

__all__ = [
    "Abort",
    "AgentOptions",
    "Compilation",
    "Context",
    "Diagnostic",
    "DriveOptions",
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
    "StepError",
    "ToolCall",
    "Usage",
    "Workflow",
    "compile_file",
    "validate",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'realm' has no attribute '{name}'")
        return getattr(import_module(_MODULE_OF[name]), name)

    def __dir__() -> list[str]:
        return __all__
