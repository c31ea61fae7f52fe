"""What the theories of all depths have in common."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..errors import ConvergenceError
from ..models.readouts import UNIFORM, Atoms, group_by_amplitude, readout_law
from .channels import Channel, added_entropies, least_entropy, make_channel, reported_error
from .continuum import Fields, fill_profile
from .jumps import FROM_ABOVE, FROM_BELOW, MAXWELL, Population
from .model import MLP
from .priors import white_prior
from .segments import Segment

RULES = {"maximizer": MAXWELL, "informed": FROM_ABOVE, "uninformed": FROM_BELOW}
SMALLEST_NOISE, LARGEST_NOISE = 1e-20, 1e12
VANISHING_NOISE = 1e-36
"""Stands in for no noise."""
# Errors below these stand for 0: without noise, where they are of the order of its stand-in; and where 1 − Q has
# reached its own floor.
_RECOVERED, _UNDERFLOWN = 1e-18, 1e-45


class Balance(NamedTuple):
    """The two parts of the potential, for each α."""

    error: np.ndarray
    """On the output, in the theory's unit."""
    weight_information: np.ndarray
    """What the overlaps cost, per sample."""


class Theory(ABC):
    """A network in units where E v² = 1 and errors are of order 1. Its states are rows in a layout of its own.

    `unit` is that of errors; it is 0 for one linear layer, which is learned at once. `classes` has a row of the
    positive v², ascending, and a row of their probabilities; it is empty for a continuous law. `amplitudes` are the
    distinct |v| in the network's units, or the grid on which a continuous law is reported.
    """

    channel: Channel
    unit: float
    universal_is_exact = False
    effective_readouts: np.ndarray | None = None
    branches: tuple[str, ...] = ("equilibrium", "maximizer", "universal", "informed", "uninformed")

    def __init__(self, net: MLP) -> None:
        self.net, self.law = net, readout_law(net.readouts)
        self.prior = white_prior(net.weights)
        self.is_uniform = self.law == UNIFORM
        if isinstance(self.law, Atoms):
            amplitudes, places = group_by_amplitude(self.law.values)
            self.amplitudes, masses = amplitudes, np.bincount(places, self.law.probabilities)
            self.classes = np.array([amplitudes**2 / (masses @ amplitudes**2), masses]).compress(amplitudes > 0, axis=1)
        else:
            self.amplitudes, self.classes = np.linspace(0, min(self.law.largest, 4.0), 81), np.empty((2, 0))
        self.class_count = self.classes.shape[1]
        self.points_at_once = max(20_000 // self.class_count**2, 100) if self.class_count else 200

    @abstractmethod
    def status(self, is_universal: bool) -> str:
        """Say how far the theory can be trusted."""

    @abstractmethod
    def universal_states(self, alphas: np.ndarray) -> np.ndarray:
        """Return the state with no overlap, for each α."""

    @abstractmethod
    def select(self, alphas: np.ndarray, branch: str) -> tuple[np.ndarray, int | None]:
        """Return the states of a branch in `RULES`, and the rule that gives their overlaps for continuous readouts."""

    @abstractmethod
    def segments(self, low: float, high: float, stable_only: bool) -> list[Segment]:
        """Return at least the segments that reach into a range of ln α."""

    @abstractmethod
    def balance(self, alphas: np.ndarray, states: np.ndarray) -> Balance:
        """Return the parts of the potential."""

    @abstractmethod
    def overlaps(self, alphas: np.ndarray, states: np.ndarray, rule: int | None) -> dict[str, Any]:
        """Return the fields that describe the overlaps, with α first."""

    @abstractmethod
    def states_with(self, log_fields: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the states whose overlaps come from these ln h: one per earlier layer, then one per class."""

    def universal_segment(self, low: float, high: float) -> Segment:
        """Return Q = 0 as a segment that is stable throughout a range of ln α."""
        return Segment(low, high, True, (None, None), self.universal_states)

    def set_scale(self, unit: float, variance: float) -> None:
        """Fix the unit of errors, given the variance of the noiseless output."""
        noise = self.net.noise_variance
        if self.net.channel == "sign" and variance == 0:
            raise ValueError("activation must not be constant with the sign channel")
        if unit and noise and not SMALLEST_NOISE <= noise / unit <= LARGEST_NOISE:
            raise ValueError(
                f"noise_variance must be 0, or between {SMALLEST_NOISE * unit:g} and {LARGEST_NOISE * unit:g} for "
                f"this activation and these readouts; got {noise:g}"
            )
        self.unit, scale = unit, unit or 1.0
        self.channel = make_channel(self.net.channel, noise / scale or VANISHING_NOISE, variance / scale)

    def ranking(self, alphas: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the potential up to a constant, with a large bonus where it diverges for want of noise."""
        error, weight_information = self.balance(alphas, states)
        bonus = np.where(self._is_recovered(error), 1e3 + weight_information, 0.0)
        return bonus - added_entropies(self.channel, error) - weight_information

    def entropies(self, balance: Balance) -> tuple[np.ndarray, np.ndarray]:
        """Return the free entropy and the mutual information, per sample."""
        least, added = least_entropy(self.channel), added_entropies(self.channel, balance.error)
        least += 0.0 if self.channel.is_sign else 0.5 * math.log(self.unit or 1.0)
        information = np.maximum(added + balance.weight_information, 0.0)
        free_entropy = np.where(self._is_recovered(balance.error), math.inf, -least - information)
        return free_entropy, np.where(self._is_noiseless_regression & (added > 1e-9), math.inf, information)

    def observe(self, alphas: np.ndarray, states: np.ndarray, rule: int | None) -> dict[str, Any]:
        """Return the fields of a solution in the network's own units, with α first."""
        balance = self.balance(alphas, states)
        errors, universal_errors = (
            np.where(self._is_recovered(error) | (error < _UNDERFLOWN), 0.0, error)
            for error in (balance.error, self.balance(alphas, self.universal_states(alphas)).error)
        )
        free_entropy, information = self.entropies(balance)
        return {
            "test_error": reported_error(self.channel, errors, self.unit),
            "output_error": self.unit * errors,
            "universal_test_error": reported_error(self.channel, universal_errors, self.unit),
            "free_entropy": free_entropy,
            "mutual_information": information,
            **self.overlaps(alphas, states, rule),
        }

    def choose(self, segments: list[Segment], alphas: np.ndarray, branch: str) -> np.ndarray:
        """Return the states of a branch, from stable segments in order of rising overlap."""
        log_alphas, states, best = np.log(alphas), self.universal_states(alphas), np.full(len(alphas), -np.inf)
        contested = np.sum([segment.covers(log_alphas) for segment in segments], axis=0) > 1
        for segment in segments[::-1] if branch == "informed" else segments:
            where = np.flatnonzero(segment.covers(log_alphas) & ((best == -np.inf) | (branch == "maximizer")))
            found, scores = segment.states(log_alphas[where]), np.zeros(len(where))
            if branch == "maximizer":
                rivals = contested[where]
                scores[rivals] = self.ranking(alphas[where[rivals]], found[rivals])
            better = scores > best[where]
            states[where[better]], best[where[better]] = found[better], scores[better]
        if (best == -np.inf).any():
            raise ConvergenceError(f"no stable solution was found at alpha = {alphas[best == -np.inf][0]:g}")
        return states

    def atomic_overlaps(self, class_overlaps: np.ndarray) -> dict[str, Any]:
        """Describe the last layer from the overlap of each class."""
        overlaps = np.zeros((len(class_overlaps), len(self.amplitudes)))
        overlaps[:, -self.class_count :] = class_overlaps
        first = np.argmax(overlaps > 0, axis=1)
        jumps = overlaps[np.arange(len(overlaps)), first]
        thresholds = np.where(jumps > 0, self.amplitudes[first], math.inf)
        return _overlap_fields(overlaps, thresholds, jumps, class_overlaps.min(axis=1) > 0)

    def continuous_overlaps(self, fields: list[Fields | None], population: Population | None) -> dict[str, Any]:
        """Describe the last layer from the fields that it feels at each α. None stands for no overlap."""
        overlaps, jumps = np.zeros((len(fields), len(self.amplitudes))), np.zeros(len(fields))
        thresholds = np.full(len(fields), math.inf)
        for i, felt in enumerate(fields):
            if felt and population:
                thresholds[i], jumps[i] = fill_profile(felt, population, self.amplitudes**2, overlaps[i])
        return _overlap_fields(overlaps, thresholds, jumps, np.zeros(len(fields), dtype=bool))

    @staticmethod
    def phases(everywhere: np.ndarray, anywhere: np.ndarray) -> np.ndarray:
        """Name the phase, from whether all units are specialized and whether any is."""
        return np.where(everywhere, "specialized", np.where(anywhere, "partial", "universal"))

    def labels(self, is_universal: bool) -> dict[str, Any]:
        """Return the fields of a solution that do not depend on α."""
        grid = None if self.effective_readouts is None else self.effective_readouts.copy()
        status = self.status(is_universal)
        return {"model": self.net, "status": status, "amplitudes": self.amplitudes.copy(), "effective_readouts": grid}

    @property
    def _is_noiseless_regression(self) -> bool:
        return self.net.noise_variance == 0 and not self.channel.is_sign

    def _is_recovered(self, error: np.ndarray) -> np.ndarray:
        return self._is_noiseless_regression & (error < _RECOVERED)


def _overlap_fields(
    overlaps: np.ndarray, thresholds: np.ndarray, jumps: np.ndarray, everywhere: np.ndarray
) -> dict[str, Any]:
    phase = Theory.phases(everywhere, np.isfinite(thresholds))
    return {"Q": overlaps, "threshold": thresholds, "threshold_overlap": jumps, "phase": phase}
