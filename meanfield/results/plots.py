"""Drawing arrays in the package's style. Matplotlib is imported on first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".pdf", ".svg")
UNSETTLED = "not equilibrated"
_AXIS_LABELS = {"times": "time", "alpha": "α = samples / d²"}
_LOOKS = {"test": ("C0", "-", "o"), "train": ("C1", "--", "s"), "certified": ("C2", ":", "^")}
Style = dict[str, Any]


def label_of(name: str) -> str:
    """Return a field's name as words."""
    return _AXIS_LABELS.get(name, name.replace("_", " "))


@contextmanager
def picture(path: Path) -> Iterator["Figure"]:
    """Yield a figure that needs no screen, and save it when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.6), layout="constrained")
    yield figure
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


def widen_panels(figure: "Figure") -> None:
    """Give each column of panels at least a legible width."""
    columns = max(spec.get_gridspec().ncols for ax in figure.axes if (spec := ax.get_subplotspec()))
    figure.set_figwidth(max(figure.get_figwidth(), min(4.2 * columns, 11.0)))


def axes_or_new(ax: "Axes | None") -> "Axes":
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def styled(style: Style, **defaults: Any) -> Style:
    """Return the user's Matplotlib keywords, with ours for what they leave open."""
    from matplotlib import cbook, lines

    return defaults | cbook.normalize_kwargs(style, lines.Line2D)


def styled_part(style: Style, label: str, **defaults: Any) -> Style:
    """Like `styled`, for one of several curves. The user's label goes before that of each."""
    return styled(style, **defaults) | {"label": f"{style['label']}: {label}" if style.get("label") else label}


def predicted(field: str, style: Style) -> Style:
    """Return the style of a test, train or certified curve of a theory. It is the same in every topic."""
    color, linestyle, _ = _LOOKS[field.partition("_")[0]]
    return styled_part(style, label_of(field), color=color, linestyle=linestyle)


def simulated(field: str, style: Style) -> Style:
    """Likewise, for the points of a simulation."""
    color, _, marker = _LOOKS[field.partition("_")[0]]
    return styled_part(style, f"{label_of(field)}, simulated", color=color, marker=marker)


def draw_line(ax: "Axes", x: ArrayLike, y: ArrayLike, from_zero: bool = False, **style: Any) -> None:
    """Draw a theory curve. Its value at x = inf becomes a dotted level; that at 0 is drawn only `from_zero`."""
    x, y = np.atleast_1d(x), np.atleast_1d(y)
    shown = _shown(x, y, from_zero)
    (line,) = ax.plot(x[shown], y[shown], **{"marker": "s" if len(shown) == 1 else "", **style})
    for level in y[np.isinf(x) & np.isfinite(y) & (y > 0)][:1]:
        ax.axhline(level, color=line.get_color(), linestyle=":", linewidth=1)


def draw_points(
    ax: "Axes", x: ArrayLike, y: ArrayLike, stderr: ArrayLike, from_zero: bool = False, **style: Any
) -> None:
    """Draw measurements with error bars."""
    x, y, stderr = np.atleast_1d(x), np.atleast_1d(y), np.atleast_1d(stderr)
    shown = _shown(x, y, from_zero)
    bars = np.where(np.isfinite(stderr), stderr, 0.0)[shown]
    marks = {} if "fmt" in style else {"marker": "o", "linestyle": "none"}
    ax.errorbar(x[shown], y[shown], bars, **{**marks, "markersize": 3.5, "markerfacecolor": "white", **style})


def cross_out(ax: "Axes", x: ArrayLike, y: ArrayLike, equilibrated: ArrayLike) -> None:
    """Mark the measurements that have not equilibrated."""
    if (failed := ~np.atleast_1d(equilibrated)).any():
        label = None if UNSETTLED in ax.get_legend_handles_labels()[1] else UNSETTLED
        ax.plot(np.atleast_1d(x)[failed], np.atleast_1d(y)[failed], "x", color="red", markersize=9, label=label)


def finish_log_axes(ax: "Axes", x_name: str, y_name: str, most_decades: int = 12) -> "Axes":
    """Label the axes, add a legend, and make them logarithmic where they hold something positive. α stays linear."""
    ax.set(xlabel=label_of(x_name), ylabel=label_of(y_name))
    if ax.dataLim.x1 > 0 and x_name != "alpha":
        ax.set_xscale("log")
    if (top := ax.dataLim.y1) > 0:
        ax.set_yscale("log")
        if ax.dataLim.minposy < top * 10.0**-most_decades:
            ax.set_ylim(top * 10.0**-most_decades, 4 * top)
    ax.legend(frameon=False)
    return ax


def draw_matrix(ax: "Axes", points: ArrayLike, matrix: ArrayLike, axis_name: str, name: str, **style: Any) -> "Axes":
    """Draw a function of two times, with one cell per pair of points."""
    points = np.atleast_1d(points)
    order = np.argsort(points)
    image = ax.imshow(np.atleast_2d(matrix)[np.ix_(order, order)], **{"origin": "lower", **style})
    ticks = np.unique(np.linspace(0, len(points) - 1, 6).round().astype(int))
    labels = [f"{point:.3g}" for point in points[order][ticks]]
    ax.set_xticks(ticks, labels)
    ax.set_yticks(ticks, labels)
    ax.set(xlabel=label_of(axis_name), ylabel=label_of(axis_name))
    ax.figure.colorbar(image, ax=ax, label=label_of(name))
    return ax


def _shown(x: np.ndarray, y: np.ndarray, from_zero: bool) -> np.ndarray:
    """Return, in the order of x, the points that have a place on the x axis."""
    order = np.argsort(x)
    return order[(((x > 0) | from_zero) & np.isfinite(x) & np.isfinite(y))[order]]
