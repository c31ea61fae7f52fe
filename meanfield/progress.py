"""The progress bar of long work."""

from collections.abc import Iterator

from tqdm import tqdm

_QUIET_SECONDS = 2.0


def progress_bar(total: int, unit: str, done: int = 0) -> tqdm:
    """Return a bar that shows only once the work has taken a while, and leaves no trace."""
    return tqdm(total=total, initial=done, unit=unit, delay=_QUIET_SECONDS, leave=False)


def progress(count: int, unit: str) -> Iterator[int]:
    """Count from 0, with such a bar."""
    with progress_bar(count, unit) as bar:
        for step in range(count):
            yield step
            bar.update()
