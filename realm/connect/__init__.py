"""`realm connect`: what each client needs, and how that is merged into its files."""
