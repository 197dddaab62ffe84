"""Ancestry and relatives, from a sample of common variants."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.null.hidden import Places
from factorindex.eqtl._analyses.null.kinship import Kinship, connect, groups_of
from factorindex.eqtl._analyses.null.panel import leading
from factorindex.eqtl._analyses.null.space import Singles

FEWEST_VARIANTS = 200
#: The most samples in one block that is learned, and in one that is given.
MAX_LEARNED_BLOCK, MAX_GIVEN_BLOCK = 3000, 12_000
#: Relationships, on the scale where a sample has 1 with itself.
SAME_DONOR, CLOSE = 0.95, 0.18
_COMPONENTS = 24
# An axis of ancestry has an eigenvalue this many times the last that was found.
_OUTSTANDING = 1.5
# One that rests on fewer samples than this is a family.
_FEWEST_ON_AXIS = 12
_LD_BLOCK = 128
_SLAB_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Pairs:
    first: Integers
    second: Integers
    values: Floats

    @classmethod
    def above(cls, slabs: Iterator[tuple[int, np.ndarray]], least: float) -> Self:
        """Each slab holds some rows of a symmetric matrix, from the diagonal on."""
        parts = []
        for start, slab in slabs:
            rows, columns = np.nonzero(slab > least)
            rows, columns = rows[rows < columns], columns[rows < columns]
            parts.append((start + rows, start + columns, slab[rows, columns]))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def labels(self, n: int, least: float, most_members: int | None = None) -> Integers:
        """Join the pairs above `least`, which is raised as far as no group has too many members."""
        while True:
            labels = connect(n, self.first[self.values > least], self.second[self.values > least])
            if np.bincount(labels).max() <= (most_members or n) or least >= SAME_DONOR:
                return labels
            least = min(1.25 * least, SAME_DONOR)


@dataclass(frozen=True, eq=False)
class Markers:
    """Standardised variants, each weighted down by its LD, so that `rows.T @ rows` is kinship."""

    rows: Singles
    places: Places

    @classmethod
    def of(cls, dosages: Singles, places: Places) -> Self:
        rows = dosages - dosages.mean(axis=1, keepdims=True)
        rows /= np.sqrt(np.maximum(np.einsum("ji,ji->j", rows, rows), 1e-12))[:, None]
        scores, chance = np.empty(len(rows), np.float32), 9 / rows.shape[1]
        for j in range(0, len(rows), _LD_BLOCK):
            around = rows[max(j - _LD_BLOCK // 2, 0) : j + 3 * _LD_BLOCK // 2]
            squares = np.square(rows[j : j + _LD_BLOCK] @ around.T)
            scores[j : j + _LD_BLOCK] = (squares * (squares > max(chance, 0.1))).sum(axis=1)
        weights = 1 / np.maximum(scores, 1)
        rows *= np.sqrt(weights * (rows.shape[1] / weights.sum()))[:, None]
        return cls(rows, places)

    def ancestry(self) -> tuple[Floats, Floats]:
        """The eigenvalues that stand out, and their principal components as orthonormal rows."""
        values, vectors = leading(self.rows, min(_COMPONENTS, self.rows.shape[1] // 4))
        is_wide = np.sum(vectors**4, axis=1) < 1 / _FEWEST_ON_AXIS
        kept = (values > _OUTSTANDING * values[-1]) & is_wide
        return values[kept], vectors[kept]

    def samples(self, ancestry: Floats) -> Singles:
        """One row a sample, at length one and free of ancestry."""
        axes = ancestry.astype(np.float32)
        rows = np.ascontiguousarray(self.rows.T)
        rows -= axes.T @ (axes @ rows)
        rows /= np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-12))[:, None]
        return rows


def close_pairs(samples: Singles) -> tuple[Pairs, float]:
    """The pairs that are more alike than any two strangers would be, and that threshold."""
    n = len(samples)
    some = samples[:: -(-n // 64)] @ samples[:: -(-n // 2000)].T
    middle = float(np.median(some))
    deviation = 1.4826 * float(np.median(np.abs(some - middle)))
    least = min(max(middle + (math.sqrt(2 * math.log(n * n / 2)) + 0.3) * deviation, 0.02), 0.8)
    step = max(min(_SLAB_CELLS // n, n // 8), 64)
    slabs = ((i, samples[i : i + step] @ samples[i:].T) for i in range(0, n, step))
    return Pairs.above(slabs, least), least


def family_kinship(samples: Singles | None, labels: Integers, donors: Integers | None) -> Kinship:
    """The samples' likeness within each group of `labels`, and 1 for those of one donor."""

    def block(members: Integers) -> Floats:
        matrix = np.eye(len(members))
        if samples is not None:
            matrix = (samples[members] @ samples[members].T).astype(np.float64)
        return with_donors(matrix, members, donors)

    families = (members for members in groups_of(labels) if len(members) > 1)
    return Kinship.from_blocks(len(labels), ((each, block(each)) for each in families)).clipped()


def with_donors(matrix: Floats, members: Integers, donors: Integers | None) -> Floats:
    if donors is None:
        return matrix
    same = (donors[members, None] == donors[members]) & ~np.eye(len(members), dtype=bool)
    deviations = np.sqrt(np.abs(matrix.diagonal()))
    return np.where(same, np.outer(deviations, deviations), matrix)


def join(labels: Integers, others: Integers | None) -> Integers:
    """Samples that share either label."""
    if others is None:
        return labels
    n, firsts = len(labels), []
    for each in (labels, others):
        _, first, places = np.unique(each, return_index=True, return_inverse=True)
        firsts.append(first[places])
    return connect(n, np.tile(np.arange(n), 2), np.concatenate(firsts))
