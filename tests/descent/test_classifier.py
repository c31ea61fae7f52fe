from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

import meanfield as mf
from meanfield.descent import DecoupledClassifier
from meanfield.descent.estimator import audit, softmax
from meanfield.descent.estimator.audit import feedback
from meanfield.descent.estimator.softmax import Problem, score
from meanfield.descent.estimator.span import Span
from meanfield.descent.estimator.spectrum import Nodes

from .cases import seeds


def mixture(rng, samples, features, decay=0.0, classes=2):
    spreads, labels = np.arange(1.0, features + 1) ** (-decay / 2), np.arange(samples) % classes
    means = rng.normal(size=(classes, features)) * spreads * 1.5 / np.sqrt(features)
    return rng.normal(size=(samples, features)) * spreads + means[labels], labels


def test_scikit_learn_conventions():
    results = check_estimator(DecoupledClassifier(max_iter=60), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    ("name", "rows", "noise"), [("digits", 200, 0), ("digits", 200, 0.3), ("breast_cancer", 200, 0), ("wine", 100, 0)]
)
def test_certified_error_on_real_data(name, rows, noise):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, gaps = X / 16 if name == "digits" else scale(X), []
    for split in range(20):
        rng = np.random.default_rng(split)
        noisy, (train, test) = X + noise * rng.normal(size=X.shape), np.split(rng.permutation(len(y)), [rows])
        model = DecoupledClassifier(audit=split < 3).fit(noisy[train], y[train])
        gaps.append(model.certified_error_ - (1 - model.score(noisy[test], y[test])))
    assert abs(np.mean(gaps)) < 0.03


@pytest.mark.parametrize(("decay", "classes", "tails"), [(0, 2, False), (1, 2, False), (1, 3, False), (0.5, 2, True)])
def test_certified_loss_on_correlated_data(decay, classes, tails):
    gaps, naive = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = mixture(rng, 2400, 200, decay, classes)
        X *= np.sqrt(4 / rng.chisquare(4, (len(X), 1))) if tails else 1
        model = DecoupledClassifier(audit=False).fit(X[:400], y[:400])
        test, train = (log_loss(y[part], model.predict_proba(X[part])) for part in (slice(400, None), slice(400)))
        gaps.append(test - model.certified_loss_)
        naive.append(test - train)
    assert abs(np.mean(gaps)) < 0.2 * np.mean(naive)


@settings(max_examples=4)
@given(seeds)
def test_deconvolution_of_isotropic_data(seed):
    nodes = Problem(np.random.default_rng(seed).normal(size=(600, 300)), np.arange(600) % 2, 2, 0.0).nodes
    for tau in (0, 1, 3):
        assert abs(nodes.weights @ np.exp(-nodes.eigenvalues * tau) - 0.5 * np.exp(-tau)) < 0.003


@pytest.mark.parametrize("classes", [2, 3, 4, 7])
def test_steps_follow_the_equations(classes):
    problem = Problem(*mixture(np.random.default_rng(0), 40, 15, 1, classes), classes, 0.1)
    X, (sigmas, omegas, _), path = problem.inputs, problem.nodes, list(islice(problem.descend(0.3), 6))
    units = len(path[0].bias)
    W, b, U = np.zeros((15, units)), path[0].bias, np.zeros((len(sigmas), 40, units))
    for iterate in path:
        assert_allclose(iterate.weights, W.T, atol=1e-13)
        odds = np.exp(np.pad(X @ W + b + np.tensordot(omegas, U, 1), ((0, 0), (classes - units, 0))))
        p = odds / odds.sum(axis=1, keepdims=True)
        assert_allclose(iterate.scores[:2], [log_loss(problem.labels, p), np.mean(p.argmax(axis=1) != problem.labels)])
        G, p = (p - np.eye(classes)[problem.labels])[:, -units:], p[:, -units:]
        A = np.diag(p.mean(axis=0)) - p.T @ p / 40
        W, b = 0.97 * W - 0.3 * X.T @ G / 40, b - 0.3 * G.mean(axis=0)
        U = 0.97 * U - 0.3 * sigmas[:, None, None] * U @ A + 0.3 * G


