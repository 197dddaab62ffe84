"""The record of a fit: named plain values, which files and pickles both hold.

`LAYOUT` is the format. It names no class, so the classes can change while it stays. Any change to
it, once released, needs a new `VERSION` and a step in `migrations`.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = dict[str, Any]
# A number; a letter, which stands for one number throughout a record; or None for any.
Size: TypeAlias = int | str | None

VERSION = 2


class Damaged(ValueError):
    """The contents are not those of a record."""


class Array:
    """float64 numbers."""

    def __init__(self, *shape: Size) -> None:
        self.shape = shape


@dataclass(frozen=True)
class Many:
    """A tuple."""

    kind: Any
    length: Size = None


@dataclass(frozen=True)
class OrNone:
    kind: Any


def _linear_map(inputs: str, outputs: str) -> Record:
    return {
        "names": OrNone(Many(str, inputs)),
        "mean": Array(inputs),
        "remainder": Array(inputs),
        "weights": Array(inputs, outputs),
    }


_CURVES = {
    "ends": Array("d", 2),
    "segments": int,
    "coefficients": Array(2, None),
    "penalties": Array(None, None),
}
_CANDIDATE = {
    "n_indices": int,
    "density": str,
    "log_likelihood": float,
    "criterion": float,
    "leftover_pvalue": OrNone(float),
}
LAYOUT: Record = {
    "estimates": {
        "method": str,
        "factors": Array("n", "q"),
        "effects": Array("p", "d"),
        "loadings": Array("p", "q"),
        "directions": Array("q", "d"),
        "directions_cov": Array("dq", "dq"),
        "effects_se": Array("p", "d"),
        "pvalues": Array("p"),
        "df": float,
        "association_pvalue": float,
        "log_likelihood": float,
        "converged": bool,
        "n_iterations": int,
        "feature_names": OrNone(Many(str, "p")),
    },
    "choices": {
        "factor_rule": str,
        "spectrum": Array(None),
        "total_variance": float,
        "factor_criterion": Array(None),
        "candidates": Many(_CANDIDATE),
        "density": str,
        "bandwidths": Many(float),
        "bandwidth_search": OrNone(
            {"best": Many(float), "value": float, "tried": Array(None, None)}
        ),
        "supervision": float,
        "scale": bool,
        "n_covariates": int,
    },
    "training": {
        "indices": Array("d", "n"),
        "signs": Array("d"),
        "centre": float,
        "unit": float,
        "values": Array("n"),
    },
    "projection": {"x": _linear_map("p", "d"), "covariates": OrNone(_linear_map("c", "d+1"))},
    "density": {
        "kind": str,
        "bandwidths": Many(float),
        "slices": int,
        "curves": OrNone(_CURVES),
        "residuals": OrNone(Array(2, "n")),
    },
    "link": {
        "is_discrete": bool,
        "mean_bandwidths": Array("d"),
        "trust": float,
        "correction": float,
        "curves": OrNone(_CURVES),
        "smoothing": Many(float),
        "inflation": float,
    },
}


def check_version(version: int, source: str) -> None:
    if version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is newer than the {VERSION} "
            "that this factorindex reads; upgrade factorindex"
        )


def checked(record: Any) -> Record:
    """Return the record with the exact types of `LAYOUT`, if its parts belong together."""
    out: Record = _checked(record, LAYOUT, {}, "")
    q, d = out["estimates"]["directions"].shape
    if 0 in (out["estimates"]["factors"].size, out["estimates"]["effects"].size):
        raise Damaged("its factors or effects are empty")
    _require(out["estimates"]["directions_cov"].shape, (d * q, d * q), "estimates.directions_cov")
    if covariates := out["projection"]["covariates"]:
        _require(covariates["weights"].shape[1:], (d + 1,), "projection.covariates.weights")
    if smoothing := out["link"]["smoothing"]:
        _require((len(smoothing),), (d + 1,), "link.smoothing")
    for owner in ("link", "density"):
        if curves := out[owner]["curves"]:
            # The products of d modes whose orders add up to less than the number of splines.
            modes = math.comb(max(curves["segments"], 1) + 2 + d, d)
            _require(curves["coefficients"].shape, (2, modes), f"{owner}.curves.coefficients")
    return out


def _checked(value: Any, kind: Any, sizes: dict[str, int], place: str) -> Any:
    if isinstance(kind, OrNone):
        return None if value is None else _checked(value, kind.kind, sizes, place)
    if isinstance(kind, Array):
        if not isinstance(value, np.ndarray) or value.dtype != np.float64:
            raise Damaged(f"{place} is not an array")
        _bind(value.shape, kind.shape, sizes, place)
        return np.asarray(value)
    if isinstance(kind, Many) and isinstance(value, list | tuple):
        _bind((len(value),), (kind.length,), sizes, place)
        if kind.kind is str and set(map(type, value)) == {str}:
            return tuple(value)
        return tuple(_checked(each, kind.kind, sizes, place) for each in value)
    if isinstance(kind, dict) and isinstance(value, dict):
        inside = place and f"{place}."
        if odd := sorted(kind.keys() ^ value.keys()):
            raise Damaged(f"{inside}{odd[0]} is {'missing' if odd[0] in kind else 'unknown'}")
        return {name: _checked(value[name], k, sizes, inside + name) for name, k in kind.items()}
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    raise Damaged(f"{place or 'its record'} has the wrong type")


def _bind(
    shape: tuple[int, ...], wanted: tuple[Size, ...], sizes: dict[str, int], place: str
) -> None:
    if len(shape) != len(wanted):
        raise Damaged(f"{place} has {len(shape)} dimensions, not {len(wanted)}")
    known = (
        sizes.setdefault(size, found) if isinstance(size, str) else size or found
        for found, size in zip(shape, wanted, strict=True)
    )
    _require(shape, tuple(known), place)


def _require(shape: tuple[int, ...], wanted: tuple[int, ...], place: str) -> None:
    if shape != wanted:
        raise Damaged(f"{place} has shape {shape}, not {wanted}")
