"""A tree of dataclasses as one file: a version line, a line of JSON, raw arrays, and a checksum.

The type annotations drive both directions, so a file can never name a class or run code.
"""

import dataclasses
import functools
import json
import math
import os
import re
import shutil
import types
import typing
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from factorindex._base.types import Floats

PathLike: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")

# Raise this whenever a stored field changes its name, type or meaning.
VERSION = 1
_FIRST_LINE = re.compile(rb"factorindex model ([1-9][0-9]{0,8})\n")
_CHECKSUM_BYTES = 4


class Damaged(ValueError):
    """The contents are not what `write` would have written."""


def write(value: object, path: PathLike) -> None:
    arrays: list[Floats] = []
    tree = json.dumps(_encode(value, type(value), arrays), separators=(",", ":"))
    parts: list[bytes | memoryview] = [f"factorindex model {VERSION}\n{tree}\n".encode()]
    parts += [array.data for array in arrays]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    _replace(_as_path(path), [*parts, checksum.to_bytes(_CHECKSUM_BYTES, "little")])


def read(kind: type[T], path: PathLike) -> T:
    with _as_path(path).open("rb") as file:
        first = file.readline(32)
        if not (match := _FIRST_LINE.fullmatch(first)):
            raise ValueError(
                f"{path} is not a factorindex model, or its start is damaged; "
                "pass a file written by Fit.save"
            )
        if int(match[1]) > VERSION:
            raise ValueError(
                f"{path} has format version {int(match[1])}, which is newer than the {VERSION} "
                "that this factorindex reads; upgrade factorindex"
            )
        file.seek(0)
        content = file.read()
    body, checksum = memoryview(content)[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    if zlib.crc32(body) != int.from_bytes(checksum, "little"):
        raise Damaged("its checksum is wrong, so it was cut short or changed")
    try:
        end = content.index(b"\n", len(first))
        tree = json.loads(content[len(first) : end])
        numbers = np.frombuffer(body[end + 1 :], "<f8")
    except (ValueError, RecursionError) as error:
        raise Damaged("its contents cannot be parsed") from error
    return typing.cast(T, _decode(tree, kind, numbers, kind.__name__))


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(path).expanduser()


def _replace(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """After any failure, `path` holds its old contents or all of the new."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device; give the name of a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist; create it first")
    draft = target.with_name(f".factorindex-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            # A private model stays private when it is saved again.
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


@functools.cache
def _fields(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _without_none(kind: Any) -> tuple[Any, bool]:
    if typing.get_origin(kind) not in (types.UnionType, typing.Union):
        return kind, False
    (rest,) = set(typing.get_args(kind)) - {types.NoneType}
    return rest, True


def _encode(value: Any, kind: Any, arrays: list[Floats]) -> Any:
    if value is None:
        return None
    kind, _ = _without_none(kind)
    if kind in (bool, int, float, str):
        return kind(value)
    if kind == Floats:
        # Sums run in the order of memory, so the same bits need the same layout.
        order: Any = "F" if np.isfortran(value) else "C"
        start = sum(map(len, arrays))
        arrays.append(np.asarray(value, "<f8").ravel(order))
        return {"start": start, "shape": value.shape, "order": order}
    if typing.get_origin(kind) is tuple:
        item = typing.get_args(kind)[0]
        return value if item is str else [_encode(each, item, arrays) for each in value]
    return {name: _encode(getattr(value, name), k, arrays) for name, k in _fields(kind).items()}


def _decode(tree: Any, kind: Any, numbers: Floats, place: str) -> Any:
    kind, optional = _without_none(kind)
    if (optional and tree is None) or type(tree) is kind:
        return tree
    if kind == Floats:
        return _array(tree, numbers, place)
    if typing.get_origin(kind) is tuple and type(tree) is list:
        item = typing.get_args(kind)[0]
        if set(map(type, tree)) == {item}:
            return tuple(tree)
        return tuple(_decode(each, item, numbers, place) for each in tree)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and type(tree) is dict:
        fields = _fields(kind)
        if odd := sorted(fields.keys() ^ tree.keys()):
            raise Damaged(f"{place}.{odd[0]} is {'missing' if odd[0] in fields else 'unknown'}")
        return kind(**{f: _decode(tree[f], k, numbers, f"{place}.{f}") for f, k in fields.items()})
    raise Damaged(f"{place} has the wrong type")


def _array(tree: Any, numbers: Floats, place: str) -> Floats:
    try:
        start, shape, order = tree["start"], tree["shape"], tree["order"]
        if min([start, *shape]) < 0:
            raise ValueError("a size is negative")
        flat = numbers[start : start + math.prod(shape)].astype(np.float64)
        return np.asarray(flat.reshape(shape, order=order))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise Damaged(f"{place} is not an array within the file") from error
