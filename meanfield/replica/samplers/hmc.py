"""Hamiltonian Monte Carlo on the posterior of Gaussian weights."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from .instance import Instance, mean_square
from .units import apply

TARGET_ACCEPTANCE = 0.8
DURATION, LEAP_LIMIT = 1.5, 32
"""A trajectory lasts about a quarter period of the prior, unless that takes more gradients than this and than d.

Kinks force a step of order 1/d, and short trajectories would then only diffuse.
"""
_OUTER_KICK = 1 - 1 / math.sqrt(3)
"""In steps, of the two-stage integrator of Blanes, Casas and Sanz-Serna. One half would make it the leapfrog."""
_FIRST_LEAPS = 8
_DIVERGENT = 1000.0
_MOST_TRIALS = 1000


class Mass:
    """The mean curvature of the energy, up to a factor: for each column of the last matrix, diagonal + a · v vᵀ.

    Where the activation has a linear part, the directions vᵀW are about d times stiffer than the rest. The earlier
    layers have such directions too, but they turn as the chain moves, so those layers get a diagonal only.
    """

    def __init__(self, instance: Instance) -> None:
        design, self.network, put = instance.design, instance.network, instance.device.put_double
        noise, v = design.noise, design.readouts
        information = instance.samples * (0.68 / math.sqrt(noise * (1 + noise)) if design.probit else 1 / noise)
        z = ndtri((np.arange(2000) + 0.5) / 2000).astype(design.dtype)
        gains = [mean_square(apply(np, layer.unit, z.copy())[1]) for layer in design.layers]
        linear = min(design.layers[-1].linear ** 2, gains[-1])
        diagonal = np.empty(self.network.edges[-1])
        for layer, part in enumerate(self.network.matrices(diagonal)):
            columns = information / part.size * (design.spectrum if layer == 0 else np.ones(part.shape[1]))
            rows = (gains[-1] - linear) * v[:, None] ** 2 if layer == len(gains) - 1 else np.prod(gains[layer:])
            part[:] = 1 + np.minimum(rows * columns, 1e100)
        unit = part.mean()
        diagonal /= unit
        stiffness, ratios = linear * columns / unit, v[:, None] / part
        self.roots, self.low_rank_roots = np.sqrt(diagonal), v[:, None] * np.sqrt(stiffness)
        self.inverse, self.readouts = put(1 / diagonal), put(v)
        self.correction = put(ratios * stiffness / (1 + stiffness * (v @ ratios)))

    def draw(self, rng: np.random.Generator) -> Any:
        """Return a momentum whose covariance is the mass matrix."""
        momentum = self.roots * rng.standard_normal(len(self.roots))
        last = self.network.matrices(momentum)[-1]
        last += self.low_rank_roots * rng.standard_normal(last.shape[1])
        return self.network.device.put_double(momentum)

    def velocity(self, momentum: Any) -> Any:
        """Apply the inverse, by the Sherman–Morrison formula."""
        velocity = self.inverse * momentum
        last = self.network.matrices(velocity)[-1]
        last -= self.correction * (self.readouts @ last)
        return velocity


class HamiltonianChain:
    """One chain. Its step adapts during the first `warm_up` iterations, and is then frozen."""

    def __init__(
        self,
        instance: Instance,
        start: np.ndarray,
        warm_up: int,
        rng: np.random.Generator,
        step_size: float = 0.01,
        leapfrog_steps: int | None = None,
    ) -> None:
        self.instance, self.warm_up, self.rng, self.leaps = instance, warm_up, rng, leapfrog_steps
        self.mass, self.position = Mass(instance), instance.device.put_double(start)
        self.energy, self.gradient = self._energy_and_gradient(self.position)
        self.iterations = self.accepted = self.divergences = self.gradients = 0
        self.step, self.late_log_steps = step_size, 0.0

    @property
    def parameters(self) -> np.ndarray:
        return self.instance.device.get(self.position)

    def advance(self, iterations: int) -> None:
        limit = max(LEAP_LIMIT, self.instance.design.sizes[0])
        for _ in range(iterations):
            if not self.iterations:
                self._find_step()
            # Short trajectories shed the excess energy of a random start at the least cost.
            most = _FIRST_LEAPS if self.iterations < self.warm_up // 4 else limit
            leaps = 2 * math.ceil(min(DURATION * self.rng.uniform(0.6, 1.2) / self.step, most) / 2)
            chance, moved = self._attempt(self.step * self.rng.uniform(0.8, 1.2), self.leaps or leaps)
            self.iterations += 1
            if self.iterations <= self.warm_up:
                self._adapt(chance)
            else:
                self.accepted += moved

    def statistics(self) -> dict[str, float]:
        return {
            "acceptance": self.accepted / (self.iterations - self.warm_up),
            "divergences": self.divergences,
            "step_size": self.step,
            "gradients": self.gradients,
        }

    def _find_step(self) -> None:
        """Halve or double the first step until its acceptance crosses one half."""
        grows = None
        for _ in range(_MOST_TRIALS):
            is_good = self._attempt(self.step, 4)[0] > 0.5
            if grows is not None and is_good != grows:
                self.step /= 2 if grows else 1
                return
            grows = is_good
            self.step *= 2 if grows else 0.5

    def _adapt(self, chance: float) -> None:
        late = self.warm_up // 3
        is_late = self.iterations > self.warm_up - late
        self.step *= math.exp((0.1 if is_late else 0.4) * (chance - TARGET_ACCEPTANCE))
        if is_late:
            self.late_log_steps += math.log(self.step)
            if self.iterations == self.warm_up:
                self.step = math.exp(self.late_log_steps / late)

    def _attempt(self, step: float, leaps: int) -> tuple[float, bool]:
        """Integrate one trajectory; return its chance of acceptance, and whether the chain moved."""
        velocity, momentum = self.mass.velocity, self.mass.draw(self.rng)
        position, gradient = self.position, self.gradient
        before = self.energy + (position @ position + momentum @ velocity(momentum)) / 2
        outer = step * (0.5 if self.leaps else _OUTER_KICK)
        for leap in range(leaps):
            momentum -= (2 * (step - outer) if leap % 2 else 2 * outer if leap else outer) * gradient
            position = position + step * velocity(momentum)
            energy, gradient = self._energy_and_gradient(position)
        momentum -= outer * gradient
        excess = float(energy + (position @ position + momentum @ velocity(momentum)) / 2 - before)
        excess = excess if math.isfinite(excess) else math.inf
        self.gradients += leaps
        self.divergences += excess > _DIVERGENT
        if moved := excess < self.rng.standard_exponential():
            self.position, self.energy, self.gradient = position, energy, gradient
        return math.exp(-max(excess, 0.0)), moved

    def _energy_and_gradient(self, position: Any) -> tuple[Any, Any]:
        """Return the energy of the data, and the gradient with that of the prior."""
        instance = self.instance
        energy, gradient = instance.network.energy_and_gradient(position, instance.batch, instance.design.noise)
        gradient += position
        return energy, gradient
