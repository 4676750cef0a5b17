"""What the machine gives this process: its clock, settings and threads."""

ENV_FILE = "REALM_ENV_FILE"
"""The variable that holds the files which --env-file named."""
