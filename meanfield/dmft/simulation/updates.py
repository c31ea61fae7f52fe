"""Compiled steps of gradient descent in the basis of singular directions. Each records its state before a step."""

import math

import numpy as np

from ...numerics.jit import summing_kernel
from ...numerics.vectors import dot

WEIGHT, VELOCITY, SQUARE, MIXED, SPEED = range(5)


@summing_kernel
def step_averages(
    curvatures: np.ndarray, rates: np.ndarray, momentum: float, heat: float, state: np.ndarray, out: np.ndarray
) -> None:
    """Follow each direction's response to a unit force, and the second moments of its thermal noise."""
    for t in range(len(rates)):
        rate = rates[t]
        for i in range(len(curvatures)):
            out[0, t, i], out[1, t, i], curvature = state[WEIGHT, i], state[SQUARE, i], curvatures[i]
            state[VELOCITY, i] = momentum * state[VELOCITY, i] + 1 - curvature * state[WEIGHT, i]
            state[WEIGHT, i] += rate * state[VELOCITY, i]
            mixed = momentum * state[MIXED, i] - curvature * state[SQUARE, i]
            state[SPEED, i] = momentum**2 * state[SPEED, i] - curvature * (mixed + momentum * state[MIXED, i])
            state[MIXED, i] = mixed + rate * state[SPEED, i]
            state[SQUARE, i] += rate * (mixed + state[MIXED, i] + heat)


@summing_kernel
def _add(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * vector[i]


@summing_kernel
def _add_batch_of_rows(
    rows: np.ndarray, labels: np.ndarray, share: float, rng: np.random.Generator, state: np.ndarray
) -> None:
    """Add the force of a batch that each row enters with probability `share`, skipping ahead between members."""
    mean_gap, place = -1 / math.log1p(-share), -1.0
    while True:
        place += 1 + np.floor(mean_gap * rng.standard_exponential())
        if place >= len(rows):
            return
        row, label = rows[int(place)], labels[int(place)]
        for column in range(state.shape[1]):
            residual = label[column % len(label)] - dot(row, state[WEIGHT, column])
            _add(state[VELOCITY, column], residual / share, row)


@summing_kernel
def _add_fresh_batch(
    singular: np.ndarray, residuals: np.ndarray, batch: float, rng: np.random.Generator, state: np.ndarray
) -> None:
    """Add the force of `batch` fresh Gaussian samples, at a cost that does not depend on their number.

    Their Wishart matrix acts on the residuals only. By Bartlett's decomposition, one vector per residual then has
    the same effect in distribution. A residual's last entry is the size of what no weight can fit.
    """
    axes, sample = residuals.copy(), np.empty(residuals.shape[1])
    for k in range(int(min(len(residuals), batch))):
        for earlier in range(k):
            _add(axes[k], -dot(axes[k], axes[earlier]), axes[earlier])
        norm = math.sqrt(dot(axes[k], axes[k]))
        if norm <= 1e-12 * math.sqrt(dot(residuals[k], residuals[k])):
            axes[k].fill(0.0)
            continue
        for i in range(len(sample)):
            axes[k, i] /= norm
            sample[i] = rng.standard_normal()
        for earlier in range(k + 1):
            _add(sample, -dot(sample, axes[earlier]), axes[earlier])
        _add(sample, math.sqrt(2 * rng.standard_gamma(0.5 * (batch - k))), axes[k])
        for column in range(k, len(residuals)):
            factor = dot(sample, residuals[column]) / batch
            for i in range(len(singular)):
                state[VELOCITY, column, i] += factor * singular[i] * sample[i]


@summing_kernel
def step_samples(
    rows: np.ndarray,
    labels: np.ndarray,
    singular: np.ndarray,
    loads: np.ndarray,
    numbers: tuple[float, float, float, float, float],
    rates: np.ndarray,
    rng: np.random.Generator,
    state: np.ndarray,
    path: np.ndarray,
) -> None:
    """Train with drawn batches and noise, filling ``path[step, column, direction]``.

    Columns come in sets of one per output. The last set feels the temperature, and a first one trains without it on
    the same batches. `batch` is a share of the rows, a count of fresh samples if there are no rows, or 0 for all.
    """
    momentum, ridge, heat, batch, unfit = numbers
    columns, outputs = state.shape[1], len(loads)
    residuals = np.full((columns, len(singular) + 1), math.sqrt(unfit))
    for t in range(len(rates)):
        for column in range(columns):
            weight, velocity, load = state[WEIGHT, column], state[VELOCITY, column], loads[column % outputs]
            for i in range(len(singular)):
                path[t, column, i], residuals[column, i] = weight[i], load[i] - singular[i] * weight[i]
                velocity[i] = momentum * velocity[i] - ridge * weight[i]
                if batch == 0:
                    velocity[i] += singular[i] * residuals[column, i]
        if batch > 0 and len(rows):
            _add_batch_of_rows(rows, labels, batch, rng, state)
        elif batch > 0:
            _add_fresh_batch(singular, residuals, batch, rng, state)
        for column in range(columns):
            _add(state[WEIGHT, column], rates[t], state[VELOCITY, column])
            if heat > 0 and column >= columns - outputs:
                size = math.sqrt(heat * rates[t])
                for i in range(len(singular)):
                    state[WEIGHT, column, i] += size * rng.standard_normal()
