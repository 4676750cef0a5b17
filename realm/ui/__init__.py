"""Runs and workflows as web pages, rendered on the server."""
