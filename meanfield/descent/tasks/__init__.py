"""The tasks that both the theory and the simulator take: data, a network, a loss and a start."""
