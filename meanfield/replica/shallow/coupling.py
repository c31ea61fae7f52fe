"""The equations that tie the units together, through matrix denoising and the output channel.

The tilt τ has mmse(τ) = E v²(1 − Q²), and the labels add the strength γ μ₂² A to it.
"""

import math

import numpy as np

from ...hciz.table import mmse_and_slope
from ...numerics.jit import kernel
from ...numerics.roots import bracketed_newton
from ..channels import gain
from ..matching import feedback, product_cost, tilt_with
from ..units import Moments
from .system import System

# Columns of a summary.
DRIVE, BOOST, ERROR, MATRIX_ERROR, WEIGHT_INFORMATION = range(5)


@kernel
def tilt_for(system: System, deficit: float) -> float:
    """Return τ, which is irrelevant without a quadratic part."""
    return tilt_with(system.denoiser, deficit) if system.quadratic else 0.0


@kernel
def boost_for(system: System, tilt: float, drive: float) -> tuple[float, float, float]:
    """Return B, its derivative in A, and the error on the quadratic part's matrix."""
    if system.quadratic == 0:
        return 0.0, 0.0, 0.0
    fall, slope, left = feedback(system.denoiser, tilt, system.width * system.quadratic * drive)
    return fall / system.width, system.quadratic * slope, left


@kernel
def log_alpha_for(system: System, drive: float, matrix_error: float, loss: float) -> float:
    """Return ln α at which the labels supply this drive."""
    return math.log(system.width * drive / gain(system.channel, 0.5 * system.quadratic * matrix_error + loss)[0])


@kernel
def _drive_residual(log_drive: float, args: tuple[System, float, float, float]) -> tuple[float, float]:
    system, alpha, tilt, loss = args
    drive = math.exp(log_drive)
    strength = system.width * system.quadratic * drive
    mmse, slope = mmse_and_slope(system.denoiser.table, tilt + strength)
    value, log_slope = gain(system.channel, 0.5 * system.quadratic * mmse + loss)
    return math.log(system.width * drive / (alpha * value)), 1 - 0.5 * system.quadratic * log_slope * slope * strength


@kernel
def drive_for(system: System, alpha: float, tilt: float, loss: float, guess: float) -> float:
    """Return the A that the labels supply at this α."""
    highest = alpha * gain(system.channel, loss)[0] / system.width
    if system.quadratic == 0:
        return highest
    low, high = math.log(alpha * gain(system.channel, 1.0)[0] / system.width), math.log(highest)
    start = math.log(guess) if guess > 0 else low
    return math.exp(bracketed_newton(_drive_residual, start, low - 1, high + 1, (system, alpha, tilt, loss), 1e-10))


@kernel
def summarize(system: System, alphas: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return a summary for each α, from a row that starts with the `Moments` of its overlaps."""
    summary = np.empty((len(alphas), 5))
    for i in range(len(alphas)):
        moments = Moments(states[i, 0], states[i, 1], states[i, 2])
        tilt = tilt_for(system, moments.deficit)
        drive = drive_for(system, alphas[i], tilt, moments.loss, 0.0)
        boost, _, matrix_error = boost_for(system, tilt, drive)
        learned = product_cost(system.denoiser, tilt, system.width * system.quadratic * drive)
        error = 0.5 * system.quadratic * matrix_error + moments.loss
        summary[i, DRIVE], summary[i, BOOST] = drive, boost
        summary[i, ERROR], summary[i, MATRIX_ERROR] = error, matrix_error
        summary[i, WEIGHT_INFORMATION] = (learned + system.width * moments.cost) / alphas[i]
    return summary
