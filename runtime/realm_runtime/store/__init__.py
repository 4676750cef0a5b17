"""Where runs, plans, leases and registered workflows are kept."""
