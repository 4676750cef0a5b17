"""What the machine gives this process: its clock, settings and threads."""
