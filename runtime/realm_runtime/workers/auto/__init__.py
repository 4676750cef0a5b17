"""The work of auto steps."""
