"""The finished pieces of a job on disk, from which it resumes."""

import pickle
import struct
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .files import PathLike, replacing
from .fingerprint import source_digest
from .identity import digest_of

_HEADER = struct.Struct("<QI")  # a record's length and checksum


class Journal:
    """Logs of records, in a folder named after everything that determines them but the seed.

    Each call appends to a log of its own, so a kill can only cut off that log's last record.
    """

    def __init__(self, cache: PathLike, job: Any) -> None:
        if not isinstance(cache, str) and not hasattr(cache, "__fspath__"):
            raise TypeError(f"cache must be the path of a folder or None, got {type(cache).__name__}")
        if Path(cache).is_file():
            raise ValueError(f"cache must be the path of a folder, but {cache} is a file")
        self.folder = Path(cache) / digest_of((source_digest(), np.__version__, job))
        self.folder.mkdir(parents=True, exist_ok=True)

    def first_seed(self, fresh: int) -> int:
        """Return the seed of the first unseeded call, so that such a call resumes too."""
        path = self.folder / "seed.txt"
        try:
            return int(path.read_text())
        except (OSError, ValueError):
            with replacing(path) as scratch:
                scratch.write_text(str(fresh))
            return fresh

    def read(self, seed: int) -> Iterator[Any]:
        """Yield the records of every log up to its first damaged one."""
        for path in sorted(self.folder.glob(f"{digest_of(seed)}-*.log")):
            size = path.stat().st_size
            with open(path, "rb") as file:
                while len(header := file.read(_HEADER.size)) == _HEADER.size:
                    length, checksum = _HEADER.unpack(header)
                    if not 0 < length <= size or zlib.crc32(record := file.read(length)) != checksum:
                        break
                    yield pickle.loads(record)

    @contextmanager
    def appending(self, seed: int) -> Iterator[Callable[[Any], None]]:
        """Yield a function that hands one record to the operating system."""
        with open(self.folder / f"{digest_of(seed)}-{uuid.uuid4().hex}.log", "xb") as file:

            def append(value: Any) -> None:
                record = pickle.dumps(value, protocol=5)
                file.write(_HEADER.pack(len(record), zlib.crc32(record)) + record)
                file.flush()

            yield append