def test_feedback_of_one_unit():
    problem = Problem(*mixture(np.random.default_rng(0), 100, 50), 2, 0.05)
    problem.nodes = Nodes(np.ones(1), np.array([0.5]), 3.0)
    final = next(islice(problem.descend(1.0), 300, None))
    curvatures = final.scores.probabilities * (1 - final.scores.probabilities)
    assert_allclose(feedback(problem, final, 1.0), 0.5 * np.mean(curvatures**2) / (0.05 + curvatures.mean()) ** 2)


def test_feedback_ignores_the_null_direction_of_softmax():
    model = DecoupledClassifier(max_iter=400).fit(*datasets.load_wine(return_X_y=True))
    assert model.audit_.feedback < 0.1 and model.withheld_reason_ is None


def test_stops_at_the_certified_minimum():
    model = DecoupledClassifier(ridge=0).fit(*mixture(np.random.default_rng(0), 200, 200))
    assert 1 < model.n_iter_ == model.loss_curve_.argmin() < len(model.loss_curve_) - 1 < 100
    assert (model.certified_loss_, model.certified_error_) == (
        model.loss_curve_.min(),
        model.error_curve_[model.n_iter_],
    )


def test_units_and_origin_of_the_features_do_not_matter():
    X, y = mixture(np.random.default_rng(0), 90, 30, 1, 3)
    usual = DecoupledClassifier().fit(X, y)
    for changed in (X * 1e200, X * 1e-200, X + 1e4, np.asfortranarray(X)):
        model = DecoupledClassifier().fit(changed, y)
        assert_allclose(model.predict_proba(changed), usual.predict_proba(X), atol=1e-7)
        assert_allclose(model.certified_loss_, usual.certified_loss_, rtol=1e-7)


def test_constant_features_give_the_class_frequencies():
    model = DecoupledClassifier().fit(np.full((40, 3), 0.1), np.arange(40) < 10)
    assert model.certified_error_ == 0.25 and not model.coef_.any()
    assert_allclose(model.predict_proba(np.ones((1, 3))), [[0.75, 0.25]], atol=0.005)


def test_certificate_is_withheld_with_the_reason():
    X, y = mixture(np.random.default_rng(0), 400, 300)
    X[:, 0] += 8 * y
    whitened = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0]
    separable = mixture(np.random.default_rng(0), 100, 300)
    for data, reason in (
        ((whitened, y), "held-out rows"),
        ((np.tile(separable[0], (2, 1)), np.tile(separable[1], 2)), "duplicate"),
        ((X[:12], y[:12]), "too few"),
    ):
        model = DecoupledClassifier().fit(*data)
        assert model.certified_loss_ is model.certified_error_ is None and reason in model.withheld_reason_
        unaudited = DecoupledClassifier(audit=False).fit(*data)
        assert unaudited.certified_error_ is not None
        assert_array_equal(model.coef_, unaudited.coef_)


def test_unstable_correction_is_withheld(monkeypatch):
    monkeypatch.setattr("meanfield.descent.estimator.audit.feedback", lambda *_: 1.2)
    assert "unstable" in DecoupledClassifier().fit(*mixture(np.random.default_rng(0), 100, 50)).withheld_reason_


@pytest.mark.parametrize(("samples", "features", "classes"), [(60, 20, 3), (300, 60, 2), (100, 300, 5)])
def test_large_inputs_give_the_same_model(samples, features, classes, monkeypatch):
    data = mixture(np.random.default_rng(0), samples, features, classes=classes)
    usual = DecoupledClassifier().fit(*data)
    monkeypatch.setattr("meanfield.numerics.interruptible._QUICK_WORK", 0)
    monkeypatch.setattr(softmax, "_LARGE_INPUTS", 0)
    large = DecoupledClassifier().fit(*data)
    assert_allclose(large.coef_, usual.coef_, atol=1e-6)
    assert_allclose(large.loss_curve_, usual.loss_curve_, rtol=1e-5)


@pytest.mark.parametrize("is_smooth", [True, False])
def test_span_multiplies_by_the_gram_matrix(is_smooth):
    rng = np.random.default_rng(0)
    X, amplitudes, rates = rng.normal(size=(90, 40)), rng.normal(size=(3, 90, 50)), rng.uniform(0, 0.1, 50)
    amplitudes[2], span = 0, Span(X, 3, 1e-6)
    for step in range(200):
        vectors = amplitudes @ (-np.expm1(-rates * step) if is_smooth else rng.normal(size=50))
        exact = vectors @ X @ X.T
        assert np.linalg.norm(span.times_gram(vectors) - exact) <= 3e-6 * np.linalg.norm(exact)


