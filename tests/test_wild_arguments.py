"""Any value in any argument gives a sane result or one of our errors: no NaN, crash or NumPy warning."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meanfield as mf

from .dmft.strategies import log_uniform

BAD = st.sampled_from(
    [math.nan, math.inf, -math.inf, -1, 0, 1e300, 10**30, 10**400, None, "1", True, 1j, [], [[1.0]], [math.nan], {}]
)
NUMBER = BAD | log_uniform(1e-300, 1e300) | log_uniform(1e-9, 1e9) | log_uniform(1e-2, 1e2)
COUNT = BAD | st.integers(1, 12) | st.just(2.5)
COUNTS = {"dim", "runs", "steps", "lag", "epochs", "probes", "order", "chains"}
NOT_NEGATIVE = {
    "test_error",
    "train_error",
    "test_loss",
    "train_loss",
    "mmse",
    "information",
    "mutual_information",
    "total",
}
MATRIX = np.random.default_rng(0).standard_normal((6, 6))


def regression(decay=1.5, samples=30, ridge=0.01, temperature=0.01, noise=0.1, width=40):
    return mf.dmft.Regression(mf.Spectrum.power_law(decay, modes=40), samples, ridge, temperature, noise, width)


def network(width=0.5, noise=0.1, activation="relu", **options):
    return mf.replica.MLP(activation, width, noise, **options)


def mixture(mean=1.0, alpha=2, init=0.5, ridge=0.05):
    return mf.descent.Mixture([[mean, 0], [-1, 0]], [1, -1], alpha, [0, init], ridge=ridge)


def sample(method, weights="gaussian"):
    def call(noise=0.1, dim=6, runs=1, steps=8):
        return mf.replica.simulate(
            network(noise=noise, weights=weights),
            1,
            dim,
            method,
            runs=runs,
            steps=None if method in ("gamp_rie", "kernel") else steps,
            rng=0,
        )

    return call, "noise dim runs steps"


CALLS = {
    "flow": (
        lambda times=1.0, **model: mf.dmft.solve(regression(**model), times),
        "times decay samples ridge temperature noise width",
    ),
    "learning curve": (
        lambda counts=9, **model: mf.dmft.learning_curve(regression(**model), counts),
        "counts decay ridge temperature noise width",
    ),
    "order parameters": (
        lambda times=1.0, **model: mf.dmft.order_parameters(regression(**model), times),
        "times samples ridge temperature noise width",
    ),
    "simulated flow": (
        lambda times=1.0, runs=2, **model: mf.dmft.simulate(regression(**model), times, runs, rng=0),
        "times runs decay ridge temperature noise",
    ),
    "symmetric": (
        lambda snr=1.0, width=0.5, readouts="rademacher": mf.hciz.symmetric(snr, width, readouts),
        "snr width readouts",
    ),
    "rectangular": (lambda snr=1.0, aspect=0.5, width=0.5: mf.hciz.rectangular(snr, aspect, width), "snr aspect width"),
    "log integral": (lambda a=1.0, b=2.0: mf.hciz.log_integral([a, 0.1, 0.3], [b, 0.5, 1]), "a b"),
    "denoise": (lambda snr=1.0, width=0.5: mf.hciz.denoise(MATRIX + MATRIX.T, snr, width), "snr width"),
    "activation": (
        lambda stretch=1.0, order=3: mf.Activation("tanh").stretched(stretch).hermite(order),
        "stretch order",
    ),
    "network": (
        lambda alpha=2, branch="equilibrium", **net: mf.replica.solve(network(**net), alpha, branch),
        "alpha branch width noise activation readouts weights",
    ),
    "transitions": (
        lambda top=5, **net: [one.alpha for one in mf.replica.transitions(network(**net), (0, top))],
        "top width noise",
    ),
    "potential": (
        lambda alpha=2, overlap=0.5, **net: mf.replica.potential(network(**net), alpha, overlap),
        "alpha overlap width noise",
    ),
    "hmc": sample("hmc"),
    "metropolis": sample("metropolis", "rademacher"),
    "gamp": sample("gamp_rie"),
    "kernel": sample("kernel"),
    "decoupled": (
        lambda rate=0.5, steps=3, **task: mf.descent.solve(mixture(**task), mf.GradientDescent(rate, steps), True),
        "rate steps mean alpha init ridge",
    ),
    "plain descent": (
        lambda rate=0.5, steps=3, **task: mf.descent.solve(mixture(**task), mf.GradientDescent(rate, steps)),
        "rate steps mean alpha init ridge",
    ),
    "simulated descent": (
        lambda rate=0.5, dim=10, runs=2, **task: mf.descent.simulate(
            mixture(**task), mf.GradientDescent(rate, 3), dim, True, runs, rng=0
        ),
        "rate dim runs mean init ridge",
    ),
    "density": (lambda entry=1.0, labels=(0, 1): mf.pressure.density([[entry, 2.0], [1, -1]], labels), "entry labels"),
    "association": (
        lambda first=1.0, lag=1: mf.pressure.association([first, *MATRIX[0]], [0, *MATRIX[1]], lag),
        "first lag",
    ),
    "two components": (
        lambda times=1.0, fast=1.0, slow=0.2, transfer=0.0, share=0.3: mf.pressure.two_component(
            times, (fast, slow), (0.9, transfer), share
        ),
        "times fast slow transfer share",
    ),
}


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=40)
@given(data=st.data())
def test_result_is_sane_or_refused(name, data):
    call, names = CALLS[name]
    chosen = data.draw(st.lists(st.sampled_from(names.split()), min_size=1, max_size=2, unique=True))
    arguments = {key: data.draw(COUNT if key in COUNTS else NUMBER, label=key) for key in chosen}
    try:
        result = call(**arguments)
    except (ValueError, TypeError, mf.ConvergenceError) as error:
        last = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        assert last.tb_frame.f_globals["__name__"].startswith("meanfield") and not str(error).startswith(
            ("math", "unsupported")
        )
        return
    fields = (
        {key: values for key, (_, values) in result.variables().items()}
        if hasattr(result, "variables")
        else {"": result}
    )
    for key, values in fields.items():
        if np.asarray(values).dtype.kind == "f":
            assert not np.isnan(values).any(), key
            assert key not in NOT_NEGATIVE or np.all(values >= 0), key
