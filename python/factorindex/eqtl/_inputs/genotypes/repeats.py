"""Genotypes that several samples share, as the tissues or cell types of one donor do."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from factorindex._base.types import Integers
from factorindex.eqtl._inputs.genotypes.base import Block, Genotypes, Region
from factorindex.eqtl._inputs.samples import Roster


class Repeats(Genotypes):
    def __init__(self, original: Genotypes, added: Mapping[str, int]) -> None:
        """`added` gives each new sample the place of the one whose genotypes it has."""
        self.source, self.total, self._original = original.source, original.total, original
        self.is_slow, self.is_in_memory = original.is_slow, original.is_in_memory
        self.samples = Roster([*original.samples, *added])
        self._places = np.array([*range(len(original.samples)), *added.values()])

    def identity(self) -> Sequence[Path | bytes]:
        own = [repr(self.samples).encode(), self._places.tobytes()]
        return [*self._original.identity(), *own]

    def is_seekable(self) -> bool:
        return self._original.is_seekable()

    def _spans(self) -> list[Region]:
        return self._original.extents()

    def _stream(self, columns: Integers) -> Iterator[Block]:
        own, copies = np.unique(self._places[columns], return_inverse=True)
        for block in self._original.stream(own):
            yield Block(block.variants, block.dosages.take(copies, axis=1))

    def _read(self, region: Region, columns: Integers) -> Block:
        own, copies = np.unique(self._places[columns], return_inverse=True)
        block = self._original.read(region, own)
        return Block(block.variants, block.dosages.take(copies, axis=1))
