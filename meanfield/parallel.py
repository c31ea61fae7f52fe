"""Running the independent pieces of a job: random streams, workers, resuming and progress."""

import numbers
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
from tqdm import tqdm

from .files import PathLike, replacing
from .fingerprint import source_digest
from .numerics.blas import one_blas_thread

Arrays = dict[str, np.ndarray]
Seed = int | np.random.Generator | np.random.SeedSequence | None
QUIET_SECONDS = 2.0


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
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a non-zero whole number or None, got {n_jobs!r}")
    seed = _draw_seed(rng)
    store = None if cache is None else _Store(cache, measure, arguments)
    if store and rng is None:
        seed = store.first_seed(seed)

    joined: Arrays = {}
    total = pieces[-1].stop

    def collect(piece: range, arrays: Arrays) -> None:
        for name, array in arrays.items():
            if name not in joined:
                joined[name] = np.empty((total, *array.shape[1:]))
            joined[name][piece.start : piece.stop] = array

    missing = []
    for piece in pieces:
        if stored := store and store.load(_name(seed, piece)):
            collect(piece, stored)
        else:
            missing.append(piece)
    done = total - sum(map(len, missing))
    with tqdm(total=total, initial=done, unit="run", delay=QUIET_SECONDS, leave=False) as bar:
        calls = (joblib.delayed(_run_piece)(measure, arguments, seed, piece) for piece in missing)
        for piece, arrays in joblib.Parallel(n_jobs, batch_size=1, return_as="generator_unordered")(calls):
            if store:
                store.save(_name(seed, piece), arrays)
            collect(piece, arrays)
            bar.update(len(piece))
    return joined, seed


def split_runs(runs: int, size: int) -> list[range]:
    """Cut the runs into pieces of `size`; the last piece also takes the remainder."""
    starts = range(0, max(runs // size, 1) * size, size)
    return [range(start, runs if start == starts[-1] else start + size) for start in starts]


def _draw_seed(rng: Seed) -> int:
    if isinstance(rng, numbers.Integral):
        if int(rng) < 0:
            raise ValueError(f"rng must not be negative, got {rng}")
        return int(rng)
    if not isinstance(rng, np.random.Generator | np.random.SeedSequence | None):
        raise TypeError(f"rng must be a whole number, a numpy Generator or None, got {type(rng).__name__}")
    return int.from_bytes(np.random.default_rng(rng).bytes(16))


def _name(seed: int, piece: range) -> str:
    return f"{seed:x}-{piece.start}-{piece.stop}"


def _run_piece(
    measure: Callable[..., Arrays], arguments: tuple[Any, ...], seed: int, piece: range
) -> tuple[range, Arrays]:
    streams = [np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(run,)))) for run in piece]
    with one_blas_thread():
        return piece, measure(*arguments, streams)


class _Store:
    """The finished pieces of one job, in a folder named after everything that determines them but the seed."""

    def __init__(self, cache: PathLike, measure: Callable[..., Arrays], arguments: tuple[Any, ...]) -> None:
        if not isinstance(cache, str) and not hasattr(cache, "__fspath__"):
            raise TypeError(f"cache must be the path of a folder or None, got {type(cache).__name__}")
        self.folder = Path(cache) / joblib.hash(
            (source_digest(), np.__version__, cloudpickle.dumps(measure), arguments)
        )
        self.folder.mkdir(parents=True, exist_ok=True)

    def first_seed(self, fresh: int) -> int:
        """Return the seed of the first unseeded call, so that such a call resumes too."""
        if stored := self.load("seed"):
            return int(stored["digits"].item())
        self.save("seed", {"digits": np.array(str(fresh))})
        return fresh

    def load(self, name: str) -> Arrays | None:
        """Return what was saved, or None if it is absent or damaged."""
        try:
            with open(self.folder / f"{name}.npz", "rb") as file, np.load(file) as arrays:
                return dict(arrays)
        except (OSError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def save(self, name: str, arrays: dict[str, Any]) -> None:
        with replacing(self.folder / f"{name}.npz") as scratch:
            np.savez(scratch, **arrays)
