"""A record as one file: a version line, a line of JSON, raw arrays, and a checksum.

A record holds only plain values, so a file can never name a class or run code.
"""

import json
import math
import os
import re
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from factorindex._base.files import whole_files
from factorindex._base.types import Floats
from factorindex._fit.storage.layout import VERSION, Record
from factorindex._fit.storage.record import Damaged, check_version

PathLike: TypeAlias = str | os.PathLike[str]

_FIRST_LINE = re.compile(rb"factorindex model ([1-9][0-9]{0,8})\n")
_CHECKSUM_BYTES = 4


def write(record: Record, path: PathLike) -> None:
    arrays: list[Floats] = []

    def set_aside(array: Floats) -> dict[str, Any]:
        # Sums run in the order of memory, so the same bits need the same layout.
        order: Any = "C" if array.flags.c_contiguous or not array.flags.f_contiguous else "F"
        start = sum(map(len, arrays))
        arrays.append(np.asarray(array, "<f8").ravel(order))
        return {"start": start, "shape": array.shape, "order": order}

    tree = json.dumps(record, separators=(",", ":"), default=set_aside)
    parts: list[bytes | memoryview] = [f"factorindex model {VERSION}\n{tree}\n".encode()]
    parts += [array.data for array in arrays]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    with whole_files([_as_path(path)]) as (draft,), draft.open("wb") as file:
        file.writelines([*parts, checksum.to_bytes(_CHECKSUM_BYTES, "little")])


def read(path: PathLike) -> tuple[Record, int]:
    """Return the record as it was written, and its version."""
    with _as_path(path).open("rb") as file:
        first = file.readline(32)
        if not (match := _FIRST_LINE.fullmatch(first)):
            raise ValueError(
                f"{path} is not a factorindex model, or its start is damaged; "
                "pass a file written by Fit.save"
            )
        check_version(int(match[1]), str(path))
        file.seek(0)
        content = file.read()
    body, checksum = memoryview(content)[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    if zlib.crc32(body) != int.from_bytes(checksum, "little"):
        raise Damaged("its checksum is wrong, so it was cut short or changed")
    try:
        end = content.index(b"\n", len(first))
        numbers = np.frombuffer(body[end + 1 :], "<f8")
        record = json.loads(content[len(first) : end], object_hook=lambda x: _array(x, numbers))
    except (ValueError, RecursionError) as error:
        raise Damaged("its contents cannot be parsed") from error
    return record, int(match[1])


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(path).expanduser()


def _array(tree: dict[str, Any], numbers: Floats) -> Any:
    """The array that `tree` points to. All else is left for the record's check, which names it."""
    try:
        start, shape, order = tree["start"], tree["shape"], tree["order"]
        if min([start, *shape]) < 0:
            return tree
        flat = numbers[start : start + math.prod(shape)].astype(np.float64)
        return flat.reshape(shape, order=order)
    except (KeyError, TypeError, ValueError, OverflowError):
        return tree
