"""X as factors plus noise, which scores any row, fills what it lacks, and says how well it fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.records import DesignFields
from factorindex._base.types import Flags, Floats

# Of a column's variance. It lets the factors hold all of X, and is above the rounding error.
_LEAST_NOISE = 1e-10
# The share of a column's noise that is taken from the mean of all of them.
_POOLED = 0.2


class _Filler(NamedTuple):
    mean: Floats
    explained: Floats
    raw_loadings: Floats
    inverse_noise: Floats


@dataclass(frozen=True, eq=False)
class FactorModel:
    """``x = mean + remainder + explained @ z + scale * (loadings @ h) + noise``.

    z is a row of the covariates' basis. The fields are those of the design and its analysis.
    """

    mean: Floats
    remainder: Floats
    deviation: Floats
    scaled: bool
    explained: Floats
    loadings: Floats

    @cached_property
    def scale(self) -> Floats:
        return np.where(self.scaled & (self.deviation > 0), self.deviation, 1.0)

    @cached_property
    def unit(self) -> float:
        """The size of the design's largest column, which keeps its squares in range."""
        return float((self.deviation / self.scale).max())

    @cached_property
    def sizes(self) -> Floats:
        """The length of each factor's loadings, in that unit."""
        return np.asarray(np.sqrt(np.einsum("pq,pq->q", self._reduced, self._reduced)))

    @cached_property
    def _reduced(self) -> Floats:
        return self.loadings * (1 / self.unit)

    @cached_property
    def weights(self) -> Floats:
        """(p, q), which take a row to its factors."""
        return self._reduced / (self.sizes**2 * self.unit) / self.scale[:, None]

    @cached_property
    def raw_loadings(self) -> Floats:
        return self.loadings * self.scale[:, None]

    @cached_property
    def correlations(self) -> Floats:
        """(p, q), of each column with each factor."""
        per_size = self.scale / np.where(self.deviation > 0, self.deviation, np.inf)
        return np.asarray(self.loadings * per_size[:, None])

    @cached_property
    def noise(self) -> Floats:
        """Each column's standard deviation about the factors, in X's own units."""
        shared = np.einsum("pq,pq->p", self.correlations, self.correlations)
        return np.asarray(self.deviation * np.sqrt(np.maximum(1 - shared, _LEAST_NOISE)))

    @cached_property
    def new_noise(self) -> Floats:
        """The same for a value that had no part in its row's factors."""
        if not self.has_noise:
            return self.noise
        # A column can be a factor by itself, and then seems to have no noise.
        leverage = np.einsum("pq,q->p", np.square(self._reduced), self.sizes**-2)
        return np.asarray(np.minimum(self.noise / np.maximum(1 - leverage, 1e-9), self.deviation))

    @cached_property
    def inverse_noise(self) -> Floats:
        """Each column's weight in a row's factors. No few columns may take it all."""
        varying, squares = self.deviation > 0, np.square(self.new_noise / self.scale / self.unit)
        squares += _POOLED * (squares[varying].mean() - squares) * self.has_noise
        return np.asarray(1 / np.where(varying, np.sqrt(squares) * self.scale * self.unit, np.inf))

    @cached_property
    def has_noise(self) -> bool:
        """False where the factors hold all of X."""
        total = np.square(self.deviation / self.scale / self.unit).sum()
        return bool(total - np.square(self.sizes).sum() > 1e-12 * total)

    def project(
        self, x: NDArray[Any], z: Floats, weights: Floats, limits: Floats | None, threads: int
    ) -> Floats:
        """Apply (p, k) weights to rows, less their mean and the covariates' part.

        With `limits`, no value counts as further than that from its column's mean.
        """
        if limits is None:
            out = _core.centred_product(x, self.mean, self.remainder, weights, threads)
        else:
            out = _core.bounded_product(x, self.mean, self.remainder, limits, weights, threads)
        if z.size:
            out -= np.einsum("ic,ck->ik", z, np.einsum("jc,jk->ck", self.explained, weights))
        return out

    def fill(self, x: Floats, missing: Flags, z: Floats, threads: int, doubt: float = 1.0) -> None:
        """Put the mean of each missing value, given the rest of its row, into `x`.

        The variance of the noise is taken to be `doubt` times as large.
        """
        filler = _Filler(
            self.mean, self.explained, self.raw_loadings, self.inverse_noise / doubt**0.5
        )
        _core.fill_missing(filler, x, missing, z, threads)

    def residual_squares(
        self, x: NDArray[Any], z: Floats, factors: Floats, missing: Flags | None, threads: int
    ) -> Floats:
        """The squared distance of each row from the factors' plane, in `unit`."""
        columns = self.mean, self.remainder, self.deviation, self.deviation, self.scale
        rows = DesignFields(x, *columns, self.scaled, z, self.explained)
        squares = _core.residual_squares(rows, factors, self.loadings, self.unit, threads)
        if missing is None:
            return squares
        # A filled value has no noise, so the others stand in for it.
        variances = np.square(self.noise / self.scale / self.unit)
        seen = 1 - np.einsum("ij,j->i", missing, variances / variances.sum())
        return np.asarray(squares / np.maximum(seen, 1e-6))


def factor_model(design: DesignFields, loadings: Floats) -> FactorModel:
    columns = design.mean, design.remainder, design.deviation
    return FactorModel(*columns, design.scaled, design.explained, loadings)
