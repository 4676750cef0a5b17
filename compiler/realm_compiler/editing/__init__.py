"""What an editor asks of the compiler besides its faults."""
