"""Estimating the memory of a simulation, and refusing one that cannot fit."""

import contextlib
import math
import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ...parallel import check_jobs
from .adam import student_sizes
from .devices import Device, block_length
from .instance import held_out_samples
from .metropolis import UNITS_AT_ONCE
from .plan import STORED_BYTES

_LARGEST_NODE = 1e12
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def bytes_per_run(
    method: str,
    sizes: tuple[int, ...],
    samples: int,
    chains: int,
    options: dict[str, Any],
    device_name: str,
    dtype: Any,
) -> float:
    """Return about the peak memory of one run. The inputs dominate it at all but the smallest α."""
    sizes, itemsize = student_sizes(sizes, options.get("student_width", 1)), np.dtype(dtype).itemsize
    dim, weights = sizes[0], float(sum(map(math.prod, pairwise(sizes))))
    columns = float(samples + held_out_samples(dim))
    inputs, features = itemsize * dim * columns, options.get("features", 0)
    length = min(block_length(max(sizes), device_name.startswith("cuda")), columns)
    blocks = (4 if device_name == "cpu" else 12) * itemsize * sum(sizes) * length
    matching = 40.0 * max(sizes[1:]) ** 2 / options.get("student_width", 1) + 8 * weights * (10 + 10 * chains)
    per_feature = 2.0 * itemsize * dim + 300
    extra = {
        "hmc": matching,
        "metropolis": matching + itemsize * samples * (dim + 3 * UNITS_AT_ONCE),
        "adam": matching + itemsize * samples * dim,
        "gamp_rie": 160.0 * dim**2,
        "kernel": inputs + columns * (len(sizes) - 1) * 400 + min(itemsize * samples**2 / 2, STORED_BYTES),
        "random_features": inputs + features * per_feature + min(itemsize * samples * features, STORED_BYTES),
    }[method]
    return inputs + blocks + 64 * columns + 24 * weights + extra


def local_workers(n_jobs: int | None, tasks: int) -> int:
    """Return how many runs share this machine at a time, which is none if joblib sends them to a cluster."""
    backend = joblib.parallel.get_active_backend()[0]
    if type(backend).__module__ != "joblib._parallel_backends":
        return 0
    return min(joblib.effective_n_jobs(check_jobs(n_jobs)), tasks)


def check_room(needed: float, workers: int, device_name: str) -> None:
    """Refuse runs of `needed` bytes each if the device is absent or too small. A cluster's nodes cannot be asked."""
    if not workers:
        workers, available = 1, _LARGEST_NODE
    else:
        device = Device(device_name, np.float32)
        available = device.free_bytes() if device.is_gpu else _host_bytes()
    if needed * workers > available:
        each = f", {needed / 1e9:,.1f} GB for each of {workers} workers" if workers > 1 else ""
        raise ValueError(
            f"the simulation needs about {needed * workers / 1e9:,.1f} GB of memory{each}, above the "
            f"{available / 1e9:,.1f} GB available; lower {'n_jobs, ' * (workers > 1)}dim or alpha"
        )


def _host_bytes() -> float:
    if sys.platform == "win32":
        return _LARGEST_NODE
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        with contextlib.suppress(OSError):
            cap -= int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        limits.append(cap)
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
