"""Which theory describes a network."""

from functools import lru_cache

from ..validation import check_type
from .deep.theory import ManyLayers
from .model import MLP
from .shallow.theory import OneLayer
from .theory import Theory


def theory_of(net: MLP) -> Theory:
    """Return the theory of a network, or raise and say which of its hypotheses fails."""
    return _cached_theory(check_type("net", net, MLP))


@lru_cache(64)
def _cached_theory(net: MLP) -> Theory:
    return OneLayer(net) if len(net.width_ratios) == 1 else ManyLayers(net)
