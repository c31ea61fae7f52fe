"""A model and its optimizer in natural units, and whether the two are stable together."""

import math
from typing import NamedTuple

import numpy as np

from ....errors import DivergenceError
from ....models.optimizer import GradientDescent
from ...model import Regression
from ..edges import df_above_edge, upper_edge
from ..kappa import DF
from ..nodes import real_nodes
from ..problem import SHORTEST_TIME, Problem, clock_of, natural_problem, with_table_clear_of


class Training(NamedTuple):
    """What both solvers need."""

    model: Regression
    problem: Problem
    rates: np.ndarray
    momentum: float
    batch_noise: float
    """1/B − 1/P: the variance that a batch adds to the gradient, per unit of train error and curvature."""
    top: float
    """The largest curvature, ridge included."""
    rate_limit: float
    """The largest stable constant rate of full batches, in the model's units."""

    @property
    def duration(self) -> float:
        """The time at which a flow would have gone as far."""
        return max(float(self.rates.sum()), SHORTEST_TIME) / (1 - self.momentum)

    @property
    def overshoot(self) -> float:
        """The most by which a stable constant rate magnifies a mode."""
        return (1 + self.momentum) / (1 - self.momentum)


def natural_training(model: Regression, optimizer: GradientDescent) -> Training:
    """Convert to natural units. Raises if a constant rate is unstable, or the last rate is for its batch."""
    clock, momentum = clock_of(model), optimizer.momentum
    batch = optimizer.batch_size(model.samples)
    # No stable run lasts longer, and an unstable one is refused below.
    duration = min(float(optimizer.rates.sum()), 1e3 * optimizer.steps / clock) / (1 - momentum)
    problem, _ = natural_problem(model, np.array([duration]))
    at_top = with_table_clear_of(problem, model.spectrum, np.array([1 + 0j]))
    top = upper_edge(at_top) + problem.ridge
    limit = 2 * (1 + momentum) / top / clock
    last = float(optimizer.rates[-1])
    if last >= limit and (optimizer.rates == last).all():
        with_batches = "; small batches need less" if batch < model.samples else ""
        raise DivergenceError(f"rate {last:g} is unstable: the largest stable rate is {limit:.9g}{with_batches}")
    rates = np.minimum(optimizer.rates, 1e30 * limit) * clock
    training = Training(model, problem, rates, momentum, 1 / batch - 1 / model.samples, top, limit)
    if training.batch_noise > 0 and 0 < last < limit:
        _check_batch(training, at_top, last)
    return training


def _check_batch(training: Training, at_top: Problem, rate: float) -> None:
    problem, momentum = training.problem, training.momentum
    at_rest = 0.0
    if problem.ridge > 0:
        df = real_nodes(problem, np.array([problem.samples]), np.array([problem.ridge]))[0, DF].real
        at_rest = problem.ridge * df

    def feedback(rate: float) -> float:
        """Return the sum of the mini-batch kernel over all lags, per unit of batch noise."""
        natural = max(rate * clock_of(training.model), SHORTEST_TIME)
        rho = problem.ridge - 2 * (1 + momentum) / natural
        return natural / (2 * (1 - momentum)) * (rho * df_above_edge(at_top, rho) - at_rest)

    total = feedback(rate)
    if training.batch_noise * total < 1:
        return
    low, high = math.log(rate) - 200, math.log(rate)
    for _ in range(45):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if training.batch_noise * feedback(math.exp(middle)) < 1 else (low, middle)
    raise DivergenceError(
        f"batch is too small for rate {rate:g}: its noise feeds back {training.batch_noise * total:.4g} times "
        f"itself, and grows without bound. Use a batch above {1 / (1 / total + 1 / problem.samples):.6g} samples; "
        f"with this batch the largest stable rate is {math.exp(low):.9g}"
    )
