"""Update pressure."""

from functools import partial
from itertools import pairwise
from operator import attrgetter

import numpy as np
from baselines import pressure as plain
from baselines.floors import products
from inputs import rng
from rows import Baseline, Reading, breadth, cold, floor, library, row, script
from timing import best_time, compiling, peak_memory, warm_time

import meanfield as mf

parts = attrgetter("total", "within")


@breadth("`pressure.density`, {} probes of 7000", 130)
def density(probes):
    gradients, labels = rng().standard_normal((probes, 7000)), np.arange(probes) % 10
    yield lambda: parts(mf.pressure.density(gradients, labels))
    yield script("NumPy", partial(plain.density, gradients, labels), 1e-10)


@breadth("The same from the factors of 150 × 90 weights, {} probes", 130)
def factored(probes):
    (errors, inputs), labels = np.split(rng().standard_normal((probes, 240)), [90], axis=1), np.arange(probes) % 10
    yield lambda: parts(mf.pressure.density(errors, labels, inputs=inputs))
    yield script(
        "NumPy", lambda: plain.density((inputs[:, :, None] * errors[:, None]).reshape(probes, -1), labels), 1e-10
    )


def layers():
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch.nn


def mlp(*widths, activation="ReLU"):
    nn = layers()
    return nn.Sequential(
        *[part for pair in pairwise(widths) for part in (nn.Linear(*pair), getattr(nn, activation)())][:-1]
    )


def probed(model, probes, *shape):
    """Return a monitor, and the model with its probes and labels."""
    import torch

    data = torch.randn(probes, *shape), torch.arange(probes) % 10
    return mf.pressure.Monitor(model.eval(), torch.nn.CrossEntropyLoss(), *data), (model, *data)


def recording(*arguments):
    monitor, subject = probed(*arguments)
    yield lambda: [layer.total for layer in monitor.record().values()]
    yield library("`vmap` and NumPy", partial(plain.layer_totals, *subject, list(monitor.record())), 1e-3)


@breadth("`pressure.Monitor.record`, MLP 300-200-10, {} probes", 60)
def monitor(probes):
    return recording(mlp(300, 200, 10, activation="GELU"), probes, 300)


@breadth("`pressure.association`, {} points", 300)
def association(points):
    series = rng().standard_normal((2, points)).cumsum(axis=1)
    yield lambda: attrgetter("level", "partial", "paired")(mf.pressure.association(*series, 6))
    yield script("`corrcoef` and `polyfit`", partial(plain.association, *series, 6), 1e-10)


@breadth("`pressure.two_component`, {} times", 300)
def two_component(count):
    arguments = np.linspace(0, 9, count), (1.3, 0.1), (0.8, -0.1), 0.45
    yield lambda: attrgetter("gap", "density")(mf.pressure.two_component(*arguments))
    yield script("the closed form", partial(plain.two_component, *arguments), 1e-14, relative=False)


@breadth("`pressure.simulate`, one run of {} epochs", 3)
def simulate(epochs):
    yield partial(mf.pressure.simulate, 0.45, 1, epochs=epochs, rng=0)
    # An epoch is 20 steps of 50 rows, forward and twice backward; each readout passes 3000 rows forward.
    passes = ((60 * epochs, 50), (6 * (4 * epochs + 1), 500))
    shapes = [(count, rows, *shape) for count, rows in passes for shape in [(128, 64), *[(64, 64)] * 4, (64, 10)]]
    yield floor("draws and products", products(shapes, 3000 * 128, np.float32))


@row("`pressure.density` within twice one `sum` of its input")
def one_pass():
    shapes = [(2000, 20_000), (200, 200_000)]
    singles = [*shapes, (200, 2_000_000), (64, 1_000_000), (200_000, 100)]
    for dtype, sizes in (("float32", singles), ("float64", [*shapes, (500, 2000)])):
        for probes, columns in sizes:
            gradients = rng().random((probes, columns), dtype)
            gradients -= 0.5
            call, bare = (
                partial(mf.pressure.density, gradients, np.arange(probes) % 10),
                floor("`sum`", gradients.sum)(),
            )
            case = f"{probes:,} × {columns:,} {dtype}"
            yield Reading(case, warm_time(call), 2 * bare.seconds, bare, peak=peak_memory(call))


@row("Factored `pressure.density`, 2000 probes, 4096 × 4096 weights")
def large_layer():
    errors, inputs = rng().standard_normal((2, 2000, 4096), "float32")
    yield Reading("", warm_time(partial(mf.pressure.density, errors, np.arange(2000) % 10, inputs=inputs)))


@row("`record` of an MLP on 200 probes, within a fifth of `vmap`'s time")
def dense_layers():
    for first, hidden in ((128, 64), (256, 128), (784, 256), (784, 512), (1024, 1024)):
        monitor, subject = probed(mlp(first, hidden, hidden, 10), 200, first)
        vmap = Baseline("library", "`vmap`, gradients alone", warm_time(partial(plain.gradients_by_vmap, *subject)))
        yield Reading(f"{first}-{hidden}-{hidden}-10", warm_time(monitor.record), vmap.seconds / 5, vmap)


@row("`record` of other models on 200 probes")
def other_layers():
    nn = layers()
    pooled = nn.Conv2d(3, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2)
    blocks = [nn.TransformerEncoderLayer(64, 4, 128, batch_first=True) for _ in range(2)]
    cases = {"two convolutions": (pooled, 256, (3, 32, 32)), "two attention blocks": (blocks, 1024, (16, 64))}
    for case, (body, features, shape) in cases.items():
        ours, baseline = recording(nn.Sequential(*body, nn.Flatten(), nn.Linear(features, 10)), 200, *shape)
        yield Reading(case, best_time(ours, 0.6), baseline=baseline(ours()))


@row("`pressure.simulate`, one run of 30 epochs")
def whole_run():
    yield Reading("", warm_time(partial(mf.pressure.simulate, 0.5, 1), 1), 1)


@row("First `pressure.density` with nothing compiled", needs="compile")
def compilation():
    yield cold("", *compiling("mf.pressure.density([[1, 0], [1, 2]], [0, 1])"))
