"""Overlaps of a student with its teacher, after matching their units: labels swap even from the teacher's start."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri

from ...numerics.interruptible import patiently
from .design import Design
from .instance import Instance, mean_square
from .network import Network

_FLOOR_DRAWS = 4


def effective_readouts(design: Design) -> np.ndarray | None:
    """Return the |u| that the first layer's units stand for by rank, if there are two layers with a linear part."""
    if len(design.layers) != 2 or all(abs(layer.linear) < 1e-10 for layer in design.layers):
        return None
    return ndtri(0.5 + (np.arange(design.sizes[1]) + 0.5) / (2 * design.sizes[1]))


def matrix_overlap(design: Design, squared_distance: float) -> float:
    """Return R2 from the error on S = Wᵀ diag(v) W/√(kd), which is far less noisy than tr(S S⁰)/d."""
    return design.readout_power * (
        1 + design.sizes[1] / design.sizes[0] * design.readouts.mean() ** 2 - squared_distance
    )


def quadratic_form(matrix: np.ndarray, readouts: np.ndarray) -> np.ndarray:
    """Return S."""
    return (matrix.T * readouts) @ matrix / math.sqrt(matrix.size)


class Match(NamedTuple):
    """A student's layer, with its units in the order and with the signs of the teacher's."""

    weights: np.ndarray
    cosines: np.ndarray
    """With the teacher's rows."""
    scores: np.ndarray
    """The cosines that the matching maximized."""


class Matcher:
    """Compares students that have the shapes of `network` with the teacher of an instance."""

    def __init__(self, instance: Instance, network: Network) -> None:
        self.design, self.network = instance.design, network
        self.teacher = self._in_input_metric(instance.network.matrices(instance.teacher))
        self.has_product = effective_readouts(self.design) is not None

    def match(self, parameters: np.ndarray) -> list[Match]:
        """Match layer by layer with the Hungarian method, allowing the sign changes that the activation does."""
        design, student = self.design, self._in_input_metric(self.network.matrices(parameters))
        matches: list[Match] = []
        order, carried = np.arange(design.sizes[0]), np.ones(design.sizes[0])
        for depth, (layer, teacher) in enumerate(zip(design.layers, self.teacher, strict=True), 1):
            weights, is_last = student[depth - 1][:, order] * carried, depth == len(student)
            # A second layer can be learned through its product with the first alone.
            if is_last and self.has_product:
                # An even first layer leaves the signs of its rows free, so the product needs the matched ones.
                product = weights @ matches[0].weights if design.layers[0].parity > 0 else student[1] @ student[0]
                scores = _unit_rows(teacher @ self.teacher[0]) @ _unit_rows(product).T
            else:
                scores = _unit_rows(teacher) @ _unit_rows(weights).T
            if layer.parity < 0 and is_last:
                signs = np.where(np.outer(design.readouts, self._readouts(parameters)) < 0, -1.0, 1.0)
            else:
                signs = np.where((scores < 0) & (layer.parity != 0), -1.0, 1.0)
            pairs = patiently(scores.size * len(scores), partial(linear_sum_assignment, signs * scores, maximize=True))
            order, flips = pairs[1], signs[pairs]
            weights, carried = weights[order] * flips[:, None], flips if layer.parity < 0 else np.abs(flips)
            matches.append(Match(weights, np.vecdot(_unit_rows(teacher), _unit_rows(weights)), flips * scores[pairs]))
        return matches

    def overlaps(self, parameters: np.ndarray) -> dict[str, Any]:
        """Return the overlaps under the names that the theory has for such a network."""
        design, (*earlier, last) = self.design, self.match(parameters)
        fields = {"Q": self._by_amplitude(last.cosines), "Q_mean": last.cosines.mean()}
        if self.has_product:
            rank, first = np.argsort(np.abs(design.readouts @ self.teacher[1])), earlier[0].cosines
            entries = design.sizes[1] * _unit_rows(self.teacher[1]) * _unit_rows(last.weights)
            fields |= {"Q1": first[rank], "Q2": self._by_amplitude(entries[:, rank])}
            fields |= {"Q21": self._by_amplitude(last.scores), "Q21_mean": last.scores.mean()}
            return fields | {"Q1_mean": first.mean(), "Q2_mean": last.cosines.mean()}
        if earlier:
            return fields | {f"Q{depth}": one.cosines.mean() for depth, one in enumerate(earlier, 1)}
        fields["Q_squared"] = mean_square(design.readouts * last.cosines)
        if self.network.fixed_readouts is not None:
            (student,) = self._in_input_metric(self.network.matrices(parameters))
            if design.layers[0].parity < 0:  # (w, v) → (−w, −v) then keeps the function, but not S
                student = last.weights
            gap = quadratic_form(student, design.readouts) - quadratic_form(self.teacher[0], design.readouts)
            fields["R2"] = matrix_overlap(design, len(gap) * mean_square(gap) / 2)
        return fields

    def floors(self, parameters: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        """Return the mean overlaps that matching alone gives, on unrelated weights with this student's readouts."""
        unrelated, count, values = parameters.copy(), self.network.edges[-1], []
        for _ in range(_FLOOR_DRAWS):
            noise = rng.standard_normal(count)
            unrelated[:count] = np.sign(noise) if self.design.is_binary else noise
            *earlier, last = self.match(unrelated)
            values.append([*(one.cosines.mean() for one in (*earlier, last)), last.scores.mean()])
        *earlier_floors, floor, product_floor = np.mean(values, axis=0)
        fields = {"Q_floor": floor} | {f"Q{depth}_floor": one for depth, one in enumerate(earlier_floors, 1)}
        return fields | ({"Q21_floor": product_floor} if self.has_product else {})

    def _in_input_metric(self, matrices: list[np.ndarray]) -> list[np.ndarray]:
        return [matrices[0] * np.sqrt(self.design.spectrum), *matrices[1:]]

    def _readouts(self, parameters: np.ndarray) -> np.ndarray:
        return self.network.readouts(parameters) if self.network.fixed_readouts is None else self.design.readouts

    def _by_amplitude(self, values: np.ndarray) -> np.ndarray:
        classes = self.design.classes
        sums = np.zeros((classes.max() + 1, *values.shape[1:]))
        np.add.at(sums, classes, values)
        return (sums.T / np.bincount(classes)).T


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)
