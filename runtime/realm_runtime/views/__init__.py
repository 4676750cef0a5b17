"""What a run's log says, as typed values. Surfaces render these, and have no rules of their own."""

from realm_runtime.interpreter.events import Actor, CallReported, Phase, Work
from realm_runtime.views.attached import Attached
from realm_runtime.views.attempts import Attempt, GateResponse, Refusal, ToolUse
from realm_runtime.views.cost import Spending
from realm_runtime.views.effects import Effect
from realm_runtime.views.formats import Passage
from realm_runtime.views.gates import Closing, GateView
from realm_runtime.views.health import Finding
from realm_runtime.views.history import Happening
from realm_runtime.views.lists import ListView
from realm_runtime.views.moves import NextMove
from realm_runtime.views.run import RunView
from realm_runtime.views.status_flags import StatusFlags
from realm_runtime.views.steps import ClaimView, StepView

__all__ = [
    "Actor",
    "Attached",
    "Attempt",
    "CallReported",
    "ClaimView",
    "Closing",
    "Effect",
    "Finding",
    "GateResponse",
    "GateView",
    "Happening",
    "ListView",
    "NextMove",
    "Passage",
    "Phase",
    "Refusal",
    "RunView",
    "Spending",
    "StatusFlags",
    "StepView",
    "ToolUse",
    "Work",
]
