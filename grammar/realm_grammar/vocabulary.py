"""The closed sets of words that both a workflow file and its plan use."""

from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["agent", "auto", "guard", "finalizer"]
TriggerRule: TypeAlias = Literal[
    "all_success", "all_failed", "all_done", "one_failed", "one_success", "none_failed"
]
ServiceMethod: TypeAlias = Literal["fetch", "create", "update", "delete"]
Outcome: TypeAlias = Literal["complete", "fail", "abort", "always", "completed_with_failed_steps"]
Effort: TypeAlias = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ASK_A_PERSON = "person:ask"
SHELL, READ, EDIT = SANDBOX_TOOLS = "sandbox:shell", "sandbox:read", "sandbox:edit"
BUILT_IN_TOOLS = (ASK_A_PERSON, *SANDBOX_TOOLS)
"""Realm has these itself, unless the workflow has a server of the same name."""
SAFE_METHODS = ("GET", "HEAD")
"""A request with one of these only reads."""
ONLY_AFTER_SUCCESS = ("all_success", "none_failed")
"""Under these trigger rules, a step does not run after a failure."""
