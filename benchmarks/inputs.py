"""Inputs that several topics share."""

import itertools

import numpy as np

import meanfield as mf

_CALLS = itertools.count(1)
FOUR_AMPLITUDES = np.array([1, 2, 3, 4]) / np.sqrt(7.5)


def rng():
    """A new generator each time, so that a row's input does not depend on the rows before it."""
    return np.random.default_rng(2718)


def unseen(value):
    """A value that no cache holds."""
    return value * (1 + 1e-12 * next(_CALLS))


def modes(count):
    """Ragged eigenvalues, in descending order, and the power in each."""
    draw = rng()
    eigenvalues = np.sort(draw.lognormal(0, 0.5, count) * np.arange(1, count + 1) ** -1.27)[::-1]
    return eigenvalues, eigenvalues**1.3 * draw.exponential(size=count)


def regression(listed, samples=730):
    """A model whose spectrum has not been compressed yet."""
    return mf.dmft.Regression(mf.Spectrum(*listed, residual=0.02), samples, 3e-5, noise_variance=0.07, reduction="mean")


def spectrum_file(count):
    path = f"spectrum{count}.csv"
    np.savetxt(path, np.transpose(modes(count)), delimiter=",", header="eigenvalue,power", comments="")
    return path


def network(activation="gelu", widths=0.83, noise=0.037, readouts="ones", **options):
    """A network whose widths are new, so that no table of it is cached."""
    return mf.replica.MLP(activation, unseen(np.array(widths)).tolist(), noise, readouts, **options)


def clusters():
    return mf.descent.Mixture([[1.3, 0], [-1.3, 0]], [1, -1], 2.7, [0.1, 0.4], ridge=0.03)


def reuse_tasks():
    """Two clusters and XOR, each with its rate."""
    two = mf.descent.Mixture([[1, 0], [-1, 0]], [1, -1], alpha=2, init=[0, 0.5], ridge=0.05)
    return {"two clusters": (two, 1.0), "XOR": (mf.descent.Mixture.xor(), 0.5)}


def paper_model(count, samples=500, **settings):
    return mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=count), samples, 1e-3, **settings)
