"""Two layers with a linear part: the overlaps of a solution, as functions of the readouts u and v."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..jumps import SAMPLED_TURNS, Population, fill_places
from ..readout_means import PLACE
from .atomic_rows import Rows, iterate_once
from .neurons import (
    BETA,
    HELD,
    MASS,
    OVERLAP,
    ROW_MASS,
    FirstFields,
    first_nodes,
    neurons_at,
    weight_overlaps,
)
from .row_continuum import FIELDS, OVERLAPS, WEIGHT_OVERLAP, RowFields, continuous_rows

_WEIGHT, _PRODUCT = range(2)
"""Rows of an array of second-layer overlaps: E Q2 and Q21."""


class FirstProfile(NamedTuple):
    """The first layer at the nodes of its quadrature, and on the grid of u."""

    nodes: np.ndarray
    neurons: np.ndarray
    on_grid: np.ndarray
    threshold: float


class SecondProfile(NamedTuple):
    """The overlaps of the solution's own rows, and the rows on the grid of v with theirs."""

    overlaps: np.ndarray
    rows_on_grid: np.ndarray
    on_grid: np.ndarray
    threshold: float
    threshold_overlap: float


def first_profile(felt: FirstFields, rule: int, effective_readouts: np.ndarray) -> FirstProfile:
    """Describe the first layer under the fields that it feels."""
    nodes, grid, threshold = first_nodes(felt, rule), np.zeros((3, len(effective_readouts))), math.inf
    if rule != HELD:
        threshold = fill_places(felt, Population(False, rule, SAMPLED_TURNS), effective_readouts**2, grid[PLACE])[0]
    return FirstProfile(nodes, neurons_at(felt.pair, nodes), neurons_at(felt.pair, grid), threshold)


def atomic_profile(problem: Rows, felt: FirstFields, first: FirstProfile, amplitudes: np.ndarray) -> SecondProfile:
    """Describe a second layer with a row for each amplitude but 0."""
    count = felt.rows.shape[1]
    overlaps, rows, on_grid = np.empty((2, count)), np.zeros((3, len(amplitudes))), np.zeros((2, len(amplitudes)))
    iterate_once(problem, 1.0, felt.rows, first.nodes, np.empty(1 + 2 * count), overlaps)
    rows[:, -count:], on_grid[:, -count:] = felt.rows, overlaps
    least = int(np.argmax(rows[BETA] > 0))
    threshold = amplitudes[least] if rows[BETA, least] > 0 else math.inf
    return SecondProfile(overlaps, rows, on_grid, threshold, on_grid[_WEIGHT, least])


def continuous_profile(
    population: Population | None, felt: FirstFields, first: FirstProfile, amplitudes: np.ndarray
) -> SecondProfile:
    """Describe a continuum of rows. Without a population, none has an overlap."""
    fields, threshold = RowFields(felt.pair, felt.drive, first.neurons), math.inf
    places = np.zeros((3, len(amplitudes) + 1))  # the last is just above the threshold
    if population:
        threshold, places[PLACE, -1] = fill_places(fields, population, amplitudes**2, places[PLACE, :-1])
    listed = continuous_rows(fields, places)
    own_places = felt.rows.copy()
    own_places[PLACE] = np.log1p(felt.rows[BETA])
    overlaps = continuous_rows(fields, own_places)[OVERLAPS]
    return SecondProfile(
        overlaps, listed[FIELDS, :-1].copy(), listed[OVERLAPS, :-1], threshold, listed[WEIGHT_OVERLAP, -1]
    )


def overlap_fields(felt: FirstFields, first: FirstProfile, second: SecondProfile) -> dict[str, Any]:
    """Return both profiles under the names that a solution has."""
    return {
        "Q": second.on_grid[_WEIGHT],
        "Q1": first.on_grid[OVERLAP],
        "Q2": weight_overlaps(felt.pair.first.prior, first.on_grid, second.rows_on_grid),
        "Q21": second.on_grid[_PRODUCT],
        "Q1_mean": first.neurons[OVERLAP] @ first.neurons[MASS],
        "Q2_mean": second.overlaps[_WEIGHT] @ felt.rows[ROW_MASS],
        "Q21_mean": second.overlaps[_PRODUCT] @ felt.rows[ROW_MASS],
        "first_threshold": first.threshold,
        "threshold": second.threshold,
        "threshold_overlap": second.threshold_overlap,
    }
