"""Does a run's ready work: claims it, hands it to a worker, and records what comes back."""
