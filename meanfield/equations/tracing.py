"""Finding every curve of solutions that the starts lead to, cut where it folds, branches or changes its stability."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..errors import ConvergenceError
from ..numerics.branches import Stretch, root_between, split_at_folds
from ..numerics.continuation import Path, correct, trace
from .chart import Chart
from .compiler.program import UNRESOLVED
from .settling import FULL_EFFORT

FOLD, BRANCH_POINT, INSTABILITY, LIMIT = "fold", "branch point", "instability", "limit"
EDGE, CORNER, SINGULAR, INFINITY = "edge of the domain", "corner", "singular point", "infinity"
_OVERLAP = "overlap"
MOST_CURVES = 200
# Irregular, so that no start falls on a round critical value.
_SHARES = np.r_[1.3e-3, (np.arange(7) + 0.537) / 7, 1 - 1.7e-3]
_FARTHEST, _SAME = 24.0, 1e-4


class Piece(NamedTuple):
    """A part of a curve on which the parameter rises and the stability does not change."""

    path: Path
    stretch: Stretch
    low: float
    high: float
    stable: bool
    ends: tuple[str, str]

    def at(self, share: float) -> np.ndarray:
        return self.path.where(self.stretch, share)


def find_pieces(chart: Chart, starts: list[list[float]]) -> list[Piece]:
    """Return the pieces that reach into the range. Sets the chart's scales."""
    size = chart.system.size
    found = []
    for share in _SHARES:
        here = [one for start in starts for one in chart.solutions(start[:size], share, (False, True))]
        here = list({np.round(one / (np.abs(here).max() or 1), 7).tobytes(): one for one in here}.values())
        between = [one for pair in combinations(here[:6], 2) for one in chart.between(*pair, share)]
        found += [(one, share) for one in here + between]
    if not found and chart.effort < FULL_EFFORT:
        chart.effort = FULL_EFFORT
        return find_pieces(chart, starts)
    if not found:
        chart.system.solve([chart.parameter(0.5) if i == chart.index else one for i, one in enumerate(starts[0])])
    for i, column in enumerate(np.abs([one for one, _ in found] + [start[:size] for start in starts]).T):
        typical = column[column > 1e-9 * column.max()]
        chart.scales[i] = np.median(typical) if len(typical) else 1.0

    tracer = _Tracer(chart)
    tracer.seeds += [chart.point(*one) for one in found]
    while tracer.seeds:
        tracer.follow(tracer.seeds.pop())
    if not tracer.paths:
        raise ConvergenceError("the solutions that the starts lead to are not isolated, so they form no curve")
    return [piece for path in tracer.paths for piece in tracer.cut(*path) if piece.high > 1e-9 and piece.low < 1 - 1e-9]


