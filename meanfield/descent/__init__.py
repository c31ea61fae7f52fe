"""Data reuse in gradient descent: decoupled descent, and the mean-field theory of plain descent beside it."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .estimator.classifier import DecoupledClassifier as DecoupledClassifier
    from .model import Mixture as Mixture
    from .model import TeacherStudent as TeacherStudent
    from .simulation.ensemble import simulate as simulate
    from .symbolic import Head as Head
    from .theory.curves import solve as solve

_HOMES = {
    "DecoupledClassifier": ".estimator.classifier",
    "Head": ".symbolic",
    "Mixture": ".model",
    "TeacherStudent": ".model",
    "simulate": ".simulation.ensemble",
    "solve": ".theory.curves",
}
__all__ = [name for name in _HOMES if name != "DecoupledClassifier"]  # a star import must work without scikit-learn
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
