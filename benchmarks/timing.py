"""Time and memory of a call, in this process or in a new one."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc


def timed(call, seconds=0.3):
    """Return what the first call gives, and the fastest of as many calls as fit into about `seconds`."""
    results, times, end = [], [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        results = results or [result]
    return results[0], min(times)


def best_time(call, seconds=0.3):
    return timed(call, seconds)[1]


def warm_time(call, seconds=0.3):
    """The best time after one call that loads kernels and modules."""
    call()
    return best_time(call, seconds)


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def fresh_process(code, repeats=3, **environment):
    """The least time that a new interpreter spends on some code, its own start-up left out."""
    script = f"import time\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    command, environment = [sys.executable, "-c", script], {**os.environ, **environment}
    return min(float(subprocess.check_output(command, env=environment).split()[-1]) for _ in range(repeats))


def compiling(*codes):
    """The time of each piece of code in a new process. The first finds nothing compiled."""
    with tempfile.TemporaryDirectory() as folder:
        return [fresh_process(f"import meanfield as mf\n{code}", 1, NUMBA_CACHE_DIR=folder) for code in codes]
