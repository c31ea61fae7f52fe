"""Any schedule, by a closed contour around the spectrum.

The optimizer multiplies a mode of curvature −z by a polynomial e(z), which takes the place of exp(z t). It and
its divided differences obey the optimizer's own recursion, so a step costs a fixed amount per node.
"""

import math

import numpy as np

from ....errors import ConvergenceError, DivergenceError
from ....numerics.jit import inlined, summing_kernel
from ....numerics.loops import Loop, loop_around
from ....numerics.slices import blocks
from ....validation import check_size
from ..pairs import BIAS, TRAIN, VARIANCE
from ..terms import TERMS, THERMAL_TEST, THERMAL_TRAIN, UNCERTAINTY
from .training import Training
from .transforms import CACHED_ENTRIES, RESOLUTION, mode_transforms, transforms_along

MOST_NODE_STEPS = 2_000_000_000
LARGEST_GROWTH = 100.0
"""A schedule diverges if it magnifies a mode this many times more than any stable constant rate does."""
_HEIGHT, _NARROWING = 0.4, 0.75
_DEFECT = 1e-12

# Complex vectors are two rows of floats, which the compiler vectorizes.
_VALUE, _VELOCITY = 0, 1
_SQUARE, _MIXED, _SPEED = range(3)


def scheduled_terms(training: Training, with_bias: bool) -> np.ndarray:
    """Return the terms after each step. Without the bias, all of the cold test error counts as variance."""
    steps, runs, growth = len(training.rates), 0, _growth_on_spectrum(training)
    opening = min(0.5, 0.3 * math.asinh(math.sqrt(training.duration * training.top)))
    # With momentum, the z that a constant rate damps fill an ellipse of this height.
    typical = math.sqrt(
        float(training.rates @ training.rates) / training.duration / (1 - training.momentum) * training.top
    )
    height = min(0.5, _HEIGHT * (1 - training.momentum + 4 / steps) / max(typical, 1e-3))
    # At a much smaller height no polynomial of the schedule's degree can tell the contour from the spectrum.
    while height > 0.02 / steps and runs < 5:
        check_size("steps × the contour nodes that this momentum needs", 8 * steps / height, MOST_NODE_STEPS)
        contour = loop_around(training.top, 1 / training.duration, opening, height)
        opening, height = 0.95 * opening, _NARROWING * height
        if _is_resolved(training, contour, growth):
            terms, runs = _run(training, contour, growth, with_bias), runs + 1
            if terms is not None:
                return terms
    raise ConvergenceError("no contour resolves this schedule; use smaller rates or less momentum")


def _split(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], axis=-2)


