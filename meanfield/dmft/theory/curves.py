"""The theory's errors against time and against sample count."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...models.optimizer import GradientDescent
from ...validation import check_axis, check_flag, check_type
from ..model import MOST_TIMES, Regression, times_of
from ..results import LearningCurve, TrainingCurve
from .equilibrium import equilibrium_terms
from .finite_size import check_supported, corrected, equilibrium_correction, flow_correction
from .flow import flow_terms
from .problem import natural_problem, natural_rates
from .terms import add_up, without_rounding_below_zero


def solve(model: Regression, times: ArrayLike | GradientDescent, finite_size: bool = False) -> TrainingCurve:
    """Return the mean test and train error of gradient flow, Langevin training or discrete steps, for large P.

    At each Laplace node z, with df = Σ η/(η + κ), one number κ solves ``z + ridge = κ (P − df)``. The test
    error is then the inverse transform, at equal times, of ::

        C(z, z') = (B + σ² γ) / (z z' (1 − γ))
        B = κκ' Σ power/((η+κ)(η+κ')),        γ = Σ η²/((η+κ)(η+κ')) / P

    For an optimizer, the polynomial that it applies to a mode of curvature −z takes the place of exp(z t).

    Parameters
    ----------
    model : Regression
    times : float, array_like or GradientDescent
        In any order; 0 and inf are allowed. For an optimizer, the result's times are 0, 1, …, steps.
    finite_size : bool
        Add the term of order 1/P. Needs continuous time, and infinite `width` and `rows`.

    Returns
    -------
    TrainingCurve
        An error that diverges is inf.

    Raises
    ------
    DivergenceError
        If the optimizer diverges. The message gives the largest stable rate.

    Warns
    -----
    FiniteSizeWarning
        Where the 1/P term changes the test or train error by more than 20%.

    Examples
    --------
    >>> import meanfield as mf
    >>> spectrum = mf.Spectrum.power_law(1.5, modes=100)
    >>> model = mf.dmft.Regression(spectrum, samples=100, ridge=1e-3, temperature=0.1)
    >>> mf.dmft.solve(model, [0.01, 1, float("inf")]).test_error.round(6)
    array([1.252536, 0.249671, 1.557557])
    >>> mf.dmft.solve(model, mf.GradientDescent(0.002, 100, momentum=0.5, batch=20)).test_error.shape
    (101,)
    """
    if isinstance(times, GradientDescent):
        return _solve_steps(model, times, finite_size)
    times = check_axis("times", times, most=MOST_TIMES)
    _check_options(model, finite_size)
    distinct, place = np.unique(times, return_inverse=True)
    problem, natural = natural_problem(model, distinct)
    terms = flow_terms(problem, natural)
    if finite_size and model.samples < math.inf:
        terms = corrected(terms, flow_correction(problem, natural), "times", distinct)
    fields = add_up(problem.error_unit * without_rounding_below_zero(terms)[:, place.reshape(times.shape)])
    return TrainingCurve(model=model, times=times[()], finite_size=finite_size, **fields)


def learning_curve(model: Regression, samples: ArrayLike, finite_size: bool = False) -> LearningCurve:
    """Return the errors at t = inf against sample count: ridge regression, or Bayesian inference.

    ::

        ridge = κ (P − df),        test_error = (B + σ² γ)/(1 − γ) + temperature · κ df / ridge

    with the sums of `solve` at κ' = κ.

    Parameters
    ----------
    model : Regression
        Its own sample count is not used.
    samples : float or array_like
    finite_size : bool
        As in `solve`.

    Returns
    -------
    LearningCurve

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.dmft.Regression(mf.Spectrum([1.0] * 10, [0.1] * 10), samples=1, noise_variance=0.5)
    >>> mf.dmft.learning_curve(model, [5, 10, 20]).test_error.round(10)
    array([1. , inf, 0.5])
    """
    samples = check_axis("samples", samples, most=MOST_TIMES, positive=True)
    _check_options(model, finite_size)
    counts = samples.ravel()
    # The model checks the two extremes, and with them every count.
    replace(model, samples=counts.min())
    replace(model, samples=counts.max())
    problem, _ = natural_problem(model, np.array([math.inf]), counts)
    ridges, temperatures = natural_rates(model, problem.unit, counts)
    temperatures /= problem.error_unit
    terms = equilibrium_terms(problem, counts, ridges, temperatures)
    if finite_size:
        correction = np.zeros_like(terms)
        for i in np.flatnonzero(counts < math.inf):
            one = problem._replace(samples=counts[i], ridge=ridges[i], temperature=temperatures[i])
            correction[:, i] = equilibrium_correction(one)
        terms = corrected(terms, correction, "samples", counts)
    fields = add_up(problem.error_unit * without_rounding_below_zero(terms).reshape(-1, *samples.shape))
    return LearningCurve(model=model, samples=samples[()], finite_size=finite_size, **fields)


def step_errors(model: Regression, optimizer: GradientDescent) -> tuple[np.ndarray, np.ndarray]:
    """Return the test error after each step and its uncertainty, without the cost of the bias."""
    fields = _step_fields(model, optimizer, with_bias=False)
    return fields["test_error"], fields["numerical_error"]


def _step_fields(model: Regression, optimizer: GradientDescent, with_bias: bool) -> dict[str, Any]:
    # Imported here, as SciPy's FFT would slow the first call of a flow.
    from .steps.constant import ConstantRate
    from .steps.schedule import scheduled_terms
    from .steps.training import natural_training

    training = natural_training(model, optimizer)
    constant = np.ndim(optimizer.rate) == 0
    terms = ConstantRate(training).terms(with_bias) if constant else scheduled_terms(training, with_bias)
    return add_up(training.problem.error_unit * without_rounding_below_zero(terms))


def _solve_steps(model: Regression, optimizer: GradientDescent, finite_size: bool) -> TrainingCurve:
    check_type("model", model, Regression)
    if check_flag("finite_size", finite_size):
        raise ValueError("finite_size needs continuous time: there is no theory of the 1/P term for an optimizer")
    fields = _step_fields(model, optimizer, with_bias=True)
    times = times_of(optimizer, MOST_TIMES)
    return TrainingCurve(model=model, optimizer=optimizer, times=times, finite_size=False, **fields)


def _check_options(model: Regression, finite_size: bool) -> None:
    check_type("model", model, Regression)
    if check_flag("finite_size", finite_size):
        check_supported(model)
