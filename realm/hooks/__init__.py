"""`realm hook`. Only `runs.py` and `serving.py` may import what is slow to load."""
