"""Running the independent pieces of a job: random streams, workers, resuming and progress."""

import numbers
import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import cloudpickle
import joblib
import numpy as np

from .files import PathLike
from .journal import Journal
from .numerics.blas import one_blas_thread
from .progress import ProgressBar

Arrays = dict[str, np.ndarray]
Size = Callable[[Any], int]
Seed = int | np.random.Generator | np.random.SeedSequence | None


class Failure(str):
    """What a piece returns in place of a value. It is not cached, so the piece is tried again."""


class Job:
    """Calls ``task(*shared, seed, piece)`` on many pieces. The cache is keyed by the task, `shared` and the seed."""

    def __init__(
        self, task: Callable[..., Any], shared: tuple[Any, ...], rng: Seed, n_jobs: int | None, cache: PathLike | None
    ) -> None:
        self.task, self.shared, self.n_jobs, self.seed = task, shared, check_jobs(n_jobs), draw_seed(rng)
        self.journal = None if cache is None else Journal(cache, (task, shared))
        if self.journal and rng is None:
            self.seed = self.journal.first_seed(self.seed)

    def run(
        self, pieces: Mapping[Any, Any], collect: Callable[[Any, Any], None], unit: str, size: Size | None = None
    ) -> None:
        """Call ``collect(key, value)`` once for each of the pieces, in any order.

        Pieces that were cut to a good size come with ``size(key)``, their number of units. Others count as one unit,
        and joblib groups them.
        """
        missing = dict(pieces)
        for key, value in self.journal.read(self.seed) if self.journal else ():
            if key in missing:
                del missing[key]
                collect(key, value)
        if not missing:
            return
        batch_size, size = (1, size) if size else ("auto", lambda _: 1)
        total, left = sum(map(size, pieces)), sum(map(size, missing))
        # One tuple holds the arguments. Dask would move a large bare one to a single worker, and lose it with that.
        run_later = joblib.delayed(_run_piece)
        calls = (run_later((self.task, self.shared, self.seed, *one)) for one in missing.items())
        with ExitStack() as stack:
            bar = stack.enter_context(ProgressBar(total, unit, total - left))
            append = stack.enter_context(self.journal.appending(self.seed)) if self.journal else None
            stack.enter_context(one_blas_thread())
            results = joblib.Parallel(self.n_jobs, batch_size=batch_size, return_as="generator_unordered")(calls)
            for key, value in stack.enter_context(closing(results)):
                if append and not isinstance(value, Failure):
                    append((key, value))
                collect(key, value)
                bar.update(size(key))


def run_ensemble(
    measure: Callable[..., Arrays],
    arguments: tuple[Any, ...],
    pieces: Sequence[range],
    rng: Seed,
    n_jobs: int | None,
    cache: PathLike | None,
) -> tuple[Arrays, int]:
    """Call ``measure(*arguments, streams)`` on each piece of runs, with one `Generator` per run.

    `measure` returns arrays with runs first. Returns them joined, and the seed that reproduces them.
    """
    joined: Arrays = {}

    def collect(piece: range, arrays: Arrays) -> None:
        for name, array in arrays.items():
            if name not in joined:
                joined[name] = np.empty((pieces[-1].stop, *array.shape[1:]))
            joined[name][piece.start : piece.stop] = array

    job = Job(_measure_runs, (measure, arguments), rng, n_jobs, cache)
    job.run({piece: piece for piece in pieces}, collect, "run", len)
    return joined, job.seed


def stack_runs(records: Sequence[Arrays]) -> Arrays:
    """Join the arrays of single runs, with runs first."""
    return {name: np.stack([record[name] for record in records]) for name in records[0]}


def split_runs(runs: int, size: int) -> list[range]:
    """Cut the runs into pieces of `size`; the last piece also takes the remainder."""
    starts = range(0, max(runs // size, 1) * size, size)
    return [range(start, runs if start == starts[-1] else start + size) for start in starts]


def child_stream(seed: int, *place: int) -> np.random.Generator:
    """Return the stream of one run or cell."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=place)))


def draw_seed(rng: Seed) -> int:
    """Return a whole number that stands for `rng`."""
    if isinstance(rng, numbers.Integral):
        if int(rng) < 0:
            raise ValueError(f"rng must not be negative, got {rng}")
        return int(rng)
    if not isinstance(rng, np.random.Generator | np.random.SeedSequence | None):
        raise TypeError(f"rng must be a whole number, a numpy Generator or None, got {type(rng).__name__}")
    return int.from_bytes(np.random.default_rng(rng).bytes(16))


def check_jobs(n_jobs: int | None) -> int | None:
    """Return a number of workers in joblib's sense."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a non-zero whole number or None, got {n_jobs!r}")
    return n_jobs


def _measure_runs(measure: Callable[..., Arrays], arguments: tuple[Any, ...], seed: int, piece: range) -> Arrays:
    return measure(*arguments, [child_stream(seed, run) for run in piece])


def _run_piece(call: tuple[Callable[..., Any], tuple[Any, ...], int, Hashable, Any]) -> tuple[Hashable, Any]:
    task, shared, seed, key, piece = call
    try:
        with one_blas_thread():
            return key, task(*shared, seed, piece)
    except Exception as error:
        if _survives_pickling(error):
            raise
        # On its way back from a worker, this one would hang the caller.
        raise RuntimeError(f"{type(error).__name__}: {error}") from error


def _survives_pickling(error: Exception) -> bool:
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return False
    return True
