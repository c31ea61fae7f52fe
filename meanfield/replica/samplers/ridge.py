"""Ridge regression on random features, and on the kernel that is their limit. Both use conjugate gradients."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ...errors import ConvergenceError
from ...numerics.slices import blocks
from .instance import Instance, mean_square
from .kernel import Kernel
from .plan import STORED_BYTES, Plan
from .units import apply

_HELD_OUT_SHARE = 0.2
_LEAST_RIDGE = 1e-8


def kernel_regression(instance: Instance, plan: Plan, rng: np.random.Generator) -> dict[str, Any]:
    """Return the errors of kernel ridge regression. The default penalty is the noise variance."""
    (targets, noise), device, kernel = _targets(instance), instance.device, Kernel(instance)
    ridge, samples = _given_ridge(plan) or max(noise, _LEAST_RIDGE), instance.samples
    length = 8192 if device.is_gpu else 1024
    train, test = blocks(samples, length), blocks(samples + len(instance.test_outputs), length, samples)
    tile, remainder = _stored(lambda i, j: kernel.tile(train[i], train[j])), kernel.remainder[:samples]

    def multiply(vector: np.ndarray) -> np.ndarray:
        product, vector = remainder * vector, device.put(vector)
        for i, rows in enumerate(train):
            for j, columns in enumerate(train[: i + 1]):
                product[rows] += device.get((block := tile(i, j)) @ vector[columns])
                if j < i:
                    product[columns] += device.get(vector[rows] @ block)
        return product

    solution, passes = _solve(multiply, ridge, targets, None, 1e-5, plan.steps)
    weights = device.put(solution)
    predictions = [sum(device.get(kernel.tile(rows, part) @ weights[part]) for part in train) for rows in test]
    errors = instance.errors(targets - ridge * solution, np.concatenate(predictions))
    return errors | {"ridge": ridge, "passes": passes}


def feature_regression(instance: Instance, plan: Plan, rng: np.random.Generator) -> dict[str, Any]:
    """Return the errors of ridge regression on σ(Fx/√d)/√p. The default penalty is chosen on held-out samples."""
    (targets, noise), device, dim = _targets(instance), instance.device, instance.design.sizes[0]
    count, samples, (unit,) = plan.options["features"], instance.samples, instance.network.units
    directions = device.put(rng.standard_normal((count, dim), np.float32) / math.sqrt(dim))
    inputs, length = device.xp.concat([*instance.inputs, *instance.test_inputs], axis=1), max(2**22 // count, 16)
    cut = samples - int(_HELD_OUT_SHARE * samples)
    fitted, held_out = blocks(cut, length), blocks(samples, length, cut)

    def compute(start: int, stop: int) -> Any:
        return apply(device.xp, unit, directions @ inputs[:, start:stop])[0]

    features, passes = _stored(compute), 0

    def predict(weights: np.ndarray, parts: Iterable[slice], source: Callable[..., Any] = features) -> np.ndarray:
        on_device = device.put(weights)
        return np.concatenate([device.get(on_device @ source(part.start, part.stop)) for part in parts])

    def fit(parts: list[slice], ridge: float, start: np.ndarray | None, tolerance: float) -> np.ndarray:
        nonlocal passes

        def multiply(vector: np.ndarray) -> np.ndarray:
            on_device, tiles = device.put(vector), (features(part.start, part.stop) for part in parts)
            return sum((device.get(tile @ (on_device @ tile)) for tile in tiles), np.zeros(count)) / count

        right = sum(device.get(features(part.start, part.stop) @ device.put(targets[part])) for part in parts)
        weights, used = _solve(multiply, ridge, np.asarray(right) / count, start, tolerance, plan.steps)
        passes += used
        return weights

    ridge, weights = _given_ridge(plan), None
    if ridge is None:
        ridge, least_error = 2 * (1 + noise), math.inf
        trial = ridge
        # Each penalty starts from the solution of the one before, until three in a row have not helped.
        while held_out and trial > max(ridge / 10, noise / 2, 1e-5):
            weights = fit(fitted, trial, weights, 1e-4)
            if (error := mean_square(predict(weights, held_out) - targets[cut:])) < least_error:
                ridge, least_error = trial, error
            trial /= 2
    weights = fit(fitted + held_out, ridge, weights, 1e-5)
    outputs = predict(weights, fitted + held_out), predict(weights, blocks(inputs.shape[1], length, samples), compute)
    return instance.errors(*outputs) | {"ridge": ridge, "passes": passes}


def _given_ridge(plan: Plan) -> float | None:
    return plan.options["ridge"] / plan.design.error_unit if "ridge" in plan.options else None


def _targets(instance: Instance) -> tuple[np.ndarray, float]:
    """Return labels that are the output plus uncorrelated noise, and the variance of that noise."""
    if not instance.design.probit:
        return instance.labels, instance.design.noise
    power = math.pi / 2 * (1 + instance.design.noise)
    return math.sqrt(power) * instance.labels, power - 1


def _stored(compute: Callable[[int, int], Any]) -> Callable[[int, int], Any]:
    """Keep the first blocks that are computed, up to a fixed budget, and compute the others anew each time."""
    kept: dict[tuple[int, int], Any] = {}
    room = STORED_BYTES

    def get(first: int, second: int) -> Any:
        nonlocal room
        if (first, second) in kept:
            return kept[first, second]
        if (block := compute(first, second)).nbytes <= room:
            kept[first, second], room = block, room - block.nbytes
        return block

    return get


def _solve(
    multiply: Callable[[np.ndarray], np.ndarray],
    ridge: float,
    right: np.ndarray,
    start: np.ndarray | None,
    tolerance: float,
    most_passes: int,
) -> tuple[np.ndarray, int]:
    passes: list[None] = []
    operator = LinearOperator((len(right),) * 2, lambda vector: multiply(vector) + ridge * vector, dtype=float)
    solution, failed = cg(
        operator, right, start, rtol=tolerance, maxiter=most_passes, callback=lambda _: passes.append(None)
    )
    if failed:
        raise ConvergenceError(f"conjugate gradients did not converge in {most_passes} passes; raise steps or ridge")
    return solution, len(passes)
