"""Training dynamics of linear, kernel and random-feature regression."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .model import Regression as Regression
    from .simulation.ensemble import simulate as simulate
    from .theory.curves import learning_curve as learning_curve
    from .theory.curves import solve as solve
    from .theory.frontier import compute_optimal as compute_optimal
    from .theory.stopping import early_stopping as early_stopping
    from .theory.two_time import order_parameters as order_parameters

_HOMES = {
    "Regression": ".model",
    "compute_optimal": ".theory.frontier",
    "early_stopping": ".theory.stopping",
    "learning_curve": ".theory.curves",
    "order_parameters": ".theory.two_time",
    "simulate": ".simulation.ensemble",
    "solve": ".theory.curves",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
