"""Random regression problems."""

import numpy as np
from hypothesis import strategies as st

import meanfield as mf

FIELDS = ("test_error", "train_error", "bias", "variance", "mean_predictor_error")


def log_uniform(low, high):
    return st.floats(np.log(low), np.log(high)).map(lambda x: float(np.exp(x)))


def zero_or(low, high):
    return st.just(0.0) | log_uniform(low, high)


@st.composite
def spectra(draw, rows=True):
    modes = draw(st.integers(1, 30) | st.integers(100, 400))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shapes = {
        "power law": np.arange(1.0, modes + 1) ** -rng.uniform(0, 4),
        "scattered": np.exp(rng.uniform(-12, 0, modes)),
        "flat": rng.uniform(0.9, 1, modes),
        "clusters": rng.choice([1, 0.3, 1e-4], modes),
    }
    eigenvalues = shapes[draw(st.sampled_from(sorted(shapes)))]
    power = eigenvalues ** rng.uniform(0, 2) * rng.exponential(size=modes) * (rng.random(modes) < 0.9)
    measured = modes + draw(st.sampled_from([np.inf, np.inf, 0, 1, 3 * modes])) if rows else np.inf
    residual = draw(zero_or(1e-3, 1)) if measured > modes else 0.0
    return mf.Spectrum(eigenvalues * draw(log_uniform(1e-3, 1e3)), power, residual, measured)


@st.composite
def models(draw, plain=False, **fixed):
    """With `plain`, only models that have a 1/P term. Sizes often sit exactly on a threshold."""
    spectrum = draw(spectra(rows=not plain))
    sizes = st.just(1.0) | log_uniform(0.05, 20)
    samples = min(spectrum.modes * draw(sizes), spectrum.rows)
    width = np.inf if plain else draw(st.sampled_from([np.inf, np.inf, samples, spectrum.modes * draw(sizes)]))
    settings = {
        "ridge": draw(zero_or(1e-6, 10)) * spectrum.eigenvalues.max(),
        "temperature": draw(zero_or(1e-3, 1)),
        "noise_variance": draw(zero_or(1e-3, 1)),
        "width": width,
    }
    return mf.dmft.Regression(spectrum, samples, **(settings | fixed))


def first_time(model):
    """The time at which the largest mode is learned."""
    return 1 / (model.samples * model.spectrum.eigenvalues.max())


def some_times(model):
    return first_time(model) * np.r_[0, np.geomspace(1e-3, 1e7, 12), np.inf]


def assert_same(first, second, fields=FIELDS):
    """Two results of the theory agree within their own error estimates."""
    for name in fields:
        a, b = getattr(first, name), getattr(second, name)
        finite = np.isfinite(a)
        assert np.array_equal(finite, np.isfinite(b)), name
        allowed = (first.numerical_error + second.numerical_error)[finite]
        assert np.all(np.abs(a[finite] - b[finite]) <= allowed), (name, a, b, allowed)
