"""The checks that every workflow passes, whichever front end read it. Each yields diagnostics."""

from realm_compiler.checks.dependencies import check_dependencies_exist, check_no_cycles
from realm_compiler.checks.names import check_step_names, check_workflow_id
from realm_compiler.checks.prompts import check_prompts
from realm_compiler.checks.schemas import check_schemas
from realm_compiler.checks.strict_output import check_strict_output
from realm_compiler.checks.tools import check_server_ids, check_tools

CHECKS = (
    check_workflow_id,
    check_step_names,
    check_dependencies_exist,
    check_no_cycles,
    check_schemas,
    check_strict_output,
    check_server_ids,
    check_tools,
    check_prompts,
)
