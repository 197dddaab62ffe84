"""Neighbouring genes that are read, tested and saved together."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.genotypes import Block, Genotypes, Region
from factorindex.eqtl._inputs.phenotypes import Phenotypes

_MOST_GENES = 200
# Bases times samples in a batch, beyond the windows at its ends: some 50 MB of common variants.
_AREA = 3e9
_MOST_BASES = 1e7
_WIDEST_GROUP = 20_000_000


class Gene(NamedTuple):
    """`start` and `end` are as in the BED, and `chrom` is spelled as there."""

    chrom: str
    start: int
    end: int
    name: str
    expression: Floats
    group: str | None = None
    #: The same samples on a linear scale, if that is known.
    abundance: Floats | None = None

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


def genes_of(phenotypes: Phenotypes) -> list[Gene]:
    rows = phenotypes.genes.itertuples(index=False, name=None)
    return [
        Gene(chrom, start, end, name, values)
        for (chrom, start, end, name), values in zip(rows, phenotypes.values, strict=True)
    ]


def make_batches(
    phenotypes: Phenotypes,
    window: int,
    chunk: tuple[int, int],
    groups: Mapping[str, str] | None = None,
    abundance: Mapping[str, Floats] | None = None,
) -> list[Batch]:
    """Cut the genes of chunk I of N into batches. No result depends on where the cuts fall.

    No cut parts a group. A phenotype that `groups` lacks is a group of its own.
    """
    genes = [
        gene._replace(
            group=None if groups is None else groups.get(gene.name, gene.name),
            abundance=(abundance or {}).get(gene.name),
        )
        for gene in genes_of(phenotypes)
    ]
    may_cut = _cuts(genes)
    cuts, (index, count) = np.flatnonzero(may_cut), chunk
    first, last = (
        int(cuts[cuts.searchsorted(k * len(genes) // count)]) for k in (index - 1, index)
    )
    span = min(max(_AREA / len(phenotypes.samples), window), _MOST_BASES)

    batches: list[Batch] = []
    for chrom, own in itertools.groupby(genes[first:last], lambda x: plain_chromosome(x.chrom)):
        reached = 0
        for near in _neighbours(list(own), span, may_cut[first:]):
            starts, ends = zip(*(gene.window(window) for gene in near), strict=True)
            region = Region(chrom, min(starts), max(ends))
            batches.append(Batch(f"{first}+{len(near)}", near, region, reached + 1))
            first, reached = first + len(near), max(reached, region.end)
    return batches


def _cuts(genes: list[Gene]) -> Flags:
    """Whether no group spans the place before each gene, and that after the last."""
    may_cut = np.ones(len(genes) + 1, bool)
    firsts: dict[str, int] = {}
    for i, gene in enumerate(genes):
        if gene.group is None:
            continue
        other = genes[first := firsts.setdefault(gene.group, i)]
        is_near = gene.start - other.start <= _WIDEST_GROUP
        if not is_near or plain_chromosome(gene.chrom) != plain_chromosome(other.chrom):
            raise ValueError(
                f"the group {gene.group!r} has {other.name!r} at {other.chrom}:{other.start} and "
                f"{gene.name!r} at {gene.chrom}:{gene.start}; a group must lie on one chromosome, "
                f"within {_WIDEST_GROUP // 10**6} Mb"
            )
        may_cut[first + 1 : i + 1] = False
    return may_cut


def _neighbours(genes: list[Gene], span: float, may_cut: Flags) -> Iterator[list[Gene]]:
    first = 0
    for i, gene in enumerate(genes):
        if may_cut[i] and (gene.start - genes[first].start > span or i - first >= _MOST_GENES):
            yield genes[first:i]
            first = i
    yield genes[first:]


def read_blocks(
    genotypes: Genotypes, batches: Sequence[Batch], columns: Integers
) -> Iterator[Block]:
    """The variants of each batch. If reading is slow, what is mostly shared is read once."""
    kept: Block | None = None
    reached = 0
    for batch, later in itertools.zip_longest(batches, batches[1:]):
        unread, parts = batch.region, []
        if kept is not None:
            parts.append(kept.take(unread.holds(kept.variants)))
            unread = unread._replace(start=max(unread.start, reached + 1))
        if unread.start <= unread.end:
            parts.append(genotypes.read(unread, columns).tidy())
        block, reached = Block.join(parts, len(columns)), batch.region.end
        parts.clear()
        is_shared = later is not None and _is_mostly_within(later.region, batch.region)
        kept = block if genotypes.is_slow and is_shared else None
        yield block


def _is_mostly_within(region: Region, other: Region) -> bool:
    middle = (region.start + region.end) // 2
    return region.chrom == other.chrom and other.start <= region.start and middle <= other.end
