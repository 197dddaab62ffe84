"""The coordinates in which a gene's noise is independent, equal, and free of the covariates."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.types import Flags, Floats, Integers
from factorindex._stats.adjustment import adjust, on_rows
from factorindex.eqtl._analyses.null.kinship import Kinship

Singles: TypeAlias = NDArray[np.float32]

# Up to this many absent samples become covariates, which is quicker than a new basis.
_FEW_ABSENT = 64
# A variant with less than this share of its variance left is explained by the covariates.
_EXPLAINED = 1e-8
_SLAB_CELLS = 2**20


def products(
    rows: NDArray[Any], vectors: Floats, threads: int = 1, squared: bool = False
) -> Floats:
    """`vectors @ rows.T`, or with their squares. No entry's bits depend on the other rows."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    found = _core.row_products(np.ascontiguousarray(rows), flat, squared, threads)
    return found.reshape(*vectors.shape[:-1], len(rows))


def column_squares(matrix: Floats) -> Floats:
    """Summed in the same order for any number of columns."""
    total = np.zeros(matrix.shape[1])
    for row in matrix:
        total += row * row
    return total


def reciprocals(lengths: Floats) -> Floats:
    """A length of 0 stays so."""
    return np.asarray(np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0))


def identity_rows(chosen: Flags) -> Floats:
    """Those rows of the identity."""
    places = np.flatnonzero(chosen)
    rows = np.zeros((len(places), len(chosen)))
    rows[np.arange(len(places)), places] = 1
    return rows


class Parts(NamedTuple):
    """Whitened variants: their coordinates in the basis (k, p), and the squares that are left."""

    coordinates: Floats
    left: Floats
    least: Floats

    def window(self, first: int, end: int) -> "Parts":
        return Parts(self.coordinates[:, first:end], self.left[first:end], self.least[first:end])

    def lengths(self) -> Floats:
        return np.sqrt(np.where(self.left > self.least, self.left, 0))


