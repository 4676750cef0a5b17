"""Starts runs from webhooks."""
