"""Ctrl-C arrives as a KeyboardInterrupt."""

import ast
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import meanfield as mf

FUNCTIONS = [
    (path, node)
    for path in Path(mf.__file__).parent.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    if isinstance(node, ast.FunctionDef)
]
NUMBERS = {"None", "int", "float", "bool", "complex", "tuple", "list"}


def is_compiled(function):
    return bool({ast.unparse(one) for one in function.decorator_list} & {"kernel", "summing_kernel", "inlined"})


def is_boxed_safely(returns):
    names = {node.id for node in ast.walk(returns) if isinstance(node, ast.Name)}
    return ast.unparse(returns) == "np.ndarray" or names <= NUMBERS


def test_python_calls_only_kernels_that_return_numbers_or_one_array():
    """Numba runs Python code to build any other result. An interrupt there ends in a SystemError or a crash."""
    risky = {(path, one.name) for path, one in FUNCTIONS if is_compiled(one) and not is_boxed_safely(one.returns)}
    public = {name for _, name in risky if not name.startswith("_")}
    calls = {
        (path.name, caller.name, name)
        for path, caller in FUNCTIONS
        if not is_compiled(caller)
        for node in ast.walk(caller)
        if isinstance(node, ast.Call)
        and ((name := ast.unparse(node.func).rpartition(".")[2]) in public or (path, name) in risky)
    }
    assert not calls


INTERRUPTED = """
import math, signal, sys, threading, time
from meanfield import cli
from meanfield.numerics.interruptible import patiently

def work(seconds):
    time.sleep(0.2)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(seconds)
    print("ended", flush=True)

def long_call(seconds):
    patiently(math.inf, lambda: work(seconds))

signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("program", "status", "output"),
    [
        ("try: long_call(0.5)\nexcept KeyboardInterrupt: sys.exit(7)", 7, "ended\n"),
        ("long_call(100)", -signal.SIGINT, ""),
        (
            "import meanfield as mf; mf.Spectrum.load = lambda *_, **__: long_call(100)\n"
            "sys.exit(cli.main(['curve', 'any.csv', '--samples', '5']))",
            130,
            "",
        ),
    ],
    ids=["caught", "uncaught", "command"],
)
def test_only_a_normal_exit_waits_for_an_interrupted_call(program, status, output):
    """It would unload BLAS under the call."""
    done = subprocess.run([sys.executable, "-c", INTERRUPTED + program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (status, output), done.stderr
