"""The package's figures: one module per paper, one function per figure."""

from pathlib import Path

from ..results import plots, storage
from ..validation import check_choice
from . import deep_networks, regression_dynamics, regression_fluctuations, shallow_networks
from .effort import Effort

FIGURES = {
    function.__name__: function
    for module in (regression_dynamics, regression_fluctuations, shallow_networks, deep_networks)
    for function in module.FIGURES
}


def draw(name: str, folder: Path, full: bool = False, n_jobs: int | None = None) -> Path:
    """Write ``folder/name.png`` and its numbers as ``name.csv``; return the picture's path."""
    function = FIGURES[check_choice("the figure's name", name, FIGURES)]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.png"
    with plots.picture(path) as figure:
        tables = function(figure, Effort(full, n_jobs, folder / "cache" if full else None))
        storage.save_table(folder / f"{name}.csv", storage.stack_tables(tables))
    return path