@dataclass(frozen=True, eq=False)
class Space:
    """The noise has the covariance D (h K + (1 - h) I) D, for the diagonal D = 1 / `weights`.

    Rows are (..., n), over the whole cohort, and their values at absent samples are ignored.
    Whitening is by the symmetric root, so coordinate i still belongs to sample i.
    """

    #: (n, c), orthonormal and centred, on the samples' own scale.
    covariates: Floats
    weights: Floats
    kinship: Kinship | None
    heritability: float
    present: Flags
    #: The space whose basis this one extends, by a row for each absent sample.
    parent: "Space | None" = None

    @classmethod
    def plain(cls, covariates: Floats) -> "Space":
        """Least squares, with an intercept and any (n, c) covariates."""
        n = len(covariates)
        return cls(adjust(covariates).basis, np.ones(n), None, 0.0, np.ones(n, bool))

    @functools.cached_property
    def n_samples(self) -> int:
        return int(self.present.sum())

    @functools.cached_property
    def dimension(self) -> int:
        return (self.parent or self).n_samples - len(self.basis)

    @property
    def is_diagonal(self) -> bool:
        return self.kinship is None or self.heritability == 0

    @functools.cached_property
    def basis(self) -> Floats:
        """Orthonormal rows that `adjust` removes, the intercept's first."""
        if self.parent:
            return np.vstack([self.parent.basis, self._absences.rows])
        own = self.covariates
        if not self.present.all():
            kept = on_rows(own, self.present).basis
            own = np.zeros((len(own), kept.shape[1]))
            own[self.present] = kept
        # The rank is settled, so all that is left is to take these rows to the new metric.
        rows = self.whiten(np.vstack([self.present / np.sqrt(self.n_samples), own.T]))
        return np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows)

    def whiten(self, rows: NDArray[Any]) -> Floats:
        if self.n_samples < len(self.present):
            rows = np.where(self.present, rows, 0)
        return self._root(rows, self.weights, -0.5)

    def adjust(self, rows: NDArray[Any]) -> Floats:
        """Whiten, and remove the covariates."""
        return self.project(self.whiten(rows))

    def project(self, whitened: Floats) -> Floats:
        return np.asarray(whitened - whitened @ self.basis.T @ self.basis)

    def pull_back(self, rows: Floats) -> Floats:
        """The transpose of `whiten`: `x @ pull_back(v)` is `adjust(x) @ v` for an adjusted v."""
        return self._root(rows, 1.0, -0.5) * (self.weights * self.present)

    def unwhiten(self, rows: Floats) -> Floats:
        return self._root(rows, 1.0, 0.5) / self.weights

    def without(self, absent: Flags) -> "Space":
        """The same model of fewer samples."""
        if not (absent & self.present).any():
            return self
        whole, present = self.parent or self, self.present & ~absent
        kinship = whole.kinship
        few = max(_FEW_ABSENT, len(whole.basis), kinship.largest if kinship else 0)
        if whole.n_samples - present.sum() <= few:
            return replace(whole, present=present, parent=whole)
        return replace(whole, present=present, kinship=kinship and kinship.among(present))

    def with_covariates(self, columns: Floats) -> "Space":
        """Add (n, k) columns, which must be finite."""
        return self._changed(covariates=adjust(np.column_stack([self.covariates, columns])).basis)

    def rescaled(self, deviations: Floats) -> "Space":
        """With each sample's noise multiplied by its deviation."""
        return self._changed(weights=self.weights / np.where(self.present, deviations, 1))

    def lengths(self, dosages: NDArray[Any], threads: int = 1) -> Floats:
        """The length of each adjusted row, or 0 if nothing is left of it."""
        return self.parts(dosages, threads).lengths()

    def parts(self, dosages: NDArray[Any], threads: int = 1, whole: Floats | None = None) -> Parts:
        """`whole` is the rows' `whitened_squares`, if that is at hand."""
        if self.parent:
            return self.downdate(self.parent.parts(dosages, threads, whole), dosages)
        if whole is None:
            whole = self.whitened_squares(dosages, np.array([self.heritability]), threads)[0]
        coordinates = products(dosages, self._pulled_basis, threads)
        least = _EXPLAINED * (whole - coordinates[0] ** 2) + 1e-13 * whole
        return Parts(coordinates, whole - column_squares(coordinates), least)

    def downdate(self, parts: Parts, dosages: NDArray[Any]) -> Parts:
        """From the parent's parts, at a cost that does not grow with the number of samples."""
        absences = self._absences
        lost = absences.from_dosages @ dosages[:, absences.samples].T.astype(np.float64)
        lost -= absences.from_coordinates @ np.ascontiguousarray(parts.coordinates)
        return parts._replace(left=parts.left - column_squares(lost))

    def whitened_squares(self, rows: NDArray[Any], heritabilities: Floats, threads: int) -> Floats:
        """(levels, p): the squared length of each whitened row, at each heritability."""
        weights, rows = self.weights * self.present, np.ascontiguousarray(rows)
        squares = np.empty((len(heritabilities), len(rows)))
        is_diagonal = heritabilities == 0
        if self.kinship and not is_diagonal.all():
            precisions = 1 / self.kinship.variances(heritabilities)
            step = max(_SLAB_CELLS // len(weights), 256)
            for j in range(0, len(rows), step):
                rotated = self.kinship.rotation.multiply(rows[j : j + step], weights, threads)
                squares[:, j : j + step] = products(rotated, precisions, threads, squared=True)
        if is_diagonal.any():
            squares[is_diagonal] = products(rows, weights[None] ** 2, threads, squared=True)
        return squares

    def inflation(self, vector: Floats) -> float:
        """How much more than usual relatives' genotypes vary along an adjusted unit vector.

        It is 1 where the heritability fits the vector, and is never less.
        """
        if self.kinship is None:
            return 1.0
        return max(float(self._genetic_variances(vector)) / self._usual_genetic_variance, 1.0)

    def _genetic_variances(self, rows: Floats) -> Floats:
        assert self.kinship is not None
        rotated = self.kinship.rotation.multiply(rows, np.ones(len(self.present)))
        return np.asarray(rotated**2 @ (self.kinship.values / self._variances))

    @functools.cached_property
    def _usual_genetic_variance(self) -> float:
        assert self.kinship is not None
        if self.parent:
            total = self.parent._usual_genetic_variance * self.parent.dimension
            return (
                float(total - self._genetic_variances(self._absences.rows).sum()) / self.dimension
            )
        total = float((self.kinship.values / self._variances) @ self.present)
        return float(total - self._genetic_variances(self.basis).sum()) / self.dimension

    @functools.cached_property
    def _variances(self) -> Floats:
        assert self.kinship is not None
        return self.kinship.variances(self.heritability)

    def _changed(self, **changes: Any) -> "Space":
        parent = self.parent and replace(self.parent, **changes)
        return replace(self, parent=parent, **changes)

    def _root(self, rows: NDArray[Any], weights: Floats | float, power: float) -> Floats:
        if self.kinship is None or self.heritability == 0:
            return np.asarray(rows * weights, np.float64)
        if rows.dtype != np.float32:
            rows = rows.astype(np.float64, copy=False)
        rotated = self.kinship.rotation.multiply(rows, weights * np.ones(len(self.present)))
        roots = np.sqrt(self._variances)
        return self.kinship.inverse.multiply(rotated, roots if power > 0 else 1 / roots)

    @functools.cached_property
    def _pulled_basis(self) -> Floats:
        return self.pull_back(self.basis)

    @functools.cached_property
    def _absences(self) -> "_Absences":
        parent = self.parent
        assert parent is not None
        marks = parent.whiten(identity_rows(parent.present & ~self.present) / self.weights)
        coordinates = marks @ parent.basis.T
        left = marks - coordinates @ parent.basis
        # If a covariate's level has no other sample, the basis already holds that mark.
        values, vectors = np.linalg.eigh(left @ left.T)
        mixing = (vectors[:, values > 1e-9] / np.sqrt(values[values > 1e-9])).T
        pulled = parent.pull_back(marks)
        samples = np.flatnonzero(pulled.any(axis=0))
        return _Absences(mixing @ left, samples, mixing @ pulled[:, samples], mixing @ coordinates)


class _Absences(NamedTuple):
    """Orthonormal rows that fit the absent samples, and how to get a variant's part along them."""

    rows: Floats
    #: The absent samples and their relatives.
    samples: Integers
    from_dosages: Floats
    from_coordinates: Floats
