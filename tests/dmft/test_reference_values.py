"""The theory against tabulated values, closed forms and published curves."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import meanfield as mf
from meanfield.dmft import Regression, learning_curve, solve

SPECTRUM = mf.Spectrum.power_law(1.5, modes=100)
PAPER = Regression(SPECTRUM, 100, 1e-3, 0.1)
ISOTROPIC = mf.Spectrum(np.ones(200), np.full(200, 1 / 200))


# From an independent prototype, which reports half of each error.
@pytest.mark.parametrize(
    ("model", "time", "halves"),
    [
        (PAPER, 0.01, (0.6262681968, 0.5995484538, 0.6202827728)),
        (PAPER, 1, (0.1248354099, 0.0606259992, 0.0727003317)),
        (PAPER, 100, (0.3711551606, 0.0454871140, 0.0018027717)),
        (PAPER, np.inf, (0.7787783812,)),
        (Regression(SPECTRUM, 200, noise_variance=0.09), 1, (0.0550557191, 0.0565910740, 0.0378739835)),
        (Regression(SPECTRUM, 50, noise_variance=0.09), 100, (0.1619337758, 2.950748e-6, 0.0356661910)),
        (Regression(SPECTRUM, 100, 1e-3, 0.1, width=50), 1, (0.1944267858, 0.1117149870)),
        (Regression(ISOTROPIC, 100), 0.001, (0.4239392938,)),
        (Regression(ISOTROPIC, 100), 0.01, (0.2825783415,)),
        (Regression(ISOTROPIC, 100), np.inf, (0.25,)),
    ],
)
def test_tabulated_errors(model, time, halves):
    result = solve(model, time)
    found = np.array([result.test_error, result.train_error, result.bias])
    assert_allclose(found[: len(halves)] / 2, halves, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("model", "time", "half"),
    [
        (Regression(SPECTRUM, 100, noise_variance=0.09), 1e12, 14779.93466),
        (Regression(SPECTRUM, 200), 400, 3.680428326e-17),
        (Regression(mf.Spectrum.power_law(1.01), 1000), 0.001, 49.45137072),
        (Regression(mf.Spectrum.power_law(8), 100), 1e12, 8.752747468e-14),
        (Regression(mf.Spectrum.power_law(4, 2, 1000), 500, noise_variance=0.01), np.inf, 0.03740655737 / 2),
    ],
)
def test_extreme_errors_keep_their_digits(model, time, half):
    assert_allclose(solve(model, time).test_error / 2, half, rtol=1e-9)


def test_tabulated_finite_size_term():
    times = [0.01, 1, 100]
    leading, corrected = solve(PAPER, times), solve(PAPER, times, finite_size=True)
    test, train = (
        (corrected.test_error - leading.test_error) / 2,
        (corrected.train_error - leading.train_error) / 2,
    )
    assert_allclose(test, [0.0016198417, 0.0005935031, 0.0065311169], rtol=0, atol=1e-10)
    assert_allclose(train, [-0.0008706278, -0.0001196302, -0.0001077751], rtol=0, atol=1e-10)


def test_digits():
    images, labels = load_digits(return_X_y=True)
    spectrum = mf.Spectrum.from_features(images / 16, 1 - 2 * (labels % 2))
    result = solve(Regression(spectrum, 200, 0.01), [0.01, 1, np.inf])
    assert spectrum.modes == 61
    assert_allclose(result.test_error, [0.516360275, 0.383236598, 0.412409139], rtol=0, atol=1e-9)
    assert_allclose(result.train_error, [0.474897566, 0.233696617, 0.217009530], rtol=0, atol=1e-9)


def marchenko_pastur_mean(function, modes, samples):
    """The mean of a function over the eigenvalues of ΨᵀΨ for white Ψ, zeros included."""
    center, radius = mpmath.mpf(modes + samples), 2 * mpmath.sqrt(modes * samples)

    def integrand(angle):
        x = center - radius + 2 * radius * mpmath.sin(angle / 2) ** 2
        return function(x) * (radius * mpmath.sin(angle)) ** 2 / (2 * mpmath.pi * modes * x)

    zeros = max(0, 1 - mpmath.mpf(samples) / modes)
    edges = [0, *(mpmath.pi / 2**k for k in range(10, -1, -1))]
    return mpmath.quad(integrand, edges, method="gauss-legendre") + (zeros * function(mpmath.mpf(0)) if zeros else 0)


@pytest.mark.parametrize("time", [1e-4, 0.02, 1.0])
@pytest.mark.parametrize(
    ("samples", "ridge", "temperature", "noise"),
    [
        (100, 0, 0, 0),
        (200, 0, 0, 0.3),
        (200, 2, 0.5, 0.1),
        (77, 0, 0.2, 0.1),
        (500, 0, 0, 0),
        (500, 30, 0.1, 1),
    ],
)
def test_marchenko_pastur(samples, ridge, temperature, noise, time):
    def relaxed(x, t=time):
        return -mpmath.expm1(-(x + ridge) * t) / (x + ridge) if x + ridge else mpmath.mpf(t)

    def left(x):
        return (ridge + x * mpmath.exp(-(x + ridge) * time)) / (x + ridge) if x + ridge else 1

    def mean(function):
        return marchenko_pastur_mean(function, 200, samples)

    with mpmath.workdps(25):
        size = left(mpmath.mpf(200 + samples) - 2 * mpmath.sqrt(200 * samples)) ** 2  # quad's tolerance is absolute
        cold = size * mean(lambda x: left(x) ** 2 / size) + 200 * noise * mean(lambda x: x * relaxed(x) ** 2)
        test = cold + 200 * temperature * mean(lambda x: relaxed(x, 2 * time))
        train = size * mean(lambda x: x * left(x) ** 2 / size) / samples
        train += noise * (1 + 200 / samples * mean(lambda x: left(x) ** 2 - 1))
        train += temperature * 200 / samples * mean(lambda x: x * relaxed(x, 2 * time))
        expected = [
            float(value) for value in (test, train, size * mean(lambda x: left(x) / mpmath.sqrt(size)) ** 2, cold)
        ]
    result = solve(Regression(ISOTROPIC, samples, ridge, temperature, noise), time)
    found = [result.test_error, result.train_error, result.bias, result.mean_predictor_error]
    assert_allclose(found, expected, rtol=1e-10)
    assert np.all(np.abs(np.subtract(found, expected)) <= result.numerical_error)


@pytest.mark.parametrize(
    ("settings", "test_error"),
    [
        ({"samples": 200, "noise_variance": 0.1}, np.inf),
        ({"samples": 200}, 0.0),
        ({"samples": 200, "temperature": 0.1}, np.inf),
        ({"samples": 100, "temperature": 0.1}, np.inf),
        ({"samples": 400, "temperature": 0.1, "noise_variance": 0.2}, 0.3),
        ({"samples": 100, "noise_variance": 0.2}, 0.5 + 0.2),
        ({"samples": 100, "width": 100}, np.inf),
        ({"samples": 400, "width": 200}, 0.0),
        ({"samples": 200, "width": 200}, 0.0),
        ({"samples": 200, "width": 200, "noise_variance": 0.1}, np.inf),
        ({"samples": 150, "width": 50}, 0.75 / (1 - 50 / 150)),
        ({"samples": np.inf, "width": 50, "reduction": "mean"}, 0.75),
    ],
)
def test_ridgeless_limits(settings, test_error):
    assert_allclose(solve(Regression(ISOTROPIC, **settings), np.inf).test_error, test_error, rtol=1e-12)


def test_finite_size_term_of_least_squares():
    """The exact error is σ² N / (P − N − 1)."""
    curve = learning_curve(Regression(ISOTROPIC, 1, noise_variance=0.5), [300, 1000], finite_size=True)
    assert_allclose(curve.test_error, 100 / (curve.samples - 200) + 100 / (curve.samples - 200) ** 2, rtol=1e-12)


@pytest.mark.parametrize(("decay", "target_decay"), [(1.01, 1.01), (1.5, 3.0), (2.0, 1.2), (8.0, 8.0), (30.0, 2.0)])
def test_infinite_power_law_against_zeta_functions(decay, target_decay):
    """With infinitely many samples the error is Σ i^-b exp(−2 t i^-a): a series in Hurwitz zeta functions."""
    model = Regression(mf.Spectrum.power_law(decay, target_decay), np.inf, reduction="mean")
    for time in (0.0, 1e-3, 1.0, 700.0):
        with mpmath.workdps(60):
            a, b = mpmath.mpf(decay), mpmath.mpf(target_decay)
            head = sum(i**-b * mpmath.exp(-2 * time * i**-a) for i in range(1, 2000))
            tail = sum(
                (-2 * time) ** k / mpmath.factorial(k) * mpmath.zeta(b + k * a, 2000)
                for k in range(20 if decay < 8 else 3)
            )
        result = solve(model, time)
        assert abs(result.test_error - float(head + tail)) <= result.numerical_error <= 1e-7 * result.test_error


def test_infinite_power_law_is_the_limit_of_finite_ones():
    times = np.r_[np.geomspace(1e-4, 1e6, 11), np.inf]
    finite, infinite = (
        solve(Regression(mf.Spectrum.power_law(5, 4, modes), 30, noise_variance=0.1, width=70), times)
        for modes in (10**6, np.inf)
    )
    assert_allclose(finite.test_error, infinite.test_error, rtol=1e-12)


@pytest.mark.parametrize("name", ["mnist", "cifar10"])
def test_published_kernel_curves(published, name):
    path = published / "kernels" / f"{name}_rbf_spectrum.csv"
    table = np.genfromtxt(published / "kernels" / f"{name}_rbf_curve.csv", delimiter=",", names=True)
    theory = table[np.isfinite(table["theory"])]
    curve = learning_curve(Regression(mf.Spectrum.load(path), 1, 0.01), theory["samples"])
    assert_allclose(curve.test_error, theory["theory"], rtol=1e-5)

    measured = table[np.isfinite(table["measured_mean"]) & (table["samples"] >= 43)]
    curve = learning_curve(Regression(mf.Spectrum.load(path, rows=10000), 1, 0.01), measured["samples"])
    share = curve.samples / 10000  # the authors test on all rows, training rows included
    assert_allclose(measured["measured_mean"], (1 - share) * curve.test_error + share * curve.train_error, rtol=0.02)


def test_mnist_in_time(published):
    result = solve(Regression(mf.Spectrum.load(published / "kernels" / "mnist_rbf_spectrum.csv"), 1000, 0.01), 1)
    assert_allclose([result.test_error / 2, result.train_error / 2], [0.2177289330, 0.1975890426], rtol=0, atol=1e-10)
