"""Reading a spectrum from a CSV file."""

import csv
import math
from array import array
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..files import PathLike
from ..validation import check_size

COLUMNS = ("eigenvalue", "power")
_FORMAT = "a spectrum file is UTF-8 text with commas between the columns and points in the numbers"
Lines = Iterator[tuple[int, list[str]]]


def read_spectrum(path: PathLike, most_modes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalue and power columns, or raise naming the line that is wrong."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, skipinitialspace=True, strict=True)
        lines = ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        try:
            return _read_columns(lines, _read_header(lines), most_modes)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num}: {error}") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _read_header(lines: Lines) -> list[str]:
    closest = ""
    for number, cells in lines:
        # numpy.savetxt puts "# " before its header.
        names = [cell.strip("# \t\xa0").lower() for cell in cells]
        if all(column in names for column in COLUMNS):
            if any(names.count(column) > 1 for column in COLUMNS):
                raise ValueError(f"line {number} names the column 'eigenvalue' or 'power' twice")
            return names
        if not closest or any(column in name for name in names for column in COLUMNS):
            closest = f"line {number} is {','.join(cells)[:80]!r}"
    raise ValueError(
        f"no header names the columns 'eigenvalue' and 'power' with a comma as separator "
        f"({closest or 'the file is empty'}); {_FORMAT}"
    )


def _read_columns(lines: Lines, names: list[str], most_modes: int) -> tuple[np.ndarray, np.ndarray]:
    (first, second), width, values = map(names.index, COLUMNS), len(names), array("d")
    for number, cells in islice(lines, most_modes + 1):
        if len(cells) != width:
            raise ValueError(f"line {number} has {len(cells)} cells, but the header has {width}; {_FORMAT}")
        try:
            eigenvalue, power = float(cells[first]), float(cells[second])
        except ValueError:
            eigenvalue = power = math.nan
        if not (math.isfinite(eigenvalue) and math.isfinite(power)):
            wrong = second if _is_finite(cells[first]) else first
            raise ValueError(f"line {number}: {names[wrong]} is {cells[wrong]!r}, not a finite number")
        values.append(eigenvalue)
        values.append(power)
    check_size("the number of modes", len(values) // 2, most_modes)
    if not values:
        raise ValueError("the header is followed by no modes")
    table = np.frombuffer(values).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def _is_finite(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False
