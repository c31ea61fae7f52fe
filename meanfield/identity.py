"""A digest of a function or value that is the same in every process, and changes when its behavior may."""

import dis
import functools
import hashlib
import importlib
import io
import numbers
import pickle
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

_LIBRARY_FOLDERS = (Path(__file__).parent, *(Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")))
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}
_REFLECTION = {"getattr", "globals", "vars", "__dict__"}


def digest_of(value: Any) -> str:
    """Hash a value. The user's own functions count with their code and with everything that they refer to.

    Installed libraries count by name and version. Files, environment variables and random state are not seen.
    """
    digest = hashlib.sha256()
    try:
        _Describer(_Feeding(digest), set(), {}).dump_with_modules(value)
    except (pickle.PicklingError, TypeError, RecursionError) as error:
        raise TypeError(
            f"cache needs a function and arguments that can be pickled, with all they use: {error}"
        ) from error
    return digest.hexdigest()[:32]


class _Feeding:
    def __init__(self, digest: Any) -> None:
        self.write = digest.update


class _Describer(cloudpickle.Pickler):
    """Pickles a description in place of each object whose own pickle is a mere name, or differs between processes."""

    def __init__(self, file: Any, names: set[str], seen: dict[int, tuple[int, Any]]) -> None:
        super().__init__(file, protocol=4)
        self.names, self.seen = names, seen

    def dump_with_modules(self, value: Any) -> None:
        """Dump a value, then its modules again: code met later may name more of their values."""
        self.dump(value)
        described = 0
        while described != (described := len(self.seen)):
            modules = [one for _, one in self.seen.values() if isinstance(one, ModuleType)]
            self.dump(list(dict.fromkeys(modules)))

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, set | frozenset):
            return sorted(map(self._pickled, obj))
        if isinstance(obj, CodeType):
            return obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames, obj.co_exceptiontable
        if isinstance(obj, functools.cached_property):
            return "cached_property", obj.func
        if not callable(obj) and not isinstance(obj, ModuleType):
            return None
        if not isinstance(obj, FunctionType | ModuleType | type):
            if not _is_library(type(obj).__module__):
                return None
            inner = getattr(obj, "__dict__", {}).get("__wrapped__")  # as by Numba and functools.cache
            return inner and (type(obj).__qualname__, inner)
        if isinstance(obj, ModuleType) and not _is_library(obj.__name__):
            return self._describe_module(obj)
        module = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__ or "__main__"
        name = getattr(obj, "__qualname__", "")
        # A library's closure may hold the user's values.
        if _is_library(module) and not (isinstance(obj, FunctionType) and "<locals>" in name):
            return module, name, str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
        if id(obj) in self.seen:
            return "seen", self.seen[id(obj)][0]
        self.seen[id(obj)] = len(self.seen), obj
        if isinstance(obj, FunctionType):
            return self._describe_function(obj)
        return name, obj.__bases__, {key: one for key, one in vars(obj).items() if key not in _BOOKKEEPING}

    def _describe_function(self, function: FunctionType) -> Any:
        instructions = _instructions(function.__code__)
        self.names.update(one.argval for one in instructions if one.opcode in dis.hasname)
        used, cells = {}, []
        for one in instructions if not _is_library(function.__globals__.get("__name__", "__main__")) else ():
            if one.opname in ("LOAD_GLOBAL", "LOAD_NAME") and one.argval in function.__globals__:
                used[one.argval] = function.__globals__[one.argval]
            elif one.opname == "LOAD_GLOBAL" and one.argval == "globals":
                used |= {name: function.__globals__[name] for name in _plain_names(function.__globals__)}
            elif one.opname == "IMPORT_NAME" and one.argval:
                with suppress(ImportError):
                    used[one.argval] = importlib.import_module(one.argval)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                cells.append(cell.cell_contents)
        return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), cells, used

    def _describe_module(self, module: ModuleType) -> Any:
        """Return the file of one of the user's modules, and those of its values that are named anywhere so far."""
        named = self.names | set(_plain_names(vars(module)) if self.names & _REFLECTION else ())
        names = sorted(name for name in named & vars(module).keys() if not name.startswith("__"))
        mark = hash((id(module), *names))
        if mark in self.seen:
            return module.__name__
        self.seen[mark] = len(self.seen), module
        path = Path(getattr(module, "__file__", None) or "")
        return (
            module.__name__,
            path.read_bytes() if path.is_file() else b"",
            {name: vars(module)[name] for name in names},
        )

    def _pickled(self, value: Any) -> bytes:
        file = io.BytesIO()
        _Describer(file, self.names, dict(self.seen)).dump(value)
        return file.getvalue()


def _plain_names(namespace: dict[str, Any]) -> list[str]:
    """Return the public functions, numbers, texts and arrays, any of which a look-up by a computed name may find."""
    kinds = FunctionType | numbers.Number | str | np.ndarray
    return sorted(name for name, one in namespace.items() if isinstance(one, kinds) and not name.startswith("_"))


def _instructions(code: CodeType) -> list[dis.Instruction]:
    nested = (one for constant in code.co_consts if isinstance(constant, CodeType) for one in _instructions(constant))
    return [*dis.get_instructions(code), *nested]


def _is_library(module: str) -> bool:
    if module.partition(".")[0] in sys.builtin_module_names or module.startswith("_frozen"):
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module == "__main__":
        return False
    path = Path(file)
    return any(map(path.is_relative_to, _LIBRARY_FOLDERS)) or bool({"site-packages", "dist-packages"} & set(path.parts))
