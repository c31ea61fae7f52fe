"""The ``meanfield`` command."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from . import __version__
from .errors import ConvergenceError
from .files import check_destination

if TYPE_CHECKING:
    import numpy as np

    from .dmft.model import Regression


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(argv)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, ConvergenceError) as error:
        print(f"meanfield: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        from .numerics.interruptible import abandoned

        if abandoned():  # a normal exit would wait for it
            sys.stdout.flush()
            os._exit(130)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="meanfield", description="Mean-field theories of learning, with simulations.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    curve = commands.add_parser("curve", help="test and train error against time, from a spectrum file")
    curve.set_defaults(run=_curve)
    curve.add_argument("spectrum", type=Path, help="CSV file with the columns eigenvalue and power")
    curve.add_argument("--samples", type=float, required=True, help="number of training samples")
    curve.add_argument("--ridge", type=float, default=0.0, help="scikit-learn's alpha (default: 0)")
    curve.add_argument("--temperature", type=float, default=0.0, help="of Langevin training (default: 0)")
    curve.add_argument("--noise-variance", type=float, default=0.0, help="of added label noise (default: 0)")
    curve.add_argument("--width", type=float, default=math.inf, help="number of random features (default: inf)")
    curve.add_argument("--reduction", choices=("sum", "mean"), default="sum", help="of the loss (default: sum)")
    curve.add_argument("--rows", type=float, default=math.inf, help="rows on which the spectrum was measured")
    curve.add_argument("--times", type=float, nargs="+", help="default: 0, five per decade of training, and inf")
    curve.add_argument("--finite-size", action="store_true", help="add the 1/P term")
    curve.add_argument("--simulate", type=int, metavar="RUNS", help="also simulate this many data sets")
    curve.add_argument("--seed", type=int, default=0, help="of the simulation (default: 0)")
    curve.add_argument("--n-jobs", type=int, help="workers for the simulation; -1 for one per core")
    curve.add_argument("--cache", type=Path, help="folder from which an interrupted simulation resumes")
    curve.add_argument("--out", type=Path, help="write a .csv or .nc file, instead of CSV on standard output")
    curve.add_argument("--plot", type=Path, help="draw a .png, .pdf or .svg file")

    figure = commands.add_parser("figure", help="draw a figure, with its numbers beside it")
    figure.set_defaults(run=_figure)
    figure.add_argument("name", nargs="?", help="a figure's name, or all; none lists them")
    figure.add_argument("--full", action="store_true", help="use the papers' sizes, and resume if interrupted")
    figure.add_argument("--out", type=Path, default=Path("figures"), help="folder to write to (default: figures)")
    figure.add_argument("--n-jobs", type=int, default=-1, help="workers (default: one per core)")
    return parser


def _curve(options: argparse.Namespace) -> None:
    from . import Spectrum, dmft
    from .results import plots, storage

    for path, suffixes in ((options.out, storage.SUFFIXES), (options.plot, plots.SUFFIXES)):
        if path and check_destination(path, suffixes).exists() and path.samefile(options.spectrum):
            raise ValueError(f"{path} is the spectrum file, and would be overwritten")
    settings = {
        name: getattr(options, name) for name in ("ridge", "temperature", "noise_variance", "width", "reduction")
    }
    model = dmft.Regression(Spectrum.load(options.spectrum, options.rows), options.samples, **settings)
    times = options.times or _default_times(model)
    theory = dmft.solve(model, times, options.finite_size)
    variables, description = theory.variables(), theory.settings()
    simulation = None
    if options.simulate is not None:
        simulation = dmft.simulate(
            model, times, options.simulate, rng=options.seed, n_jobs=options.n_jobs, cache=options.cache
        )
        variables |= {f"simulated_{name}": one for name, one in simulation.variables().items() if name != "times"}
        description |= {"seed": simulation.seed, "runs": options.simulate}

    if options.out:
        storage.save(options.out, variables, description)
    else:
        storage.write_table(sys.stdout, storage.to_columns(variables))
    if options.plot:
        with plots.picture(options.plot) as figure:
            ax = theory.plot(figure.subplots())
            if simulation:
                simulation.plot(ax)


def _default_times(model: "Regression") -> "np.ndarray":
    """Span from before the largest mode is learned to after the last one that the samples can reach."""
    import numpy as np

    rates = np.sort(model.spectrum.eigenvalues)[::-1] * (model.samples if model.reduction == "sum" else 1.0)
    last = math.ceil(min(model.samples, model.width, len(rates))) - 1
    first_decade = math.floor(-2 - math.log10(rates[0] + model.ridge))
    decades = min(math.ceil(2 - math.log10(rates[last] + model.ridge)) - first_decade, 20)
    return np.r_[0, np.logspace(first_decade, first_decade + decades, 5 * decades + 1), math.inf]


def _figure(options: argparse.Namespace) -> None:
    from . import figures

    if options.name is None:
        for name, function in figures.FIGURES.items():
            print(f"{name:19} {(function.__doc__ or '').partition(chr(10))[0]}")
        return
    skipped = []
    for name in figures.FIGURES if options.name == "all" else [options.name.replace("-", "_")]:
        try:
            print(figures.draw(name, options.out, "full" if options.full else "quick", options.n_jobs), flush=True)
        except ImportError as error:  # an optional package; the other figures need not wait for it
            skipped.append(f"{name} was not drawn: {error}")
    if skipped:
        raise ImportError("\n".join(skipped))
