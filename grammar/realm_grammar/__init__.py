"""Text to positioned syntax: YAML, document models, conditions and templates."""
