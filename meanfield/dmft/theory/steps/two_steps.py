"""The order parameters on the grid of steps."""

from typing import Any

import numpy as np

from ....models.optimizer import GradientDescent
from ....numerics.convolution import crossed_sums_by_lag
from ....numerics.slices import blocks
from ...model import Regression
from .constant import ConstantRate
from .training import natural_training
from .transforms import CACHED_ENTRIES


def step_order_parameters(model: Regression, optimizer: GradientDescent) -> dict[str, Any]:
    """Return the fields of `OrderParameters`."""
    if (optimizer.rates != optimizer.rates[0]).any():
        raise ValueError("order_parameters needs a constant rate; solve gives the errors of a schedule")
    solver = ConstantRate(natural_training(model, optimizer))
    problem, spectrum, steps = solver.training.problem, model.spectrum, np.arange(optimizer.steps + 1, dtype=np.int32)
    lags, earlier = steps[:, None] - steps, np.minimum(steps[:, None], steps)
    correlation, noise = problem.error_unit * solver.correlations(crossed_sums_by_lag).sum(axis=0)
    for matrix in (correlation, noise):
        matrix[:, 0] = np.maximum(matrix[:, 0], 0.0)
    response, memory = -solver.series(solver.transforms.response)[:, 1:]
    response[0] = memory[0] = 0.0  # a force acts from the next step on

    means = np.empty((len(steps), len(spectrum.eigenvalues)))
    for part in blocks(means.shape[1], CACHED_ENTRIES / len(solver.z)):
        means[:, part] = solver.mode_means(spectrum.eigenvalues[part] / problem.unit).T
    means *= np.sqrt(spectrum.power) / np.sqrt(spectrum.eigenvalues)
    return {
        "correlation": correlation[earlier, np.abs(lags)],
        "noise": noise[earlier, np.abs(lags)],
        "response": response[np.maximum(lags, 0)] / (model.samples if model.reduction == "sum" else 1.0),
        "memory": memory[np.maximum(lags, 0)] / model.samples,
        "mode_means": means,
    }
