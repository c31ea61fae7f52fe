"""Averaging training curves over data sets."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...files import PathLike
from ...models.dataset import MOST_RANK
from ...models.optimizer import GradientDescent
from ...numerics.interruptible import patiently
from ...numerics.slices import blocks
from ...parallel import Arrays, Seed, run_ensemble, split_runs, stack_runs
from ...results.base import Runs, averaged
from ...validation import check_count, check_flag, check_keep, check_size, check_type
from ..model import MOST_MATRIX_TIMES, MOST_STORED_VALUES, MOST_TIMES, Regression, times_of
from ..results import ORDER_DIMENSIONS, SimulatedCurve
from .run import Run
from .trajectory import Trajectory

MOST_MATRIX_ENTRIES = 250_000_000
MOST_PATH_ENTRIES = 50_000_000
LONGEST_TIME = 1e200


class _Pace(NamedTuple):
    """How the work is cut up."""

    runs: int
    """In a piece of about a tenth of a second."""
    steps: int
    """Taken at once."""
    setup_work: float
    measure_work: float
    """The operations that draw and diagonalize one data set, and those that measure its errors."""


def simulate(
    model: Regression,
    times: ArrayLike | GradientDescent,
    runs: int = 100,
    keep: Collection[str] = (),
    sample_noise: bool = False,
    *,
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
) -> SimulatedCurve:
    """Train on random finite data sets, with no test-set error.

    One eigendecomposition of A = ΨᵀΨ + ridge gives each run's whole curve in continuous time::

        w(t) = (1 − exp(−A t)) A⁻¹ Ψᵀ y + thermal noise

    An optimizer takes its steps in the same eigenbasis. A spectrum from `Spectrum.from_kernel` or
    `Spectrum.from_features` trains on P of its own rows and tests on the others.
    Otherwise the features are Gaussian.

    Parameters
    ----------
    model : Regression
        With whole numbers of samples, modes and random features. One-pass SGD has ``samples=inf``.
    times : float, array_like or GradientDescent
        In any order; 0 and inf are allowed. For an optimizer, the result's times are 0, 1, …, steps.
    runs : int
    keep : collection of str
        Order parameters to measure too: "correlation", "response", "memory", "noise", "mode_means".
    sample_noise : bool
        Draw label and thermal noise, instead of averaging over them exactly. Mini-batches always do.
    rng : int, numpy.random.Generator or None
    n_jobs : int or None
        joblib's. Results do not depend on it.
    cache : path-like or None
        A folder for finished pieces, from which an interrupted call resumes.

    Returns
    -------
    SimulatedCurve
        The fields of `solve`, each with ``<field>_stderr`` and ``runs.<field>``.

    Examples
    --------
    >>> import meanfield as mf
    >>> model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=50), samples=50)
    >>> mf.dmft.simulate(model, [0.1, 1, 10], runs=20, rng=0).runs.test_error.shape
    (20, 3)
    """
    check_type("model", model, Regression)
    keep = _order_parameters_in(model, keep)
    sample_noise = check_flag("sample_noise", sample_noise)
    optimizer = times if isinstance(times, GradientDescent) else None
    times = times_of(times, MOST_MATRIX_TIMES if set(keep) - {"mode_means"} else MOST_TIMES)
    if times.max(initial=0.0, where=times < math.inf) > LONGEST_TIME or 0 < model.ridge < 1 / LONGEST_TIME:
        raise ValueError(f"finite times, and the inverse of a positive ridge, must be at most {LONGEST_TIME:g}")
    runs = check_count("runs", runs)
    pace = _check_sizes(model, optimizer, times.size, runs, keep)

    distinct, place = np.unique(times, return_inverse=True)
    if optimizer:
        sample_noise |= optimizer.batch_size(model.samples) < model.samples
    arguments = (model, optimizer or distinct, pace, keep, sample_noise)
    measure = _measure_steps if optimizer else _measure_flow
    measured, seed = run_ensemble(measure, arguments, split_runs(runs, pace.runs), rng, n_jobs, cache)
    measured["variance"] = measured["test_error"] - measured["bias"]
    if not np.array_equal(distinct, times):
        place = place.reshape(times.shape)
        for name, array in measured.items():
            is_two_time = ORDER_DIMENSIONS.get(name) == ("other_times",)
            measured[name] = array[:, place][..., place] if is_two_time else array[:, place]
    fields = averaged(measured)
    # The estimate of the bias is unbiased, so noise can carry it past the range of the true value.
    fields["bias"] = np.clip(fields["bias"], 0.0, fields["test_error"])
    fields["variance"] = fields["test_error"] - fields["bias"]
    if runs < 3:
        fields["bias_stderr"] = fields["variance_stderr"] = np.full_like(times, math.inf)[()]
    return SimulatedCurve(
        model=model,
        times=times[()],
        optimizer=optimizer,
        sample_noise=sample_noise,
        seed=seed,
        runs=Runs(measured),
        **fields,
    )


def _measure_flow(
    model: Regression,
    times: np.ndarray,
    pace: _Pace,
    keep: tuple[str, ...],
    sample_noise: bool,
    streams: Sequence[np.random.Generator],
) -> Arrays:
    work = pace.setup_work + pace.measure_work
    runs = (patiently(work, partial(Trajectory, model, times, sample_noise, stream)) for stream in streams)
    return _measure_runs(runs, len(streams), pace, keep)


def _measure_steps(
    model: Regression,
    optimizer: GradientDescent,
    pace: _Pace,
    keep: tuple[str, ...],
    sample_noise: bool,
    streams: Sequence[np.random.Generator],
) -> Arrays:
    """Advance all runs together, since the bias needs their residuals side by side."""
    from .stepping import SteppedRun  # a flow needs no Numba

    runs = [patiently(pace.setup_work, partial(SteppedRun, model, optimizer, sample_noise, one)) for one in streams]
    rates, parts = np.append(optimizer.rates, 0), []
    for part in blocks(len(rates), pace.steps):
        advanced = (patiently(pace.measure_work, partial(run.advance, part.start, rates[part])) for run in runs)
        parts.append(_measure_runs(advanced, len(runs), pace, keep))
    return {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}


def _measure_runs(runs: Iterable[Run], count: int, pace: _Pace, keep: tuple[str, ...]) -> Arrays:
    records = []
    for i, run in enumerate(runs):
        records.append(patiently(pace.measure_work, partial(run.measure, keep)))
        if i == 0:
            residuals, squares = np.empty((count, *run.cold_residual.shape)), np.empty((count, len(run.cold_error)))
        residuals[i], squares[i] = run.cold_residual, run.cold_error
    # A row counts only in the runs that hold it out.
    held_out_share = 1 - run.count / run.model.spectrum.rows
    bias = _squared_mean(residuals, squares) / (held_out_share if count > 1 else 1.0) + run.data.floor
    return {"bias": bias, **stack_runs(records)}


def _squared_mean(vectors: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Estimate |E v|² per time from products of different runs, as jackknife pseudo-values, one per run."""
    count = len(vectors)
    if count < 3:
        return np.tile(np.einsum("ti,ti->t", vectors[0], vectors[-1]), (count, 1))
    products = np.vecdot(vectors, vectors.sum(axis=0)) - squares
    return (2 * products - products.sum(axis=0) / (count - 1)) / (count - 2)


