"""Averaging a method over teachers and data sets."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ConvergenceError
from ...files import PathLike
from ...parallel import Arrays, Seed, run_ensemble, split_runs
from ...results.base import Runs, mean_and_stderr
from ...validation import check_axis, check_choice, check_count, check_entries, check_size, check_type
from ..model import MLP
from . import assumptions, memory
from .adam import student_sizes
from .design import layer_sizes, make_design, whole_part
from .devices import Device, check_device
from .equilibration import diagnose
from .gamp import message_passing
from .histories import sample_posterior, trace_steps, train
from .instance import Instance
from .overlaps import effective_readouts
from .plan import (
    DEFAULT_STEPS,
    MOST_STEPS,
    SAMPLERS,
    Plan,
    check_design,
    check_measurements,
    check_method,
    check_options,
)
from .results import SimulatedNetwork
from .ridge import feature_regression, kernel_regression

MOST_RUNS, MOST_STORED_VALUES, LARGEST_SIZE = 1_000_000, 100_000_000, 1e12
_METHODS = {
    "hmc": sample_posterior,
    "metropolis": sample_posterior,
    "gamp_rie": message_passing,
    "adam": train,
    "random_features": feature_regression,
    "kernel": kernel_regression,
}
_SQUARED_OUTPUTS = ("output_error", "two_chain_error", "drift", "ridge")


def simulate(
    net: MLP,
    alpha: ArrayLike,
    dim: int,
    method: str = "hmc",
    start: str = "random",
    runs: int = 8,
    steps: int | None = None,
    keep: Collection[str] = (),
    device: str = "cpu",
    *,
    chains: int | None = None,
    step_size: float | None = None,
    leapfrog_steps: int | None = None,
    refit: bool | None = None,
    student_width: float | None = None,
    rate: float | None = None,
    batch: float | None = None,
    features: int | None = None,
    ridge: float | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
) -> SimulatedNetwork:
    """Learn random teacher networks with `dim` inputs from ⌊α · dim²⌋ samples.

    The samplers draw weights from the posterior, and estimate the Bayes error that `solve` predicts::

        P(W) ∝ prior(W) · exp(−Σ (y − λ_W(x))² / 2 noise_variance),        test_error = ½ E (λ_W − λ_teacher)²

    The other methods report the plain test error of their predictor.

    Parameters
    ----------
    net : MLP
    alpha : float or array_like
    dim : int
    method : {"hmc", "metropolis", "gamp_rie", "adam", "random_features", "kernel"}
        "hmc" samples Gaussian weights, and "metropolis" ±1 weights.
    start : {"random", "teacher"}
    runs : int
        Teachers at each α, each with its own data.
    steps : int or None
        Trajectories of HMC (120) or sweeps of Metropolis (200), of which the second half is measured; updates of
        ADAM (3000); the most passes of GAMP-RIE (2000) or of conjugate gradients (5000).
    keep : collection of str
        Further measurements: "mgf" and "hadamard" test the theory's assumptions, and "weights" keeps the matrices.
    device : {"cpu", "torch", "cuda", "cuda:N"}
        "cpu" is NumPy, and "torch" is torch on the CPU.
    chains : int, default 2
        For the samplers: independent chains on the same data. The Nishimori check needs two.
    step_size, leapfrog_steps : float and int
        For HMC: the first step, which then adapts, and a fixed number of steps in each trajectory.
    refit : bool, default True
        For GAMP-RIE: refit the constant and linear parts in every pass. False is the published algorithm.
    student_width, rate, batch : float, defaults 1, 0.01 and 0.25
        For ADAM: the student's widths over the teacher's, the rate, and a count (int) or a fraction of the samples.
    features : int, default 3 k d
        The number of random features.
    ridge : float
        The penalty. By default it is the noise variance for the kernel, and validated for random features.
    rng : int, numpy.random.Generator or None
        The same `rng`, `alpha` and `dim` give every method the same teachers and data.
    n_jobs : int or None
        joblib's. Results do not depend on it.
    cache : path-like or None
        A folder for finished runs, from which an interrupted call resumes.

    Returns
    -------
    SimulatedNetwork
        The errors and overlaps of `solve`, each with a standard error and ``runs.<field>``. Check `equilibrated`.

    Examples
    --------
    >>> import meanfield as mf
    >>> net = mf.replica.MLP("relu", 0.5, 0.1)
    >>> result = mf.replica.simulate(net, 1.0, dim=16, runs=4, rng=0)
    >>> print(f"{result.test_error:.2f}", result.equilibrated)
    0.05 True
    """
    check_type("net", net, MLP)
    method, start = check_choice("method", method, _METHODS), check_choice("start", start, ("random", "teacher"))
    options = check_options(
        method,
        chains=chains,
        step_size=step_size,
        leapfrog_steps=leapfrog_steps,
        refit=refit,
        student_width=student_width,
        rate=rate,
        batch=batch,
        features=features,
        ridge=ridge,
    )
    check_method(net, method, start, check_device(device), options)
    steps = DEFAULT_STEPS[method] if steps is None else check_count("steps", steps, most=MOST_STEPS)
    keep, sizes = check_measurements(method, keep), layer_sizes(net, check_count("dim", dim, most=LARGEST_SIZE))
    alpha, runs = check_axis("alpha", alpha, most=MOST_RUNS, positive=True), check_count("runs", runs)
    check_size("runs × the length of alpha", runs * alpha.size, MOST_RUNS)
    samples = _sample_counts(alpha, sizes[0])
    chains = options.pop("chains", 2 if method in SAMPLERS else 1)
    if method == "random_features":
        options.setdefault("features", 3 * sizes[0] * sizes[1])

    workers = memory.local_workers(n_jobs, runs * alpha.size)
    job = (method, sizes, max(samples), chains, options, device)
    # Single precision is the least that is needed, and must fit before anything is laid out.
    memory.check_room(memory.bytes_per_run(*job, np.float32), workers, device)
    stored = runs * alpha.size * _values_per_run(sizes, keep, options)
    check_size("runs × the length of alpha × the values kept of each", stored, MOST_STORED_VALUES)
    design = check_design(make_design(net, sizes), method)
    memory.check_room(memory.bytes_per_run(*job, design.dtype), workers, device)
    plan = Plan(design, samples, method, start, steps, chains, keep, device, options)
    measured, seed = run_ensemble(_measure_piece, (plan,), split_runs(runs * alpha.size, 1), rng, n_jobs, cache)
    by_run = {name: array.reshape(runs, alpha.size, *array.shape[1:]) for name, array in measured.items()}
    return _summarize(net, alpha, plan, by_run, seed)


def _sample_counts(alpha: np.ndarray, dim: int) -> tuple[int, ...]:
    check_entries("alpha", alpha, alpha <= LARGEST_SIZE, f"at most {LARGEST_SIZE:g}")
    samples = tuple(whole_part(one * dim**2) for one in alpha.ravel().tolist())
    check_entries("alpha", alpha, np.reshape([n > 0 for n in samples], alpha.shape), f"at least 1/dim² = {dim**-2:g}")
    return samples


def _values_per_run(sizes: tuple[int, ...], keep: tuple[str, ...], options: dict[str, Any]) -> float:
    wide = student_sizes(sizes, options.get("student_width", 1))
    weights = sum(map(math.prod, pairwise(wide))) if "weights" in keep else 0
    return 100 + 2 * weights + (sizes[1] * sizes[2] if len(sizes) == 3 else sizes[-1])


def _measure_piece(plan: Plan, streams: Sequence[np.random.Generator]) -> Arrays:
    """Make one run. Its number, which names its stream, also says which α it belongs to."""
    (stream,) = streams
    (number,) = stream.bit_generator.seed_seq.spawn_key  # type: ignore[attr-defined]
    device, (for_data, for_method) = Device(plan.device, plan.design.dtype), stream.spawn(2)
    with device.one_thread(), np.errstate(all="ignore"):  # a diverging trajectory overflows, and is rejected
        instance = Instance(plan.design, plan.samples[number % len(plan.samples)], device, for_data)
        fields = _METHODS[plan.method](instance, plan, for_method)
    arrays = {name: np.asarray(value, dtype=float)[None] for name, value in fields.items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ConvergenceError(f"method={plan.method!r} gave a measurement that is not finite")
    return arrays


def _summarize(net: MLP, alpha: np.ndarray, plan: Plan, by_run: Arrays, seed: int) -> SimulatedNetwork:
    design, diagnosis = plan.design, diagnose(plan, by_run).reshape(alpha.shape)
    by_run.pop("least_acceptance", None)
    fields: dict[str, Any] = {"overlaps": {}, "overlaps_stderr": {}}
    for name, array in by_run.items():
        by_run[name] = array = array.reshape(len(array), *alpha.shape, *array.shape[2:])
        if name in _SQUARED_OUTPUTS or ("_error" in name and not design.probit):
            array *= design.error_unit
        if name[0].isupper():
            fields["overlaps"][name], fields["overlaps_stderr"][name] = mean_and_stderr(array)
        elif name in SimulatedNetwork.__dataclass_fields__:  # weights have no mean over teachers
            fields[name], fields[f"{name}_stderr"] = mean_and_stderr(array)
    if "two_chain_error" in by_run:
        fields["nishimori_ratio"], fields["nishimori_ratio_stderr"] = _ratio(
            by_run["two_chain_error"], by_run["output_error"]
        )
    if "Q" in by_run:
        fields |= {"trace_steps": trace_steps(plan), "amplitudes": design.amplitudes}
        fields["effective_readouts"] = effective_readouts(design)
    if "mgf" in plan.keep:
        fields |= {"projections": assumptions.PROJECTIONS.copy(), "tilts": assumptions.TILTS.copy()}
    if "hadamard" in plan.keep:
        fields["powers"] = assumptions.POWERS.copy()
    return SimulatedNetwork(
        model=net,
        alpha=alpha[()],
        dim=design.sizes[0],
        method=plan.method,
        start=plan.start,
        steps=plan.steps,
        device=plan.device,
        options=plan.options | ({"chains": plan.chains} if plan.method in SAMPLERS else {}),
        readouts=design.readouts * math.sqrt(design.readout_power),
        equilibrated=(diagnosis == "")[()],
        diagnosis=diagnosis[()],
        seed=seed,
        runs=Runs(by_run),
        **fields,
    )


def _ratio(above: np.ndarray, below: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a ratio of means with its standard error. It is 1 where both vanish, as at perfect recovery."""
    size = np.where(below.any(axis=0), below.mean(axis=0), 1.0)
    ratio = np.where(below.any(axis=0), above.mean(axis=0) / size, 1.0)
    return ratio[()], mean_and_stderr((above - ratio * below) / size)[1]
