"""Wording that the command line and the web pages share."""
