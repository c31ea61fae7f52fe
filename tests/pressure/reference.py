"""The definitions, written out directly."""

import numpy as np
from numpy.testing import assert_allclose

FIELDS = ("total", "within", "between", "participation_variance", "coherence", "within_coherence", "dropped")


def plain_readout(gradients, labels):
    gradients, labels = np.asarray(gradients, float), np.asarray(labels)
    kept = gradients.any(axis=1)
    if not kept.any():
        return {**dict.fromkeys(FIELDS, 0.0), "dropped": len(labels)}
    g, labels = gradients[kept], labels[kept]
    g = g / np.abs(g).max(axis=1, keepdims=True)
    rho = np.abs(g) / np.abs(g).mean(axis=1, keepdims=True)
    class_means = np.array([rho[labels == label].mean(axis=0) for label in labels])
    unit = g / np.linalg.norm(g, axis=1, keepdims=True)
    cosines, pairs = unit @ unit.T, ~np.eye(len(g), dtype=bool)
    same = pairs & (labels[:, None] == labels)
    return {
        "total": rho.var(axis=0).mean(),
        "within": np.mean((rho - class_means) ** 2),
        "between": np.mean((class_means - rho.mean(axis=0)) ** 2),
        "participation_variance": np.var(np.abs(g).mean(axis=1) ** 2 / (g**2).mean(axis=1)),
        "coherence": cosines[pairs].mean() if pairs.any() else 0.0,
        "within_coherence": cosines[same].mean() if same.any() else 0.0,
        "dropped": np.sum(~kept),
    }


def fields_of(density):
    return {name: getattr(density, name) for name in FIELDS}


def assert_readout(density, expected, rtol=1e-10, atol=1e-11):
    for name in FIELDS:
        assert_allclose(getattr(density, name), expected[name], rtol=rtol, atol=atol, err_msg=name)
