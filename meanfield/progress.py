"""The progress bar of long work."""

import time
from collections.abc import Iterator
from typing import Any, Self

_QUIET_SECONDS = 2.0


class ProgressBar:
    """Shows once the work has taken a while, and leaves no trace. Its estimate starts there, after any compiling."""

    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        self.total, self.unit, self.done = total, unit, done
        self._shows_at, self._bar = time.monotonic() + _QUIET_SECONDS, None

    def update(self, count: int = 1) -> None:
        """Count finished units. `total` may have changed."""
        self.done += count
        if self._bar is not None:
            self._bar.total = self.total
            self._bar.update(count)
        elif self.done < self.total and time.monotonic() >= self._shows_at:
            from tqdm import tqdm

            self._bar = tqdm(total=self.total, initial=self.done, unit=self.unit, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()


def progress(count: int, unit: str) -> Iterator[int]:
    """Count from 0, with such a bar."""
    with ProgressBar(count, unit) as bar:
        for step in range(count):
            yield step
            bar.update()
