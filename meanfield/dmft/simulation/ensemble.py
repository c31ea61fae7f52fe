"""Averaging training curves over data sets."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...files import PathLike
from ...models.dataset import MOST_RANK
from ...parallel import Arrays, Seed, run_ensemble, split_runs
from ...results.base import Runs, mean_and_stderr
from ...validation import check_axis, check_choice, check_count, check_flag, check_size, check_type
from ..model import MOST_MATRIX_TIMES, MOST_STORED_VALUES, MOST_TIMES, Regression
from ..results import ORDER_DIMENSIONS, SimulatedCurve
from .trajectory import Trajectory

MOST_MATRIX_ENTRIES = 250_000_000
MOST_PATH_ENTRIES = 50_000_000
LONGEST_TIME = 1e200


def simulate(
    model: Regression,
    times: ArrayLike,
    runs: int = 100,
    keep: Collection[str] = (),
    sample_noise: bool = False,
    *,
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
) -> SimulatedCurve:
    """Train on random finite data sets, with no time steps and no test-set error.

    One eigendecomposition of A = ΨᵀΨ + ridge gives each run's whole curve::

        w(t) = (1 − exp(−A t)) A⁻¹ Ψᵀ y + thermal noise

    A spectrum from `Spectrum.from_kernel` or `Spectrum.from_features` trains on P of its own rows and tests
    on the others. Otherwise the features are Gaussian.

    Parameters
    ----------
    model : Regression
        With whole numbers of samples, modes and random features.
    times : float or array_like
        In any order; 0 and inf are allowed.
    runs : int
    keep : collection of str
        Order parameters to measure too: "correlation", "response", "memory", "noise", "mode_means".
    sample_noise : bool
        Draw label and thermal noise, instead of averaging over them exactly.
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
    keep = _check_keep(model, keep)
    sample_noise = check_flag("sample_noise", sample_noise)
    times = check_axis("times", times, most=MOST_MATRIX_TIMES if set(keep) - {"mode_means"} else MOST_TIMES)
    if times.max(initial=0.0, where=times < math.inf) > LONGEST_TIME or 0 < model.ridge < 1 / LONGEST_TIME:
        raise ValueError(f"finite times, and the inverse of a positive ridge, must be at most {LONGEST_TIME:g}")
    runs = check_count("runs", runs)
    piece_size = _check_sizes(model, times.size, runs, keep)

    distinct, place = np.unique(times, return_inverse=True)
    arguments = (model, distinct, keep, sample_noise)
    measured, seed = run_ensemble(_measure_piece, arguments, split_runs(runs, piece_size), rng, n_jobs, cache)
    measured["variance"] = measured["test_error"] - measured["bias"]
    fields: dict[str, Any] = {}
    for name, array in measured.items():
        if not np.array_equal(distinct, times):
            array = array[:, place.reshape(times.shape)]
            if ORDER_DIMENSIONS.get(name) == ("other_times",):
                array = array[..., place.reshape(times.shape)]
        measured[name] = array
        fields[name], fields[f"{name}_stderr"] = mean_and_stderr(array)
    # The estimate of the bias is unbiased, so noise can carry it past the range of the true value.
    fields["bias"] = np.clip(fields["bias"], 0.0, fields["test_error"])
    fields["variance"] = fields["test_error"] - fields["bias"]
    if runs < 3:
        fields["bias_stderr"] = fields["variance_stderr"] = np.full_like(times, math.inf)[()]
    return SimulatedCurve(
        model=model, times=times[()], sample_noise=sample_noise, seed=seed, runs=Runs(measured), **fields
    )


def _measure_piece(
    model: Regression,
    times: np.ndarray,
    keep: tuple[str, ...],
    sample_noise: bool,
    streams: Sequence[np.random.Generator],
) -> Arrays:
    records, squares = [], np.empty((len(streams), len(times)))
    for run, stream in enumerate(streams):
        trajectory = Trajectory(model, times, sample_noise, stream)
        records.append(trajectory.measure(keep))
        if run == 0:
            residuals = np.empty((len(streams), *trajectory.cold_residual.shape))
        residuals[run], squares[run] = trajectory.cold_residual, trajectory.cold_error
    # A row counts only in the runs that hold it out.
    held_out_share = 1 - model.samples / model.spectrum.rows
    bias = _squared_mean(residuals, squares) / (held_out_share if len(streams) > 1 else 1.0) + trajectory.data.floor
    return {"bias": bias, **{name: np.stack([record[name] for record in records]) for name in records[0]}}


def _squared_mean(vectors: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Estimate |E v|² per time from products of different runs, as jackknife pseudo-values, one per run."""
    count = len(vectors)
    if count < 3:
        return np.tile(np.einsum("ti,ti->t", vectors[0], vectors[-1]), (count, 1))
    products = np.vecdot(vectors, vectors.sum(axis=0)) - squares
    return (2 * products - products.sum(axis=0) / (count - 1)) / (count - 2)


def _check_keep(model: Regression, keep: Collection[str]) -> tuple[str, ...]:
    names = [keep] if isinstance(keep, str) else check_type("keep", keep, Collection)  # type: ignore[type-abstract]
    always = ("test_error", "train_error", "bias", "variance", "mean_predictor_error")
    chosen = {check_choice("each name in keep", name, (*ORDER_DIMENSIONS, *always)) for name in names}
    if "mode_means" in chosen and model.spectrum.rows < math.inf:
        raise ValueError("keep can hold 'mode_means' only for Gaussian features, not for a spectrum measured on rows")
    return tuple(name for name in ORDER_DIMENSIONS if name in chosen)


def _check_sizes(model: Regression, times: int, runs: int, keep: tuple[str, ...]) -> int:
    """Refuse what cannot be simulated, and return how many runs make a piece of about a tenth of a second."""
    spectrum = model.spectrum
    if spectrum.modes == math.inf:
        raise ValueError("spectrum must have finitely many modes to be simulated; pass modes= to power_law")
    samples, modes = check_count("samples", model.samples), len(spectrum.eigenvalues)
    if samples == spectrum.rows:
        raise ValueError(f"samples must be fewer than the {spectrum.rows} rows, to leave some for testing")
    width = modes if model.width == math.inf else check_count("width", model.width)
    rank = min(samples, modes, width)
    probes = modes if spectrum.rows == math.inf else int(spectrum.rows)
    path = times * probes * (spectrum.outputs if spectrum.dataset else 1)
    check_size("the least of samples, modes and width", rank, MOST_RANK)
    if not spectrum.dataset:
        check_size(
            f"samples × {'modes' if spectrum.rows == math.inf else 'rows'}",
            samples * probes,
            MOST_MATRIX_ENTRIES,
        )
    if model.width < math.inf:
        check_size("modes × width", modes * width, MOST_MATRIX_ENTRIES)
    check_size("the number of times × modes (or × rows × outputs)", path, MOST_PATH_ENTRIES)
    stored = times * (5 + sum(modes if name == "mode_means" else times for name in keep))
    check_size("runs × the values kept per run", runs * stored, MOST_STORED_VALUES)
    work = rank * (samples * modes + rank * (probes + 10 * rank) + path)
    return int(np.clip(min(1e9 / work, 2e6 / path), 4, 128))
