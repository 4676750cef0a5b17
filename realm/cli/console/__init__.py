"""The terminal: output, colour, progress, prompts and signals."""
