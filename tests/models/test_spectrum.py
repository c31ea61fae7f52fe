import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

import meanfield as mf

TIMES = [0.001, 0.1, 10, np.inf]


def curve(spectrum, **settings):
    return mf.dmft.solve(mf.dmft.Regression(spectrum, 50, **settings), TIMES).test_error


@pytest.fixture(params=range(5))
def low_rank(request):
    rng = np.random.default_rng(request.param)
    return rng.standard_normal((200, 20)) + request.param, rng.standard_normal((200, 3))


def test_precision_does_not_change_the_rank(low_rank):
    X, y = low_rank
    single, rotation = (
        X.astype(np.float32),
        np.linalg.qr(np.random.default_rng(0).standard_normal((300, 20))).Q.T,
    )
    grams = [X @ X.T, (X @ X.T).astype(np.float32), single @ single.T, (single @ single.T).astype(float)]
    spectra = [mf.Spectrum.from_kernel(gram, y) for gram in grams]
    spectra += [
        mf.Spectrum.from_features(one, y) for one in (X, single, X @ rotation, single @ rotation.astype(np.float32))
    ]
    for spectrum in spectra:
        assert (spectrum.modes, spectrum.rows, spectrum.outputs) == (20, 200, 3)
        assert_allclose(spectrum.power.sum() + spectrum.residual, np.sum(y**2) / 200, rtol=1e-12)
        assert_allclose(curve(spectrum), curve(spectra[0]), rtol=1e-5)


def test_small_units_are_not_mistaken_for_rounding():
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((2000, 3)) * [1e4, 1, 0.01]).astype(np.float32)
    assert mf.Spectrum.from_features(X, X[:, 2]).modes == 3
    points = rng.standard_normal((500, 10))
    gram = np.exp(-np.sum((points[:, None] - points) ** 2, axis=-1) / 40)
    assert mf.Spectrum.from_kernel(gram.astype(np.float32), points[:, 0]).modes == 500


def test_outputs_are_independent_problems(low_rank):
    X, y = low_rank
    settings = {"ridge": 0.1, "temperature": 0.1, "noise_variance": 0.3}
    separately = sum(curve(mf.Spectrum.from_features(X, column), **settings) for column in y.T)
    assert_allclose(curve(mf.Spectrum.from_features(X, y), **settings), separately, rtol=1e-11)


def test_measured_rows_predict_the_population():
    rng = np.random.default_rng(0)
    population = mf.Spectrum.power_law(1.2, modes=1000)
    X = rng.standard_normal((600, 1000)) * np.sqrt(population.eigenvalues)
    y = X @ rng.choice([-1, 1], (1000, 100)) / 10
    measured = mf.Spectrum.from_features(X, y)
    fresh, same_rows = (mf.Spectrum(measured.eigenvalues, measured.power, rows=rows) for rows in (600, np.inf))
    expected, found, naive = (
        mf.dmft.solve(mf.dmft.Regression(one, 400), np.inf).test_error for one in (population, fresh, same_rows)
    )
    assert_allclose(found, expected, rtol=0.03)
    assert naive < 0.8 * expected


def test_data_frame_with_columns_of_several_types():
    frame = pandas.DataFrame({"size": [1.5, 2.0, 0.5], "flag": [True, False, True], "count": [1, 2, 7]})
    expected = mf.Spectrum.from_features(frame.astype(float), [1, 2, 3]).eigenvalues
    for one in (frame, frame.convert_dtypes()):
        assert_allclose(mf.Spectrum.from_features(one, [1, 2, 3]).eigenvalues, expected, rtol=1e-13)


def test_rounding_below_zero_is_a_null_mode():
    spectrum = mf.Spectrum([1, 0.5, -1e-17], [1, 2, 3])
    assert (spectrum.eigenvalues.tolist(), spectrum.power.tolist(), spectrum.residual) == (
        [1, 0.5],
        [1, 2],
        3,
    )


def test_later_changes_to_the_input_do_not_reach_the_spectrum():
    values = np.array([1.0, 0.5])
    spectrum = mf.Spectrum(values, values)
    values[0] = 7
    assert spectrum.eigenvalues[0] == spectrum.power[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        spectrum.power[0] = 7


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: mf.Spectrum([1, np.nan], [1, 1]), r"eigenvalues\[1\] is nan"),
        (lambda: mf.Spectrum([1, -1e-3], [1, 1]), r"eigenvalues\[1\] is -0.001"),
        (lambda: mf.Spectrum([1, 1], [1, -1]), r"power\[1\] is -1"),
        (lambda: mf.Spectrum([1, 1], [1]), "power must have one entry per eigenvalue"),
        (lambda: mf.Spectrum([0, 0], [1, 1]), "eigenvalues must include a positive"),
        (lambda: mf.Spectrum([], []), "eigenvalues must not be empty"),
        (lambda: mf.Spectrum([1j], [1]), "eigenvalues"),
        (lambda: mf.Spectrum(["1"], [1]), "eigenvalues"),
        (lambda: mf.Spectrum([1], [1], residual=-1), "residual"),
        (lambda: mf.Spectrum([1, 1], [1, 1], rows=1), "rows must be at least"),
        (lambda: mf.Spectrum([1, 1], [1, 1], 0.1, rows=2), "residual must be 0"),
        (lambda: mf.Spectrum.power_law(1.0), "decay must exceed 1"),
        (lambda: mf.Spectrum.power_law(2, 0.5), "target_decay must exceed 1"),
        (lambda: mf.Spectrum.power_law(2, modes=10.5), "modes must be a whole number"),
        (lambda: mf.Spectrum.power_law(2, modes=1e12), "size limit"),
        (lambda: mf.Spectrum.from_kernel([[1, 2], [2, 1]], [1, 1]), "negative eigenvalue -1 "),
        (lambda: mf.Spectrum.from_kernel(np.diag([1e6, 3, -1]), [1, 1, 1]), "negative eigenvalue -1 "),
        (lambda: mf.Spectrum.from_kernel([[1, 0.5], [0, 1]], [1, 1]), "symmetric"),
        (lambda: mf.Spectrum.from_kernel(np.ones((2, 3)), [1, 1]), "square"),
        (lambda: mf.Spectrum.from_kernel(np.eye(2), [1, 1, 1]), "targets must have one row"),
        (lambda: mf.Spectrum.from_kernel(np.broadcast_to(1.0, (10**5, 10**5)), [1]), "size limit"),
        (lambda: mf.Spectrum.from_features([[1, np.inf]], [1]), r"X\[0, 1\] is inf"),
        (lambda: mf.Spectrum.from_features(np.eye(2), ["cat", "dog"]), "targets"),
        (lambda: mf.Spectrum.from_features(np.zeros((2, 2)), [1, 1]), "all zeros"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mf.Spectrum([1e300, 1], [1, 1]), "largest of eigenvalues"),
        (lambda: mf.Spectrum([1e-300], [1]), "largest of eigenvalues"),
        (lambda: mf.Spectrum(np.float16([1] * 20_000 + [-1]), np.ones(20_001)), r"eigenvalues\[20000\] is -1"),
        (lambda: mf.Spectrum.from_features(1e160 * np.eye(2), [1, 1]), "largest entry of X"),
        (lambda: mf.Spectrum.from_kernel(1e-300 * np.eye(2), [1, 1]), "largest entry of gram"),
        (lambda: mf.Spectrum.from_features(np.eye(2), [1, -1e160]), r"targets\[1\]"),
    ],
)
def test_numbers_out_of_range_are_refused_by_name(build, message):
    with pytest.raises(ValueError, match=message):
        build()
