"""Programs that the rows run in processes of their own. Those that measure print JSON."""
