"""Confines a program with bubblewrap, so that it touches only what its plan lists."""
