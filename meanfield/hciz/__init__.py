"""Spherical (Harish-Chandra–Itzykson–Zuber) integrals and matrix denoising."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .curves import rectangular as rectangular
    from .curves import symmetric as symmetric
    from .determinant import log_integral as log_integral
    from .estimator import denoise as denoise

_HOMES = {"denoise": ".estimator", "log_integral": ".determinant", "rectangular": ".curves", "symmetric": ".curves"}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
