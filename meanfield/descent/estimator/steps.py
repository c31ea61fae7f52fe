"""The compiled steps of softmax regression by decoupled descent. Arrays of fields have the class first."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import vector_exp
from ...numerics.jit import inlined, kernel, summing_kernel

_FEW_UNITS = 4  # up to here, BLAS takes longer to pack a product than to do it
_FACTORS_PER_LOG = 64  # of at most 1000 classes each, so the product stays in range


class State(NamedTuple):
    """What a step reads and updates, apart from the weights."""

    labels: np.ndarray
    targets: np.ndarray
    """One-hot."""
    eigenvalues: np.ndarray
    node_weights: np.ndarray
    rate: float
    ridge: float
    bias: np.ndarray
    memory: np.ndarray
    """U, indexed [node, class, row], in the precision of the inputs."""
    pulls: np.ndarray
    """Room for A U of one node."""
    offsets: np.ndarray
    """H − XW: the bias and the correction."""
    fields: np.ndarray
    """XW when a step begins."""
    pushes: np.ndarray
    """−rate G/n when it ends."""


class Best(NamedTuple):
    """A copy of the step of least loss after step 0."""

    loss_and_step: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    fields: np.ndarray


@summing_kernel
def take_steps(
    columns: np.ndarray, weights: np.ndarray, state: State, best: Best, first: int, curves: np.ndarray
) -> None:
    """Take a step for each row of `curves`, and write its loss and error there. `columns` is Xᵀ."""
    change, keep = np.empty(weights.shape), 1 - state.rate * state.ridge
    for turn in range(len(curves)):
        _product(weights, columns, state.fields)
        curves[turn, 0], curves[turn, 1] = take_step(weights, state, best, first + turn)
        _dots(state.pushes, columns, change)
        for k in range(len(weights)):
            for j in range(weights.shape[1]):
                weights[k, j] = keep * weights[k, j] + change[k, j]


@summing_kernel
def take_step(weights: np.ndarray, state: State, best: Best, step: int) -> tuple[float, float]:
    """Return the loss and error on H, and do all of a step but its two products with X."""
    fields, offsets, pushes, memory, bias = state.fields, state.offsets, state.pushes, state.memory, state.bias
    (units, samples), targets = fields.shape, state.targets
    for k in range(units):
        for i in range(samples):
            fields[k, i] += offsets[k, i]
    loss, error = softmax(fields, state.labels, pushes)
    if step and loss < best.loss_and_step[0]:
        best.loss_and_step[0], best.loss_and_step[1] = loss, step
        for k in range(units):
            best.bias[k] = bias[k]
            for j in range(weights.shape[1]):
                best.weights[k, j] = weights[k, j]
            for i in range(samples):
                best.fields[k, i] = fields[k, i]
    curvature, pulls, share = mean_curvature(pushes).astype(memory.dtype), state.pulls, state.rate / samples
    for k in range(units):
        total = 0.0
        for i in range(samples):
            pushes[k, i] = share * (targets[k, i] - pushes[k, i])
            total += pushes[k, i]
        bias[k] = level = bias[k] + total
        for i in range(samples):
            offsets[k, i] = level
    keep = 1 - state.rate * state.ridge
    for j in range(len(memory)):
        damping, weight = state.rate * state.eigenvalues[j], state.node_weights[j]
        _product(curvature, memory[j], pulls)
        for k in range(units):
            for i in range(samples):
                memory[j, k, i] = u = keep * memory[j, k, i] - damping * pulls[k, i] - samples * pushes[k, i]
                offsets[k, i] += weight * u
    return loss, error


@summing_kernel
def softmax(fields: np.ndarray, labels: np.ndarray, probabilities: np.ndarray) -> tuple[float, float]:
    """Fill in the probabilities, and return the mean cross-entropy and the share misclassified."""
    units, samples = fields.shape
    hidden = int(units == 1)  # of two classes, the first has the field 0
    work = np.zeros((3, samples))
    for k in range(units):
        for i in range(samples):
            is_top = fields[k, i] > work[0, i] or k + hidden == 0
            work[0, i], work[1, i] = fields[k, i] if is_top else work[0, i], k + hidden if is_top else work[1, i]
    for k in range(units):
        for i in range(samples):
            probabilities[k, i] = -abs(fields[k, i]) if hidden else fields[k, i] - work[0, i]
    _exponentiate(probabilities.reshape(-1))
    for k in range(units):
        for i in range(samples):
            work[2, i] += probabilities[k, i] + hidden
    loss, wrong = 0.0, 0
    for first in range(0, samples, _FACTORS_PER_LOG):
        product = 1.0
        for i in range(first, min(first + _FACTORS_PER_LOG, samples)):
            row, label = np.uintp(i), labels[np.uintp(i)]
            own = fields[0, row] * label if hidden else fields[np.uintp(label), row]
            product, loss, wrong = product * work[2, row], loss + (work[0, row] - own), wrong + (work[1, row] != label)
        loss += math.log(product)
    for i in range(samples):
        work[2, i] = 1 / work[2, i]
    for k in range(units):
        for i in range(samples):
            probabilities[k, i] = work[2, i] * (1.0 if hidden and fields[k, i] > 0 else probabilities[k, i])
    return loss / samples, wrong / samples


@summing_kernel
def mean_curvature(probabilities: np.ndarray) -> np.ndarray:
    """Return A, the mean over rows of diag(p) − p pᵀ."""
    units, samples = probabilities.shape
    curvature = np.empty((units, units))
    _dots(probabilities, probabilities, curvature)
    for k in range(units):
        total = 0.0
        for i in range(samples):
            total += probabilities[k, i]
        for other in range(units):
            curvature[k, other] = (total * (k == other) - curvature[k, other]) / samples
    return curvature


@kernel
def _exponentiate(values: np.ndarray) -> None:
    """Replace x ≤ 0 by exp(x). It stops falling at 1e-100, as products of subnormal numbers are slow."""
    for i in range(len(values)):
        values[i] = vector_exp(-230.0 if values[i] < -230 else values[i])


@summing_kernel
def _product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Write a @ b, where b has long rows."""
    if len(a) > _FEW_UNITS:
        np.dot(a, b, out)
        return
    for k in range(len(a)):
        for first in range(0, len(b), 4):
            p, q, r, s = _four(first, len(b))
            w, x, y, z = a[k, p], a[k, q] * (q > p), a[k, r] * (r > q), a[k, s] * (s > r)
            for i in range(b.shape[1]):
                out[k, i] = (out[k, i] if first else 0.0) + w * b[p, i] + x * b[q, i] + y * b[r, i] + z * b[s, i]


@summing_kernel
def _dots(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Write a @ b.T, where both have long rows."""
    if len(a) > _FEW_UNITS:
        np.dot(a, b.T, out)
        return
    for k in range(len(a)):
        for first in range(0, len(b), 4):
            p, q, r, s = _four(first, len(b))
            w = x = y = z = 0.0
            for i in range(b.shape[1]):
                w, x = w + a[k, i] * b[p, i], x + a[k, i] * b[q, i]
                y, z = y + a[k, i] * b[r, i], z + a[k, i] * b[s, i]
            out[k, p], out[k, q], out[k, r], out[k, s] = w, x, y, z


@inlined
def _four(first: int, count: int) -> tuple[int, int, int, int]:
    """Return four indices in a row, repeating the last one that exists."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
