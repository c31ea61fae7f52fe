"""What a simulation is asked to do, checked: options, combinations that no method covers, and sizes."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...models.optimizer import check_batch
from ...validation import check_between, check_count, check_flag, check_keep
from ..model import MLP
from .design import Design

DEFAULT_STEPS = {"hmc": 120, "metropolis": 200, "gamp_rie": 2000, "adam": 3000, "random_features": 5000, "kernel": 5000}
SAMPLERS = ("hmc", "metropolis")
MOST_STEPS = 10**9
STORED_BYTES = 2**29
"""Of the kernel matrix, or of the random features."""
_KEPT = {"weights": (*SAMPLERS, "adam"), "mgf": SAMPLERS, "hadamard": SAMPLERS}


class Plan(NamedTuple):
    """All that determines the runs, apart from the seed."""

    design: Design
    samples: tuple[int, ...]
    method: str
    start: str
    steps: int
    chains: int
    keep: tuple[str, ...]
    device: str
    options: dict[str, Any]
    """The method's own keywords, where they were given."""


def _between(low: float, high: float) -> Callable[[str, Any], float]:
    return partial(check_between, low=low, high=high)


_OPTIONS: dict[str, tuple[tuple[str, ...], Callable[[str, Any], float]]] = {
    "chains": (SAMPLERS, partial(check_count, most=1000)),
    "step_size": (("hmc",), _between(1e-30, 1e30)),
    "leapfrog_steps": (("hmc",), partial(check_count, most=10**6)),
    "refit": (("gamp_rie",), check_flag),
    "student_width": (("adam",), _between(1, 1e4)),
    "rate": (("adam",), _between(1e-12, 1e6)),
    "batch": (("adam",), lambda _, value: check_batch(value)),
    "features": (("random_features",), check_count),
    "ridge": (("random_features", "kernel"), _between(1e-150, 1e150)),
}


def check_options(method: str, **given: Any) -> dict[str, Any]:
    """Return the options that are not None. One that the method would ignore is an error."""
    options = {}
    for name, value in given.items():
        if value is not None:
            methods, check = _OPTIONS[name]
            _require(method, methods, name)
            options[name] = check(name, value)
    return options


def check_measurements(method: str, keep: Collection[str]) -> tuple[str, ...]:
    """Return the further measurements that `keep` names, if the method can make them."""
    names = check_keep(keep, _KEPT)
    for name in names:
        _require(method, _KEPT[name], f"keep={name!r}")
    return names


def check_method(net: MLP, method: str, start: str, device: str, options: dict[str, Any]) -> None:
    """Raise if the method does not cover the network, and say what does."""
    is_deep, has_jump = len(net.width_ratios) > 1, any(activation.has_jump for activation in net.activations)
    if start == "teacher":
        _require(method, (*SAMPLERS, "adam"), "start='teacher'")
    objections = {
        "hmc": [
            (net.weights != "gaussian", "needs Gaussian weights; for ±1 weights use method='metropolis'"),
            (has_jump, "needs a continuous activation; smooth the jump, or use ±1 weights and method='metropolis'"),
        ],
        "metropolis": [
            (net.weights != "rademacher", "needs weights='rademacher'; for Gaussian weights use method='hmc'"),
            (device != "cpu", "is compiled for the CPU; pass device='cpu', and n_jobs for more cores"),
            (has_jump and is_deep, "needs continuous activations with several layers, where ties at a jump occur"),
        ],
        "gamp_rie": [
            (is_deep, "needs one hidden layer; for several use method='kernel' or 'adam'"),
            (net.channel == "sign", "needs the Gaussian channel; for the sign use method='kernel' or 'adam'"),
        ],
        "adam": [
            (has_jump, "needs a continuous activation; smooth the jump, or use method='kernel'"),
            (start == "teacher" and options.get("student_width", 1) != 1, "from the teacher needs student_width=1"),
        ],
        "random_features": [(is_deep, "needs one hidden layer; method='kernel' is its limit at any depth")],
        "kernel": [],
    }[method]
    no_noise = "needs a positive noise_variance, as the posterior has no density without it; set a small one"
    for holds, reason in [*objections, (method in SAMPLERS and net.noise_variance == 0, no_noise)]:
        if holds:
            raise ValueError(f"method={method!r} {reason}")


def check_design(design: Design, method: str) -> Design:
    """Raise for what shows only once the network is laid out."""
    if method == "gamp_rie" and abs(design.layers[0].quadratic) > 1e-10 and np.ptp(design.spectrum) > 1e-12:
        raise ValueError(
            "method='gamp_rie' needs a flat input_spectrum if the activation has a quadratic part, as its denoiser "
            "assumes rotation invariance; use method='kernel'"
        )
    if method in SAMPLERS and design.noise < 1e-20:
        raise ValueError(f"noise_variance must be at least {1e-20 * design.error_unit:g} to sample this network")
    return design


def _require(method: str, methods: tuple[str, ...], what: str) -> None:
    if method not in methods:
        raise ValueError(f"{what} needs method={' or '.join(map(repr, methods))}, not {method!r}")
