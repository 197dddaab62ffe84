"""A hash of everything that a value holds, so that a run never takes up the work of another."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from factorindex._core import __version__

_HASHED_BYTES = 2**28
_HASHED_PIECES = 1024


def fingerprint(value: object) -> str:
    """Covers this version, and every field of a dataclass, however deep.

    A path stands for its file's contents, and an object with an `identity` method for what that
    returns. A field named `source` only labels an input in messages, and is passed over. Any type
    that is not known here is an error, so nothing can be left out by oversight.
    """
    total = hashlib.sha256()
    for part in _parts([__version__, value]):
        total.update(hashlib.sha256(part).digest())
    return total.hexdigest()


def _parts(value: object) -> Iterator[bytes | memoryview]:
    if value is None or isinstance(value, str | int | float | np.generic):
        yield repr(value).encode()
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, Path):
        yield file_digest(value)
        # Pieces can miss a change to a large file, but its time does not.
        if (status := value.stat()).st_size > _HASHED_BYTES:
            yield str(status.st_mtime_ns).encode()
    elif hasattr(type(value), "identity"):
        yield from _parts(value.identity())  # type: ignore[attr-defined]
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype} {value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif isinstance(value, np.ndarray | pd.DataFrame):
        yield repr(np.asarray(value).tolist()).encode()
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name != "source"]
        yield from _parts({name: getattr(value, name) for name in names})
    elif isinstance(value, Mapping):
        yield from _parts(list(value.items()))
    elif isinstance(value, Sequence):
        yield f"{len(value)} items".encode()
        for item in value:
            yield from _parts(item)
    else:
        raise TypeError(f"internal error in factorindex: no fingerprint for {type(value)}")


def file_digest(path: Path) -> bytes:
    """Of a large file, this takes the size and even pieces."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= _HASHED_BYTES:
            return hashlib.file_digest(file, "sha256").digest()
        total = hashlib.sha256(str(size).encode())
        for piece in range(_HASHED_PIECES):
            file.seek(piece * size // _HASHED_PIECES)
            total.update(file.read(2**16))
        return total.digest()
