"""From the state of the units to what is reported, in the network's own units."""

import math
from typing import Any

import numpy as np

from ...errors import ConvergenceError
from ...models.readouts import readout_law
from ..channels import reported_error
from ..maxwell import Fields, fill_profile
from ..units import MOMENTS
from .coupling import ADDED_ENTROPY, BOOST, DRIVE, ERROR, LEAST_ENTROPY, MATRIX_ERROR, WEIGHT_INFORMATION, summarize
from .single_curve import graph_of
from .system import Theory

# Errors below these stand for 0: without noise, where they are of the order of its stand-in; and where 1 − Q has
# reached its own floor.
_RECOVERED, _UNDERFLOWN = 1e-18, 1e-45


def summary_of(theory: Theory, alphas: np.ndarray, states: np.ndarray) -> np.ndarray:
    summary = summarize(theory.system, alphas, np.ascontiguousarray(states[:, :MOMENTS]))
    if np.isnan(summary).any():
        raise ConvergenceError("the equation for the error could not be solved")
    return summary


def ranking(theory: Theory, alphas: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return the potential up to a constant, with a large bonus where it diverges for want of noise."""
    summary = summary_of(theory, alphas, states)
    return 1e3 * _is_recovered(theory, summary) / alphas - summary[:, ADDED_ENTROPY] - summary[:, WEIGHT_INFORMATION]


def free_entropy(theory: Theory, summary: np.ndarray) -> np.ndarray:
    change_of_unit = 0.0 if theory.system.channel.is_sign else 0.5 * math.log(theory.unit or 1.0)
    return np.where(_is_recovered(theory, summary), math.inf, -summary[:, LEAST_ENTROPY:].sum(axis=1) - change_of_unit)


def observe(theory: Theory, alphas: np.ndarray, states: np.ndarray, rule: int | None) -> dict[str, Any]:
    """Return the fields of a solution, with α first."""
    system, law = theory.system, readout_law(theory.net.readouts)
    summary = summary_of(theory, alphas, states)
    errors = _errors(theory, summary)
    information = summary[:, ADDED_ENTROPY] + summary[:, WEIGHT_INFORMATION]
    if _is_noiseless_regression(theory):
        information[summary[:, ADDED_ENTROPY] > 1e-9] = math.inf

    overlaps, thresholds, jumps = np.zeros((len(alphas), len(theory.amplitudes))), *np.zeros((2, len(alphas)))
    if theory.classes is not None:
        overlaps[:, -theory.class_count :] = states[:, MOMENTS:]
        first = np.argmax(overlaps > 0, axis=1)
        jumps = overlaps[np.arange(len(alphas)), first]
        thresholds = np.where(jumps > 0, theory.amplitudes[first], math.inf)
        everywhere = (states[:, MOMENTS:] > 0).all(axis=1)
    else:
        everywhere, thresholds[:] = np.zeros(len(alphas), dtype=bool), math.inf
        population = graph_of(theory.net, rule).population if rule is not None else None
        if population:
            for i, row in enumerate(summary):
                fields = Fields(system.layer, row[DRIVE], row[BOOST])
                thresholds[i], jumps[i] = fill_profile(fields, population, theory.amplitudes, overlaps[i])
    matrix_errors = summary[:, MATRIX_ERROR] if system.quadratic else states[:, 0]
    universal = summary_of(theory, alphas, theory.universal_states(alphas))
    return {
        "test_error": reported_error(system.channel, errors, theory.unit),
        "output_error": theory.unit * errors,
        "universal_test_error": reported_error(system.channel, _errors(theory, universal), theory.unit),
        "free_entropy": free_entropy(theory, summary),
        "mutual_information": np.maximum(information, 0.0),
        "Q": overlaps,
        "Q_squared": np.maximum(1 - states[:, 0], 0.0) * np.isfinite(thresholds),
        "R2": law.mean_square * np.maximum(1 - matrix_errors, 0.0) + system.width * law.mean**2,
        "threshold": thresholds,
        "threshold_overlap": jumps,
        "phase": np.where(everywhere, "specialized", np.where(np.isfinite(thresholds), "partial", "universal")),
    }


def _is_noiseless_regression(theory: Theory) -> bool:
    return theory.net.noise_variance == 0 and not theory.system.channel.is_sign


def _is_recovered(theory: Theory, summary: np.ndarray) -> np.ndarray:
    return _is_noiseless_regression(theory) & (summary[:, ERROR] < _RECOVERED)


def _errors(theory: Theory, summary: np.ndarray) -> np.ndarray:
    return np.where(_is_recovered(theory, summary) | (summary[:, ERROR] < _UNDERFLOWN), 0.0, summary[:, ERROR])
