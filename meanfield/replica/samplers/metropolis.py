"""Single-flip Metropolis on the posterior of ±1 weights. A sweep proposes every weight once, in a fixed order."""

import math
from typing import Any

import numpy as np

from ...numerics.jit import summing_kernel
from ...numerics.slices import blocks
from .instance import Instance
from .units import Unit, apply, value_and_slope

UNITS_AT_ONCE = 16
"""These take turns on each input, which is thus read from memory once for all of them."""
_ENTRIES_PER_CALL = 2e7
_SWEEPS_PER_REBUILD = 5
_ZERO, _TWO = np.array([0, 2], np.float32)


class FlipChain:
    """One chain at any depth. Each proposal evaluates the whole network."""

    def __init__(self, instance: Instance, start: np.ndarray, warm_up: int, rng: np.random.Generator) -> None:
        self.instance, self.warm_up, self.rng, self.parameters = instance, warm_up, rng, start.copy()
        self.iterations = self.accepted = 0

    def advance(self, iterations: int) -> None:
        for _ in range(iterations):
            accepted = self.sweep(self.rng.standard_exponential(len(self.parameters)))
            self.iterations += 1
            self.accepted += accepted if self.iterations > self.warm_up else 0

    def statistics(self) -> dict[str, float]:
        return {"acceptance": self.accepted / ((self.iterations - self.warm_up) * len(self.parameters))}

    def sweep(self, allowances: np.ndarray) -> int:
        """Flip each weight if that raises the energy by less than its allowance; return the number of flips."""
        accepted, energy = 0, self._energy()
        for place, allowance in enumerate(allowances):
            self.parameters[place] *= -1
            if (proposed := self._energy()) - energy < allowance:
                accepted, energy = accepted + 1, proposed
            else:
                self.parameters[place] *= -1
        return accepted

    def _energy(self) -> float:
        instance, network = self.instance, self.instance.network
        outputs = network.outputs(self.parameters, instance.inputs)
        return float(network.loss(outputs, instance.labels.astype(outputs.dtype), instance.design.noise)[0])


class ShallowFlipChain(FlipChain):
    """The same chain for one hidden layer, where a proposal changes one unit and costs O(n)."""

    def __init__(self, instance: Instance, start: np.ndarray, warm_up: int, rng: np.random.Generator) -> None:
        super().__init__(instance, start, warm_up, rng)
        design = instance.design
        self.inputs = instance.joined_inputs
        self.readouts = (design.readouts / math.sqrt(len(design.readouts) * design.noise)).astype(design.dtype)
        self.labels = instance.labels.astype(design.dtype)

    def sweep(self, allowances: np.ndarray) -> int:
        instance, design = self.instance, self.instance.design
        if self.iterations % _SWEEPS_PER_REBUILD == 0:  # before rounding can build up
            outputs = instance.network.outputs(self.parameters, instance.inputs)
            self.fits = (outputs if design.probit else outputs - self.labels) / math.sqrt(design.noise)
        (weights,), unit = instance.network.matrices(self.parameters), design.layers[0].unit
        allowances, accepted = allowances.reshape(weights.shape), 0
        for group in blocks(len(weights), UNITS_AT_ONCE):
            fields = (weights[group] / math.sqrt(len(self.inputs))).astype(design.dtype) @ self.inputs
            states = apply(np, unit, fields.copy())[0]
            arrays = (self.inputs, weights[group], self.readouts[group], fields, states, self.fits, allowances[group])
            for part in blocks(weights[group].size, _ENTRIES_PER_CALL / instance.samples):
                accepted += _flip(unit, design.probit, self.labels, *arrays, part.start, part.stop)
        return accepted


@summing_kernel
def _flip(
    unit: Unit,
    probit: Any,
    labels: np.ndarray,
    inputs: np.ndarray,
    weights: np.ndarray,
    readouts: np.ndarray,
    fields: np.ndarray,
    states: np.ndarray,
    fits: np.ndarray,
    allowances: np.ndarray,
    start: int,
    stop: int,
) -> int:
    """Make some proposals. `fits` are the residuals, or for the sign the outputs, in units of the noise.

    Few are accepted, so the first pass only reads. It sums changes, as total energies would cancel.
    """
    accepted, samples, gain = 0, len(fits), -2 / math.sqrt(len(inputs))
    for place in range(start, stop):
        j, i = divmod(place, len(weights))
        v, step = readouts[i], inputs.dtype.type(gain * weights[i, j])
        rise = inputs.dtype.type(0)
        for m in range(samples):
            change = v * (value_and_slope(unit, fields[i, m], step * inputs[j, m])[0] - states[i, m])
            if probit is None:
                rise += change * (change + _TWO * fits[m])
            else:
                margin = labels[m] * fits[m]
                after = value_and_slope(probit, margin, labels[m] * change)[0]
                rise += _TWO * (after - value_and_slope(probit, margin, _ZERO)[0])
        if rise < 2 * allowances[i, j]:
            accepted += 1
            weights[i, j] = -weights[i, j]
            for m in range(samples):
                fields[i, m] += step * inputs[j, m]
            for m in range(samples):
                state = value_and_slope(unit, fields[i, m], _ZERO)[0]
                fits[m] += v * (state - states[i, m])
                states[i, m] = state
    return accepted
