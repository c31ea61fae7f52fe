"""Ctrl-C arrives as a KeyboardInterrupt."""

import ast
from pathlib import Path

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
