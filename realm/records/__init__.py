"""A run's view as the JSON that the command line, MCP and Python give. Its keys never change."""
