"""The genes from which the null model is learned, and what is left of them under a space."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.null.hidden import Places
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.transform import has_ties, normal_scores

FEWEST_GENES = 20
# More genes would cost much, and teach little more.
_MOST_GENES, _MOST_CELLS, _ENOUGH_GENES = 3000, 3 * 2**20, 300
_MOST_MISSING, _MOST_TIED = 0.3, 0.8
_MOST_FACTORS = 40
# A factor's eigenvalue is this many times the largest that noise would give.
_OUTSTANDING = 1.2


@dataclass(frozen=True, eq=False)
class Panel:
    #: (genes, n) normal scores, with 0 for a missing value.
    scores: Floats
    missing: Flags
    places: Places

    @classmethod
    def choose(cls, expression: Floats, places: Places) -> Self:
        """Informative genes, evenly along the genome."""
        count, n = expression.shape
        wanted = max(min(_MOST_GENES, _MOST_CELLS // n), _ENOUGH_GENES)
        chosen = [g for g in _evenly(count, 2 * wanted) if is_informative(expression[g])]
        chosen = [chosen[k] for k in _evenly(len(chosen), wanted)]
        scores = np.array([normal_scores(expression[g]) for g in chosen]).reshape(-1, n)
        missing = np.isnan(scores)
        scores[missing] = 0
        return cls(scores, missing, Places(places.chrom[chosen], places.pos[chosen]))

    def __len__(self) -> int:
        return len(self.scores)

    def residuals(self, space: Space) -> "Residuals":
        scores = self.scores
        found = Residuals.of(scores, space)
        for _ in range(2 * bool(self.missing.any())):
            scores = scores - self.missing * space.unwhiten(found.noise * found.deviations[:, None])
            found = Residuals.of(scores, space)
        return found


@dataclass(frozen=True, eq=False)
class Residuals:
    """Adjusted genes, each in units of its own noise: whole, and without the plain factors."""

    whole: Floats
    noise: Floats
    deviations: Floats
    #: Those factors, as orthonormal rows.
    factors: Floats
    #: The share of each sample's variance that is left in `noise`.
    shares: Floats
    #: The genes before adjustment, with their missing values filled in.
    scores: Floats

    @classmethod
    def of(cls, scores: Floats, space: Space) -> Self:
        adjusted = space.adjust(scores)
        # The floor is for a gene that the covariates explain.
        floor = 1e-3 * np.sqrt(space.dimension)
        unit = adjusted / np.maximum(np.linalg.norm(adjusted, axis=1, keepdims=True), floor)
        values, vectors = leading(unit, min(_MOST_FACTORS, min(len(unit), space.dimension) // 4))
        taken = np.arange(len(values))
        rest = len(unit) - np.cumsum(values) + values
        edges = rest * ((len(unit) - taken) ** -0.5 + (space.dimension - taken) ** -0.5) ** 2
        vectors = vectors[: int(np.append(values > _OUTSTANDING * edges, False).argmin())]
        noise = adjusted - adjusted @ vectors.T @ vectors
        sizes = np.linalg.norm(noise, axis=1) / np.sqrt(space.dimension - len(vectors))
        # A gene that is a factor by itself must not outweigh the rest.
        sizes = np.maximum(sizes, 0.3 * np.median(sizes) + 1e-3 if len(sizes) else 0)
        shares = 1 - np.square(space.basis).sum(axis=0) - np.square(vectors).sum(axis=0)
        return cls(
            adjusted / sizes[:, None], noise / sizes[:, None], sizes, vectors, shares, scores
        )


def is_informative(expression: Floats) -> bool:
    """Whether a gene is nearly complete, and not nearly constant."""
    is_complete = np.isnan(expression).mean() <= _MOST_MISSING and not np.isinf(expression).any()
    return bool(is_complete) and not has_ties(expression, _MOST_TIED)


def leading(matrix: np.ndarray, count: int) -> tuple[Floats, Floats]:
    """The largest squared singular values, roughly, and their right vectors as rows."""
    width = min(count + 8, *matrix.shape)
    vectors = np.random.default_rng(0).standard_normal((matrix.shape[1], width), matrix.dtype)
    for _ in range(4):
        vectors = np.linalg.qr(matrix.T @ (matrix @ vectors))[0]
    image = (matrix @ vectors).astype(np.float64)
    values, rotation = np.linalg.eigh(image.T @ image)
    return values[::-1][:count], (vectors @ rotation[:, ::-1][:, :count]).T


def _evenly(count: int, most: int) -> list[int]:
    return [k * count // min(count, most) for k in range(min(count, most))]
