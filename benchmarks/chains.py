"""Single steps of the samplers beside NumPy and JAX. The public API has no call so small, so this reaches inside."""

import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from baselines.samplers import numpy_flips
from rows import Baseline, Reading
from timing import best_time, warm_time

from meanfield.replica import MLP
from meanfield.replica.samplers.design import layer_sizes, make_design
from meanfield.replica.samplers.devices import Device
from meanfield.replica.samplers.hmc import HamiltonianChain
from meanfield.replica.samplers.instance import Instance
from meanfield.replica.samplers.metropolis import ShallowFlipChain

TANH = MLP("tanh2", 0.5, 0.1)


def instance_of(net, dim, alpha=2):
    design = make_design(net, layer_sizes(net, dim))
    return Instance(design, alpha * dim**2, Device("cpu", design.dtype), np.random.default_rng(dim))


def gradient_seconds(instance):
    arguments = (instance.device.put_double(instance.teacher), instance.batch, instance.design.noise)
    return warm_time(lambda: instance.network.energy_and_gradient(*arguments), 1)


def run_jax(instance, warm_up=0, draws=0, adapt_mass=False):
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("problem.npz", "found.npz")]
        np.savez(
            paths[0],
            inputs=np.hstack(instance.inputs).T.copy(),
            labels=instance.labels * math.sqrt(instance.design.error_unit),
            teacher=instance.network.matrices(instance.teacher)[0],
            **{"noise": TANH.noise_variance, "warm_up": warm_up, "draws": draws, "adapt_mass": adapt_mass},
        )
        subprocess.run([os.environ["JAX_PYTHON"], "-m", "baselines.samplers", *paths], check=True)
        with np.load(paths[1]) as found:
            return dict(found)


def effective_samples(series):
    """From the autocorrelation averaged over the columns, summed in pairs while they are positive."""
    centered = (series - series.mean(axis=0)) / series.std(axis=0)
    correlation = np.fft.irfft(np.mean(np.abs(np.fft.rfft(centered, 2 * len(series), axis=0)) ** 2, axis=1))
    pairs = (correlation[: len(series) // 2 * 2] / correlation[0]).reshape(-1, 2).sum(axis=1)
    return len(series) / (2 * pairs[: np.argmax(np.r_[pairs, 0] <= 0)].sum() - 1)


def least_effective_samples(instance, draws):
    """The worst of four kinds of quantity: weights, outputs on test inputs, and the squared deviations of both."""
    weights = np.reshape(draws, (len(draws), -1))
    outputs = np.array([instance.network.outputs(draw, instance.test_inputs[:1])[:1000] for draw in weights])
    squares = [(series - series.mean(axis=0)) ** 2 for series in (weights, outputs)]
    # At d = 40 a unit is now and then lost for a while; the median of the parts keeps one such event from deciding.
    parts = (np.array_split(series, max(len(draws) // 150, 1)) for series in (weights, outputs, *squares))
    return min(len(pieces) * np.median(list(map(effective_samples, pieces))) for pieces in parts)


def our_rate(instance, warm_up, count):
    chain, draws = HamiltonianChain(instance, instance.teacher, warm_up, np.random.default_rng(0)), []
    chain.advance(warm_up)
    start = time.process_time()
    for _ in range(count):
        chain.advance(1)
        draws.append(chain.parameters)
    return least_effective_samples(instance, draws) / (time.process_time() - start)


def gradient(dim):
    instance = instance_of(TANH, dim)
    theirs = run_jax(instance)
    ours = instance.network.energy_and_gradient(instance.teacher, instance.batch, instance.design.noise)[1]
    difference = np.linalg.norm(ours + instance.teacher - theirs["gradient"].ravel()) / np.linalg.norm(ours)
    assert difference < 1e-4
    jax = Baseline("library", "jitted JAX", float(theirs["gradient_seconds"]), difference)
    return Reading(f"d = {dim}", gradient_seconds(instance), 1.4 * jax.seconds, jax)


def effective_sample(dim, warm_up, count):
    instance = instance_of(TANH, dim)
    runs = (run_jax(instance, warm_up, count, adapt_mass) for adapt_mass in (False, True))
    nuts = min(float(run["seconds"]) / least_effective_samples(instance, run["draws"]) for run in runs)
    baseline = Baseline("library", "NUTS, the better of unit and adapted mass", nuts)
    return Reading("", 1 / our_rate(instance, warm_up, count), nuts / 2, baseline)


def proposal(dim):
    net, rng = MLP("h23", 0.5, 1.25, weights="rademacher"), np.random.default_rng(0)
    instance = instance_of(net, dim)
    chain = ShallowFlipChain(instance, instance.draw_weights(rng), 0, rng)
    chain.advance(10)
    ours = best_time(lambda: chain.advance(5)) / (5 * len(chain.parameters))
    data = np.hstack(instance.inputs).astype(float), instance.labels * math.sqrt(instance.design.error_unit)
    weights = chain.parameters.reshape(-1, dim)
    plain = min(numpy_flips(net.activation, *data, weights, net.noise_variance, 1500, rng) for _ in range(3))
    return Reading(f"d = {dim}", ours, plain / 25, Baseline("script", "NumPy", plain))