@pytest.mark.parametrize("classes", [2, 3, 1000])
@pytest.mark.parametrize("size", [0, 1, 30, 1e5])
def test_scores_at_any_size_of_field(classes, size):
    rng = np.random.default_rng(0)
    fields, labels = size * rng.normal(size=(classes, 131)), rng.integers(classes, size=131)
    fields[0] *= classes > 2
    found, logs = score(fields[int(classes == 2) :], labels), log_softmax(fields, axis=0)
    assert_allclose(found.probabilities, np.exp(logs[int(classes == 2) :]), rtol=1e-13, atol=1e-99)
    assert_allclose(found.losses, -logs[labels, np.arange(131)], atol=1e-14)
    assert_allclose([found.loss, found.error], [found.losses.mean(), np.mean(fields.argmax(axis=0) != labels)])


@pytest.mark.parametrize(("decay", "tol"), [(0, 1e-4), (1, 1e-4), (2, 1e-3), (3, 0)])
def test_running_ahead_does_not_pass_the_stop(decay, tol):
    X, y = mixture(np.random.default_rng(0), 120, 30, decay, 3)
    model = DecoupledClassifier(max_iter=300, tol=tol, audit=False).fit(X, y)
    path, mark, marked = [], np.inf, 0
    for one in islice(Problem(X, y, 3, 0.01).descend(model.rate_), 301):
        path.append(one.scores.loss)
        if one.step and path[-1] < mark - tol:
            mark, marked = path[-1], one.step
        if one.step - marked >= max(20, one.step // 4):
            break
    assert_allclose(model.loss_curve_, path, rtol=1e-12)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "iris"])
def test_rough_audit_agrees_with_the_exact_one(name, monkeypatch):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    rough = DecoupledClassifier().fit(scale(X), y).audit_
    monkeypatch.setattr(audit, "_CLEAR_PASS", 0)
    exact = DecoupledClassifier().fit(scale(X), y).audit_
    assert 0 < abs(rough.gap - exact.gap) < 0.1 * exact.gap_stderr


def test_rough_audit_that_diverges_is_done_again(monkeypatch):
    def held_out_losses(*arguments, usual=audit._held_out_losses):
        if arguments[-1]:
            raise mf.DivergenceError("diverged")
        return usual(*arguments)

    monkeypatch.setattr(audit, "_held_out_losses", held_out_losses)
    model = DecoupledClassifier().fit(*mixture(np.random.default_rng(0), 100, 20))
    assert model.withheld_reason_ is None and model.audit_.gap_stderr > 0


@pytest.mark.parametrize(("samples", "is_withheld"), [(300, True), (1500, False)])
def test_few_rows_per_class_are_withheld(samples, is_withheld):
    misses, bounds = [], []
    for seed in range(4):
        rng, y = np.random.default_rng(seed), np.arange(6000) % 30
        X = rng.normal(size=(6000, 10)) + 1.3 * rng.normal(size=(30, 10))[y]
        model = DecoupledClassifier(max_iter=100).fit(X[:samples], y[:samples])
        assert (model.certified_error_ is None) == is_withheld
        assert not is_withheld or "too few for 30 classes" in model.withheld_reason_
        misses.append(model.error_curve_[model.n_iter_] - (1 - model.score(X[samples:], y[samples:])))
        bounds.append(model.audit_.bias)
    assert (abs(np.mean(misses)) > 0.03) == is_withheld
    assert np.mean(misses) == pytest.approx(np.mean(bounds), abs=0.03)


def test_failed_fit_names_the_cause_and_keeps_the_last_one():
    X, y = mixture(np.random.default_rng(0), 60, 5)
    model = DecoupledClassifier().fit(X, y)
    before = model.predict_proba(X)
    for data, cause in (
        ((np.where(X > 2, np.nan, X), y), "NaN"),
        ((X[:, :3], np.ones(60)), "only one class"),
        ((X, y + 0.5), "continuous"),
        ((np.broadcast_to(0.0, (10**5, 10**5)), y), "size limit"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.fit(*data)
    with pytest.raises(mf.ConvergenceError, match=r"diverged at step \d"):
        model.set_params(rate=1e4).fit(X, y)
    with pytest.raises(ValueError, match="ridge"):
        model.set_params(ridge=-1).fit(X, y)
    assert_array_equal(model.predict_proba(X), before)
