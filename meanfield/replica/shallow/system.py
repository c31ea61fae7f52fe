"""One hidden layer as the kernels see it."""

from typing import NamedTuple

import numpy as np

from ..channels import Channel
from ..units import Layer


class System(NamedTuple):
    layer: Layer
    channel: Channel
    denoiser: np.ndarray
    width: float
    quadratic: float
    """μ₂²."""
