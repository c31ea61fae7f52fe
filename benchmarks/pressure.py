"""Speed of the update-pressure readout: python benchmarks/pressure.py [--table RUNS]

With --table it prints the constructed task's results instead, beside those of a separate implementation.
"""

import argparse
import runpy
import tempfile
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_time, fresh_process, header, peak_memory, report, seconds

import meanfield as mf
from meanfield.results.base import mean_and_stderr

PROBES = 200


def ratio(value):
    return f"{value:.3g}×"


def plain_density(gradients, labels):
    rho = np.abs(gradients)
    rho /= rho.mean(axis=1, keepdims=True)
    return rho.var(axis=0).mean(), sum(rho[labels == c].var(axis=0).mean() * np.mean(labels == c) for c in range(10))


def arrays():
    rng = np.random.default_rng(0)
    for probes, columns, dtype in [
        (2000, 20_000, "float32"),
        (2000, 20_000, "float64"),
        (200, 200_000, "float32"),
        (200, 200_000, "float64"),
        (200, 2_000_000, "float32"),
        (64, 1_000_000, "float32"),
        (200_000, 100, "float32"),
        (500, 2000, "float64"),
    ]:
        gradients, labels = rng.random((probes, columns), dtype), np.arange(probes) % 10
        gradients -= 0.5

        def ours(gradients=gradients, labels=labels):
            return mf.pressure.density(gradients, labels)

        ours()
        taken, read = best_time(ours), best_time(gradients.sum)
        note = f"{seconds(taken)}; peak {peak_memory(ours) / 1e6:.1f} MB for {gradients.nbytes / 1e6:.0f} MB of input"
        if gradients.size < 1e8:
            note += (
                f"; plain NumPy is {ratio(best_time(lambda g=gradients, y=labels: plain_density(g, y)) / taken)} slower"
            )
        report(f"`density` over one `sum` of its input, {probes:,} × {columns:,} {dtype}", taken / read, 2, ratio, note)
    for probes, width in ((200, 4096), (2000, 4096), (200_000, 64)):
        factors, labels = rng.standard_normal((2, probes, width), "float32"), np.arange(probes) % 10
        taken = best_time(lambda f=factors, y=labels: mf.pressure.density(f[0], y, inputs=f[1]))
        report(f"factored `density`, {probes:,} probes, {width} × {width} weights", taken)


def monitors():
    import torch
    from torch import nn
    from torch.nn.functional import cross_entropy

    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", "There is a performance drop")
    labels = torch.arange(PROBES) % 10

    def mlp(*widths):
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
        return nn.Sequential(*layers[:-1]), torch.randn(PROBES, widths[0])

    def compare(case, model, probes, least_gain=None):
        values = {name: parameter.detach() for name, parameter in model.eval().named_parameters()}

        def loss(values, x, y):
            return cross_entropy(torch.func.functional_call(model, values, x[None]), y[None])

        def by_vmap():
            return torch.func.vmap(torch.func.grad(loss), (None, 0, 0))(values, probes, labels)

        def by_loop():
            for x, y in zip(probes, labels, strict=True):
                torch.autograd.grad(cross_entropy(model(x[None]), y[None]), list(model.parameters()))

        def with_readout():
            return [plain_density(block.flatten(1).numpy(), labels.numpy()) for block in by_vmap().values()]

        monitor = mf.pressure.Monitor(model, cross_entropy, probes, labels)
        monitor.record(), by_vmap()
        ours, vmap, both, loop = map(best_time, (monitor.record, by_vmap, with_readout, by_loop))
        note = f"gradients alone: `vmap` {ratio(vmap / ours)}, a loop {ratio(loop / ours)}; `vmap` and a NumPy readout"
        report(f"`record`, {case}", ours, least_gain and vmap / least_gain, note=f"{note} {ratio(both / ours)}")

    for widths in (
        (128, 64, 64, 10),
        (256, 128, 128, 10),
        (784, 256, 256, 10),
        (784, 512, 512, 10),
        (1024, 1024, 1024, 10),
    ):
        compare(f"MLP {'-'.join(map(str, widths))}", *mlp(*widths), least_gain=5)
    pooled = nn.Conv2d(3, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2)
    compare(
        "two convolutions", nn.Sequential(*pooled, nn.Flatten(), nn.Linear(256, 10)), torch.randn(PROBES, 3, 32, 32)
    )
    blocks = [nn.TransformerEncoderLayer(64, 4, 128, batch_first=True) for _ in range(2)]
    compare(
        "two attention blocks", nn.Sequential(*blocks, nn.Flatten(), nn.Linear(1024, 10)), torch.randn(PROBES, 16, 64)
    )


def models():
    report("one run of the constructed task", best_time(lambda: mf.pressure.simulate(0.5, 1), 3), 1)
    times = np.linspace(0, 10, 200)
    report("`two_component`, 200 times", best_time(lambda: mf.pressure.two_component(times, (1, 0.2), (0.9, 0), 0.3)))
    series = np.random.default_rng(0).random((2, 121))
    report("`association`, 121 points", best_time(lambda: mf.pressure.association(*series, 4)))


def cold_starts():
    first = "import meanfield as mf; mf.pressure.density([[1, 0], [1, 2]], [0, 1])"
    report("import and first `density` in a new process", fresh_process(first))
    with tempfile.TemporaryDirectory() as folder:
        report("the same with nothing compiled yet", fresh_process(first, 1, NUMBA_CACHE_DIR=folder))


def task_table(runs):
    other = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "pressure" / "table.py"))
    for condition, (settings, expected) in other["CONDITIONS"].items():
        print(condition)
        for name, values in other["measure"](mf.pressure.simulate(runs=runs, rng=0, **settings)).items():
            mean, stderr = mean_and_stderr(values)
            line = f"  {name:14}{mean:+.3f} ± {stderr:.3f}, {np.sum(values > 0)} of {runs} positive"
            if name in expected:
                z_score = (mean - expected[name][0]) / np.hypot(stderr, expected[name][1])
                line += f"; separately {expected[name][0]:+.3f}, z = {z_score:+.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=int, metavar="RUNS")
    if runs := parser.parse_args().table:
        task_table(runs)
    else:
        header()
        with threadpool_limits(1):
            arrays()
            monitors()
            models()
        cold_starts()
