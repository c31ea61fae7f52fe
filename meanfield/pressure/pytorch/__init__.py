"""Per-example gradients of a PyTorch model. Only these modules import torch."""
