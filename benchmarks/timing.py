"""Timing helpers and the report that every benchmark prints."""

import os
import subprocess
import sys
import time
import tracemalloc


def best_time(call, seconds=1.0):
    """The fastest of as many calls as fit into about `seconds`, after one to warm up if it is quick."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fresh_process(code, repeats=3, **environment):
    """The least time that a new interpreter spends on some code, its own start-up left out."""
    timed = f"import time\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    command, environment = [sys.executable, "-c", timed], {**os.environ, **environment}
    return min(float(subprocess.check_output(command, env=environment).split()[-1]) for _ in range(repeats))


def seconds(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.3g} µs"


def report(case, measured, at_most=None, show=seconds, note=""):
    """Print one row of a Markdown table."""
    target = "" if at_most is None else f"{show(at_most)}{'' if measured <= at_most else ', MISSED'}"
    print(f"| {case} | {show(measured)} | {target} | {note} |", flush=True)


def header():
    print("| Case | Measured | Target | Beside |\n|---|---|---|---|")
