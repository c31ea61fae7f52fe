"""The package's own exceptions and warnings."""


class ConvergenceError(RuntimeError):
    """A solver could not reach its tolerance, and returns nothing instead of an inaccurate number."""


class DivergenceError(ConvergenceError, ValueError):
    """Training itself diverges, because its rate is too large or its batch too small."""


class FiniteSizeWarning(UserWarning):
    """The 1/P term is not small, so neither order of the large-size expansion can be trusted."""
