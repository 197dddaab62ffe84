"""A kinship matrix, held as the eigenvectors of each family's block."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.types import Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Blocks:
    """A block-diagonal matrix: each block's samples, and its entries row by row, in turn."""

    members: NDArray[np.uintp]
    sizes: NDArray[np.uintp]
    matrices: Floats

    @classmethod
    def join(cls, members: list[Integers], matrices: list[Floats]) -> Self:
        return cls(
            np.concatenate([[], *members]).astype(np.uintp),
            np.array([len(each) for each in members], np.uintp),
            np.concatenate([[], *(matrix.ravel() for matrix in matrices)]),
        )

    def __iter__(self) -> Iterator[tuple[Integers, Floats]]:
        first = start = 0
        for size in self.sizes.tolist():
            matrix = self.matrices[start : start + size**2].reshape(size, size)
            yield self.members[first : first + size].astype(np.int64), matrix
            first, start = first + size, start + size**2

    def multiply(self, rows: NDArray[Any], scales: Floats, threads: int = 1) -> Floats:
        """Scale (..., n) rows sample by sample, and then apply the matrix."""
        flat = np.ascontiguousarray(rows).reshape(-1, len(scales))
        return _core.multiply_blocks(flat, scales, self, threads).reshape(rows.shape)


@dataclass(frozen=True, eq=False)
class Kinship:
    """A family's eigenvalues and rotated coordinates take its members' places."""

    values: Floats
    rotation: Blocks
    inverse: Blocks

    @classmethod
    def from_blocks(cls, n: int, blocks: Iterable[tuple[Integers, Floats]]) -> Self:
        """A sample in no block is unrelated. Eigenvalues may be negative, for `clipped` to mend."""
        values, families, vectors = np.ones(n), [], []
        for members, matrix in blocks:
            values[members], own = np.linalg.eigh(matrix)
            if len(members) > 1:
                families.append(members)
                vectors.append(own)
        rotation = Blocks.join(families, [each.T for each in vectors])
        return cls(values, rotation, Blocks.join(families, vectors))

    def clipped(self) -> Self:
        return type(self)(np.maximum(self.values, 0), self.rotation, self.inverse)

    @property
    def largest(self) -> int:
        return int(self.rotation.sizes.max(initial=1))

    def variances(self, heritability: float | Floats) -> Floats:
        """Those of the rotated coordinates."""
        return np.asarray(1 + np.multiply.outer(heritability, self.values - 1))

    def blocks(self) -> Iterator[tuple[Integers, Floats]]:
        """The matrix, block by block."""
        for members, vectors in self.inverse:
            yield members, (vectors * self.values[members]) @ vectors.T
        alone = np.setdiff1d(np.flatnonzero(self.values != 1), self.inverse.members.astype(int))
        for i in alone:
            yield np.array([i]), self.values[[i], None]

    def among(self, present: Flags) -> Self:
        """The other samples become unrelated."""
        kept = (
            (members[own], matrix[own][:, own])
            for members, matrix in self.blocks()
            if (own := present[members]).any()
        )
        return self.from_blocks(len(present), kept).clipped()


def connect(n: int, first: Integers, second: Integers) -> Integers:
    """Label each sample by the least sample that the pairs join it to."""
    labels = np.arange(n)
    while (apart := labels[first] != labels[second]).any():
        first, second = first[apart], second[apart]
        ends = np.sort([labels[first], labels[second]], axis=0)
        np.minimum.at(labels, ends[1], ends[0])
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return labels


def groups_of(labels: Integers) -> list[Integers]:
    """The samples that share each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
