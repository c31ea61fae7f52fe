"""Data reuse in gradient descent: decoupled descent, and the mean-field theory of plain descent beside it."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .estimator.classifier import DecoupledClassifier as DecoupledClassifier
    from .simulation.ensemble import simulate as simulate
    from .symbolic import Head as Head
    from .tasks.mixture import Mixture as Mixture
    from .tasks.teacher import TeacherStudent as TeacherStudent
    from .theory.curves import solve as solve

_HOMES = {
    "DecoupledClassifier": ".estimator.classifier",
    "Head": ".symbolic",
    "Mixture": ".tasks.mixture",
    "TeacherStudent": ".tasks.teacher",
    "simulate": ".simulation.ensemble",
    "solve": ".theory.curves",
}
__all__ = [name for name in _HOMES if name != "DecoupledClassifier"]  # a star import must work without scikit-learn
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
