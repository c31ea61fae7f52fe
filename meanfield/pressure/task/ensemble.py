"""Training runs on the constructed task, with the readout beside the gap."""

from collections.abc import Sequence

import numpy as np

from ...files import PathLike
from ...parallel import Arrays, Seed, run_ensemble, split_runs, stack_runs
from ...results.base import Runs, averaged
from ...validation import check_count, check_flag, check_size
from ..arguments import check_names, check_share
from ..readout.factored import factored_readout
from ..readout.moments import Readout
from ..results import SimulatedTask
from .data import Task, choose_probes, draw_examples, draw_tokens
from .network import LAYERS, Network

TRAIN_SIZE, TEST_SIZE = 1000, 2000
RATE, BATCH = 0.05, 50
READOUTS_PER_EPOCH = 4
MOST_STORED_VALUES = 100_000_000


def simulate(
    private_share: float,
    runs: int = 5,
    *,
    label_noise: float = 0.0,
    fresh_data: bool = False,
    layers: str | Sequence[str] = "head",
    probes: int = 200,
    epochs: int = 30,
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
) -> SimulatedTask:
    """Train a residual MLP on a task with shared and private features, and follow the density and the gap.

    An example of one of 10 classes has 12 slots. Each holds a new Gaussian vector with probability `private_share`,
    and otherwise a class's token from one of four levels, with odds 1:2:3:4::

        x = √(128/12) Σ slots,    h = x W,    twice h ← h + relu(h A) B,    logits = h · head

    SGD runs on 1000 examples, with 2000 held out. The task is our reconstruction of that in arXiv:2610.01425.
    The three controls are ``simulate(0)``, ``simulate(0, label_noise=0.4)`` and ``simulate(0.5, fresh_data=True)``.

    Parameters
    ----------
    private_share : float
    runs : int
    label_noise : float
        The share of training and validation labels that are redrawn uniformly.
    fresh_data : bool
        Train on new examples in every epoch. The probes and the train fields then use a set that is never trained on.
    layers : str or sequence of str
        From "input", "block1.a", "block1.b", "block2.a", "block2.b" and "head". A sequence gives the readouts a last
        axis. With the same `rng`, training does not depend on `layers` or `probes`.
    probes : int
        How many training examples are read, evenly from the classes.
    epochs : int
    rng : int, numpy.random.Generator or None
    n_jobs : int or None
        joblib's. Results do not depend on it.
    cache : path-like or None
        A folder for finished runs, from which an interrupted call resumes.

    Returns
    -------
    SimulatedTask
        Means over runs, each with ``<field>_stderr`` and ``runs.<field>``.

    Examples
    --------
    >>> import meanfield as mf
    >>> task = mf.pressure.simulate(0.7, runs=2, epochs=3, rng=0)
    >>> task.runs.total.shape, bool(task.final_gap > 0.1)
    ((2, 13), True)
    """
    task = Task(
        check_share("private_share", private_share),
        check_share("label_noise", label_noise),
        check_flag("fresh_data", fresh_data),
        check_count("epochs", epochs),
        check_count("probes", probes),
    )
    if not 2 <= task.probes <= TRAIN_SIZE:
        raise ValueError(f"probes must be from 2 to the {TRAIN_SIZE} training examples, got {task.probes}")
    names = check_names("layers", layers, LAYERS)
    runs, points = check_count("runs", runs), task.epochs * READOUTS_PER_EPOCH + 1
    check_size("runs × the values kept per run", runs * points * (5 + 7 * len(names)), MOST_STORED_VALUES)

    measured, seed = run_ensemble(_measure_piece, (task, names), split_runs(runs, 1), rng, n_jobs, cache)
    if isinstance(layers, str):
        measured.update({name: measured[name][..., 0] for name in Readout._fields})
    measured["gap"] = measured["test_error"] - measured["train_error"]
    measured["final_gap"] = measured["gap"][:, -1]
    return SimulatedTask(
        model=task._asdict(),
        times=np.arange(points) / READOUTS_PER_EPOCH,
        layers=np.array(layers if isinstance(layers, str) else names),
        lag=READOUTS_PER_EPOCH,
        seed=seed,
        runs=Runs(measured),
        **averaged(measured),
    )


def _measure_piece(task: Task, layers: tuple[str, ...], streams: Sequence[np.random.Generator]) -> Arrays:
    return stack_runs([_train(task, layers, stream) for stream in streams])


def _train(task: Task, layers: tuple[str, ...], rng: np.random.Generator) -> Arrays:
    tokens, network = draw_tokens(rng), Network(rng)
    sets = {name: draw_examples(task, tokens, size, rng) for name, size in (("train", TRAIN_SIZE), ("test", TEST_SIZE))}
    current = sets["train"]
    probes = choose_probes(current.labels, task.probes)
    probe_inputs, probe_labels = current.inputs[probes], current.labels[probes]
    classes = np.unique(probe_labels, return_inverse=True)[1]
    readouts: list[list[Readout]] = []
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in sets}

    def read() -> None:
        factors = network.factors(probe_inputs, probe_labels)
        readouts.append(
            [factored_readout("gradients", [factors[name]], classes, network.weights[name].size) for name in layers]
        )
        for name, examples in sets.items():
            scores[name].append(network.loss_and_error(examples.inputs, examples.labels))

    read()
    for _ in range(task.epochs):
        if task.fresh_data:
            current = draw_examples(task, tokens, TRAIN_SIZE, rng)
        for batches in rng.permutation(TRAIN_SIZE).reshape(READOUTS_PER_EPOCH, -1, BATCH):
            for batch in batches:
                network.descend(current.inputs[batch], current.labels[batch], RATE)
            read()

    record = dict(zip(Readout._fields, np.moveaxis(np.array(readouts), -1, 0), strict=True))
    for name, examples in sets.items():
        record[f"{name}_loss"], record[f"{name}_error"] = np.transpose(scores[name])
        masked_loss = network.loss_and_error(examples.masked_inputs, examples.labels)[0]
        record[f"{name}_masking"] = masked_loss - record[f"{name}_loss"][-1]
    return record
