"""Takes over the work of an earlier run, where all that decided it is the same."""