class _Tracer:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.seeds: list[np.ndarray] = []
        self.paths: list[tuple[Path, tuple[str, str]]] = []
        self.whole_paths: list[Path] = []
        self.branch_points: list[np.ndarray] = []

    def follow(self, seed: np.ndarray) -> None:
        """Trace the curve through a seed unless it is known, and seed those that it leads to."""
        chart = self.chart
        if not self._is_inside(seed) or any(path.passes(seed, 1e-6) for path in self.whole_paths):
            return
        residuals, jacobian = chart.linearize(seed)
        if np.isnan(residuals).any() or np.linalg.svd(jacobian, compute_uv=False)[-1] < 1e-9:
            return
        if len(self.whole_paths) == MOST_CURVES:
            raise ConvergenceError(
                f"there are more than {MOST_CURVES} curves of solutions; narrow the domain with where"
            )
        path = trace(chart.linearize, seed, self._is_inside, _longest_step, chart.show, chart.count_unstable)
        if len(path.points) < 3:
            return
        self.whole_paths.append(path)
        ends = self._end_of(path.points[::-1], path.stalled[0]), self._end_of(path.points, path.stalled[1])
        self._split_at_branch_points(path, ends)
        # Past each turn and end, the flow may fall onto a curve that touches no other.
        steps = np.diff(path.points[:, -1])
        turns = [(int(i) + 1, np.sign(steps[i])) for i in np.flatnonzero(steps[1:] * steps[:-1] < 0)]
        for i, way in [*turns[:20], (0, -np.sign(steps[0])), (-1, np.sign(steps[-1]))]:
            if 0 < (share := path.points[i, -1] + 0.01 * way) < 1:
                unknowns = chart.inputs(path.points[i])[: chart.system.size]
                self.seeds += [chart.point(one, share) for one in chart.solutions(unknowns, share, (True,))]

    def _is_inside(self, point: np.ndarray) -> bool:
        (low, high), places = self.chart.bounds, point.tolist()
        return low <= places[-1] <= high and max(map(abs, places)) < _FARTHEST

    def _end_of(self, points: np.ndarray, stalled: bool) -> str:
        """Say why a curve ends at its last point, or raise if it was merely lost."""
        chart, last = self.chart, points[-1]
        if not stalled or not 0 < last[-1] < 1:
            return INFINITY if np.abs(last).max() >= _FARTHEST else LIMIT
        behind = points[np.flatnonzero(np.linalg.norm(points - last, axis=1) > 1e-4).max(initial=0)]
        tangent = (last - behind) / np.linalg.norm(last - behind)
        residuals, _, _, resolved = chart.evaluate(last + 1e-5 * tangent)
        if np.isnan(residuals).any() and resolved:
            return EDGE
        if np.abs(last).max() > 6:  # so far out that rounding has taken over
            return INFINITY
        beyond = correct(chart.linearize, last + 1e-3 * tangent, tangent, 20)
        if beyond is not None and np.linalg.norm(beyond - last) < 0.1:
            self.seeds.append(beyond)
            return CORNER
        here, usual = (np.linalg.svd(chart.jacobian(one), compute_uv=False) for one in (last, points[len(points) // 4]))
        if resolved and (here[-1] < 1e-3 * usual[-1] or here[0] > 1e3 * usual[0]):
            return SINGULAR
        cause = "the equations may have a corner there" if resolved else UNRESOLVED
        raise ConvergenceError(f"a branch could not be followed past {chart.show(last)}; {cause}")

    def _split_at_branch_points(self, path: Path, ends: tuple[str, str]) -> None:
        """Cut where the Jacobian, bordered by the tangent, changes the sign of its determinant."""
        parts: list[list[np.ndarray]] = [[]]
        for i, point in enumerate(path.points):
            parts[-1].append(point)
            if i in path.flips:
                chord = (path.points[i + 1] - point) / (path.places[i + 1] - path.places[i])
                parts[-1].append(crossing := self._known(self._locate(path, i, chord), chord))
                parts.append([crossing])
        if np.array_equal(path.points[0], path.points[-1]):  # a loop has no end where it was started
            if not path.flips:
                lowest = int(path.points[:-1, -1].argmin())
                overlapping = path.points[np.arange(lowest - 2, lowest + len(path.points) + 2) % (len(path.points) - 1)]
                self.paths.append((Path.through(path.linearize, overlapping), (_OVERLAP, _OVERLAP)))
                return
            parts, ends = [parts[-1][:-1] + parts[0], *parts[1:-1]], (BRANCH_POINT, BRANCH_POINT)
        for i, part in enumerate(parts):
            self._keep(part, (BRANCH_POINT if i else ends[0], BRANCH_POINT if i < len(parts) - 1 else ends[1]))

    def _locate(self, path: Path, i: int, chord: np.ndarray) -> np.ndarray:
        """Return where the determinant vanishes after point i, by interpolation: solving there is singular."""
        near = np.arange(max(i - 1, 0), min(i + 3, len(path.points)))
        near = near[(np.abs(path.places[near] - path.places[i]) < 1e-3) | np.isin(near, (i, i + 1))]
        shares = (path.places[near] - path.places[i]) / (path.places[i + 1] - path.places[i])
        determinants = [np.linalg.det(np.vstack([self.chart.jacobian(one), chord])) for one in path.points[near]]
        series = np.linalg.solve(np.vander(shares), np.column_stack([determinants, path.points[near]]))
        roots = np.roots(series[:, 0])
        share = float(np.clip(roots[np.abs(roots - 0.5).argmin()].real, 0, 1))
        return np.vander([share], len(near))[0] @ series[:, 1:]

    def _keep(self, points: list[np.ndarray], ends: tuple[str, str]) -> None:
        """Store a curve without the points that crowd at its ends, where solving is ill-conditioned."""
        inner = np.array(points[1:-1]).reshape(-1, len(points[0]))
        apart = np.minimum(*(np.linalg.norm(inner - end, axis=1) for end in (points[0], points[-1]))) > 2e-3
        apart |= np.abs(np.arange(len(inner)) - len(inner) / 2) < len(inner) / 2 - 40  # as in the middle of a loop
        if apart.any() or np.linalg.norm(points[0] - points[-1]) > _SAME:
            self.paths.append((Path.through(self.chart.linearize, [points[0], *inner[apart], points[-1]]), ends))

    def _known(self, crossing: np.ndarray, chord: np.ndarray) -> np.ndarray:
        """Return a branch point as it was first found. A new one seeds the curve that crosses there."""
        for known in self.branch_points:
            if np.linalg.norm(known - crossing) < _SAME:
                return known
        self.branch_points.append(crossing)
        across = np.linalg.svd(np.vstack([self.chart.jacobian(crossing), chord * 1e6]))[2][-1]
        for way in (across, -across):
            for distance in (1e-2, 1e-3, 1e-4):
                seed = correct(self.chart.linearize, crossing + distance * way, way, 20)
                if seed is not None and np.linalg.norm(seed - crossing) < 30 * distance:
                    self.seeds.append(seed)
                    break
        return crossing

    def cut(self, path: Path, ends: tuple[str, str]) -> Iterator[Piece]:
        """Yield the pieces of a curve that has no branch point inside."""
        points, names = path.points.copy(), list(ends)
        for end in (0, -1):
            for known in self.branch_points if names[end] in (EDGE, SINGULAR, CORNER) else ():
                if np.linalg.norm(known - points[end]) < _SAME:
                    points[end], names[end] = known, BRANCH_POINT
        path = Path.through(path.linearize, points)
        for stretch in split_at_folds(path.parameters, path.places, points[:, -1]):
            outer = names if stretch.places[0] < stretch.places[-1] else names[::-1]
            low, high = (FOLD if fold else name for fold, name in zip(stretch.folds, outer, strict=True))
            if stretch.parameters[-1] - stretch.parameters[0] > 1e-10 and _OVERLAP not in (low, high):
                yield from self._cut_at_instabilities(path, stretch, low, high)

    def _cut_at_instabilities(self, path: Path, stretch: Stretch, low: str, high: str) -> Iterator[Piece]:
        places = stretch.places.copy()
        places[[0, -1]] += 0.3 * (places[[1, -2]] - places[[0, -1]])  # an end is often marginal
        stable = self.chart.growth([path.at(place) for place in places]) < 0
        cuts, states = [(stretch.parameters[0], low)], [bool(stable[0])]
        for i in np.flatnonzero(stable[1:] != stable[:-1]):
            place = root_between(lambda place: self.chart.growth([path.at(place)])[0], *places[i : i + 2])
            cuts.append((path.at(place)[-1], INSTABILITY))
            states.append(bool(stable[i + 1]))
        for ((start, first), (end, last)), state in zip(
            pairwise([*cuts, (stretch.parameters[-1], high)]), states, strict=True
        ):
            yield Piece(path, stretch, start, end, state, (first, last))


def _longest_step(point: np.ndarray, tangent: np.ndarray) -> float:
    moves, places = tangent.tolist(), point.tolist()
    fastest = max(abs(move) / (1 + abs(place)) for move, place in zip(moves, places, strict=True))
    return 1 / max(abs(moves[-1]) / 0.04, fastest / 0.08)
