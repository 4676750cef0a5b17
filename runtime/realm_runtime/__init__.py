"""Runs plans: a pure interpreter, a store, and the drivers that do the work."""
