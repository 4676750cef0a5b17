"""Codes of the failures of tool servers."""

from enum import StrEnum


class ToolCode(StrEnum):
    MCP_CONNECTION_FAILED = "MCP_CONNECTION_FAILED"
    MCP_TOOL_NOT_FOUND = "MCP_TOOL_NOT_FOUND"
    TOOL_CHANGED = "TOOL_CHANGED"
    TOOL_LOCK_UNUSABLE = "TOOL_LOCK_UNUSABLE"
    TOOL_NOT_PINNED = "TOOL_NOT_PINNED"
