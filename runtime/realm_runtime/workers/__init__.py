"""Performs one claimed piece of work: `agent/` with a model, `auto/` with code or a tool."""
