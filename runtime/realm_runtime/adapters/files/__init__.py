"""The formats of the files that `read` and `write` steps handle."""
