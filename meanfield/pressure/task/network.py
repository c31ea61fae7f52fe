"""A residual MLP without biases: h = x W, then twice h ← h + relu(h A) B, then a linear head."""

import math

import numpy as np

from ...numerics.slices import blocks
from ..readout.factored import Factors
from .data import CLASSES, DIMENSION

WIDTH = 64
_BLOCKS = (("block1.a", "block1.b"), ("block2.a", "block2.b"))
# The shape of each matrix, and its initial standard deviation times √fan-in.
LAYERS = {
    "input": ((DIMENSION, WIDTH), 1.0),
    **{name: ((WIDTH, WIDTH), gain) for block in _BLOCKS for name, gain in zip(block, (2**0.5, 0.5), strict=True)},
    "head": ((WIDTH, CLASSES), 0.1),
}
_ROWS_IN_CACHE = 500


class Network:
    """The weights, in single precision, with cross-entropy as the loss."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.weights = {
            name: gain / math.sqrt(shape[0]) * rng.standard_normal(shape, np.float32)
            for name, (shape, gain) in LAYERS.items()
        }

    def loss_and_error(self, inputs: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
        """Return the mean cross-entropy and the share misclassified."""
        logits = np.concatenate([self._forward(inputs[rows])[0] for rows in blocks(len(inputs), _ROWS_IN_CACHE)])
        by_class = np.ascontiguousarray(logits.T)  # NumPy is slow to reduce short rows
        by_class -= by_class.max(axis=0)
        own = by_class[labels, np.arange(len(labels))]
        return np.mean(np.log(np.exp(by_class).sum(axis=0)) - own, dtype=float), np.mean(own < 0)

    def factors(self, inputs: np.ndarray, labels: np.ndarray, precision: type = np.float64) -> dict[str, Factors]:
        """Return each layer's inputs and back-propagated errors, whose outer products are per-example gradients."""
        logits, seen = self._forward(inputs)
        errors = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=precision)
        errors /= errors.sum(axis=1, keepdims=True)
        # For a confident example, probability − 1 would round to 0.
        own = np.arange(len(labels)), labels
        errors[own] = 0
        errors[own] = -errors.sum(axis=1)
        factors = {"head": (seen["head"], errors)}
        stream = errors @ self.weights["head"].T
        for a, b in reversed(_BLOCKS):
            inner = (stream @ self.weights[b].T) * (seen[b] > 0)
            factors[a], factors[b] = (seen[a], inner), (seen[b], stream)
            stream = stream + inner @ self.weights[a].T
        return {**factors, "input": (inputs, stream)}

    def descend(self, inputs: np.ndarray, labels: np.ndarray, rate: float) -> None:
        """Take one step on the mean loss of a batch."""
        for name, (seen, errors) in self.factors(inputs, labels, np.float32).items():
            self.weights[name] -= rate / len(labels) * (seen.T @ errors)

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        stream, seen = inputs @ self.weights["input"], {}
        for a, b in _BLOCKS:
            seen[a], seen[b] = stream, stream @ self.weights[a]
            np.maximum(seen[b], 0, out=seen[b])
            stream = seen[b] @ self.weights[b]
            stream += seen[a]
        return stream @ self.weights["head"], {**seen, "head": stream}
