"""Every key of the language, and what each kind of step makes of it.

A key listed here that its document model lacks is refused as not supported yet.
"""

from enum import Enum


class Effect(Enum):
    USED = "y"
    IGNORED = "-"
    REFUSED = "x"


KINDS = ("auto", "agent", "guard", "finalizer")
RUNNABLE_KINDS = ("auto", "agent")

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
    "on_model_failure": "xyxx",
    "model": "xyxx",
    "tool": "yxxx",
    "tools": "xyxx",
    "tool_timeout": "xyxx",
    "max_tool_calls": "-y--",
    "max_fan_out": "-y--",
    "trust": "yyxx",
    "gate": "yy--",
    "for_each": "yyxx",
    "where": "yyxx",
    "max_items": "yyxx",
    "on_item_failure": "yyxx",
    "abort_unless": "xxyx",
    "abort_message": "xxyx",
    "on_outcome": "xxxy",
}
STEP_KEYS = {
    key: dict(zip(KINDS, map(Effect, row), strict=True)) for key, row in _STEP_TABLE.items()
}

EXPANDING_KEYS = ("use_template", "repeat")
"""An entry of `steps` that has one of these stands for several steps."""

WORKFLOW_KEYS = (
    *("id", "name", "version", "description", "params_schema", "protocol", "mcp_servers", "steps"),
    *("extensions", "profiles_dir", "context_wrapper", "services", "templates", "workflow_context"),
    *("trigger", "outputs"),
)
SERVER_KEYS = ("id", "transport", "command", "args", "env", "url", "headers")

UNSUPPORTED_KEYS = frozenset({"on_model_failure"})
"""Keys that Realm does not set out to run."""
