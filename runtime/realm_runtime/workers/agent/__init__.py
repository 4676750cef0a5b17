"""Agent steps: models, tool servers and the loop between them."""
