"""Mean-field and replica equations of learning theory, each with a Monte Carlo simulator."""

from typing import TYPE_CHECKING

from .lazy import lazy_names

if TYPE_CHECKING:
    from . import dmft as dmft
    from . import hciz as hciz
    from . import pressure as pressure
    from . import replica as replica
    from .errors import ConvergenceError as ConvergenceError
    from .errors import FiniteSizeWarning as FiniteSizeWarning
    from .models.activation import Activation as Activation
    from .models.optimizer import GradientDescent as GradientDescent
    from .models.readouts import Atoms as Atoms
    from .models.spectrum import Spectrum as Spectrum
    from .results.comparison import compare as compare
    from .results.scaling import finite_size_scaling as finite_size_scaling

__version__ = "0.1.0"

_HOMES = {
    "Activation": ".models.activation",
    "Atoms": ".models.readouts",
    "ConvergenceError": ".errors",
    "FiniteSizeWarning": ".errors",
    "GradientDescent": ".models.optimizer",
    "Spectrum": ".models.spectrum",
    "compare": ".results.comparison",
    "dmft": "",
    "finite_size_scaling": ".results.scaling",
    "replica": "",
    "hciz": "",
    "pressure": "",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
