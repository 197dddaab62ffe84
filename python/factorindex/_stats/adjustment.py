"""The only place that removes covariates. An intercept is always among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.types import Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What some covariates span, from a pivoted QR."""

    # (n, rank), orthonormal and centred: ``(z - mean - remainder) @ weights``.
    basis: Floats
    mean: Floats
    # What rounding took from the mean, which matters under a large offset.
    remainder: Floats
    weights: Floats
    # The columns that add nothing to the intercept and those before them.
    spare: list[int]

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @property
    def rows(self) -> Floats:
        """(1 + rank, n) orthonormal rows: the intercept, and then the basis."""
        n = len(self.basis)
        return np.ascontiguousarray(np.vstack([np.full(n, n**-0.5), self.basis.T]))

    @property
    def leverage(self) -> Floats:
        return leverage(self.basis)

    def residuals(self, values: Floats) -> Floats:
        return residuals(self.basis, values)

    def extend(self, covariates: Floats) -> Floats:
        """The rows of the basis that new samples with these covariates would have."""
        centred = covariates - self.mean - self.remainder
        return np.asarray(np.einsum("ic,ck->ik", centred, self.weights))


def adjust(covariates: NDArray[Any]) -> Adjustment:
    """For finite (n, c) covariates in any units. What differs only by rounding counts as equal."""
    return Adjustment(**_core.adjust(np.require(covariates, np.float64, "A"), None))


def on_rows(basis: Floats, rows: Flags | Integers) -> Adjustment:
    """The adjustment of some samples alone, with the columns of `basis` as their covariates."""
    return Adjustment(**_core.adjust(basis, np.arange(len(basis))[rows].tolist()))


def coordinates(basis: Floats, values: Floats) -> Floats:
    """The covariates' part of (n,) or (k, n) values, in the basis."""
    return np.asarray(np.einsum("ic,...i->...c", basis, _centred(values)))


def residuals(basis: Floats, values: Floats) -> Floats:
    """(n,) or (k, n) values, less their mean and the covariates' part."""
    if not basis.size:
        return _centred(values)
    explained: Floats = np.einsum("ic,...c->...i", basis, coordinates(basis, values))
    return _centred(values) - explained


def leverage(basis: Floats) -> Floats:
    """Each sample's, beyond the 1/n that the intercept gives."""
    return np.asarray(np.square(basis).sum(axis=1))


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))
