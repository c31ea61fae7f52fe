"""The constructed task with shared and private features, and the network that is trained on it."""
