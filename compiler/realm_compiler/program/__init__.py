"""This package works out what a stored plan means: its actions, groups and schedule."""
