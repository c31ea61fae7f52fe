"""The readouts of update pressure, written directly in NumPy and torch."""

import warnings

import numpy as np


def density(gradients, labels):
    """The total and the part within classes."""
    rho = np.abs(gradients)
    rho /= rho.mean(axis=1, keepdims=True)
    within = sum(rho[labels == c].var(axis=0).mean() * np.mean(labels == c) for c in np.unique(labels))
    return rho.var(axis=0).mean(), within


def gradients_by_vmap(model, probes, labels):
    """The gradient of the cross-entropy on each probe, by the name of the parameter."""
    import torch

    def loss(values, x, y):
        return torch.nn.functional.cross_entropy(torch.func.functional_call(model, values, x[None]), y[None])

    values = {name: parameter.detach() for name, parameter in model.named_parameters()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop")
        return torch.func.vmap(torch.func.grad(loss), (None, 0, 0))(values, probes, labels)


def layer_totals(model, probes, labels, layers):
    """The total density of each named layer."""
    gradients = {name: one.flatten(1).numpy() for name, one in gradients_by_vmap(model, probes, labels).items()}
    joined = (
        np.hstack([one for name, one in gradients.items() if f"{name}.".startswith(f"{layer}.")]) for layer in layers
    )
    return [density(block, labels.numpy())[0] for block in joined]


def association(first, second, lag):
    pair, times = np.array([first, second]), np.arange(len(first))
    slopes, levels = np.polyfit(times, pair.T, 1)
    detrended = pair - np.outer(slopes, times) - levels[:, None]
    return [np.corrcoef(series)[0, 1] for series in (pair, detrended, np.diff(pair[:, ::lag]))]


def two_component(times, rates, transfers, share):
    """The gap and the density."""
    u, v = (1 - share) * np.exp(-rates[0] * times), share * np.exp(-rates[1] * times)
    return (1 - transfers[0]) * (1 - share - u) + (1 - transfers[1]) * (share - v), (v / (u + v)) ** 2