def _order_parameters_in(model: Regression, keep: Collection[str]) -> tuple[str, ...]:
    always = ("test_error", "train_error", "bias", "variance", "mean_predictor_error")
    chosen = check_keep(keep, (*ORDER_DIMENSIONS, *always))
    if "mode_means" in chosen and model.spectrum.rows < math.inf:
        raise ValueError("keep can hold 'mode_means' only for Gaussian features, not for a spectrum measured on rows")
    return tuple(name for name in ORDER_DIMENSIONS if name in chosen)


def _check_sizes(
    model: Regression, optimizer: GradientDescent | None, times: int, runs: int, keep: tuple[str, ...]
) -> _Pace:
    """Refuse what cannot be simulated, and pace the rest."""
    spectrum = model.spectrum
    if spectrum.modes == math.inf:
        raise ValueError("spectrum must have finitely many modes to be simulated; pass modes= to power_law")
    batch = optimizer.batch_size(model.samples) if optimizer else model.samples
    if batch == math.inf:
        raise ValueError("samples must be finite to be simulated, except with an optimizer whose batch is an int")
    modes, one_pass = len(spectrum.eigenvalues), model.samples == math.inf
    samples = modes if one_pass else check_count("samples", model.samples)
    if samples == spectrum.rows:
        raise ValueError(f"samples must be fewer than the {spectrum.rows} rows, to leave some for testing")
    width = modes if model.width == math.inf else check_count("width", model.width)
    rank = min(samples, modes, width)
    probes = modes if spectrum.rows == math.inf else int(spectrum.rows)
    diagonal = one_pass and model.width == math.inf
    residual_size = probes * (spectrum.outputs if spectrum.dataset else 1)
    step_work = residual_size * (100 if diagonal else rank) + (batch * rank if batch < samples else 0)
    block = times
    if optimizer and not set(keep) - {"mode_means"}:
        block = int(np.clip(min(2e8 / step_work, 1e5 / residual_size), 1, times))
    if not diagonal:
        check_size("the least of samples, modes and width", rank, MOST_RANK)
    if not spectrum.dataset and not one_pass:
        check_size(
            f"samples × {'modes' if spectrum.rows == math.inf else 'rows'}", samples * probes, MOST_MATRIX_ENTRIES
        )
    if model.width < math.inf:
        check_size("modes × width", modes * width, MOST_MATRIX_ENTRIES)
    check_size("the number of times × modes (or × rows × outputs)", block * residual_size, MOST_PATH_ENTRIES)
    stored = times * (5 + sum(modes if name == "mode_means" else times for name in keep))
    check_size("runs × the values kept per run", runs * stored, MOST_STORED_VALUES)
    setup_work = 0 if diagonal else rank * (samples * modes + rank * (probes + 10 * rank))
    piece = int(np.clip(min(1e9 / (times * step_work + setup_work), 2e6 / (block * residual_size)), 4, 128))
    # Drawing or passing over a number costs as much as a hundred operations in a matrix product.
    drawn = (
        0 if diagonal else (samples + (width if model.width < math.inf else 0)) * (rank if spectrum.dataset else probes)
    )
    pairs = block * block * (residual_size + 100 * rank) if set(keep) - {"mode_means"} else 0
    return _Pace(piece, block, setup_work + (100 + rank) * drawn, block * (step_work + 100 * residual_size) + pairs)
