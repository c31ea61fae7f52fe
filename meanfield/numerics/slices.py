"""Cutting long work into blocks, which stay in the cache and let Ctrl-C through between them."""


def blocks(stop: int, size: float, start: int = 0) -> list[slice]:
    """Cut the indices from `start` to `stop` into slices of `size`, rounded down but at least 1."""
    step = max(int(size), 1)
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]