def _probe(training: Training, contour: Loop, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest |e| and ∮ e²/z after each step, up to the block in which |e| exceeds `most`."""
    z, weights = _split(contour.z), _split(contour.weights)
    state = np.zeros((2, *z.shape))
    state[_VALUE, 0] = 1.0
    out = np.zeros((2, len(training.rates)))
    for part in blocks(len(training.rates), 4 * CACHED_ENTRIES / len(contour.z)):
        _probe_steps(z, weights, training.rates[part], training.momentum, state, out[0, part], out[1, part])
        if not out[0, part].max() <= most:
            break
        _flush(state)
    return out[0], out[1]


def _growth_on_spectrum(training: Training) -> float:
    """Return the most by which the schedule magnifies a mode, or raise if it diverges."""
    if training.rates.max() * training.top < 2 and training.momentum == 0:
        return 1.0
    z = -training.top * np.sin(np.linspace(0, math.pi / 2, 32)) ** 2 + 0j
    most = LARGEST_GROWTH * training.overshoot
    sizes = _probe(training, Loop(z, 0 * z), most)[0]
    if not (sizes.max() <= most and sizes[-1] <= training.overshoot * (1 + 1e-9)):
        step = np.argmax(~(sizes <= min(most, sizes[-1] if sizes[-1] > 0 else most) * (1 - 1e-9))) + 1
        raise DivergenceError(
            f"the schedule in rate diverges by step {step}: the largest stable rate is {training.rate_limit:.9g}"
        )
    return max(float(sizes.max()), 1.0)


def _is_resolved(training: Training, contour: Loop, growth: float) -> bool:
    """Return whether e stays moderate on the contour, and the quadrature gives ∮ e²/z = 1 at every step."""
    sizes, integrals = _probe(training, Loop(contour.z, contour.weights / contour.z), 10 * growth)
    return bool(sizes.max() <= 10 * growth and np.abs(integrals - 1).max() <= _DEFECT * growth**2)


def _run(training: Training, contour: Loop, growth: float, with_bias: bool) -> np.ndarray | None:
    """Return the terms, or None if the contour does not resolve the noise."""
    problem, transforms = training.problem, transforms_along(training, contour.z)
    # One more node, at the top of the spectrum, checks the quadrature of the noise by Cauchy's formula.
    z, weights = np.append(contour.z, -training.top), np.append(contour.weights, 0.0)

    def weighted(values: np.ndarray) -> np.ndarray:
        return _split(np.column_stack([values, np.zeros(2)]) * weights)

    drift, source = weighted(transforms.drift / contour.z), weighted(transforms.source / contour.z)
    check = problem.trace * _split(np.append(contour.weights / (contour.z + training.top), -1.0))
    response = np.concatenate([weighted(transforms.response), check[None]])
    heat = 2 * problem.temperature / (1 - training.momentum)
    numbers = (training.momentum, problem.ridge, training.batch_noise, heat)
    paths, moments = np.zeros((5, 2, 2, len(z))), np.zeros((2, 3, 2, len(z)))
    paths[[0, 1, 3], _VALUE, 0] = 1.0
    if with_bias:
        left = mode_transforms(transforms.eigenvalues, transforms.kappa, transforms.unlearned * weights[:-1] / z[:-1])
        left = np.conjugate(left, out=left).view(float)

    rates, nodes = np.append(training.rates, 0.0), _split(z)
    terms, out = np.zeros((TERMS, len(rates))), np.zeros((len(rates), 2, 3))
    start = problem.target_power + problem.noise
    most = (LARGEST_GROWTH * training.overshoot) ** 2 * (start + heat * training.duration * problem.trace)
    for part in blocks(len(rates), CACHED_ENTRIES / min(len(z), 500)):
        history = np.empty((len(rates[part]), 2 * len(z)))
        peaks = _run_steps(nodes, drift, source, response, rates[part], numbers, paths, moments, history, out[part])
        if with_bias:
            alive = 2 + 2 * np.flatnonzero(peaks[:-1] > 1e-15).max(initial=0)
            terms[BIAS, part] = (history[:, :alive] @ left[:, :alive].T) ** 2 @ transforms.power
        sane = np.logical_and.accumulate(out[part, :, 1].sum(axis=1) <= most)
        kept = np.abs(out[part][sane]).sum(axis=1)
        if (kept[:, 2] > 100 * _DEFECT * growth**2 * (start + kept[:, 0] + kept[:, 1])).any():
            return None
        if not sane[-1]:
            raise DivergenceError(
                f"the schedule in rate diverges by step {part.start + len(kept)}, where noise has grown without "
                "bound; use smaller rates" + (" or a larger batch" if training.batch_noise > 0 else "")
            )
        _flush(paths)
        _flush(moments)
    terms[[VARIANCE, TRAIN, THERMAL_TEST, THERMAL_TRAIN]] = out[:, :, :2].reshape(-1, 4).T
    terms[VARIANCE] -= problem.noise + terms[BIAS]
    size = np.maximum.accumulate(np.abs(terms[:UNCERTAINTY]).sum(axis=0)) + problem.noise + start * growth**2
    terms[UNCERTAINTY] = RESOLUTION * size + np.maximum.accumulate(np.abs(out[:, :, 2]).sum(axis=1))
    return terms


def _flush(state: np.ndarray) -> None:
    """Zero what has decayed, since arithmetic on subnormal numbers is slow."""
    state[np.abs(state) < 1e-150] = 0.0


@inlined
def _advance(path: np.ndarray, z: np.ndarray, drive: float, rate: float, momentum: float) -> None:
    """Take one step: p ← momentum p + z e + drive, e ← e + rate p."""
    for j in range(z.shape[1]):
        re, im = path[_VALUE, 0, j], path[_VALUE, 1, j]
        speed_re = momentum * path[_VELOCITY, 0, j] + z[0, j] * re - z[1, j] * im + drive
        speed_im = momentum * path[_VELOCITY, 1, j] + z[0, j] * im + z[1, j] * re
        path[_VELOCITY, 0, j], path[_VELOCITY, 1, j] = speed_re, speed_im
        path[_VALUE, 0, j], path[_VALUE, 1, j] = re + rate * speed_re, im + rate * speed_im


@inlined
def _integral(weights: np.ndarray, values: np.ndarray) -> float:
    total = 0.0
    for j in range(weights.shape[1]):
        total += weights[0, j] * values[0, j] - weights[1, j] * values[1, j]
    return total


@inlined
def _product_integral(weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for j in range(weights.shape[1]):
        total += weights[0, j] * (first[0, j] * second[0, j] - first[1, j] * second[1, j])
        total -= weights[1, j] * (first[0, j] * second[1, j] + first[1, j] * second[0, j])
    return total


@summing_kernel
def _probe_steps(
    z: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
    momentum: float,
    path: np.ndarray,
    sizes: np.ndarray,
    integrals: np.ndarray,
) -> None:
    value = path[_VALUE]
    for t in range(len(rates)):
        _advance(path, z, 0.0, rates[t], momentum)
        largest = 0.0
        for j in range(z.shape[1]):
            largest = max(value[0, j] ** 2 + value[1, j] ** 2, largest)
        sizes[t], integrals[t] = math.sqrt(largest), _product_integral(weights, value, value)


@summing_kernel
def _advance_moments(
    moments: np.ndarray, z: np.ndarray, rate: float, momentum: float, ridge: float, kick: float, heat: float
) -> None:
    """Take one step with the second moments of (e, p). A batch kicks p in proportion to the curvature, −z − ridge."""
    for j in range(z.shape[1]):
        node = complex(z[0, j], z[1, j])
        square = complex(moments[_SQUARE, 0, j], moments[_SQUARE, 1, j])
        old = complex(momentum * moments[_MIXED, 0, j], momentum * moments[_MIXED, 1, j])
        mixed = old + node * square
        pushed = node * (mixed + old)
        speed_re = momentum**2 * moments[_SPEED, 0, j] + pushed.real - kick * (node.real + ridge)
        speed_im = momentum**2 * moments[_SPEED, 1, j] + pushed.imag - kick * node.imag
        mixed_re, mixed_im = mixed.real + rate * speed_re, mixed.imag + rate * speed_im
        moments[_SQUARE, 0, j] = square.real + rate * (mixed.real + mixed_re + heat)
        moments[_SQUARE, 1, j] = square.imag + rate * (mixed.imag + mixed_im)
        moments[_MIXED, 0, j], moments[_MIXED, 1, j] = mixed_re, mixed_im
        moments[_SPEED, 0, j], moments[_SPEED, 1, j] = speed_re, speed_im


@summing_kernel
def _run_steps(
    z: np.ndarray,
    drift: np.ndarray,
    source: np.ndarray,
    response: np.ndarray,
    rates: np.ndarray,
    numbers: tuple[float, float, float, float],
    paths: np.ndarray,
    moments: np.ndarray,
    history: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Fill ``out[step, cold or thermal, test, train or defect]`` and `history` with e, and return e's peaks.

    `paths` holds e, then for each error the integrals of a/z and of b/z against (e − e')/(z − z').
    """
    momentum, ridge, batch_noise, heat = numbers
    e, peaks = paths[0, _VALUE], np.zeros(z.shape[1])
    for t in range(len(rates)):
        for error in range(2):
            of_drift, of_source, a, b = paths[1 + 2 * error], paths[2 + 2 * error], drift[error], source[error]
            out[t, 0, error] = _product_integral(b, e, of_drift[_VALUE]) - _product_integral(a, e, of_source[_VALUE])
            _advance(of_drift, z, _integral(a, e), rates[t], momentum)
            _advance(of_source, z, _integral(b, e), rates[t], momentum)
        for j in range(z.shape[1]):
            history[t, 2 * j], history[t, 2 * j + 1] = e[0, j], e[1, j]
            peaks[j] = max(peaks[j], abs(e[0, j]) + abs(e[1, j]))
        _advance(paths[0], z, 0.0, rates[t], momentum)
        for copy in range(0 if batch_noise > 0 else 1, 2 if heat > 0 else 1):
            for error in range(3):
                out[t, copy, error] += _integral(response[error], moments[copy, _SQUARE])
            _advance_moments(moments[copy], z, rates[t], momentum, ridge, batch_noise * out[t, copy, 1], heat * copy)
    return peaks
