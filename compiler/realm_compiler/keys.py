"""What each kind of step makes of each key."""

from enum import Enum

from realm_grammar.documents.workflow import WorkflowDocument


class Effect(Enum):
    USED = "y"
    IGNORED = "-"
    REFUSED = "x"


KINDS = ("auto", "agent", "guard", "finalizer")

# One letter for each of KINDS.
_STEP_TABLE = {
    "description": "yyyy",
    "execution": "yyyy",
    "depends_on": "yyyx",
    "trigger_rule": "yyxx",
    "when": "yyyx",
    "preconditions": "yyx-",
    "uses_service": "y-xx",
    "service_method": "y-xx",
    "operation": "y-xx",
    "input_map": "yxxx",
    "handler": "y-xy",
    "config": "y--y",
    "timeout_seconds": "yxxy",
    "retry": "yy-x",
    "idempotent": "yxxx",
    "prompt": "yy--",
    "display": "yy--",
    "instructions": "yy--",
    "input_schema": "yyx-",
    "output_schema": "yyxx",
    "trace_schema": "xyxx",
    "trace_validation_mode": "xyxx",
    "agent_profile": "xyxx",
    "structured_output": "xyxx",
    "validation_exhaustion": "xyxx",
    "llm_timeout_seconds": "xyxx",
    "model": "xyxx",
    "tool": "yxxx",
    "for_each": "yyxx",
    "where": "yyxx",
    "max_items": "yyxx",
    "on_item_failure": "yyxx",
    "tools": "xyxx",
    "tool_timeout": "xyxx",
    "allow_redacted": "yy--",
    "max_tool_calls": "-y--",
    "max_fan_out": "-y--",
    "trust": "yyxx",
    "gate": "yy--",
    "abort_unless": "xxyx",
    "abort_message": "xxyx",
    "on_outcome": "xxxy",
}
STEP_KEYS = {
    key: dict(zip(KINDS, map(Effect, row), strict=True)) for key, row in _STEP_TABLE.items()
}

WORKFLOW_KEYS = tuple(WorkflowDocument.model_fields)

UNSUPPORTED_KEYS = frozenset({"on_model_failure", "result_map", "callback"})
"""Keys of the TypeScript Realm that this one does not run."""
