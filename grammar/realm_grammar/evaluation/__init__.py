"""The one evaluator of conditions, maps and templates, with its filters and operators."""
