"""Imports, the compilation cache, forks and threads, each in a fresh interpreter."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import meanfield as mf

PACKAGE = Path(mf.__file__).parent
SOLVE = """
import meanfield as mf
def error(samples):
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100), samples, 1e-3, 0.1)
    return mf.dmft.solve(model, [1, float("inf")]).test_error.tolist()
"""


def python(code, folder=PACKAGE.parent, **environment):
    environment = {**os.environ, "PYTHONPATH": str(folder), **environment}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "site" / "meanfield", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "site"


def test_imports_are_lazy():
    loaded = "import sys; print([name for name in {} if name in sys.modules])"
    assert python("import meanfield;" + loaded.format(["numpy", "numba"])) == "[]"
    assert python(SOLVE + "error(100);" + loaded.format(["xarray", "matplotlib", "sympy", "mpmath", "joblib"])) == "[]"


def test_second_process_compiles_nothing():
    count = """
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    error(100)
print(len(recorder.buffer))
"""
    python(SOLVE + count)
    assert python(SOLVE + count) == "0"


def test_edited_callee_is_recompiled(copy):
    numerics = copy / "meanfield" / "numerics"
    (numerics / "callee.py").write_text("from .jit import kernel\n@kernel\ndef residual(x, a): return x - a, 1.0\n")
    (numerics / "caller.py").write_text(
        "from .jit import kernel\nfrom .roots import bracketed_newton\nfrom .callee import residual\n"
        "@kernel\ndef root(a): return bracketed_newton(residual, 0.0, -9.0, 9.0, a, 1e-9)\n"
    )
    code = "from meanfield.numerics.caller import root; print(root(2.0), sum(root.stats.cache_hits.values()))"
    assert [python(code, copy), python(code, copy)] == ["2.0 0", "2.0 1"]
    (numerics / "callee.py").write_text("from .jit import kernel\n@kernel\ndef residual(x, a): return x - 2 * a, 1.0\n")
    assert python(code, copy) == "4.0 0"


def test_no_writable_cache_folder(copy, tmp_path):
    """Files stand where the folders would be, which stops even the superuser."""
    for folder in [path.parent for path in copy.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (tmp_path / "file").touch()
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "file" / "folder"))
    assert python(SOLVE + "print(round(error(100)[1], 9))", copy, **blocked) == "1.557556762"
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this platform cannot fork")
def test_forks_and_threads_give_the_serial_results():
    code = """
import multiprocessing, concurrent.futures
counts = range(10, 300, 10)
serial = list(map(error, counts))
with multiprocessing.get_context("fork").Pool(2) as pool:
    forked = pool.map(error, counts)
with concurrent.futures.ThreadPoolExecutor(2) as pool:
    threaded = list(pool.map(error, counts))
print(serial == forked == threaded)
"""
    assert python(SOLVE + code) == "True"
