"""The output, energy and gradient of a finite network, written once for NumPy and torch.

Samples are columns, and come in blocks. Parameters are one vector: the matrices in order, then any trained readouts.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from .design import Design
from .devices import Device
from .units import apply

Batch = Iterable[tuple[Any, Any]]
"""Blocks of inputs, each with its labels."""


class Network:
    """The teacher's architecture, or with `sizes` that of a student which trains its readouts too."""

    def __init__(self, design: Design, device: Device, sizes: Sequence[int] | None = None) -> None:
        self.device, self.xp = device, device.xp
        self.shapes = [(rows, columns) for columns, rows in pairwise(sizes or design.sizes)]
        self.edges = [0, *accumulate(map(math.prod, self.shapes))]
        self.units = [device.put_unit(layer.unit) for layer in design.layers]
        self.probit = design.probit and device.put_unit(design.probit)
        self.fixed_readouts = None if sizes else device.put(design.readouts)
        self.readout_gain = self.shapes[-1][0] ** -0.5

    def matrices(self, parameters: Any) -> list[Any]:
        """Return a view of each layer's weights."""
        return [parameters[a:b].reshape(shape) for (a, b), shape in zip(pairwise(self.edges), self.shapes, strict=True)]

    def readouts(self, parameters: Any) -> Any:
        """Return v."""
        return parameters[self.edges[-1] :] if self.fixed_readouts is None else self.fixed_readouts

    def outputs(self, parameters: Any, blocks: Iterable[Any]) -> Any:
        """Return λ for all the samples."""
        matrices, readouts = self._scaled(parameters)
        return self.xp.concat([readouts @ self._forward(matrices, inputs)[0][-1] for inputs in blocks])

    def loss(self, outputs: Any, labels: Any, noise: float) -> tuple[Any, Any]:
        """Return −ln P(labels | outputs), up to a constant and summed in double precision, and its gradient."""
        xp = self.xp
        if self.probit is None:
            residuals = outputs - labels
            return xp.sum(residuals * residuals, dtype=xp.float64) / (2 * noise), residuals / noise
        gains = labels / math.sqrt(noise)
        losses, slopes = apply(xp, self.probit, gains * outputs)
        return xp.sum(losses, dtype=xp.float64), gains * slopes

    def energy_and_gradient(self, parameters: Any, batch: Batch, noise: float) -> tuple[Any, Any]:
        """Return the loss of a batch and its gradient, both in double precision and without the prior."""
        xp, (matrices, readouts) = self.xp, self._scaled(parameters)
        # The readouts multiply rows of small matrices, which saves a pass over the samples.
        backward = [*matrices[:-1], matrices[-1] * readouts[:, None]] if len(matrices) > 1 else []
        energy, gradient = 0.0, xp.zeros_like(parameters, dtype=xp.float64)
        parts = self.matrices(gradient)
        for inputs, labels in batch:
            states, slopes = self._forward(matrices, inputs)
            loss, signal = self.loss(readouts @ states[-1], labels, noise)
            energy = energy + loss
            if self.fixed_readouts is None:
                gradient[self.edges[-1] :] += self.readout_gain * (states[-1] @ signal)
            for layer in reversed(range(len(matrices))):
                slopes[layer] *= signal
                parts[layer] += (states[layer] @ slopes[layer].T).T
                if layer:
                    signal = backward[layer].T @ slopes[layer]
        parts[-1] *= readouts[:, None]
        for part in parts:
            part /= math.sqrt(part.shape[1])
        return energy, gradient

    def _scaled(self, parameters: Any) -> tuple[list[Any], Any]:
        parameters = self.device.put(parameters)
        matrices = [matrix / math.sqrt(matrix.shape[1]) for matrix in self.matrices(parameters)]
        return matrices, self.readout_gain * self.readouts(parameters)

    def _forward(self, matrices: list[Any], inputs: Any) -> tuple[list[Any], list[Any]]:
        states, slopes = [inputs], []
        for matrix, unit in zip(matrices, self.units, strict=True):
            state, slope = apply(self.xp, unit, matrix @ states[-1])
            states.append(state)
            slopes.append(slope)
        return states, slopes
