"""The rule by which the theory, the simulator and the classifier decide that training has diverged."""

import math

from ..errors import DivergenceError

_MOST_LOSS_GROWTH, _MOST_NORM_GROWTH = 1e6, 1e12


class Watch:
    """Raises when the loss or the weights have grown out of all proportion to their start. NaN counts as growth."""

    def __init__(self) -> None:
        self._most_loss = self._most_norm = math.inf

    def weights(self, step: int, norm: float) -> None:
        """Check |W|², before anything is computed from W."""
        if step == 0:
            self._most_norm = _MOST_NORM_GROWTH * (1 + norm)
        if not norm <= self._most_norm:
            raise _diverged(step, "|W|²", norm)

    def loss(self, step: int, loss: float) -> None:
        """Check the training loss."""
        if step == 0:
            if not math.isfinite(loss):
                raise ValueError(f"loss and head must be finite for every real field, but the loss at step 0 is {loss}")
            self._most_loss = _MOST_LOSS_GROWTH * (1 + abs(loss))
            self._most_norm *= 1 + abs(loss)
        if not abs(loss) <= self._most_loss:
            raise _diverged(step, "the loss", loss)


def _diverged(step: int, name: str, value: float) -> DivergenceError:
    return DivergenceError(f"training diverged at step {step}: {name} is {value:.3g}. Lower the rate, or raise ridge")
