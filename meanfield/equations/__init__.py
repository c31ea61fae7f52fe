"""The user's own mean-field equations and potentials."""
