"""The order parameters of the effective dynamics, as functions of two times."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ...models.optimizer import GradientDescent
from ...numerics import laplace
from ...numerics.interruptible import patiently
from ...numerics.laplace import NODES, SETTLED
from ...numerics.slices import blocks
from ...validation import check_size, check_type
from ..model import MOST_MATRIX_TIMES, MOST_STORED_VALUES, Regression, times_of
from ..results import OrderParameters
from .edges import spectral_gap
from .flow import Solved, batches, moving, solve_contours, thermal_transforms
from .kappa import FREE_ROWS, KAPPA
from .pairs import BIAS, TRAIN, VARIANCE, fill_pair_errors
from .problem import LONGEST_TIME, SHORTEST_TIME, Problem, natural_problem

_MODES_AT_ONCE = 8192


def order_parameters(model: Regression, times: ArrayLike | GradientDescent) -> OrderParameters:
    """Return the correlation, response, memory and noise of the effective dynamics, and the mean of each mode.

    With v = teacher − weights, every mode obeys ::

        (∂_t + ridge) v + P η (K ∗ v) = ridge · teacher + ξ,        K = δ + memory = (1 − response)⁻¹
        ⟨ξ ξ⟩ = 2 temperature δ + P η noise,        noise = K ∗ (correlation + σ²) ∗ Kᵀ

    With ``reduction="mean"``, P η becomes η in the first line and η/P in the second.

    Parameters
    ----------
    model : Regression
    times : float, array_like or GradientDescent
        inf is allowed if the dynamics comes to rest at an exponential rate, as it does with any ridge. An optimizer
        must have a constant rate; the kernels are then matrices over its steps, with K = 1 + memory.

    Returns
    -------
    OrderParameters

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100), 100, 1e-3, temperature=0.1)
    >>> mf.dmft.order_parameters(model, [0.01, 1]).correlation.diagonal().round(6)
    array([1.252536, 0.249671])
    """
    check_type("model", model, Regression)
    optimizer = times if isinstance(times, GradientDescent) else None
    times = times_of(times, MOST_MATRIX_TIMES)
    check_size("the number of times × modes", times.size * len(model.spectrum.eigenvalues), MOST_STORED_VALUES)
    if optimizer:
        from .steps.two_steps import step_order_parameters

        return OrderParameters(model=model, times=times, optimizer=optimizer, **step_order_parameters(model, optimizer))
    distinct, place = np.unique(times, return_inverse=True)
    problem, natural = natural_problem(model, distinct)
    gap = spectral_gap(problem)
    if natural[-1] == math.inf:
        natural[-1] = 2 * natural[:-1].max(initial=0.0) + _time_to_rest(problem, gap)
    # No digit changes before this time, and it needs no special case.
    natural = np.maximum(natural, SHORTEST_TIME)

    solved = solve_contours(problem, natural, gap)
    weights = laplace.step_weights(solved.contours)
    correlation, noise = _correlations(problem, solved, weights)
    lags = natural[:, None] - natural
    by_lag = _kernels(problem, np.abs(lags))
    if problem.temperature > 0:
        thermal = problem.temperature * (_kernels(problem, natural[:, None] + natural) - by_lag)
        correlation, noise = correlation + thermal[0], noise + thermal[1]
    response, memory = np.where(distinct[:, None] >= distinct, -problem.unit * by_lag[2:], 0.0)
    if model.reduction == "mean":
        memory /= model.samples
    for matrix in (correlation, noise):
        matrix *= problem.error_unit
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), 0.0))

    place = place.reshape(times.shape)
    matrices = {"correlation": correlation, "response": response, "memory": memory, "noise": noise}
    return OrderParameters(
        model=model,
        times=times[()],
        mode_means=_mode_means(model, problem, solved, weights)[place],
        **{name: matrix[place][..., place][()] for name, matrix in matrices.items()},
    )


def _time_to_rest(problem: Problem, gap: float) -> float:
    # Directions that no sample constrains forget their thermal noise at the rate of the ridge alone.
    # So do those that the other rows would add, when all rows are trained on and each has its own mode.
    unconstrained = problem.samples <= min(problem.modes, problem.width)
    slow = unconstrained and (problem.ridge > 0 or problem.temperature > 0)
    rate = problem.ridge if slow else gap
    if rate * LONGEST_TIME < SETTLED:
        raise ValueError(
            "times must be finite for this model, whose order parameters do not settle at an exponential rate; "
            "add a ridge, or use solve for the errors at t = inf"
        )
    return SETTLED / rate


def _correlations(problem: Problem, solved: Solved, weights: np.ndarray) -> np.ndarray:
    """Return the correlation and the noise at zero temperature."""
    matrices = np.empty((2, len(weights), len(weights)))
    transforms = np.empty((3, 2, NODES + 1, NODES + 1), dtype=complex)
    spans = solved.spans()
    for early, rows in enumerate(spans):
        for late, columns in enumerate(spans[early:], early):
            fill_pair_errors(problem, solved.nodes[early], solved.nodes[late], False, transforms)
            for matrix, transform in zip(
                matrices, (transforms[BIAS] + transforms[VARIANCE], transforms[TRAIN]), strict=True
            ):
                matrix[rows, columns] = laplace.invert_on_grid(weights[rows], weights[columns], *transform)
    return np.triu(matrices) + np.triu(matrices, 1).swapaxes(1, 2)


def _kernels(problem: Problem, lags: np.ndarray) -> np.ndarray:
    """Return the step responses, then the impulse responses, of the two thermal transforms."""
    sort = partial(np.unique, np.where(lags < SHORTEST_TIME, 0.0, lags), return_inverse=True)
    distinct, place = patiently(5000 * lags.size, sort)
    values = np.zeros((4, len(distinct)))
    values[2:] = problem.trace
    for batch in batches(moving(distinct)):
        solved = solve_contours(problem, distinct[batch])
        weights = laplace.step_weights(solved.contours)
        steps = np.stack(thermal_transforms(solved.nodes), axis=1)
        transforms = np.concatenate([steps, steps * laplace.node_positions(solved.contours)[:, None]], axis=1)
        for transform, span in zip(transforms, solved.spans(), strict=True):
            values[:, batch][:, span] = (transform @ weights[span].T).real
    return np.array([row.take(place.reshape(lags.shape)) for row in values])  # row by row, for Ctrl-C


def _mode_means(model: Regression, problem: Problem, solved: Solved, weights: np.ndarray) -> np.ndarray:
    eigenvalues = model.spectrum.eigenvalues
    means = np.empty((len(weights), len(eigenvalues)))
    for nodes, span in zip(solved.nodes, solved.spans(), strict=True):
        kappa, scaled = nodes[:, KAPPA, None], weights[span] * nodes[:, KAPPA] / nodes[:, FREE_ROWS]
        for block in blocks(len(eigenvalues), _MODES_AT_ONCE):
            means[span, block] = (scaled @ (1 / (eigenvalues[block] / problem.unit + kappa))).real
    means *= np.sqrt(model.spectrum.power) / np.sqrt(eigenvalues)
    return means
