"""The replica-symmetric solution on a named branch, and the potential away from it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.slices import blocks
from ..validation import as_real_array, check_axis, check_choice, check_entries, check_finite, check_size
from .dispatch import theory_of
from .model import MLP
from .priors import log_fields_for
from .results import Solution, shaped
from .theory import Theory

SMALLEST_ALPHA, LARGEST_ALPHA = 1e-20, 1e8
"""Below the smallest, no digit differs from the limit α → 0."""
MOST_POINTS = 1_000_000
_POTENTIALS_AT_ONCE = 50_000


def solve(net: MLP, alpha: ArrayLike, branch: str = "equilibrium") -> Solution:
    """Return the Bayes-optimal error of a network trained on α d² samples, as d grows.

    The overlap Q(v) of units with readout v makes the replica-symmetric `potential` stationary, and ::

        error = μ₂²/2 · mmse(τ + R̂₂) + g(1) − E v² g(Q),        mmse(τ) = 1 − E v² Q²

    where g(Q) = Σ_{l≥3} μ_l² Q^l / l! and mmse is that of `hciz.symmetric`. With several purely nonlinear layers the
    covariance passes through y_l = g_l(Q_l y_{l−1}) from y_0 = 1, and the error is 1 − E v² y_L.

    Parameters
    ----------
    net : MLP
    alpha : float or array_like
        From 0 to 1e8.
    branch : str
        "maximizer" has the largest potential. "equilibrium" is the same, unless an exact result overrides it.
        "universal" has Q = 0. "informed" and "uninformed" are where iteration ends from Q = 1, and from an
        infinitesimal Q. Two layers with a linear part also have "first_layer", where the second layer has no
        overlap, and "product", where only the product of the two has one.

    Returns
    -------
    Solution

    Examples
    --------
    >>> import meanfield as mf
    >>> result = mf.replica.solve(mf.replica.MLP("tanh2", 0.5, 0.1), [1, 2])
    >>> result.test_error.round(8), result.phase.tolist(), result.status
    (array([0.10312377, 0.04210666]), ['universal', 'specialized'], 'conjectured exact')
    """
    theory = theory_of(net)
    alpha, solved = check_alpha(alpha), check_choice("branch", branch, theory.branches)
    per_point = len(net.width_ratios) + len(theory.amplitudes) * (
        1 if theory.effective_readouts is None else len(theory.effective_readouts)
    )
    check_size("the length of alpha × the overlaps at each", alpha.size * per_point, 100 * MOST_POINTS)
    if branch == "equilibrium":
        solved = "universal" if theory.universal_is_exact else "maximizer"
    alphas = np.maximum(alpha.ravel(), SMALLEST_ALPHA)
    parts = [_observe(theory, alphas[part], solved) for part in blocks(len(alphas), theory.points_at_once)]
    fields = (
        parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    )
    if (empty := alpha.ravel() == 0).any():  # no solution but Q = 0 survives without data
        for name, values in theory.observe(alphas[empty], theory.universal_states(alphas[empty]), None).items():
            fields[name][empty] = values
    return Solution(
        alpha=alpha[()], branch=branch, **theory.labels(solved == "universal"), **shaped(fields, alpha.shape)
    )


def _observe(theory: Theory, alphas: np.ndarray, branch: str) -> dict[str, Any]:
    states, rule = (theory.universal_states(alphas), None) if branch == "universal" else theory.select(alphas, branch)
    return theory.observe(alphas, states, rule)


def potential(net: MLP, alpha: ArrayLike, overlap: ArrayLike) -> np.ndarray:
    """Return the replica-symmetric potential per sample at given overlaps, with all else stationary.

    ::

        f = φ(K) + [(R_d − R₂) R̂₂/4 + γ E(ψ(Q̂) − Q Q̂/2) + ι(τ) − ι(τ + R̂₂)] / α

    For atomic readouts its largest value is the `free_entropy` of the branch "maximizer".

    Parameters
    ----------
    net : MLP
    alpha : float or array_like
    overlap : array_like
        Values of Q from 0 to 1. The last axis runs over the earlier layers, if any, and then over the readout
        amplitudes; a number serves for all. A continuous law has one entry, which all its readouts share. If that
        makes one entry in all, leave the axis out.

    Returns
    -------
    ndarray
        With the shape of `alpha`, followed by that of the overlaps. It is −inf where Gaussian weights have Q = 1,
        and for any overlap at α = 0.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.replica.potential(mf.replica.MLP("relu", 0.5, 0.1), 1.0, [0, 0.157261806]).round(8)
    array([-0.50083827, -0.50051381])
    """
    theory = theory_of(net)
    alpha = check_alpha(alpha)
    overlap = as_real_array("overlap", overlap, (0, 1, 2, 3))
    check_size("the length of alpha × overlaps", alpha.size * overlap.size, 10 * MOST_POINTS)
    overlap = check_finite("overlap", overlap)
    check_entries("overlap", overlap, (overlap >= 0) & (overlap <= 1), "between 0 and 1")
    classes = theory.classes if theory.class_count else np.ones((2, 1))
    if theory.class_count and theory.amplitudes[0] == 0:  # units that are not read out still pay for their overlap
        classes = np.column_stack([(0.0, 1 - classes[1].sum()), classes])
    listed = len(net.width_ratios) - 1 + classes.shape[1]
    if listed == 1 or overlap.ndim == 0:
        overlap = np.repeat(overlap[..., None], listed, axis=-1)
    if overlap.shape[-1] != listed:
        raise ValueError(
            f"overlap must have {listed} entries on its last axis, one for each earlier layer and each readout "
            f"amplitude; got {overlap.shape[-1]}"
        )

    rows, alphas = overlap.reshape(-1, listed), np.maximum(alpha.ravel(), SMALLEST_ALPHA)
    values = np.empty((len(alphas), len(rows)))
    for part in blocks(len(rows), _POTENTIALS_AT_ONCE / listed):
        states = theory.states_with(log_fields_for(theory.prior, rows[part].ravel()).reshape(-1, listed), classes)
        for some in blocks(len(alphas), _POTENTIALS_AT_ONCE / rows[part].size):
            balance = theory.balance(np.repeat(alphas[some], len(states)), np.tile(states, (len(alphas[some]), 1)))
            values[some, part] = theory.entropies(balance)[0].reshape(-1, len(states))
    values[:, (rows == 1).any(axis=1) & (net.weights == "gaussian")] = -math.inf
    values[np.ix_(alpha.ravel() == 0, (rows > 0).any(axis=1))] = -math.inf
    return values.reshape(alpha.shape + overlap.shape[:-1])[()]


def check_alpha(alpha: ArrayLike, name: str = "alpha") -> np.ndarray:
    """Return sample ratios that are in range."""
    values = check_axis(name, alpha, most=MOST_POINTS)
    check_entries(name, values, values <= LARGEST_ALPHA, f"at most {LARGEST_ALPHA:g}")
    return values
