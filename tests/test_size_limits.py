"""Sizes past a limit are refused before any memory is taken."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import meanfield as mf

CALLS = """
mf.Spectrum.power_law(1.5, modes=10**9)
mf.Spectrum(huge(10**9), huge(10**9))
mf.Spectrum.from_kernel(huge(10**5, 10**5), huge(10**5))
mf.Spectrum.from_features(huge(10**6, 10**5), huge(10**6))
mf.GradientDescent(0.1, 10**10)
mf.GradientDescent(huge(10**9), 10**9)
mf.Atoms(huge(10**9))
mf.Activation("tanh").hermite(10**9)
mf.dmft.solve(model, huge(10**9))
mf.dmft.learning_curve(model, huge(10**9))
mf.dmft.order_parameters(model, huge(10**5))
mf.dmft.order_parameters(model, mf.GradientDescent(1e-3, 10**6))
mf.dmft.compute_optimal(model, sgd, huge(10**9))
mf.dmft.simulate(model, [1.0], 10**10)
mf.dmft.simulate(model, mf.GradientDescent(1e-3, 10**6), 10**4)
mf.dmft.simulate(mf.dmft.Regression(model.spectrum, 10**10), [1.0])
mf.hciz.symmetric(huge(10**9), 0.5)
mf.hciz.symmetric(1.0, 0.5, digits=10**9)
mf.hciz.rectangular(huge(10**9), 0.5, 0.5)
mf.hciz.log_integral(huge(10**9), huge(10**9))
mf.hciz.denoise(huge(10**5, 10**5), 1.0, 0.5)
mf.replica.MLP("tanh", huge(10**9), 0.1)
mf.replica.MLP("tanh", 0.5, 0.1, input_spectrum=huge(10**9))
mf.replica.solve(net, huge(10**9))
mf.replica.potential(net, 1.0, huge(10**9))
mf.replica.simulate(net, 2.0, 10**5)
mf.replica.simulate(net, 2.0, 10, runs=10**10)
mf.descent.Mixture(huge(10**5, 10**5), huge(10**5), 2, huge(10**5))
mf.descent.solve(task, mf.GradientDescent(0.1, 10**6))
mf.descent.simulate(task, sgd, 10**6)
mf.descent.simulate(task, sgd, 10, runs=10**10)
mf.pressure.density(huge(2, 10**11), [0, 1])
mf.pressure.association(huge(10**10), huge(10**10), 4)
mf.pressure.two_component(huge(10**10), (1, 0.2), (0.9, 0), 0.3)
mf.pressure.simulate(0.5, 10**10)
mf.fixed_point(abs, huge(10**10))
mf.sweep(lambda x, y: 0, x=range(10**5), y=range(10**5))
mf.sweep(lambda x: 0, x=huge(10**10))
"""
SCRIPT = """
import json, resource, sys, time
import numpy as np
import meanfield as mf
for topic in (mf, mf.dmft, mf.hciz, mf.replica, mf.descent, mf.pressure):
    [getattr(topic, name) for name in dir(topic) if name != "DecoupledClassifier"]
def huge(*shape):
    return np.broadcast_to(0.5, shape)
model, sgd = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100), 100), mf.GradientDescent(1e-3, 10)
net, task = mf.replica.MLP("tanh", 0.5, 0.1), mf.descent.Mixture.xor()
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
outcomes = {}
for call in sys.argv[1].strip().splitlines():
    start, message = time.perf_counter(), "accepted"
    try:
        eval(call)
    except (ValueError, MemoryError) as error:
        message = f"{type(error).__name__}: {error}"
    outcomes[call] = time.perf_counter() - start, message
print(json.dumps(outcomes))
"""


def refusals():
    """Return the time and the message of each call, in a process with 2 GB of address space."""
    environment = {**os.environ, "PYTHONPATH": str(Path(mf.__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, CALLS], env=environment, timeout=200))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_every_size_is_refused_under_a_memory_cap():
    messages = {call: message for call, (_, message) in refusals().items()}
    named = ("size limit", "memory", "at most")
    assert {
        call: text
        for call, text in messages.items()
        if not text.startswith("ValueError") or not any(word in text for word in named)
    } == {}
