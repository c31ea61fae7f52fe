"""The constructed task beside a separate implementation: python benchmarks/pressure.py --table 20"""

import argparse
import runpy
from pathlib import Path

import numpy as np
import scipy

import meanfield as mf


def task_table(runs):
    other = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "pressure" / "table.py"))
    for condition, (settings, expected) in other["CONDITIONS"].items():
        print(condition)
        for name, values in other["measure"](mf.pressure.simulate(runs=runs, rng=0, **settings)).items():
            mean, stderr = np.mean(values), scipy.stats.sem(values)
            line = f"  {name:14}{mean:+.3f} ± {stderr:.3f}, {np.sum(values > 0)} of {runs} positive"
            if name in expected:
                z_score = (mean - expected[name][0]) / np.hypot(stderr, expected[name][1])
                line += f"; separately {expected[name][0]:+.3f}, z = {z_score:+.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=int, default=20, metavar="RUNS")
    task_table(parser.parse_args().table)
