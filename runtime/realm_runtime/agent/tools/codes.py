"""Codes of the failures of tool servers."""

from enum import StrEnum


class ToolCode(StrEnum):
    MCP_CONNECTION_FAILED = "MCP_CONNECTION_FAILED"
    MCP_TOOL_NOT_FOUND = "MCP_TOOL_NOT_FOUND"
