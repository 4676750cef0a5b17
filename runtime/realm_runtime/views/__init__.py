"""What a run's log says, as the JSON that every surface shows."""
