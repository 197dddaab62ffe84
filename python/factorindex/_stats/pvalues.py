"""Levels of significance, and selection among many p-values."""

import numbers

import numpy as np

from factorindex._base.checks import check_choice
from factorindex._base.types import Floats, Integers


def check_level(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number between 0 and 1, not {value!r}")
    if not 0 < float(value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, such as 0.05 or 0.95, not {value!r}")
    return float(value)


def bh_adjusted(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's q-values. A NaN stays one, and does not count as a test."""
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    bounds = pvalues[order] * (len(order) / np.arange(1, len(order) + 1))
    qvalues = np.full(len(pvalues), np.nan)
    qvalues[order] = np.minimum.accumulate(bounds[::-1])[::-1]
    return qvalues


def significant(pvalues: Floats, alpha: object, correction: object) -> Integers:
    """The places of the p-values that pass "bonferroni" or "bh"."""
    level = check_level(alpha, "alpha")
    by_rate = check_choice(correction, "correction", ("bonferroni", "bh")) == "bh"
    return np.flatnonzero((bh_adjusted(pvalues) if by_rate else pvalues * len(pvalues)) <= level)


def sidak(pvalues: Floats | float, count: float) -> Floats:
    """The chance that the smallest of `count` independent p-values is as small."""
    with np.errstate(divide="ignore"):
        return np.asarray(-np.expm1(count * np.log1p(-np.asarray(pvalues))))
