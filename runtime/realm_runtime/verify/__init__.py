"""A run's record as something to hand over and to check: bundles, their audit and signatures."""
