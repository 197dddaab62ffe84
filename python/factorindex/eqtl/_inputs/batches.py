"""Neighbouring genes that are read, tested and saved together."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.genotypes import Block, Genotypes, Region
from factorindex.eqtl._inputs.phenotypes import Phenotypes

_MOST_GENES = 200
# Bases times samples in a batch, beyond the windows at its ends: some 50 MB of common variants.
_AREA = 3e9
_MOST_BASES = 1e7


class Gene(NamedTuple):
    """`start` and `end` are as in the BED, and `chrom` is spelled as there."""

    chrom: str
    start: int
    end: int
    name: str
    expression: Floats

    def window(self, width: int) -> tuple[int, int]:
        return max(self.start + 1 - width, 1), self.end + width


@dataclass(frozen=True)
class Batch:
    name: str
    genes: list[Gene]
    region: Region
    #: Variants before this position belong to the batch before, and are counted there.
    counted_from: int

    @property
    def size(self) -> int:
        return len(self.genes)


def make_batches(
    phenotypes: Phenotypes, columns: Integers, window: int, chunk: tuple[int, int]
) -> list[Batch]:
    """Cut the genes of chunk I of N into batches. No result depends on where the cuts fall."""
    (index, count), total = chunk, len(phenotypes.genes)
    first, last = (index - 1) * total // count, index * total // count
    rows = phenotypes.genes.iloc[first:last].itertuples(index=False, name=None)
    values = phenotypes.expression(columns)[first:last]
    genes = [Gene._make([*row, expression]) for row, expression in zip(rows, values, strict=True)]
    span = min(max(_AREA / len(columns), window), _MOST_BASES)

    batches: list[Batch] = []
    for chrom, own in itertools.groupby(genes, lambda gene: plain_chromosome(gene.chrom)):
        reached = 0
        for group in _neighbours(list(own), span):
            starts, ends = zip(*(gene.window(window) for gene in group), strict=True)
            region = Region(chrom, min(starts), max(ends))
            batches.append(Batch(f"{first}+{len(group)}", group, region, reached + 1))
            first, reached = first + len(group), max(reached, region.end)
    return batches


def _neighbours(genes: list[Gene], span: float) -> Iterator[list[Gene]]:
    first = 0
    for i, gene in enumerate(genes):
        if gene.start - genes[first].start > span or i - first == _MOST_GENES:
            yield genes[first:i]
            first = i
    yield genes[first:]


def read_blocks(
    genotypes: Genotypes, batches: Sequence[Batch], columns: Integers
) -> Iterator[Block]:
    """The variants of each batch. What two neighbours share is read once, if reading is slow."""
    before: tuple[Region, Block] | None = None
    for batch in batches:
        unread, parts = batch.region, []
        if before and before[0].chrom == unread.chrom and before[0].start <= unread.start:
            parts.append(before[1].take(unread.holds(before[1].variants)))
            unread = unread._replace(start=max(unread.start, before[0].end + 1))
        if unread.start <= unread.end:
            parts.append(genotypes.read(unread, columns).tidy())
        block = Block.join(parts, len(columns))
        before = (batch.region, block) if genotypes.is_slow else None
        yield block
