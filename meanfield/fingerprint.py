"""A digest of the package's source, which keys every cache."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest() -> str:
    """Return a short hash that changes when any source file of the package does."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
