"""All branches of the replica-symmetric theory in a range of α, and the transitions between them."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.branches import crossings
from ..validation import check_choice, check_size
from .dispatch import theory_of
from .jumps import FROM_ABOVE, FROM_BELOW, MAXWELL
from .model import MLP
from .results import Branch, Transition, shaped
from .segments import FOLD, Segment
from .solutions import check_alpha
from .theory import Theory

MOST_AMPLITUDES_FOR_TRANSITIONS, MOST_AMPLITUDES_FOR_BRANCHES = 16, 4
_LOWEST_ALPHA = 1e-8
_POINTS_PER_BRANCH = 65
_RULE_NAMES = {MAXWELL: "Maxwell rule", FROM_ABOVE: "informed rule", FROM_BELOW: "uninformed rule"}


def transitions(net: MLP, alpha_range: ArrayLike, branch: str = "equilibrium") -> list[Transition]:
    """Return the values of α at which the stable solutions change, in ascending order.

    At a "first_order" transition two branches have the same, largest, potential. At a "spinodal" a stable branch
    ends. At a "continuous" one, an overlap grows from 0 where ``v² B = 1``. The last two are listed for
    metastable branches too. Continuous readouts follow the Maxwell rule.

    Parameters
    ----------
    net : MLP
    alpha_range : (float, float)
    branch : {"equilibrium", "maximizer"}
        They differ only for a quadratic activation with Gaussian weights, whose exact equilibrium has no
        overlap that could change.

    Returns
    -------
    list of Transition
        Each has ``alpha`` and ``kind``.

    Examples
    --------
    >>> import meanfield as mf
    >>> [(round(one.alpha, 6), one.kind) for one in mf.replica.transitions(mf.replica.MLP("tanh2", 0.5, 0.1), (0, 5))]
    [(1.619974, 'spinodal'), (1.758419, 'first_order')]
    """
    theory = theory_of(net)
    low, high = np.log(_check_range(alpha_range))
    check_size("the number of readout amplitudes", theory.class_count, MOST_AMPLITUDES_FOR_TRANSITIONS)
    if check_choice("branch", branch, ("equilibrium", "maximizer")) == "equilibrium" and theory.universal_is_exact:
        return []
    segments = theory.segments(low, high, stable_only=True)
    found = [
        (place, "spinodal" if end == FOLD or not _is_continued(segments, segment, place) else "continuous")
        for segment in segments
        for place, end in zip(segment[:2], segment.ends, strict=True)
        if end and low <= place <= high
    ]
    found += [(place, "first_order") for place in _jumps(theory, segments, low, high)]
    return [Transition(math.exp(place), kind) for place, kind in sorted(found)]


def branches(net: MLP, alpha_range: ArrayLike) -> list[Branch]:
    """Return every branch of stationary points of the `potential` in a range of α, unstable ones too.

    Branches are cut at folds, where ``dα/dQ = 0``, and wherever their stability changes. Continuous readouts have a
    continuum of solutions; those of the Maxwell rule and the extreme ones are returned. For two layers with a
    linear part only the stable branches are, and only for atomic readouts.

    Parameters
    ----------
    net : MLP
    alpha_range : (float, float)

    Returns
    -------
    list of Branch
        Each has the fields of `solve`, at ascending α from one of its ends to the other, and ``stable``.

    Examples
    --------
    >>> import meanfield as mf
    >>> [(one.branch, one.stable) for one in mf.replica.branches(mf.replica.MLP("tanh2", 0.5, 0.1), (1, 3))]
    [('universal', True), ('specialized', False), ('specialized', True)]
    """
    theory = theory_of(net)
    first, last = _check_range(alpha_range)
    low, high = math.log(first), math.log(last)
    check_size("the number of readout amplitudes", theory.class_count, MOST_AMPLITUDES_FOR_BRANCHES)
    # Points crowd toward the ends, where a branch may turn.
    shares = np.sin(np.linspace(0, math.pi / 2, _POINTS_PER_BRANCH)) ** 2
    found = []
    for segment in theory.segments(low, high, stable_only=False):
        if min(segment.high, high) - max(segment.low, low) < 1e-11:
            continue
        start = first if segment.low < low else math.exp(segment.low)
        end = last if segment.high > high else math.exp(segment.high)
        alphas = np.interp(shares, (0, 1), (start, end))
        fields = theory.observe(alphas, segment.states(np.log(alphas)), segment.rule)
        name = str(fields["phase"][_POINTS_PER_BRANCH // 2])
        if not theory.class_count and segment.rule is not None:
            name = _RULE_NAMES[segment.rule]
        labels = theory.labels(name == "universal")
        found.append(Branch(alpha=alphas, branch=name, stable=segment.stable, **labels, **shaped(fields, alphas.shape)))
    return found


def _check_range(alpha_range: ArrayLike) -> tuple[float, float]:
    ends = check_alpha(alpha_range, "alpha_range")
    if ends.shape != (2,) or not max(ends[0], _LOWEST_ALPHA) < ends[1]:
        raise ValueError(f"alpha_range must be two increasing numbers, the second above {_LOWEST_ALPHA:g}; got {ends}")
    return max(float(ends[0]), _LOWEST_ALPHA), float(ends[1])


def _jumps(theory: Theory, segments: list[Segment], low: float, high: float) -> list[float]:
    """Return the values of ln α at which the maximizer jumps."""

    def score(segment: Segment, places: ArrayLike) -> np.ndarray:
        places = np.atleast_1d(places)
        return theory.ranking(np.exp(places), segment.states(places))

    ranges = [(max(segment.low, low), min(segment.high, high)) for segment in segments]
    jumps = [
        place
        for place, i, j in crossings(ranges, [partial(score, segment) for segment in segments])
        # Where one branch grows out of another, rounding lets the two overlap.
        if np.abs(segments[i].states(np.array([place])) - segments[j].states(np.array([place]))).max() > 1e-6
    ]
    if theory.net.noise_variance == 0:  # perfect recovery wins from the very fold at which it appears
        for one in segments:
            if one.ends[0] == FOLD and low <= one.low <= high and all(abs(one.low - place) > 1e-9 for place in jumps):
                rivals = [score(other, one.low) for other in segments if other is not one and other.covers(one.low)]
                jumps += [one.low] if rivals and score(one, one.low) > np.max(rivals) else []
    return jumps


def _is_continued(segments: list[Segment], ending: Segment, place: float) -> bool:
    """Return whether another stable segment takes over where one loses its stability."""
    return any(
        other is not ending and end is None and abs(start - place) < 1e-5
        for other in segments
        for start, end in zip(other[:2], other.ends, strict=True)
    )
