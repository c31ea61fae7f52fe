"""Where arrays live: in NumPy, or in torch on a CPU or a GPU."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .units import Table, Unit

STRIP = 48
"""Samples are drawn in strips of this many, and every block holds whole strips."""


def check_device(device: Any) -> str:
    """Return the name of a device, without looking for it."""
    if not isinstance(device, str) or not re.fullmatch(r"cpu|torch|cuda(:\d+)?", device):
        raise ValueError(f"device must be 'cpu', 'torch' (torch on the CPU), 'cuda' or 'cuda:N'; got {device!r}")
    return device


def block_length(rows: int, is_gpu: bool = False) -> int:
    """Return how many samples to treat at once, if each takes this many rows.

    A CPU's block stays in its cache. A GPU's is large enough to hide the cost of launching its kernels.
    """
    return STRIP * max((2**26 // rows if is_gpu else min(2**19 // rows, 4000)) // STRIP, 1)


class Device:
    """An array namespace `xp`, with the precision of the large arrays."""

    def __init__(self, name: str, dtype: Any) -> None:
        self.is_gpu = name.startswith("cuda")
        self.place = name if self.is_gpu else "cpu"
        self.xp: Any = np if name == "cpu" else _torch_namespace(name)
        self.dtype = getattr(self.xp, np.dtype(dtype).name)

    def put(self, array: Any) -> Any:
        """Return an array on the device, in the precision of the large arrays."""
        return self.xp.asarray(array, dtype=self.dtype, device=self.place)

    def put_double(self, array: Any) -> Any:
        """Return an array on the device, in double precision."""
        return self.xp.asarray(array, dtype=self.xp.float64, device=self.place)

    def put_unit(self, unit: Unit) -> Unit:
        """Return a unit whose table, if it has one, is on the device."""
        if self.xp is np or not isinstance(unit, Table):
            return unit
        return unit._replace(coefficients=self.put(unit.coefficients.copy()), kinks=unit.kinks.tolist())

    def get(self, array: Any) -> np.ndarray:
        """Return a NumPy array in double precision."""
        return np.asarray(array if self.xp is np else array.cpu().numpy(), dtype=float)

    def free_bytes(self) -> int:
        """Return the free memory of a GPU."""
        return int(self.xp.cuda.mem_get_info(self.place)[0])

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        """Hold torch to one thread, as BLAS is, so that results do not depend on the workers."""
        if self.xp is np:
            yield
            return
        before = self.xp.get_num_threads()
        self.xp.set_num_threads(1)
        try:
            yield
        finally:
            self.xp.set_num_threads(before)


def _torch_namespace(name: str) -> Any:
    try:
        import torch
    except ImportError as error:
        raise ValueError(
            f"device={name!r} needs torch, which is not installed: install this package with its 'torch' extra, "
            "or pass device='cpu'"
        ) from error
    if name != "torch" and int(name.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(
            f"device={name!r} is not available, as torch {torch.__version__} sees {count} CUDA GPUs: "
            "use a machine with a GPU and a CUDA build of torch, or pass device='cpu'"
        )
    from array_api_compat import torch as namespace

    return namespace
