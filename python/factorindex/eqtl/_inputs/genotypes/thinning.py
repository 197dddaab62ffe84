"""Common variants spread evenly over the genome, for kinship and ancestry."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from factorindex import _core
from factorindex._base.types import Flags, Integers
from factorindex.eqtl._inputs.chromosomes import is_autosome
from factorindex.eqtl._inputs.genotypes.base import COMMON, Block, Dosages, Genotypes, Spacing

_ORDER = ["chrom", "pos", "ref", "alt", "variant_id"]
# Some intervals have no common variant, so a first try takes more than are needed.
_SPARE = 1.3


def thin_variants(genotypes: Genotypes, columns: Integers, count: int) -> Block:
    """At most `count` common autosomal variants, with the mean for a missing call.

    They are the first in each interval of the widest power of two that gives enough. So they
    depend on neither the format nor the order of the file, and most of it need not be read.
    """
    is_small = genotypes.total is not None and genotypes.total < 4 * count
    extents = genotypes.extents() if genotypes.is_seekable() and not is_small else []
    bases = sum(end - start for chrom, start, end in extents if is_autosome(chrom))
    width = 2 ** int(np.log2(max(bases / (_SPARE * count), 1)))
    for first_width in dict.fromkeys([width, max(width // 4, 1), 1]):
        spacing = Spacing(first_width)
        blocks = genotypes.spaced(columns, spacing)
        block = first_common(map(_autosomal, blocks), spacing, count, len(columns))
        if len(block) == count:
            break
    for row in block.dosages:
        if (gaps := np.isnan(row)).any():
            row[gaps] = row[~gaps].mean(dtype=np.float64)
    return block


def first_common(blocks: Iterable[Block], spacing: Spacing, count: int, n_samples: int) -> Block:
    """Widens `spacing` as far as leaves `count` intervals, and takes that many of them evenly."""
    tables = [Block.join([], n_samples).variants]
    rows: list[Dosages] = []

    def narrow_down() -> None:
        table = pd.concat(tables, ignore_index=True).sort_values(_ORDER)
        while _firsts(table, 2 * spacing.width).sum() >= count and spacing.width < 2**52:
            spacing.width *= 2
        table = table[_firsts(table, spacing.width)]
        tables[:], rows[:] = [table], [rows[i] for i in table.index]

    for block in blocks:
        table = block.variants[_core.are_common(block.dosages, COMMON)].sort_values(_ORDER)
        tables.append(table[_firsts(table, spacing.width)])
        rows.extend(block.dosages[i].copy() for i in tables[-1].index)
        if len(rows) > 2.25 * count:
            narrow_down()
    narrow_down()
    chosen = np.arange(min(count, len(rows))) * len(rows) // max(min(count, len(rows)), 1)
    dosages = np.array([rows[i] for i in chosen], np.float32).reshape(len(chosen), n_samples)
    return Block(tables[0].iloc[chosen].reset_index(drop=True), dosages)


def _autosomal(block: Block) -> Block:
    names = block.variants["chrom"]
    return block.take(names.isin([x for x in names.unique() if is_autosome(x)]).to_numpy())


def _firsts(ordered: pd.DataFrame, width: int) -> Flags:
    chrom, interval = pd.factorize(ordered["chrom"])[0], ordered["pos"].to_numpy() // width
    return np.asarray((np.diff(chrom, prepend=-1) != 0) | (np.diff(interval, prepend=0) != 0))
