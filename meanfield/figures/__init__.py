"""The package's figures: one module per paper, one function per figure."""

from pathlib import Path

from ..results import plots, storage
from ..validation import check_choice
from . import (
    data_reuse,
    deep_networks,
    finite_networks,
    own_equations,
    regression_dynamics,
    regression_fluctuations,
    scaling_laws,
    shallow_networks,
    update_pressure,
)
from .effort import Effort, Level

_MODULES = (
    regression_dynamics,
    regression_fluctuations,
    scaling_laws,
    shallow_networks,
    deep_networks,
    finite_networks,
    data_reuse,
    update_pressure,
    own_equations,
)
FIGURES = {function.__name__: function for module in _MODULES for function in module.FIGURES}


def draw(name: str, folder: Path, level: Level = "quick", n_jobs: int | None = None) -> Path:
    """Write ``folder/name.png`` and its numbers as ``name.csv``; return the picture's path."""
    function = FIGURES[check_choice("the figure's name", name, FIGURES)]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.png"
    with plots.picture(path) as figure:
        tables = function(figure, Effort(level, n_jobs, None if level == "quick" else folder / "cache"))
        plots.widen_panels(figure)
        storage.save_table(folder / f"{name}.csv", storage.stack_tables(tables))
    return path
