"""What is measured, one subject a file. A row takes a Bench and yields lines of the table."""
