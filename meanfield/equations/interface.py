"""The user's equations: update rules, or the stationary points of a potential."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import sympy

from ..validation import check_choice
from .means import as_expression
from .solution import Solution
from .system import System

if TYPE_CHECKING:
    from .diagram import Diagram

Start = Mapping[sympy.Symbol, float]


class Equations:
    """Self-consistent equations in SymPy, compiled once with their exact Jacobian.

    ::

        x = update(x, parameters)        for each unknown x

    Parameters
    ----------
    updates : dict from sympy.Symbol to sympy.Expr
        Every other free symbol is a parameter.
    where : inequality, or list of them
        The domain. Symbols that are declared with a sign keep it too.

    Examples
    --------
    >>> import sympy, meanfield as mf
    >>> q, z, beta = sympy.symbols("q z beta")
    >>> glass = mf.Equations({q: mf.gaussian_mean(sympy.tanh(beta * sympy.sqrt(q) * z) ** 2, z)})
    >>> round(glass.solve({q: 0.9}, beta=2)[q], 10)
    0.5303683921
    """

    def __init__(self, updates: Mapping[sympy.Symbol, sympy.Expr], where: Any = ()) -> None:
        rules = {one: as_expression(f"the update of {one}", updates[one]) for one in _unknowns("updates", updates)}
        self._system = System(rules, None, (), where)

    @classmethod
    def from_potential(cls, potential: sympy.Expr, directions: Mapping[sympy.Symbol, str], where: Any = ()) -> Self:
        """Return the equations ∂potential/∂x = 0.

        Parameters
        ----------
        potential : sympy.Expr
        directions : dict from sympy.Symbol to "min" or "max"
            They say which stationary points are stable. The first one also says whether the stable point with the
            lowest or the highest potential is the equilibrium.
        where : inequality, or list of them

        Examples
        --------
        >>> import sympy, meanfield as mf
        >>> m, beta = sympy.symbols("m beta")
        >>> magnet = mf.Equations.from_potential(m**2 / 2 - sympy.log(2 * sympy.cosh(beta * m)) / beta, {m: "min"})
        >>> round(magnet.solve({m: 0.1}, beta=2).potential, 8)
        -0.50983553
        """
        potential, unknowns = as_expression("potential", potential), _unknowns("directions", directions)
        maximized = [
            check_choice(f"the direction of {one}", directions[one], ("min", "max")) == "max" for one in unknowns
        ]
        if absent := [one for one in unknowns if one not in potential.free_symbols]:
            raise ValueError(f"potential must depend on each unknown, but has no {absent[0]} with the same assumptions")
        equations = cls.__new__(cls)
        equations._system = System(dict(zip(unknowns, unknowns, strict=True)), potential, maximized, where)
        return equations

    @property
    def unknowns(self) -> tuple[sympy.Symbol, ...]:
        return tuple(self._system.unknowns)

    @property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        return tuple(self._system.parameters)

    def solve(self, start: Start, /, **parameters: float) -> Solution:
        """Return one solution: where damped iteration, or descent and ascent of the potential, leads from a start.

        A start within about 10% of an unstable solution returns that one, as does a start from which the flow
        reaches none. `Solution.stable` tells.

        Parameters
        ----------
        start : dict from each unknown to a number
        **parameters : float
            The value of each parameter, by name. They may also be put in `start`.

        Returns
        -------
        Solution

        Raises
        ------
        ConvergenceError
            With the last residual, if no solution is reached.

        Examples
        --------
        >>> import sympy, meanfield as mf
        >>> m, beta = sympy.symbols("m beta")
        >>> round(mf.Equations({m: sympy.tanh(beta * m)}).solve({m: 0.01}, beta=2)[m], 10)
        0.9575040241
        """
        return Solution(self._system, self._system.solve(self._system.values_from(start, parameters)))

    def branches(
        self,
        parameter: sympy.Symbol | str,
        parameter_range: tuple[float, float],
        /,
        starts: Sequence[Start],
        **parameters: float,
    ) -> "Diagram":
        """Follow solutions against one parameter by arclength, through folds and onto the branches that cross them.

        ::

            fold: d parameter/d arclength = 0,        crossing: two stable branches share the best potential

        Parameters
        ----------
        parameter : sympy.Symbol or str
        parameter_range : (float, float)
        starts : list of dicts from each unknown to a number
            Each is tried across the range. A branch that none reaches, and that touches no other, is not found.
        **parameters : float
            The value of each other parameter.

        Returns
        -------
        Diagram

        Examples
        --------
        >>> import sympy, meanfield as mf
        >>> m, h = sympy.symbols("m h")
        >>> mf.Equations({m: sympy.tanh(2 * m + h)}).branches(h, (-1, 1), starts=[{m: 1}]).folds.round(10)
        array([-0.53283998,  0.53283998])
        """
        from .diagram import draw_up

        return draw_up(
            self._system, parameter, parameter_range, [starts] if isinstance(starts, Mapping) else starts, parameters
        )

    def __repr__(self) -> str:
        names, size = self._system.names, self._system.size
        return f"<Equations for {', '.join(names[:size])}; parameters: {', '.join(names[size:]) or 'none'}>"


def _unknowns(name: str, given: Any) -> list[sympy.Symbol]:
    if not isinstance(given, Mapping) or not all(isinstance(key, sympy.Symbol) for key in given):
        raise TypeError(f"{name} must be a dict whose keys are SymPy symbols")
    if not given:
        raise ValueError(f"{name} must name at least one unknown")
    return list(given)
