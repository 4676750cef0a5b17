"""Realm as an MCP server, for assistants."""
