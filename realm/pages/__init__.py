"""Runs and plans as HTML and SVG, for `realm ui` and for files."""
