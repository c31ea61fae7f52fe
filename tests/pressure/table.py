"""The constructed task as measured by a separate implementation: the mean and standard error of ten runs.

An error that was printed as 0.00 is entered as 0.005.
"""

import meanfield as mf

_COLUMNS = ("gap", "total", "within", "level", "partial", "paired", "train_masking", "test_masking")


def _row(*values):
    return dict(zip(_COLUMNS, zip(values[::2], values[1::2], strict=True), strict=False))


CONDITIONS = {
    "p = 0.3": (
        {"private_share": 0.3},
        _row(0.072, 0.001, 5.07, 0.02, 2.45, 0.02, 0.90, 0.01, 0.90, 0.02, 0.58, 0.07, 0.021, 0.012, -0.137, 0.033),
    ),
    "p = 0.5": (
        {"private_share": 0.5},
        _row(0.218, 0.002, 5.25, 0.02, 2.86, 0.02, 0.98, 0.005, 0.96, 0.005, 0.57, 0.05, 0.126, 0.012, -0.682, 0.033),
    ),
    "p = 0.7": (
        {"private_share": 0.7},
        _row(0.499, 0.003, 5.10, 0.02, 2.96, 0.01, 0.99, 0.005, 0.89, 0.02, 0.36, 0.04, 0.527, 0.012, -2.12, 0.033),
    ),
    "p = 0": (
        {"private_share": 0.0},
        _row(0.008, 0.001, 4.70, 0.03, 1.92, 0.02, -0.22, 0.16, -0.01, 0.16, 0.27, 0.09),
    ),
    "p = 0, label noise": (
        {"private_share": 0.0, "label_noise": 0.4},
        _row(0.511, 0.009, 4.64, 0.03, 2.56, 0.02, 0.95, 0.005, -0.23, 0.04, -0.42, 0.04),
    ),
    "p = 0.5, fresh data": (
        {"private_share": 0.5, "fresh_data": True},
        _row(-0.012, 0.007, 4.55, 0.02, 2.38, 0.01, -0.08, 0.06, -0.07, 0.04, -0.05, 0.04),
    ),
}


def measure(task):
    """Each column's value in every run."""
    runs = task.runs
    return {
        **{name: getattr(runs, name)[:, -1] for name in _COLUMNS[:3]},
        **vars(mf.pressure.association(runs.total, runs.gap, task.lag).runs),
        **{name: getattr(runs, name) for name in _COLUMNS[-2:]},
    }
