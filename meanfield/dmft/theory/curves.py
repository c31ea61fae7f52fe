"""The theory's errors against time and against sample count."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...validation import check_axis, check_flag, check_type
from ..model import MOST_TIMES, Regression
from ..results import LearningCurve, TrainingCurve
from .equilibrium import equilibrium_terms
from .finite_size import check_supported, corrected, equilibrium_correction, flow_correction
from .flow import flow_terms
from .problem import natural_problem, natural_rates
from .terms import add_up, without_rounding_below_zero


def solve(model: Regression, times: ArrayLike, finite_size: bool = False) -> TrainingCurve:
    """Return the mean test and train error of gradient flow or Langevin training, for large P.

    At each Laplace node z, with df = Σ η/(η + κ), one number κ solves ``z + ridge = κ (P − df)``. The test
    error is then the inverse transform, at equal times, of ::

        C(z, z') = (B + σ² γ) / (z z' (1 − γ))
        B = κκ' Σ power/((η+κ)(η+κ')),        γ = Σ η²/((η+κ)(η+κ')) / P

    Parameters
    ----------
    model : Regression
    times : float or array_like
        In any order; 0 and inf are allowed.
    finite_size : bool
        Add the term of order 1/P. Needs infinite `width` and `rows`.

    Returns
    -------
    TrainingCurve
        An error that diverges is inf.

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
    """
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


def _check_options(model: Regression, finite_size: bool) -> None:
    check_type("model", model, Regression)
    if check_flag("finite_size", finite_size):
        check_supported(model)
