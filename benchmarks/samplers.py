"""Speed of the finite networks: python benchmarks/samplers.py [--jax PYTHON] [--large]

--jax names an interpreter that has JAX and NumPyro, if this one does not. --large adds NUTS at d = 100 (ten minutes).
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from samplers_baselines import numpy_flips
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, peak_memory, report, seconds

from meanfield.replica import MLP, simulate
from meanfield.replica.samplers.design import layer_sizes, make_design
from meanfield.replica.samplers.devices import Device
from meanfield.replica.samplers.hmc import HamiltonianChain
from meanfield.replica.samplers.instance import Instance
from meanfield.replica.samplers.metropolis import ShallowFlipChain

TANH, RELU = MLP("tanh2", 0.5, 0.1), MLP("relu", 0.5, 0.1)


def instance_of(net, dim, alpha=2, device="cpu"):
    design = make_design(net, layer_sizes(net, dim))
    return Instance(design, alpha * dim**2, Device(device, design.dtype), np.random.default_rng(dim))


def gradient_seconds(instance):
    arguments = (instance.device.put_double(instance.teacher), instance.batch, instance.design.noise)
    return best_time(lambda: instance.network.energy_and_gradient(*arguments))


def run_jax(python, instance, warm_up=0, draws=0, adapt_mass=False):
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("problem.npz", "found.npz")]
        np.savez(
            paths[0],
            inputs=np.hstack(instance.inputs).T.copy(),
            labels=instance.labels * math.sqrt(instance.design.error_unit),
            teacher=instance.network.matrices(instance.teacher)[0],
            **{"noise": TANH.noise_variance, "warm_up": warm_up, "draws": draws, "adapt_mass": adapt_mass},
        )
        subprocess.run([python, str(Path(__file__).with_name("samplers_baselines.py")), *paths], check=True)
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


def against_jax(python, large):
    for dim in (40, 100, 150):
        instance = instance_of(TANH, dim)
        theirs, ours = run_jax(python, instance), gradient_seconds(instance)
        gradient = instance.network.energy_and_gradient(instance.teacher, instance.batch, instance.design.noise)[1]
        assert np.linalg.norm(gradient + instance.teacher - theirs["gradient"].ravel()) < 1e-4 * np.linalg.norm(
            gradient
        )
        jax = float(theirs["gradient_seconds"])
        torch = gradient_seconds(instance_of(TANH, dim, device="torch"))
        note = f"jitted JAX {seconds(jax)}, ours takes {ours / jax:.2f} of that; our torch path {seconds(torch)}"
        report(f"energy and gradient, tanh 2x, d = {dim}, α = 2", ours, 1.4 * jax, note=note)
    for dim, warm_up, count in [(40, 300, 750), (100, 150, 200)][: 1 + large]:
        instance, rates = instance_of(TANH, dim), []
        for adapt_mass in (False, True):
            theirs = run_jax(python, instance, warm_up, count, adapt_mass)
            rates.append(least_effective_samples(instance, theirs["draws"]) / theirs["seconds"])
        ours, nuts = 1 / our_rate(instance, warm_up, count), 1 / max(rates)
        note = f"NumPyro's NUTS, the better of unit and adapted mass: {seconds(nuts)}, {nuts / ours:.1f}×"
        report(f"HMC per effective sample, d = {dim}", ours, nuts / 2, note=note)


def metropolis():
    net, rng = MLP("h23", 0.5, 1.25, weights="rademacher"), np.random.default_rng(0)
    for dim in (40, 150):
        instance = instance_of(net, dim)
        chain = ShallowFlipChain(instance, instance.draw_weights(rng), 0, rng)
        chain.advance(10)
        ours = best_time(lambda chain=chain: chain.advance(5)) / (5 * len(chain.parameters))
        data = np.hstack(instance.inputs).astype(float), instance.labels * math.sqrt(instance.design.error_unit)
        weights = chain.parameters.reshape(-1, dim)
        plain = min(numpy_flips(net.activation, *data, weights, net.noise_variance, 1500, rng) for _ in range(3))
        note = f"NumPy {seconds(plain)}, {plain / ours:.0f}×"
        report(f"Metropolis per proposal, h23, d = {dim}, α = 2", ours, plain / 25, note=note)


def whole_calls():
    def one_run(net, alpha, dim, method):
        return lambda: simulate(net, alpha, dim, method, runs=1, rng=0)

    gamp = one_run(RELU, 2, 150, "gamp_rie")
    gamp()  # compiles the denoiser
    report("GAMP-RIE, ReLU, d = 150, α = 2, with its data and test", best_time(gamp, 4), 0.6, note="authors: 2.5–3.8 s")
    for dim in (150, 300):
        peak, inputs = peak_memory(one_run(RELU, 2, dim, "gamp_rie")), 4 * 2 * dim**3
        report(f"its peak memory over that of the inputs, d = {dim}", peak / inputs, 3, "{:.2f}".format)
    binary = MLP("h23", 0.5, 1.25, weights="rademacher")
    for method in ("hmc", "metropolis", "adam", "random_features", "kernel"):
        call = one_run(binary if method == "metropolis" else RELU, 2, 40, method)
        report(f"one default run of {method}, d = 40, α = 2", best_time(call, 3))
    code = "import meanfield as mf\nmf.replica.simulate(mf.replica.MLP('relu', 0.5, 0.1), 1, 20, runs=1, rng=0)"
    report("one HMC run at d = 20 in a new process", fresh_process(code))
    with tempfile.TemporaryDirectory() as folder:
        report("the same, with nothing compiled yet", fresh_process(code, 1, NUMBA_CACHE_DIR=folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", default=sys.executable)
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    header()
    with threadpool_limits(1), Device("torch", np.float32).one_thread():
        if subprocess.run([arguments.jax, "-c", "import numpyro"], capture_output=True).returncode:
            print("NumPyro is not installed, so its rows are left out; see --jax", file=sys.stderr)
        else:
            against_jax(arguments.jax, arguments.large)
        metropolis()
        whole_calls()
