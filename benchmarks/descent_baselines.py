"""What a research script does: the mean-field equations of descent on two clusters, written directly in NumPy."""

import numpy as np
from scipy.special import expit


def iterated_kernels(alpha, ridge, rate, steps, paths, sweeps, rng):
    """Plain descent by damped iteration of K and Ξ over whole paths. Returns the test loss.

    Means are ±e₁ and |W₀|² = 0.25; by symmetry the cluster y = +1 is enough.
    """
    times = steps + 1
    memory, noise, mean_gradient = 0.2 * np.eye(times), 0.05 * np.eye(times), np.zeros(times)
    for _ in range(sweeps):
        response, signal = np.zeros((times, times)), np.zeros((times, 2))
        signal[0, 1] = 0.5
        for t in range(steps):
            response[:, t + 1] = (1 - rate * ridge) * response[:, t] - rate * response @ memory[:, t]
            response[t, t + 1] = rate
            signal[t + 1] = (1 - rate * ridge) * signal[t] - rate * (memory[:, t] @ signal + [mean_gradient[t], 0])
        overlaps = signal @ signal.T + response.T @ noise @ response
        variances, axes = np.linalg.eigh(overlaps)
        fresh = signal[:, :1] + (axes * np.sqrt(variances.clip(0))) @ rng.standard_normal((times, paths))
        gradients, curvatures, effects = np.zeros((3, times, paths))
        new_memory = np.zeros_like(memory)
        for t in range(times):
            gradients[t] = -expit(response[:t, t] @ gradients[:t] / alpha - fresh[t])
            effects[t] = curvatures[t] = -gradients[t] * (1 + gradients[t])
            for s in range(t - 1, -1, -1):
                effects[s] = -curvatures[s] * (response[s, s + 1 : t + 1] @ effects[s + 1 : t + 1]) / alpha
            new_memory[: t + 1, t] = effects[: t + 1].mean(axis=1)
        memory += 0.5 * (new_memory - memory)
        noise += 0.5 * (gradients @ gradients.T / (alpha * paths) - noise)
        mean_gradient += 0.5 * (gradients.mean(axis=1) - mean_gradient)
    return np.logaddexp(0, -fresh).mean(axis=1)


def tensor_state_evolution(alpha, ridge, rate, steps, nodes=60):
    """Decoupled descent with a Gauss–Hermite product rule for each pair of times. Returns the test loss."""
    z, weights = np.polynomial.hermite_e.hermegauss(nodes)
    weights = weights / weights.sum()
    signal, overlaps, decays, losses = [np.array([0, 0.5])], np.zeros((steps + 2, steps + 2)), [], []
    for t in range(steps + 1):
        spread = np.sqrt(signal[t] @ signal[t] + overlaps[t, t])
        gradient = -expit(-signal[t][0] - spread * z)
        losses.append(weights @ np.logaddexp(0, -signal[t][0] - spread * z))
        decays.append(1 - rate * ridge + rate * weights @ (gradient * (1 + gradient)))
        shared = 0.0
        for s in range(t + 1):
            along = (signal[s] @ signal[t] + overlaps[s, t]) / spread
            across = np.sqrt(max(signal[s] @ signal[s] + overlaps[s, s] - along**2, 0))
            earlier = -expit(-signal[s][0] - along * z[:, None] - across * z)
            overlaps[s, t + 1] = overlaps[s, t] * decays[t] - rate * shared
            shared = decays[s] * shared - rate * (weights * gradient) @ earlier @ weights / alpha
        overlaps[t + 1, t + 1] = overlaps[t, t + 1] * decays[t] - rate * shared
        signal.append(signal[t] * decays[t] - [rate * weights @ gradient, 0])
    return np.array(losses)
