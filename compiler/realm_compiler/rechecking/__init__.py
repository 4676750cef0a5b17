"""Puts a plan that an earlier Realm registered through today's checks."""

CHECKS_VERSION = 2
"""Raise it with each release whose checks refuse a workflow that the one before took."""
