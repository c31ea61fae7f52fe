"""Results as xarray datasets, netCDF files and CSV tables."""

import csv
import dataclasses
import json
import unicodedata
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from .. import __version__
from ..files import PathLike, check_destination, replacing

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1
SUFFIXES = (".nc", ".csv")
RUN = "run"
Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]


def to_dataset(variables: Variables, settings: dict[str, Any]) -> "xarray.Dataset":
    """Return a dataset with the settings in one JSON attribute, as netCDF-3 attributes cannot nest."""
    import xarray

    text = json.dumps({"format": FORMAT_VERSION, "version": __version__, **settings}, default=_to_plain)
    return xarray.Dataset(variables, attrs={"meanfield": text})


def save(path: PathLike, variables: Variables, settings: dict[str, Any]) -> None:
    """Write a file in the format that its suffix names; if that fails, an existing file stays whole."""
    path = check_destination(path, SUFFIXES)
    if path.suffix.lower() == ".csv":
        save_table(path, to_columns(variables))
    else:
        with replacing(path) as scratch:
            _with_storable_names(to_dataset(variables, settings)).to_netcdf(scratch, engine="scipy")


def _with_storable_names(dataset: "xarray.Dataset") -> "xarray.Dataset":
    """Spell out the letters that SciPy's netCDF lacks, as in β → beta. The name itself becomes the ``long_name``."""
    for name in [str(name) for name in dataset.variables if max(map(ord, str(name))) > 255]:
        spelled = "".join(map(_spelled, unicodedata.normalize("NFKC", name)))
        while spelled in dataset.variables or spelled in dataset.dims:
            spelled += "_"
        dataset = dataset.rename({name: spelled})
        dataset[spelled].attrs["long_name"] = name
    return dataset


def _spelled(letter: str) -> str:
    words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] == ["GREEK"] and len(words) == 4:
        return words[-1].capitalize() if letter.isupper() else words[-1].lower()
    return letter if ord(letter) < 256 else f"u{ord(letter):04x}"


def free_name(name: str, taken: Collection[str]) -> str:
    """Return one of our names, with the prefix ``result_`` if the user has taken it."""
    return free_name(f"result_{name}", taken) if name in taken else name


def save_table(path: PathLike, columns: dict[str, np.ndarray]) -> None:
    """Write columns to a CSV file."""
    with (
        replacing(check_destination(path, (".csv",))) as scratch,
        open(scratch, "w", encoding="utf-8") as file,
    ):
        write_table(file, columns)


def write_table(file: TextIO, columns: dict[str, np.ndarray]) -> None:
    """Write a header and rows, with every digit of each number. Cells that hold None stay empty."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True))


def to_columns(variables: Variables) -> dict[str, np.ndarray]:
    """Lay arrays out as one long table, with a block of rows for each set of dimensions. Runs are left out."""
    blocks: dict[tuple[str, ...], dict[str, np.ndarray]] = {}
    for name, (dims, array) in variables.items():
        if RUN in dims or dims == (name,):
            continue
        if dims not in blocks:
            places = zip(dims, np.indices(array.shape).reshape(len(dims), array.size), strict=True)
            blocks[dims] = {dim: variables[dim][1][index] if dim in variables else index for dim, index in places}
        blocks[dims][name] = array.ravel()
    return stack_tables(list(blocks.values()))


def stack_tables(tables: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Put tables below each other, with None where one lacks a column."""
    blanks = [np.full(len(next(iter(table.values()))), None) for table in tables]
    return {
        name: np.concatenate([table.get(name, blank) for table, blank in zip(tables, blanks, strict=True)])
        for name in dict.fromkeys(name for table in tables for name in table)
    }


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if hasattr(value, "describe"):
        return value.describe()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
