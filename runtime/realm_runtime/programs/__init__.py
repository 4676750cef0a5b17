"""Other programs: what they are started with, and running a command or a check to its end."""
