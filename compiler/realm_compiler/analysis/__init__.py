"""What can be known before a run: the types of values, and which steps will have completed."""
