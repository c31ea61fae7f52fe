"""Tasks that several test files use, and Hypothesis strategies for others."""

import numpy as np
from hypothesis import strategies as st

import meanfield as mf
from meanfield.descent import Mixture, TeacherStudent

SCORES = ("train_loss", "test_loss", "train_error", "test_error")
TWO_CLUSTERS = Mixture([[1, 0], [-1, 0]], [1, -1], alpha=2, init=[0, 0.5], ridge=0.05)
XOR = Mixture.xor()
# No symmetry keeps its matrices diagonal, so a transposition shows.
SKEWED_XOR = Mixture.xor(init=[[0.3, 0.1], [-0.1, 0.2], [1, 0.6], [0, 0.5]], head=[1.5, -0.7, 0.2])
PURE_NOISE = Mixture([[0], [0]], [1, -1], alpha=2, init=[0.5], loss="square", ridge=0.05)


def random_problem(seed, most_units=2):
    """A smooth task with a few steps of a schedule, with or without mini-batches."""
    rng = np.random.default_rng(seed)
    units, coordinates, steps = rng.integers(1, most_units + 1), rng.integers(2, 5), int(rng.integers(2, 7))
    settings = {"alpha": rng.uniform(0.7, 3), "init": 0.5 * rng.normal(size=(coordinates, units))}
    settings |= {"ridge": rng.uniform(0, 0.3), "loss": str(rng.choice(["logistic", "square"]))}
    if units > 1 or rng.random() < 0.3:
        activation = str(rng.choice(["soft_abs", "tanh", "softplus"]))
        settings |= {"head": 0.7 * rng.normal(size=units + 1), "head_rate": 0.1, "activation": activation}
    optimizer = mf.GradientDescent(rng.uniform(0.05, 0.3, steps), steps, batch=float(rng.choice([1, 0.4])))
    if rng.random() < 0.3:
        return TeacherStudent(rng.normal(size=coordinates), noise_variance=0.2, **settings), optimizer
    means, shares = 0.7 * rng.normal(size=(3, coordinates)), rng.dirichlet([5, 5, 5])
    return Mixture(means, [1, -1, 1], probabilities=shares, **settings), optimizer


seeds = st.integers(0, 2**32 - 1)
problems = seeds.map(random_problem)


def assert_within(value, expected, stderr, slack=0.0, sigmas=3):
    assert np.all(np.abs(value - np.asarray(expected)) <= sigmas * stderr + slack), (value, expected, stderr)
