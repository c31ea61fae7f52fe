"""A scikit-learn classifier that knows its test error without a validation set."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...progress import progress
from ...validation import check_count, check_flag, check_number, check_size
from .audit import audit
from .softmax import Iterate, Problem, Run, decisions, log_probabilities

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError(
        "DecoupledClassifier needs scikit-learn 1.6 or later: install meanfield's extra 'sklearn', "
        "or run: pip install 'scikit-learn>=1.6'"
    ) from error

MOST_RANK, MOST_ENTRIES, MOST_CLASSES, MOST_FIELDS = 10_000, 250_000_000, 1000, 20_000_000
_PATIENCE = 20
_ENTRIES_PER_TICK = 10_000_000  # of the progress bar


class DecoupledClassifier(ClassifierMixin, BaseEstimator):
    """Logistic or softmax regression by decoupled descent, stopped where its own estimate of the test loss is least.

    The rows are centered and scaled as a whole to mean square 1. Each step then uses fields from which every row's
    effect on its own prediction has been removed, for the covariance spectrum σ_j, ω_j that the rows imply::

        H = X W + Σ_j ω_j U_j,      U_j ← U_j (γ − rate σ_j A) + rate G(H),      W ← γ W − rate XᵀG(H)/n

    The loss and error on H are the certificate. It is an estimate for independent rows, not a bound.

    Parameters
    ----------
    ridge : float
        The objective is the mean cross-entropy + ½ ridge |W|², on the scaled rows. γ = 1 − rate · ridge.
    rate : float or None
        None takes half the largest step that is sure to be stable.
    max_iter : int
    tol : float
        Training ends once the certified loss has not fallen by this much for 20 steps, or a quarter of all so far.
    audit : bool
        Check the certificate on held-out rows, and withhold it if it fails. This takes one more, quicker training
        run, or up to 20 on fewer than 1200 rows.
    random_state : int, numpy.random.RandomState or None
        Chooses the audited rows. The fitted model does not depend on it.

    Attributes
    ----------
    certified_loss_, certified_error_ : float or None
        The cross-entropy and the share misclassified to expect on fresh rows; None if withheld.
    certified_loss_stderr_, certified_error_stderr_ : float or None
        Their sampling errors, as for a test set of the same size.
    withheld_reason_ : str or None
    audit_ : Audit or None
        With `gap`, `gap_stderr`, `allowed_gap`, `rows`, `feedback` and `bias`.
    n_iter_ : int
        The step at which the certified loss was least, and whose weights are kept.
    loss_curve_, error_curve_ : array
        The values on H at every step that was run, from 0, whatever the audit says.
    coef_, intercept_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn's `LogisticRegression`, for the raw features.
    rate_ : float

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import meanfield as mf
    >>> X, y = load_digits(return_X_y=True)
    >>> model = mf.descent.DecoupledClassifier().fit(X[::4], y[::4])
    >>> bool(abs(model.certified_error_ - (1 - model.score(X[1::4], y[1::4]))) < 0.03)
    True
    """

    def __init__(
        self,
        ridge: float = 0.01,
        *,
        rate: float | None = None,
        max_iter: int = 1000,
        tol: float = 1e-4,
        audit: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.ridge, self.rate, self.max_iter, self.tol = ridge, rate, max_iter, tol
        self.audit, self.random_state = audit, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> "DecoupledClassifier":
        """Train, stop and certify. If this raises, an earlier fit stays as it was."""
        earlier = dict(vars(self))
        try:
            with np.errstate(all="ignore"):  # overflow ends in the error that names the step
                self._fit(X, y)
        except BaseException:
            self.__dict__ = earlier
            raise
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        ridge, tol = check_number("ridge", self.ridge), check_number("tol", self.tol)
        rate = None if self.rate is None else check_number("rate", self.rate, positive=True)
        steps, is_audited = check_count("max_iter", self.max_iter), check_flag("audit", self.audit)
        rng = check_random_state(self.random_state)
        if len(shape := getattr(X, "shape", ())) == 2:  # before anything is copied
            _check_shape(*shape)
        rows, labels = self._check_data(X, y)

        problem = Problem(rows, labels, len(self.classes_), ridge)
        self.rate_ = rate or problem.safe_rate()
        best = self._descend(problem, steps, tol)
        self.n_iter_, self.coef_ = best.step, best.weights / problem.scale
        self.intercept_ = best.bias - self.coef_ @ problem.center
        if not np.isfinite(self.intercept_).all():
            raise ValueError(
                f"the features vary by only {problem.scale:.3g}, so their coefficients overflow; rescale X"
            )
        self.audit_ = audit(rows, problem, best, self.rate_, rng) if is_audited else None
        self.withheld_reason_ = self.audit_.reason if self.audit_ else None
        loss, error, losses, _ = best.scores
        certificate = {
            "certified_loss_": loss,
            "certified_error_": error,
            "certified_loss_stderr_": float(losses.std(ddof=1)) / math.sqrt(len(rows)),
            "certified_error_stderr_": math.sqrt(error * (1 - error) / (len(rows) - 1)),
        }
        for name, value in certificate.items():
            setattr(self, name, None if self.withheld_reason_ else value)

    def _check_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        rows, y = validate_data(self, X, y, dtype=np.float64)
        _check_shape(*rows.shape)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must hold at least two classes, but has only one class: {self.classes_[0]}")
        check_size("the number of classes", len(self.classes_), MOST_CLASSES)
        check_size("rows × classes", len(rows) * len(self.classes_), MOST_FIELDS)
        return rows, labels

    def _descend(self, problem: Problem, steps: int, tol: float) -> Iterate:
        """Record the curves, and return the iterate of least certified loss after step 0."""
        run, curves, mark, marked_step = Run(problem, self.rate_), [], math.inf, 0
        for step in progress(steps + 1, "step"):
            if step == run.step:  # run ahead, as far as training is sure to go on
                last = min(max(marked_step + _PATIENCE, 4 * marked_step // 3 - 1, step), steps)
                curves += run.advance(min(last - step, _ENTRIES_PER_TICK // problem.inputs.size) + 1).tolist()
            if step and (loss := curves[step][0]) < mark - tol:
                mark, marked_step = loss, step
            if step - marked_step >= max(_PATIENCE, step // 4):
                break
        self.loss_curve_, self.error_curve_ = np.array(curves).T.copy()
        return run.best()

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return a score for each row and class, or for two classes the log odds of the second."""
        fields = self._fields(X)
        return fields[0] if len(fields) == 1 else fields.T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        chosen = decisions(self._fields(X))
        return self.classes_[chosen]

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log probability of each class, with a row per sample."""
        return log_probabilities(self._fields(X)).T

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class, with a row per sample."""
        return np.exp(self.predict_log_proba(X))

    def _fields(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_).T


def _check_shape(samples: int, features: int) -> None:
    check_size("rows × features", samples * features, MOST_ENTRIES)
    check_size("the lesser of rows and features", min(samples, features), MOST_RANK)
