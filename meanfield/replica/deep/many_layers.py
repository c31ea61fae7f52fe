"""The theory of a chain of layers: its segments and its overlaps."""

import math
from typing import Any

import numpy as np

from ...models.activation import Activation
from ...numerics.chebyshev import stack_tables
from ...numerics.hermite import covariance_at
from ...validation import check_size
from ..continuum import Fields
from ..curve import Curve
from ..jumps import FROM_ABOVE, MAXWELL, SAMPLED_TURNS, Population
from ..model import MLP
from ..priors import log_fields_for
from ..segments import Segment
from ..theory import RULES, Balance, Theory
from . import chain
from .chain import COST, DRIVE, ERROR, FIRST_OVERLAP, Chain

MOST_AMPLITUDES, LARGEST_LOG_GROWTH = 32, 450


class ManyLayers(Theory):
    def __init__(self, net: MLP, layers: list[Activation], variance: float) -> None:
        super().__init__(net)
        check_size("the number of readout amplitudes of a deep network", self.class_count, MOST_AMPLITUDES)
        self.set_scale(variance * self.law.mean_square, variance * self.law.mean_square)
        self.earlier = len(layers) - 1
        self.state_size = FIRST_OVERLAP + self.earlier + self.class_count

        distinct = list(dict.fromkeys(layers))
        tables = stack_tables([one.covariance.table for one in distinct])
        kinds = np.array([(distinct.index(one), one.covariance.order) for one in layers])
        sizes = np.multiply(net.width_ratios, (1, *net.width_ratios[:-1]))
        log_slopes = np.log([covariance_at(one.covariance, 1.0, 1e-30)[1] for one in distinct])
        growth = float(log_slopes[kinds[:-1, 0]].sum())
        check_size("the sum over layers of ln g'(1)", growth, LARGEST_LOG_GROWTH)
        offset = growth + math.log(sizes[-1] / sizes[0])
        self.chain = Chain(self.prior, self.channel, tables, kinds, sizes, offset, self.classes, 0.0, None, None)
        self._curves: dict[int, list[Segment]] = {}

    def status(self, is_universal: bool) -> str:
        return "conjectured exact"

    def universal_states(self, alphas: np.ndarray) -> np.ndarray:
        states = np.zeros((len(alphas), self.state_size))
        states[:, ERROR] = 1.0
        return states

    def states_with(self, log_fields: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return chain.states_of(self.chain._replace(classes=classes), log_fields)

    def select(self, alphas: np.ndarray, branch: str) -> tuple[np.ndarray, int | None]:
        if branch == "uninformed":  # one layer with no overlap leaves nothing for the others to learn
            return self.universal_states(alphas), None
        stable = [segment for segment in self._segments(RULES[branch]) if segment.stable]
        return self.choose(stable, alphas, branch), RULES[branch]

    def segments(self, low: float, high: float, stable_only: bool) -> list[Segment]:
        if stable_only:
            return [segment for segment in self._segments(MAXWELL) if segment.stable]
        return self._segments(MAXWELL) + ([] if self.class_count else self._segments(FROM_ABOVE)[1:])

    def balance(self, alphas: np.ndarray, states: np.ndarray) -> Balance:
        return Balance(states[:, ERROR].copy(), states[:, COST] / alphas)

    def overlaps(self, alphas: np.ndarray, states: np.ndarray, rule: int | None) -> dict[str, Any]:
        earlier = {f"Q{layer + 1}": states[:, FIRST_OVERLAP + layer] for layer in range(self.earlier)}
        if self.class_count:
            return earlier | self.atomic_overlaps(states[:, -self.class_count :])
        felt = [
            Fields(chain.last_layer(self.chain, row.copy()), row[DRIVE], 0.0) if row[DRIVE] else None for row in states
        ]
        population = None if rule is None else Population(self.is_uniform, rule, SAMPLED_TURNS)
        return earlier | self.continuous_overlaps(felt, population)

    def _segments(self, rule: int) -> list[Segment]:
        """Return Q = 0, then the curves with the largest 1, 2, … amplitudes specialized, or that of a continuum."""
        rule = MAXWELL if self.class_count else rule
        if rule not in self._curves:
            chains = [self._with_largest(count) for count in range(1, self.class_count + 1)]
            chains = chains or [self.chain._replace(population=Population(self.is_uniform, rule, SAMPLED_TURNS))]
            self._curves[rule] = [self.universal_segment(-math.inf, math.inf)]
            for one in chains:
                _, segments = Curve(one, chain.at_places, chain.at_alphas, self.state_size).segments(-60, 0.05, rule)
                for segment in segments:
                    stable = segment.stable and (one.lattice is None or self._smallest_is_stable(one, segment))
                    self._curves[rule].append(segment._replace(stable=stable))
        return self._curves[rule]

    def _smallest_is_stable(self, one: Chain, segment: Segment) -> bool:
        """α also rises along a curve where the chain and its smallest class are both unstable."""
        state = segment.states(np.array([(segment.low + segment.high) / 2]))[0].copy()
        h = math.exp(log_fields_for(self.prior, state[-one.classes.shape[1] :])[0])
        return chain.level_rises(self.chain, state, h)

    def _with_largest(self, count: int) -> Chain:
        return self.chain._replace(
            classes=self.classes[:, -count:].copy(),
            idle=float(self.classes[0, :-count] @ self.classes[1, :-count]),
            lattice=Population(False, FROM_ABOVE, SAMPLED_TURNS) if count > 1 else None,
        )
