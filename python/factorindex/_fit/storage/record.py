"""Check that a record has the layout, and that its parts belong together."""

import math
from typing import Any

import numpy as np

from factorindex._fit.storage.layout import LAYOUT, VERSION, Array, Many, OrNone, Record, Size


class Damaged(ValueError):
    """The contents are not those of a record."""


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
    _check_curves(out["density"]["curves"], "density")
    predictor, link = out["predictor"], out["version_1"]
    if predictor and out["projection"]["factors"] and not link:
        _check_predictor(predictor)
    elif link and not predictor:
        _check_curves(link["curves"], "version_1")
        if link["smoothing"]:
            _require((len(link["smoothing"]),), (d + 1,), "version_1.smoothing")
    else:
        raise Damaged("it does not have one way to predict")
    return out


def _check_curves(curves: Record | None, owner: str) -> None:
    if curves:
        # The products of d modes whose orders add up to less than the number of splines.
        d = len(curves["ends"])
        modes = math.comb(max(curves["segments"], 1) + 2 + d, d)
        _require(curves["coefficients"].shape, (2, modes), f"{owner}.curves.coefficients")


def _check_predictor(predictor: Record) -> None:
    mean, continuous = predictor["mean"], predictor["continuous"]
    c, d = mean["restored"].shape
    # X gives the indices, the best line and perhaps the direct effects, which are one more term.
    terms = c + (predictor["weights"].shape[1] > d + 1)
    _require(predictor["weights"].shape[1:], (d + 1 + terms - c,), "predictor.weights")
    _require(predictor["line"].shape, (1 + c,), "predictor.line")
    if curve := mean["curve"]:
        _check_curves(curve["curves"], "predictor.mean.curve")
        _require(curve["line"].shape, (2 + terms,), "predictor.mean.curve.line")
    surfaces = mean | {"spread": continuous and continuous["spread"]}
    for name, count in {
        "index": terms,
        "kernel": terms,
        "outer": 0,
        "link": 0,
        "spread": c + bool(curve),
    }.items():
        if surface := surfaces[name]:
            size = 1 + count + sum(surface["knots"].shape)
            _require(surface["coefficients"].shape, (size,), f"the {name}'s coefficients")
    parts = {name for name in ("curve", "index", "outer", "link", "kernel") if mean[name]}
    if set(mean["names"]) - {"constant", "linear"} != parts or (not continuous) == (
        not predictor["discrete"]
    ):
        raise Damaged("its predictor lacks a part")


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
        value = {name: None for name, k in kind.items() if _may_be_absent(k)} | value
        if odd := sorted(kind.keys() ^ value.keys()):
            raise Damaged(f"{inside}{odd[0]} is {'missing' if odd[0] in kind else 'unknown'}")
        return {name: _checked(value[name], k, sizes, inside + name) for name, k in kind.items()}
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    raise Damaged(f"{place or 'its record'} has the wrong type")


def _may_be_absent(kind: Any) -> bool:
    return isinstance(kind, OrNone) and kind.may_be_absent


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
