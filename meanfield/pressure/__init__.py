"""Update pressure: how unevenly per-example gradients spread over coordinates during training.

The idea is that of arXiv:2610.01425. Every formula is our reconstruction, so values are not comparable with the
paper's. The readout describes training; it is not an estimate of the train-validation gap.
"""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .components import two_component as two_component
    from .correlation import association as association
    from .monitor import Monitor as Monitor
    from .readout.gradients import density as density
    from .task.ensemble import simulate as simulate

_HOMES = {
    "Monitor": ".monitor",
    "association": ".correlation",
    "density": ".readout.gradients",
    "simulate": ".task.ensemble",
    "two_component": ".components",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
