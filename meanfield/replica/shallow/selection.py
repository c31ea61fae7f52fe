"""Picking a named branch among the stationary points."""

import numpy as np

from ...errors import ConvergenceError
from ..maxwell import FROM_ABOVE, FROM_BELOW, MAXWELL
from .atoms import states_of
from .iteration import iterate, ordered_starts
from .observables import ranking
from .single_curve import stable_segments
from .system import Theory

_RULES = {"maximizer": MAXWELL, "informed": FROM_ABOVE, "uninformed": FROM_BELOW}
_VALUES_AT_ONCE = 50_000


def select(theory: Theory, alphas: np.ndarray, branch: str) -> tuple[np.ndarray, int | None]:
    """Return the state at each α, and the rule that turns it into overlaps of continuous readouts."""
    stays_at_zero = branch == "uninformed" and theory.system.quadratic == 0
    if branch == "universal" or stays_at_zero or theory.unit == 0:
        return theory.universal_states(alphas), None
    if theory.class_count <= 1:
        return _select_on_curve(theory, alphas, branch), _RULES[branch]
    starts = ordered_starts(theory)
    starts = {"maximizer": starts, "informed": starts[-2:-1], "uninformed": starts[:1]}[branch]
    step = max(1, _VALUES_AT_ONCE // starts.size)
    return np.vstack([_best_end(theory, alphas[i : i + step], starts) for i in range(0, len(alphas), step)]), None


def _select_on_curve(theory: Theory, alphas: np.ndarray, branch: str) -> np.ndarray:
    segments, log_alphas = stable_segments(theory, _RULES[branch]), np.log(alphas)
    states, best = theory.universal_states(alphas), np.full(len(alphas), -np.inf)
    contested = np.sum([segment.covers(log_alphas) for segment in segments], axis=0) > 1
    for segment in segments[::-1] if branch == "informed" else segments:
        where = np.flatnonzero(segment.covers(log_alphas) & ((best == -np.inf) | (branch == "maximizer")))
        found, scores = segment.states(log_alphas[where]), np.zeros(len(where))
        if branch == "maximizer":
            rivals = contested[where]
            scores[rivals] = ranking(theory, alphas[where[rivals]], found[rivals])
        better = scores > best[where]
        states[where[better]], best[where[better]] = found[better], scores[better]
    if (best == -np.inf).any():
        raise ConvergenceError(f"no stable solution was found at alpha = {alphas[best == -np.inf][0]:g}")
    return states


def _best_end(theory: Theory, alphas: np.ndarray, starts: np.ndarray) -> np.ndarray:
    ends = iterate(theory, alphas, starts)
    states = states_of(theory.system, theory.atoms, ends.reshape(-1, theory.class_count))
    scores = ranking(theory, np.repeat(alphas, len(starts)), states).reshape(len(alphas), -1)
    return states.reshape(*scores.shape, -1)[np.arange(len(alphas)), scores.argmax(axis=1)]
