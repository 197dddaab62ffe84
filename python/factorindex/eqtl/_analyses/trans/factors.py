"""The factor model of expression, and each variant's test against it.

The test has three parts: each factor alone, the factors together, and the sum of squares over all
that they leave. The last finds a variant that moves many genes too little to make a factor.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.noise import normal_noise, normalized
from factorindex.eqtl._analyses.null.space import Singles, Space
from factorindex.eqtl._analyses.trans.quadratic import QuadraticTail

#: The remainder is tested only with this many genes.
LEAST_GENES = 20
_LEAST_MARKERS = 300
# Markers beyond this are taken to have a real effect.
_OUTLYING = 1e-5
# No gene adds more than this squared z to the remainder, which is for effects on many genes.
_MOST_FROM_ONE_GENE = 16.0
# Under this p-value a variant has a broad effect, and its pairs are tested in another way.
_BROAD = 1e-6
_SMALLEST_PVALUE = 1e-300


def principal_axes(rows: Singles) -> tuple[Floats, Floats]:
    """The eigenvalues of `rows.T @ rows` above rounding, largest first, and their vectors."""
    is_wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(
        (rows @ rows.T if is_wide else rows.T @ rows).astype(np.float64)
    )
    kept = np.flatnonzero(values > 1e-5 * values[-1])[::-1]
    axes = vectors[:, kept].T
    return values[kept], normalized(axes @ rows) if is_wide else axes


def orthonormalizer(rows: Floats) -> Floats:
    """The symmetric matrix that makes `rows` orthonormal and moves them least."""
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-10 * values.max(initial=0)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T)


@dataclass(frozen=True)
class FactorTests:
    """Of some variants. A part that was not tested is NaN."""

    #: (variants, q) correlations with the factors.
    correlations: Floats
    strongest: NDArray[np.intp]
    single: Floats
    joint: Floats
    remainder: Floats
    #: The harmonic mean of the parts.
    pvalues: Floats
    #: Whether a variant surely moves the factors; and whether it moves them or many genes.
    moves_factors: Flags
    is_broad: Flags


@dataclass(frozen=True)
class FactorModel:
    """Fitted to some of the genes. Rows are in the whitened coordinates of `space`."""

    space: Space
    genes: Singles
    #: (q, n) orthonormal.
    axes: Floats
    #: (q, genes): the weights that make the factors.
    weights: Floats
    #: The root of what the factors leave.
    root: Singles
    #: The factors' normal scores and then the root, as they multiply dosages.
    pulled: Singles
    tail: QuadraticTail | None
    #: How much wider than chance's are the markers' statistics.
    shrink: Floats
    shift: float
    widening: float

    @classmethod
    def fit(cls, genes: Singles, count: int, space: Space, markers: Singles) -> Self:
        """`genes` are adjusted rows of length 1, and `markers` dosages that `standardize` made."""
        values, axes = principal_axes(genes)
        count = min(count, len(values))
        scores = space.project(normal_noise(axes[:count]))
        scores = orthonormalizer(scores) @ scores
        root = axes[count:] * np.sqrt(values[count:, None])
        tail = None
        if len(genes) >= LEAST_GENES and len(root) > 1:
            tail = QuadraticTail.of(values[count:], space.dimension)
        pulled = space.pull_back(np.vstack([scores, root])).astype(np.float32)
        excess = _excess(markers @ pulled.T, count, space.dimension, tail)
        weights = axes[:count] @ genes.T / values[:count, None]
        root32 = root.astype(np.float32)
        return cls(space, genes, axes[:count], weights, root32, pulled, tail, *excess)

    def test(self, dosages: Singles, is_common: Flags) -> FactorTests:
        """`dosages` are standardised. A rare allele's sum of squares has no tail to rely on."""
        count, dimension = len(self.axes), self.space.dimension
        products = dosages @ self.pulled.T
        correlations = products[:, :count] @ self.shrink
        shares = np.minimum(correlations**2, 1)
        single = special.betaincc(0.5, (dimension - 1) / 2, shares.max(axis=1))
        single = np.minimum(count * single, 1)
        joint = special.betaincc(count / 2, (dimension - count) / 2, shares.sum(axis=1).clip(0, 1))
        remainder = np.full(len(dosages), np.nan)
        if self.tail:
            rest = products[:, count:]
            sums = np.einsum("vk,vk->v", rest, rest).astype(np.float64)
            if len(rows := np.flatnonzero(self._remainder(self.tail, sums) < 0.01)):
                sums[rows] -= self._peaks(dosages[rows])
            remainder = self._remainder(self.tail, sums)
        parts = np.maximum(
            [single, joint, np.where(is_common, remainder, np.nan)], _SMALLEST_PVALUE
        )
        pvalues = np.maximum(1 / np.nanmean(1 / parts, axis=0), _SMALLEST_PVALUE)
        moves = 1 / np.mean(1 / parts[:2], axis=0) < _BROAD
        is_broad = moves | (remainder < _BROAD)
        single, joint, remainder = parts
        strongest = shares.argmax(axis=1)
        return FactorTests(
            correlations, strongest, single, joint, remainder, pvalues, moves, is_broad
        )

    def direction(self, dosage: Singles, tests: FactorTests, row: int) -> Floats:
        """The factor, or the combination of factors or of genes, that a variant raises."""
        single, joint, remainder = tests.single[row], tests.joint[row], tests.remainder[row]
        if remainder < min(single, joint):
            return normalized((self.pulled[len(self.axes) :] @ dosage) @ self.root)
        weights = tests.correlations[row]
        if single <= joint:
            weights = weights * (np.arange(len(weights)) == tests.strongest[row])
        return normalized(weights @ self.axes)

    def _remainder(self, tail: QuadraticTail, sums: Floats) -> Floats:
        return tail.pvalues(tail.mean + (sums - tail.mean - self.shift) / self.widening)

    def _peaks(self, dosages: Singles) -> Floats:
        """What single genes add to the remainder beyond their limit."""
        rest = self.space.adjust(dosages)
        rest -= rest @ self.axes.T @ self.axes
        squares = np.square(rest.astype(np.float32) @ self.genes.T)
        limit = _MOST_FROM_ONE_GENE * np.square(self.root).sum() / len(self.genes)
        excess = np.maximum(squares - limit / self.space.dimension, 0)
        return np.asarray(excess.sum(axis=1, dtype=np.float64))


