"""Training on finite data sets. Nothing here imports the theory."""
