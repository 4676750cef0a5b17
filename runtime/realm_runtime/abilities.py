"""What the compiler accepts but this runtime cannot execute."""

from realm_compiler.plan import Plan
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError

_STEP_FIELDS = {
    *("name", "description", "execution", "depends_on", "prompt", "instructions", "input_schema"),
    *("structured_output", "llm_timeout_seconds", "tools", "max_tool_calls", "tool_timeout"),
}


def require_executable(plan: Plan) -> None:
    lacking = {key for step in plan.step_list for key in step.to_json().keys() - _STEP_FIELDS}
    lacking |= {f"transport: {s.transport}" for s in plan.mcp_servers if s.transport != "stdio"}
    if lacking:
        message = f"Workflow '{plan.id}' cannot be run: {', '.join(sorted(lacking))} not supported."
        raise RealmError(Diagnostic(Code.NOT_SUPPORTED, message, "Remove what is named."))
