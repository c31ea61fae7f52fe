"""Examples whose slots hold tokens from four shared levels, or private vectors that never recur."""

import math
from typing import NamedTuple

import numpy as np

CLASSES = 10
DIMENSION = 128
SLOTS = 12
TOKENS_PER_LEVEL = np.array([1, 2, 4, 8])
LEVEL_ODDS = np.array([1, 2, 3, 4])
OWN_CLASS_CHANCE = 0.7


class Task(NamedTuple):
    """The settings of the constructed task."""

    private_share: float
    label_noise: float
    fresh_data: bool
    epochs: int
    probes: int


class Examples(NamedTuple):
    """A set of examples, in rows."""

    inputs: np.ndarray
    masked_inputs: np.ndarray
    """The inputs without their private slots."""
    labels: np.ndarray


def draw_tokens(rng: np.random.Generator) -> np.ndarray:
    """Return vectors of squared length near 1, indexed [class, token] with the levels in order."""
    return rng.standard_normal((CLASSES, TOKENS_PER_LEVEL.sum(), DIMENSION), np.float32) / math.sqrt(DIMENSION)


def draw_examples(task: Task, tokens: np.ndarray, count: int, rng: np.random.Generator) -> Examples:
    """Draw equally many examples of each class, with entries of variance near 1."""
    labels, slots = np.arange(count) % CLASSES, (count, SLOTS)
    token_chances = np.repeat(LEVEL_ODDS / LEVEL_ODDS.sum() / TOKENS_PER_LEVEL, TOKENS_PER_LEVEL)
    owners = np.where(rng.random(slots) < OWN_CLASS_CHANCE, labels[:, None], rng.integers(CLASSES, size=slots))
    chosen = rng.choice(len(token_chances), slots, p=token_chances)
    private = rng.random(slots) < task.private_share
    uses = np.zeros((count, *tokens.shape[:2]), np.float32)
    np.add.at(uses, (np.arange(count)[:, None], owners, chosen), (~private).astype(np.float32))
    masked = math.sqrt(DIMENSION / SLOTS) * (uses.reshape(count, -1) @ tokens.reshape(-1, DIMENSION))
    # The private vectors of an example add up to one Gaussian vector.
    noise_scale = np.sqrt(private.mean(axis=1, keepdims=True), dtype=np.float32)
    inputs = masked + noise_scale * rng.standard_normal((count, DIMENSION), np.float32)
    redrawn = rng.random(count) < task.label_noise
    return Examples(inputs, masked, np.where(redrawn, rng.integers(CLASSES, size=count), labels))


def choose_probes(labels: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of examples taken from each class in turn."""
    earlier_in_class = np.cumsum(labels[:, None] == np.arange(CLASSES), axis=0)[np.arange(len(labels)), labels]
    return np.argsort(earlier_in_class, kind="stable")[:count]
