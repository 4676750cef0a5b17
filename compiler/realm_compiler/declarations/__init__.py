"""A workflow as its author declared it, which may still have faults."""
