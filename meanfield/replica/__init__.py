"""The Bayes-optimal error of neural networks near interpolation, by the replica method."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .model import MLP as MLP
    from .phases import branches as branches
    from .phases import transitions as transitions
    from .samplers.ensemble import simulate as simulate
    from .solutions import potential as potential
    from .solutions import solve as solve

_HOMES = {
    "MLP": ".model",
    "branches": ".phases",
    "potential": ".solutions",
    "simulate": ".samplers.ensemble",
    "solve": ".solutions",
    "transitions": ".phases",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
