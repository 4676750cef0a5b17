"""A project's files, and the places in them that diagnostics point to."""
