"""Power laws fitted to comparisons at several system sizes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..numerics.power_laws import fit_power_laws
from ..validation import check_entries, check_number, check_type
from . import plots
from .comparison import Comparison, Derived, same_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scaling(Derived):
    """Fits of ``amplitude * size**exponent`` at each point. `model` maps each size to its model."""

    dimensions: ClassVar = {
        **dict.fromkeys(("deviation", "scatter"), ("sizes",)),
        **dict.fromkeys(("deviation_interval", "scatter_interval"), ("bound",)),
    }

    other_axes: ClassVar = ("sizes",)

    sizes: np.ndarray
    seed: dict[float, int]
    deviation_exponent: np.ndarray
    deviation_interval: np.ndarray
    """The 95% interval of the exponent, along the last axis. A side that the data leave open is infinite."""
    deviation_amplitude: np.ndarray
    scatter_exponent: np.ndarray
    scatter_interval: np.ndarray
    scatter_amplitude: np.ndarray
    deviation: np.ndarray
    """The fitted data, with sizes along the last axis."""
    deviation_stderr: np.ndarray
    scatter: np.ndarray
    scatter_stderr: np.ndarray

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the data and fits against size, at the point with the clearest deviation; return the axes."""
        ax = plots.axes_or_new(ax)
        scatter = np.atleast_2d(self.scatter).min(axis=1)  # decides where no interval is closed
        clearest = np.lexsort((-scatter, np.ravel(np.diff(self.deviation_interval))))[0]
        for name, linestyle in (("deviation", "-"), ("scatter", "--")):
            values, stderr = (np.atleast_2d(getattr(self, name + part))[clearest] for part in ("", "_stderr"))
            exponent, amplitude = (
                np.ravel(getattr(self, name + part))[clearest] for part in ("_exponent", "_amplitude")
            )
            line = plots.styled_part(style, f"{name}, exponent {exponent:.2f}", linestyle=linestyle)
            plots.draw_line(ax, self.sizes, abs(amplitude) * self.sizes**exponent, **line)
            plots.draw_points(ax, self.sizes, np.abs(values), stderr, color=ax.lines[-1].get_color())
        ax.set_title(f"{plots.label_of(self.axis)} {np.ravel(self.points)[clearest]:g}")
        return plots.finish_log_axes(ax, "size", f"relative to the {self.field}")


def finite_size_scaling(comparisons: Mapping[Any, Comparison]) -> Scaling:
    """Fit how the deviation from theory, and the scatter between runs, shrink with size.

    At each point ``amplitude * size**exponent`` is fitted to the signed values by weighted least squares, so
    a deviation within noise of 0 is handled correctly. The interval holds the exponents whose χ² exceeds the
    least by under 3.84, times the reduced χ² if that is above 1.

    Parameters
    ----------
    comparisons : dict
        Maps two or more sizes to results of `compare` at the same points.

    Returns
    -------
    Scaling

    Examples
    --------
    >>> import meanfield as mf
    >>> def at(size):
    ...     model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=size), size, temperature=0.1)
    ...     return mf.compare(mf.dmft.solve(model, 100), mf.dmft.simulate(model, 100, runs=1000, rng=size))
    >>> round(mf.finite_size_scaling({size: at(size) for size in (10, 20, 40)}).deviation_exponent)
    -1
    """
    if not isinstance(comparisons, Mapping):
        raise TypeError(f"comparisons must be a dict from size to comparison, got {type(comparisons).__name__}")
    if len(comparisons) < 2:
        raise ValueError(f"comparisons must hold at least two sizes, got {len(comparisons)}")
    by_size = {
        check_number("each size in comparisons", size, positive=True): check_type(
            "each of comparisons", one, Comparison
        )
        for size, one in comparisons.items()
    }
    sizes = np.array(sorted(by_size))
    check_entries("sizes", sizes, (sizes >= 1e-9) & (sizes <= 1e12), "between 1e-9 and 1e12")
    ordered = [by_size[size] for size in sizes]
    first = ordered[0]
    if not all(one.field == first.field and same_points(one.points, first.points) for one in ordered):
        raise ValueError(f"comparisons must all be of the same field, at the same {first.axis}")

    fields: dict[str, Any] = {}
    for name in ("deviation", "scatter"):
        values, stderr = (np.stack([getattr(one, name + part) for one in ordered], axis=-1) for part in ("", "_stderr"))
        fits = fit_power_laws(sizes, np.atleast_2d(values), np.atleast_2d(stderr)).reshape(*np.shape(first.points), 4)
        fields |= {name: values, f"{name}_stderr": stderr, f"{name}_interval": fits[..., 2:]}
        fields |= {f"{name}_amplitude": fits[..., 0][()], f"{name}_exponent": fits[..., 1][()]}
    return Scaling(
        model={size: one.model for size, one in by_size.items()},
        seed={size: one.seed for size, one in by_size.items()},
        axis=first.axis,
        points=first.points,
        field=first.field,
        sizes=sizes,
        **fields,
    )
