"""One hidden layer as the kernels see it."""

from typing import NamedTuple

from ..channels import Channel
from ..matching import Denoiser
from ..units import Layer


class System(NamedTuple):
    layer: Layer
    channel: Channel
    denoiser: Denoiser
    width: float
    quadratic: float
    """μ₂²."""
