"""Mean-field and replica equations of learning theory, each with a Monte Carlo simulator."""

from typing import TYPE_CHECKING

from .lazy import lazy_names

if TYPE_CHECKING:
    from . import descent as descent
    from . import dmft as dmft
    from . import hciz as hciz
    from . import pressure as pressure
    from . import replica as replica
    from .equations.interface import Equations as Equations
    from .equations.iteration import fixed_point as fixed_point
    from .equations.means import gaussian_mean as gaussian_mean
    from .errors import ConvergenceError as ConvergenceError
    from .errors import DivergenceError as DivergenceError
    from .errors import FiniteSizeWarning as FiniteSizeWarning
    from .models.activation import Activation as Activation
    from .models.optimizer import GradientDescent as GradientDescent
    from .models.readouts import Atoms as Atoms
    from .models.spectrum import Spectrum as Spectrum
    from .results.comparison import compare as compare
    from .results.scaling import finite_size_scaling as finite_size_scaling
    from .sweeps import sweep as sweep

__version__ = "0.3.0"

_HOMES = {
    "Activation": ".models.activation",
    "Atoms": ".models.readouts",
    "ConvergenceError": ".errors",
    "DivergenceError": ".errors",
    "Equations": ".equations.interface",
    "FiniteSizeWarning": ".errors",
    "GradientDescent": ".models.optimizer",
    "Spectrum": ".models.spectrum",
    "compare": ".results.comparison",
    "descent": "",
    "dmft": "",
    "finite_size_scaling": ".results.scaling",
    "fixed_point": ".equations.iteration",
    "gaussian_mean": ".equations.means",
    "hciz": "",
    "pressure": "",
    "replica": "",
    "sweep": ".sweeps",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
