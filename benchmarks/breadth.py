"""One row for every public function and command. Names of cases, as arguments, select some."""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from breadth_cases import CASES
from threadpoolctl import threadpool_limits
from timing import best_time, peak_memory, seconds


def calls(name, scale):
    _, size, _, build = CASES[name]
    built = build(scale * size)
    return built if isinstance(built, tuple) else (built, None)


def new_process(name):
    start = time.perf_counter()
    code = f"import sys; sys.path[:0] = {sys.path!r}; from breadth import calls; calls({name!r}, 1)[0]()"
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - start


def row(name):
    (title, size, unit, _), (small, baseline), (large, _) = CASES[name], calls(name, 1), calls(name, 10)
    small()
    short, long = best_time(small, 0.3), best_time(large, 0.5)
    beside = "" if baseline is None else f"{baseline[0]}: {best_time(baseline[1], 0.3) / short:.3g}×"
    memory = f"{peak_memory(large) / 1e6:.1f} MB"
    cells = (
        title,
        f"{size:,} {unit}",
        seconds(new_process(name)),
        seconds(short),
        seconds(long),
        f"{long / short:.1f}×",
        memory,
        beside,
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.path[:] = [str(Path(folder).resolve()) for folder in sys.path]
    print(
        "| Call | Size | New process | Warm | 10× the size | Growth | Its peak | Baseline over ours |\n"
        + "|---" * 8
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
        for name in sys.argv[1:] or CASES:
            print(row(name), flush=True)
