"""Which theory describes a network."""

from functools import lru_cache

from ..validation import check_type
from .deep.layers import has_linear_part, unit_variance_layers
from .deep.many_layers import ManyLayers
from .deep.two_layers import TwoLayers
from .model import MLP
from .shallow.theory import OneLayer
from .theory import Theory


def theory_of(net: MLP) -> Theory:
    """Return the theory of a network, or raise and say which of its hypotheses fails."""
    return _cached_theory(check_type("net", net, MLP))


@lru_cache(64)
def _cached_theory(net: MLP) -> Theory:
    if len(net.width_ratios) == 1:
        return OneLayer(net)
    layers, variance = unit_variance_layers(net)
    return (TwoLayers if any(map(has_linear_part, layers)) else ManyLayers)(net, layers, variance)
