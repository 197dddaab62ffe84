"""The job of a trans scan: it streams a task's variants in tiles, and gathers what they find."""

import collections
import contextlib
import itertools
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorindex._base.types import Integers
from factorindex.eqtl._analyses.null.space import Singles
from factorindex.eqtl._analyses.trans.expression import Expression
from factorindex.eqtl._analyses.trans.genome import CisRegions, Task
from factorindex.eqtl._analyses.trans.stretch import Stretch
from factorindex.eqtl._analyses.trans.tiles import Tile, TileResult
from factorindex.eqtl._analyses.variants import Variants, count_filtered, filter_variants
from factorindex.eqtl._commands.trans_part import Labels, PartMaker
from factorindex.eqtl._inputs.genotypes import Block, Genotypes, Region
from factorindex.eqtl._options import Options
from factorindex.eqtl._run.tasks import Part

_TILE_VARIANTS, _TILE_CELLS = 2048, 2**23
_READ_CELLS = 2**21
# Draws for the effective number of tests: the fewest in a tile, and about the fewest in a scan.
_TILE_DRAWS, _SCAN_DRAWS = 24, 512


@dataclass(frozen=True)
class TransJob:
    genotypes: Genotypes
    columns: Integers
    extents: list[Region]
    expression: Expression
    cis: CisRegions
    #: Standardised variants from all over the genome.
    markers: Singles
    labels: Labels
    options: Options
    threshold: float
    threads: int

    def run(self, tasks: Sequence[Task]) -> Generator[Part, None, None]:
        with contextlib.closing(_scanned(self._tiles(tasks), self.threads)) as results:
            for _ in tasks:
                yield PartMaker(self.labels).part(results)

    def _tiles(self, tasks: Sequence[Task]) -> Iterator[Tile | Counter[str]]:
        """Each task's tiles, and then its counts."""
        reader = _Reader(self.genotypes, self.columns, self.extents)
        stretch: Stretch | None = None
        size = min(_TILE_VARIANTS, max(_TILE_CELLS // len(self.columns), 256))
        for task in tasks:
            counts: Counter[str] = Counter()
            for region, whole in task.regions:
                kept = (self._filter(block, counts) for block in reader.blocks(region))
                for index, variants in enumerate(_recut(kept, size)):
                    is_far = np.ones(len(self.cis.starts), bool)
                    for part in whole:
                        is_far &= ~self.cis.touching(part)
                    if stretch is None or not np.array_equal(stretch.is_far, is_far):
                        stretch = Stretch.of(self.expression, is_far, self.markers)
                    draws = max(_TILE_DRAWS, _SCAN_DRAWS // len(self.extents) // (index + 1) ** 2)
                    seed = [
                        self.options.seed,
                        zlib.crc32(region.chrom.encode()),
                        int(variants.pos[0]),
                    ]
                    near = self.cis.among(region.chrom, variants.pos)
                    yield Tile(stretch, variants, near, self.threshold, draws, seed)
            yield counts

    def _filter(self, block: Block, counts: Counter[str]) -> Variants:
        variants, results = filter_variants(block, self.expression.space.lengths, self.options, 1)
        counts.update(count_filtered(block, results, 0))
        return variants


class _Reader:
    """Reads regions in blocks of about one size, however dense their variants are."""

    def __init__(self, genotypes: Genotypes, columns: Integers, extents: list[Region]) -> None:
        self._genotypes, self._columns = genotypes, columns
        self._wanted = max(_READ_CELLS // len(columns), 256)
        bases = sum(region.end - region.start + 1 for region in extents)
        typical = bases * self._wanted // genotypes.total if genotypes.total else 0
        self._width, self._widest = max(typical, 1) if typical else 2**12, 2 * typical or 2**21

    def blocks(self, region: Region) -> Iterator[Block]:
        start = region.start
        while start <= region.end:
            end = min(start + self._width - 1, region.end)
            block = self._genotypes.read(Region(region.chrom, start, end), self._columns)
            fitting = (end - start + 1) * self._wanted // max(len(block), 1)
            self._width, start = max(min(fitting, 2 * self._width, self._widest), 1), end + 1
            if len(block):
                yield block.tidy()


def _recut(blocks: Iterator[Variants], size: int) -> Iterator[Variants]:
    """Tiles of `size` variants, and the rest, so that no result depends on how they were read."""
    waiting: list[Variants] = []
    for block in itertools.chain(blocks, [None]):
        waiting += [block] if block and len(block.pos) else []
        count = sum(len(each.pos) for each in waiting)
        if count < (size if block else 1):
            continue
        table = pd.concat([each.table for each in waiting], ignore_index=True)
        dosages = np.concatenate([each.dosages for each in waiting])
        scales, pos = np.concatenate([each.scales for each in waiting]), table["pos"].to_numpy()
        parts = (slice(first, first + size) for first in range(0, count, size))
        tiles = [Variants(table.iloc[x], pos[x], dosages[x], scales[x]) for x in parts]
        waiting = [tiles.pop()] if block and count % size else []
        yield from tiles


def _scanned(
    items: Iterator[Tile | Counter[str]], threads: int
) -> Generator[TileResult | Counter[str], None, None]:
    """In order, with only as many tiles in hand as keep the threads busy."""
    if threads == 1:
        yield from (item.scan() if isinstance(item, Tile) else item for item in items)
        return
    pool = ThreadPoolExecutor(threads)
    ahead: collections.deque[Future[TileResult] | Counter[str]] = collections.deque()
    try:
        for item in itertools.chain(items, [None]):
            if item is not None:
                ahead.append(pool.submit(item.scan) if isinstance(item, Tile) else item)
            while len(ahead) > (0 if item is None else threads + 2):
                first = ahead.popleft()
                yield first.result() if isinstance(first, Future) else first
    finally:
        pool.shutdown(cancel_futures=True)
