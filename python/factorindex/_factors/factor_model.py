"""X as factors plus noise, which scores any row, fills what it lacks, and says how well it fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.records import DesignFields
from factorindex._base.types import Flags, Floats

# Of a column's variance. It lets the factors hold all of X, and is above the rounding error.
_LEAST_NOISE = 1e-10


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
        return np.asarray(np.sqrt(np.square(self.loadings / self.unit).sum(axis=0)))

    @cached_property
    def weights(self) -> Floats:
        """(p, q), which take a row to its factors."""
        return self.loadings / self.unit / (self.sizes**2 * self.unit) / self.scale[:, None]

    @cached_property
    def raw_loadings(self) -> Floats:
        return self.loadings * self.scale[:, None]

    @cached_property
    def noise(self) -> Floats:
        """Each column's standard deviation about the factors, in X's own units."""
        deviation = np.where(self.deviation > 0, self.deviation, np.inf)
        shared = np.square(self.raw_loadings / deviation[:, None]).sum(axis=1)
        return np.asarray(self.deviation * np.sqrt(np.maximum(1 - shared, _LEAST_NOISE)))

    @cached_property
    def inverse_noise(self) -> Floats:
        return 1 / np.where(self.deviation > 0, self.noise, np.inf)

    @property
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

    def fill(self, x: Floats, missing: Flags, z: Floats, threads: int) -> None:
        """Put the mean of each missing value, given the rest of its row, into `x`."""
        _core.fill_missing(self, x, missing, z, threads)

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
