"""The Bayes-optimal error of matrix denoising, against the signal-to-noise ratio."""

import numpy as np
from numpy.typing import ArrayLike

from ..models.readouts import GAUSSIAN, Atoms, readout_law
from ..numerics.slices import blocks
from .arguments import check_digits, check_ratio, check_snr, signal_power
from .atomic import atomic_curve, in_blocks
from .continuous import continuous_curve
from .model import RectangularModel, SymmetricModel
from .prior import check_converged, unit_atoms
from .product import product_curve
from .results import Denoising
from .table import denoiser_table, tabulated_curve

_AT_ONCE = 4000
# The table of a continuous law costs about as much as this many points.
_MOST_DIRECT = 300


def symmetric(
    snr: ArrayLike, width_ratio: float, readouts: str | Atoms = "ones", digits: int | None = None
) -> Denoising:
    """Return the least error, and the information, of denoising a symmetric matrix of extensive rank.

    The observation is Y = √snr · S + Z with S = Wᵀ diag(v) W/√(kd). W is k × d and standard Gaussian, and Z is a GOE
    matrix with its spectrum on [−2, 2]. For large d, with ρ the density of the eigenvalues of Y, ::

        mmse = E‖S − E[S|Y]‖²/d = (1 − (4π²/3) ∫ρ³) / snr
        information = I(S; Y)/d² = 1/8 + ½ ∬ ρ(λ) ρ(λ') ln|λ − λ'| = ¼ ∫ mmse d snr

    Parameters
    ----------
    snr : float or array_like
        From 0 to 1e18/E v², in any order.
    width_ratio : float
        k/d, from 1e-4 to 1e4.
    readouts : str or Atoms
        The law of v: "ones", "rademacher", "four_point", "uniform", "gaussian", or atoms with any mean and scale.
    digits : int or None
        Up to 100: return mpmath numbers with this many correct digits. The readouts must be atoms.

    Returns
    -------
    Denoising
        With `mmse`, `mmse_derivative`, `information` and ``density(points)``.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.hciz.symmetric([0, 1, 1e4], width_ratio=0.5).mmse.round(10).tolist()
    [1.0, 0.3969486359, 7.49925e-05]
    """
    law, model = readout_law(readouts), SymmetricModel(check_ratio("width_ratio", width_ratio), readouts)
    power = signal_power(law)
    snrs = check_snr(snr, power)
    if digits is not None:
        digits = check_digits(digits)
        if not isinstance(law, Atoms):
            raise ValueError(f"digits needs readouts that are atoms, but {law.name!r} is continuous")
        from .precise import precise_symmetric

        return _result(model, snrs, precise_symmetric(snrs.ravel(), model, digits), digits)
    unit_snrs = snrs.ravel() if power == 1 else snrs.ravel() * power
    if isinstance(law, Atoms):
        values, probabilities, _ = unit_atoms(law)
        curve = in_blocks(atomic_curve, unit_snrs, model.width_ratio, values, probabilities, True)
    elif snrs.size <= _MOST_DIRECT:
        curve = continuous_curve(unit_snrs, model.width_ratio, law == GAUSSIAN, True)
    else:
        curve = tabulated_curve(denoiser_table(model.width_ratio, law), unit_snrs)
    if power != 1:
        curve *= np.array([[power], [power**2], [1.0]])
    return _result(model, snrs, check_converged(curve, snrs.ravel()), None)


def rectangular(snr: ArrayLike, aspect_ratio: float, width_ratio: float, digits: int | None = None) -> Denoising:
    """Return the least error, and the information, of denoising a product of two Gaussian matrices.

    The observation is Y = √snr · S + Z with S = UV/√k. U is p × k, V is k × d, Z is p × d, and all are standard
    Gaussian. For large sizes and η = p/d ≤ 1, with ρ the density of the eigenvalues of YYᵀ/d, ::

        mmse = E‖S − E[S|Y]‖²/(pd) = (1 − (1 − η)² ∫ρ/λ − (4π²η²/3) ∫λρ³) / snr
        information = I(S; Y)/(pd) = ½ ∫ mmse d snr

    Parameters
    ----------
    snr : float or array_like
        From 0 to 1e18, in any order.
    aspect_ratio, width_ratio : float
        p/d and k/d, each from 1e-4 to 1e4.
    digits : int or None
        Up to 100: return mpmath numbers with this many correct digits.

    Returns
    -------
    Denoising
        With `mmse`, `mmse_derivative`, `information` and ``density(points)``.

    Examples
    --------
    >>> import meanfield as mf
    >>> print(f"{mf.hciz.rectangular(1, aspect_ratio=0.5, width_ratio=0.5).mmse:.12f}")
    0.464634984147
    """
    model = RectangularModel(check_ratio("aspect_ratio", aspect_ratio), check_ratio("width_ratio", width_ratio))
    snrs = check_snr(snr)
    if digits is not None:
        digits = check_digits(digits)
        from .precise import precise_rectangular

        return _result(model, snrs, precise_rectangular(snrs.ravel(), model, digits), digits)
    parts = blocks(snrs.size, _AT_ONCE)
    curve = np.hstack([product_curve(snrs.ravel()[part], *model.wide_ratios(), True) for part in parts])
    return _result(model, snrs, check_converged(curve, snrs.ravel()), None)


def _result(
    model: SymmetricModel | RectangularModel, snrs: np.ndarray, curve: np.ndarray, digits: int | None
) -> Denoising:
    point = slice(None) if snrs.ndim else 0
    mmse, slope, information = curve[0, point], curve[1, point], curve[2, point]
    return Denoising(
        model=model, snr=snrs[()], mmse=mmse, mmse_derivative=slope, information=information, digits=digits
    )
