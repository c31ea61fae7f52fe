"""Measure the package, and rewrite the tables of docs/performance.md one row at a time."""

import argparse
import importlib
import os
import re
import sys
import tempfile
import time
import traceback
from contextlib import chdir
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOPICS = (
    *("spectra", "regression", "steps", "hciz", "shallow", "deep", "samplers", "descent", "pressure", "equations"),
    *("results", "interrupts", "workers", "accuracy"),
)

# These must precede NumPy's import, and reach the new processes: one thread, no progress bars, and this checkout.
os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "TQDM_DISABLE"), "1")
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (HERE, HERE.parent)))
sys.path.insert(1, str(HERE.parent))

import page  # noqa: E402
from rows import ROWS  # noqa: E402

import meanfield as mf  # noqa: E402


def names_without_a_row():
    """The public functions and classes, errors apart, that no title names."""
    named = {name for row in ROWS.values() for name in re.findall(r"`([\w.]+)`", row.title)}
    named |= {name.rpartition(".")[0] for name in named}
    topics = [name for name in mf.__all__ if hasattr(getattr(mf, name), "__all__")]
    public = {name for name in mf.__all__ if name not in topics and not name.endswith(("Error", "Warning"))}
    public |= {f"{topic}.{name}" for topic in topics for name in getattr(mf, topic).__all__}
    return sorted(public - named)


def is_chosen(name, options):
    needs = ROWS[name].needs
    is_allowed = needs is None or getattr(options, needs, False)
    return name in options.names or (is_allowed and name.partition(".")[0] in (options.names or TOPICS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"rows, such as regression.flow, or topics: {', '.join(TOPICS)}")
    parser.add_argument("--jax", metavar="PYTHON", help="add the rows against JAX, which this interpreter has")
    parser.add_argument("--compile", action="store_true", help="add the rows that start with nothing compiled")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs" / "performance.md", help="to rewrite")
    options = parser.parse_args()
    headings = {topic: importlib.import_module(f"topics.{topic}").__doc__.partition(".")[0] for topic in TOPICS}
    if unknown := set(options.names) - {*ROWS, *TOPICS}:
        parser.error(f"no such row or topic: {', '.join(sorted(unknown))}")
    if missing := names_without_a_row():
        parser.error(f"these public names need a row: {', '.join(missing)}")
    chosen, path, failed = [name for name in ROWS if is_chosen(name, options)], options.page.resolve(), []
    if options.jax:
        os.environ["JAX_PYTHON"] = os.path.abspath(options.jax) if os.sep in options.jax else options.jax
    elif any(ROWS[name].needs == "jax" for name in chosen):
        parser.error("a row against JAX needs --jax PYTHON")

    for name in chosen:
        start, readings = time.perf_counter(), []
        try:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                readings = list(ROWS[name].measure())
        except Exception:  # the other rows need not wait for this one
            traceback.print_exc()
            failed.append(name)
        line = page.line(name, readings)
        page.update(path, name, line, headings)
        print(f"{time.perf_counter() - start:5.1f} s {line}", flush=True)
    return f"failed: {' '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
