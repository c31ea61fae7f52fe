"""What a research script does: the mean-field equations of descent on two clusters, written directly in NumPy."""

import numpy as np
import scipy


def iterated_kernels(task, rate, steps, paths=20_000, sweeps=30):
    """Plain descent by damped iteration of K and Ξ over whole paths. Returns the test loss.

    The means lie at opposite points of the first axis; by symmetry the cluster y = +1 is enough.
    """
    alpha, ridge, mean, times, rng = task.alpha, task.ridge, task.means[0], steps + 1, np.random.default_rng(0)
    memory, noise, mean_gradient = 0.2 * np.eye(times), 0.05 * np.eye(times), np.zeros(times)
    for _ in range(sweeps):
        response, signal = np.zeros((times, times)), np.zeros((times, 2))
        signal[0] = np.ravel(task.init)
        for t in range(steps):
            response[:, t + 1] = (1 - rate * ridge) * response[:, t] - rate * response @ memory[:, t]
            response[t, t + 1] = rate
            signal[t + 1] = (1 - rate * ridge) * signal[t] - rate * (memory[:, t] @ signal + mean_gradient[t] * mean)
        overlaps = signal @ signal.T + response.T @ noise @ response
        variances, axes = np.linalg.eigh(overlaps)
        fresh = (signal @ mean)[:, None] + (axes * np.sqrt(variances.clip(0))) @ rng.standard_normal((times, paths))
        gradients, curvatures, effects = np.zeros((3, times, paths))
        new_memory = np.zeros_like(memory)
        for t in range(times):
            gradients[t] = -scipy.special.expit(response[:t, t] @ gradients[:t] / alpha - fresh[t])
            effects[t] = curvatures[t] = -gradients[t] * (1 + gradients[t])
            for s in range(t - 1, -1, -1):
                effects[s] = -curvatures[s] * (response[s, s + 1 : t + 1] @ effects[s + 1 : t + 1]) / alpha
            new_memory[: t + 1, t] = effects[: t + 1].mean(axis=1)
        memory += 0.5 * (new_memory - memory)
        noise += 0.5 * (gradients @ gradients.T / (alpha * paths) - noise)
        mean_gradient += 0.5 * (gradients.mean(axis=1) - mean_gradient)
    return np.logaddexp(0, -fresh).mean(axis=1)


def tensor_state_evolution(task, rate, steps, nodes=60):
    """Decoupled descent with a Gauss–Hermite product rule for each pair of times. Returns the test loss."""
    alpha, ridge, mean = task.alpha, task.ridge, task.means[0]
    z, weights = np.polynomial.hermite_e.hermegauss(nodes)
    weights = weights / weights.sum()
    signal, overlaps, decays, losses = [np.ravel(task.init)], np.zeros((steps + 2, steps + 2)), [], []
    for t in range(steps + 1):
        spread = np.sqrt(signal[t] @ signal[t] + overlaps[t, t])
        gradient = -scipy.special.expit(-signal[t] @ mean - spread * z)
        losses.append(weights @ np.logaddexp(0, -signal[t] @ mean - spread * z))
        decays.append(1 - rate * ridge + rate * weights @ (gradient * (1 + gradient)))
        shared = 0.0
        for s in range(t + 1):
            along = (signal[s] @ signal[t] + overlaps[s, t]) / spread
            across = np.sqrt(max(signal[s] @ signal[s] + overlaps[s, s] - along**2, 0))
            earlier = -scipy.special.expit(-signal[s] @ mean - along * z[:, None] - across * z)
            overlaps[s, t + 1] = overlaps[s, t] * decays[t] - rate * shared
            shared = decays[s] * shared - rate * (weights * gradient) @ earlier @ weights / alpha
        overlaps[t + 1, t + 1] = overlaps[t, t + 1] * decays[t] - rate * shared
        signal.append(signal[t] * decays[t] - rate * (weights @ gradient) * mean)
    return np.array(losses)


def cross_validated(X, y):
    """Logistic regression, with its error by 5-fold cross-validation."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    model = LogisticRegression(max_iter=1000)
    return model.fit(X, y), 1 - cross_val_score(model, X, y, cv=5).mean()


def tuned(X, y):
    """The same with the best of six penalties."""
    from sklearn.linear_model import LogisticRegressionCV

    options = {"l1_ratios": (0,), "scoring": "accuracy", "use_legacy_attributes": False}
    model = LogisticRegressionCV(Cs=np.logspace(-3, 2, 6), cv=5, max_iter=1000, **options).fit(X, y)
    return model, 1 - model.scores_.mean(axis=0).max()
