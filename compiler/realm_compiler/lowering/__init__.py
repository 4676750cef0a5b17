"""Turns a checked workflow into a plan."""
