"""From per-example gradients, whole or factored, to their density and coherence."""
