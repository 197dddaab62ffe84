"""Covariates that are factors of expression, such as its principal components or PEER factors.

Removing a covariate also removes a variant's chance likeness to it. Along a weak factor expression
is only a little noisier than elsewhere, so the gene test keeps that part, weighted by its
precision. This is the recovery of inter-block information, and it is sound for a covariate that
has nothing to do with the genotypes. Any other covariate is removed outright.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from factorindex._base.types import Floats
from factorindex._stats.adjustment import adjust
from factorindex.eqtl._analyses.null.space import Space

_MEDIAN_CHI_SQUARE = 0.455
# A factor raises most genes' variance at least this much, and has more values than a label has.
_LEAST_VARIANCE, _MOST_LABELS = 1.3, 12
# The mean and the largest χ² with the sampled variants that chance may give.
_CHANCE_MEAN, _CHANCE_LARGEST = 1.25, 28.0
_GENES_FOR_EACH = 5
# Under this share of the information, it is not worth a second pass over the variants.
_LEAST_GAIN = 0.005


@dataclass(frozen=True, eq=False)
class CovariateFactors:
    #: (n, c): a basis of the covariates that are removed outright.
    others: Floats
    #: Orthonormal whitened rows, and a typical gene's variance along each over that of its noise.
    vectors: Floats
    variances: Floats

    def __len__(self) -> int:
        return len(self.variances)

    @classmethod
    def learn(
        cls, space: Space, columns: Floats, genes: Floats, noise: Floats, variants: np.ndarray
    ) -> Self | None:
        """`columns` (n, c) are the covariates of `space`; `noise` is each gene's deviation."""
        spare = adjust(columns).spare
        free = np.setdiff1d(np.arange(columns.shape[1]), spare)
        if not 0 < len(free) <= len(genes) / _GENES_FOR_EACH:
            return None
        # What is each column's alone, so that their order does not matter.
        centred = columns[:, free] - columns[:, free].mean(axis=0)
        whitened = space.whiten((centred / np.abs(centred).max(axis=0)).T)
        own = np.linalg.pinv(np.vstack([space.basis[0], whitened])).T[1:]
        own = space.pull_back(own / np.linalg.norm(own, axis=1, keepdims=True))

        spread = np.median((genes @ own.T / noise[:, None]) ** 2, axis=0) / _MEDIAN_CHI_SQUARE
        lengths = space.lengths(variants)
        chi_squares = (variants[lengths > 0] @ own.T / lengths[lengths > 0, None]) ** 2
        # As a share of the variant with the column left in, which has no long tail.
        chi_squares = (space.dimension + 1) * chi_squares / (1 + chi_squares)
        is_factor = (spread > _LEAST_VARIANCE) & lengths.all()
        is_factor &= chi_squares.sum(axis=0) < _CHANCE_MEAN * len(chi_squares)
        is_factor &= chi_squares.max(axis=0, initial=0) < _CHANCE_LARGEST
        is_factor &= [len(np.unique(column)) > _MOST_LABELS for column in centred.T]

        others = adjust(np.delete(columns, free[is_factor], axis=1)).basis
        wider = Space(others, space.weights, space.kinship, space.heritability, space.present)
        _, sizes, vectors = np.linalg.svd(wider.project(space.basis), full_matrices=False)
        vectors = vectors[sizes > 0.5]
        loadings = genes @ space.pull_back(vectors).T / noise[:, None]
        variances, rotation = np.linalg.eigh(loadings.T @ loadings / len(genes))
        variances = np.maximum(variances, _LEAST_VARIANCE)
        if np.sum(1 / variances) < _LEAST_GAIN * space.dimension:
            return None
        return cls(others, rotation.T @ vectors, variances)

    def shrink(self, whitened: Floats, noise: float) -> Floats:
        """The part along the factors, over its variance. A gene that loads heavily keeps less."""
        loadings = self.vectors @ whitened
        shares = noise**2 / np.maximum(self.variances * noise**2, loadings**2 / 4)
        return np.asarray((loadings * shares) @ self.vectors)
