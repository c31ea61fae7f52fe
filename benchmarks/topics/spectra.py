"""Spectra."""

import numpy as np
from inputs import rng, spectrum_file
from rows import breadth, library

import meanfield as mf


def listed(spectrum):
    return spectrum.eigenvalues, spectrum.power


def descending(pair):
    return np.array(pair)[:, np.argsort(pair[0])[::-1]]


@breadth("`Spectrum.from_features`, {} rows of 170", 1000)
def from_features(rows):
    X, y = np.split(rng().standard_normal((rows, 171)), [170], axis=1)
    yield lambda: listed(mf.Spectrum.from_features(X, y))

    def by_svd():
        axes, values, _ = np.linalg.svd(X, full_matrices=False)
        return values**2 / rows, (y[:, 0] @ axes) ** 2 / rows

    yield library("`svd`", by_svd, 1e-12, relative=False, read=descending)


@breadth("`Spectrum.from_kernel`, {} rows", 130)
def from_kernel(rows):
    x = rng().standard_normal(rows)
    gram, y = np.exp(-np.abs(x[:, None] - x)), np.sign(x)
    yield lambda: listed(mf.Spectrum.from_kernel(gram, y))

    def by_eigh():
        values, axes = np.linalg.eigh(gram)
        return values / rows, (y @ axes) ** 2 / rows

    yield library("`eigh`", by_eigh, 1e-12, relative=False, read=descending)


@breadth("`Spectrum.load`, {} modes", 10_000)
def load(count):
    path = spectrum_file(count)
    yield lambda: listed(mf.Spectrum.load(path))
    yield library("`loadtxt`", lambda: np.loadtxt(path, delimiter=",", skiprows=1).T, 0, read=descending)