def standardize(dosages: Singles, scales: Floats) -> Singles:
    """Centred, so that single precision is enough, and of length 1 once adjusted."""
    centred = dosages - dosages.mean(axis=1, keepdims=True)
    centred *= scales[:, None].astype(np.float32)
    return np.asarray(centred)


def _excess(
    products: Singles, count: int, dimension: int, tail: QuadraticTail | None
) -> tuple[Floats, float, float]:
    """Genomic control. Kinship or ancestry too slight for one gene adds up over thousands."""
    if len(products) < _LEAST_MARKERS:
        return np.eye(count), 0.0, 1.0
    z = products[:, :count].astype(np.float64) * np.sqrt(dimension)
    typical = np.maximum(np.median(z**2, axis=0) / special.chdtri(1, 0.5), 1)
    z = z[(z**2 / typical).sum(axis=1) < special.chdtri(count, _OUTLYING)]
    values, vectors = np.linalg.eigh(z.T @ z / len(z))
    shrink = vectors / np.sqrt(np.maximum(values, 1)) @ vectors.T
    if tail is None:
        return shrink, 0.0, 1.0
    sums = np.square(products[:, count:]).sum(axis=1, dtype=np.float64)
    low, middle, high = np.quantile(sums, [0.25, 0.5, 0.75])
    sums = sums[sums < middle + 5 * (high - low)]
    return shrink, max(sums.mean() - tail.mean, 0), max(sums.std() / tail.deviation, 1)
