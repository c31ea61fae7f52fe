"""What we are timed against. SciPy loads its parts on first use, which keeps them out of our cold starts."""
