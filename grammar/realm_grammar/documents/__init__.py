"""The shape of a workflow file, as pydantic models."""
