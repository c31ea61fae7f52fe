"""Finite networks: posterior samplers and learning algorithms, measured under the names that the theory uses."""
