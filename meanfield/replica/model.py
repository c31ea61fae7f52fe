"""The teacher-student network that the replica theory describes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..models.activation import Activation, as_activation
from ..models.readouts import readout_law
from ..validation import as_real_array, check_choice, check_entries, check_finite, check_number, check_size

NARROWEST, WIDEST = 1e-3, 1e4
MOST_LAYERS = 1000
MOST_INPUT_EIGENVALUES = 10_000_000


@dataclass(frozen=True, eq=False)
class MLP:
    """A teacher network with k = γ d hidden units, and a student that knows its prior and its readouts.

    ::

        λ(x) = Σ_i v_i (σ(W_i·x/√d) − E σ) / √k,        y = λ + √noise_variance · z,  or the sign of that

    Further hidden layers are fed h = σ(W h_before / √k_before). Any network can be built; `solve` says if it lies
    outside the theory.

    Parameters
    ----------
    activation : str, SymPy expression, callable or Activation, or a list with one per hidden layer
    width_ratios : float, or a sequence with one entry per hidden layer
        γ = k/d, from 1e-3 to 1e4.
    noise_variance : float
    readouts : {"ones", "rademacher", "four_point", "uniform", "gaussian"} or Atoms
        The law of v.
    weights : {"gaussian", "rademacher"}
        The law of the entries of W.
    channel : {"gaussian", "sign"}
    input_spectrum : array_like or None
        The eigenvalues of the covariance of x. The default is the identity.

    Examples
    --------
    >>> import meanfield as mf
    >>> mf.replica.MLP("relu", 0.5, 0.1).width_ratios
    (0.5,)
    """

    activation: Any
    width_ratios: Any
    noise_variance: float
    readouts: Any = "ones"
    weights: str = "gaussian"
    channel: str = "gaussian"
    input_spectrum: Any = None

    def __post_init__(self) -> None:
        widths = as_real_array("width_ratios", self.width_ratios, (0, 1))
        check_size("the length of width_ratios", widths.size, MOST_LAYERS)
        widths = check_finite("width_ratios", widths)
        check_entries(
            "width_ratios", widths, (widths >= NARROWEST) & (widths <= WIDEST), f"between {NARROWEST:g} and {WIDEST:g}"
        )
        if isinstance(self.activation, list | tuple):
            if len(self.activation) != widths.size:
                raise ValueError(
                    f"activation must list one entry per width: got {len(self.activation)} for {widths.size}"
                )
            activation: Any = tuple(map(as_activation, self.activation))
        else:
            activation = as_activation(self.activation)
        readout_law(self.readouts)
        check_choice("weights", self.weights, ("gaussian", "rademacher"))
        check_choice("channel", self.channel, ("gaussian", "sign"))
        vars(self).update(
            width_ratios=tuple(widths.ravel().tolist()),
            noise_variance=check_number("noise_variance", self.noise_variance),
            input_spectrum=None if self.input_spectrum is None else _check_input_spectrum(self.input_spectrum),
            activation=activation,
        )

    @property
    def activations(self) -> tuple[Activation, ...]:
        """The activation of each hidden layer."""
        return self.activation if isinstance(self.activation, tuple) else (self.activation,) * len(self.width_ratios)


def _check_input_spectrum(values: Any) -> np.ndarray:
    given = as_real_array("input_spectrum", values, (1,))
    check_size("the length of input_spectrum", len(given), MOST_INPUT_EIGENVALUES)
    spectrum = check_finite("input_spectrum", given)
    if spectrum.max() <= 0:
        raise ValueError("input_spectrum must include a positive eigenvalue")
    check_entries("input_spectrum", spectrum, spectrum >= -1e-12 * spectrum.max(), "non-negative up to rounding")
    spectrum = np.maximum(spectrum, 0.0)
    spectrum.flags.writeable = False
    return spectrum
