"""The genome, cut into stretches that share a factor model and into tasks that are saved whole."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Flags, Integers
from factorindex.eqtl._inputs.chromosomes import chromosome_order
from factorindex.eqtl._inputs.genotypes import Region

_END = 2**62
# A stretch is a chromosome, unless that has more than the first share of the genes, or several
# together have less than the second.
_MOST_SHARE, _LEAST_SHARE = 1 / 12, 1 / 48
_TASK_BASES = 2**26


@dataclass(frozen=True)
class CisRegions:
    """Of each gene: its plain chromosome, and the first and last position that are too near."""

    chroms: np.ndarray
    starts: Integers
    ends: Integers

    def touching(self, region: Region) -> Flags:
        overlaps = (self.starts <= region.end) & (self.ends >= region.start)
        return np.asarray(overlaps & (self.chroms == region.chrom))

    def among(self, chrom: str, pos: Integers) -> Integers:
        """(genes, 2): the first of these sorted positions in each region, and the one after."""
        places = np.stack([pos.searchsorted(self.starts), pos.searchsorted(self.ends, "right")], 1)
        return np.asarray(places * (self.chroms == chrom)[:, None])


@dataclass(frozen=True)
class Task:
    name: str
    #: Each region with its stretch.
    regions: list[tuple[Region, tuple[Region, ...]]]

    @property
    def size(self) -> int:
        return 1


def make_tasks(extents: Sequence[Region], cis: CisRegions) -> list[Task]:
    """`extents` bound the variants. Regions are cut by the genes alone, alike for every format."""
    width = _TASK_BASES
    parts: dict[str, list[tuple[Region, tuple[Region, ...]]]] = {}
    for stretch in _stretches(cis):
        for part in stretch:
            parts.setdefault(part.chrom, []).append((part, stretch))
    tasks: list[Task] = []
    filled = width
    for extent in sorted(extents, key=lambda region: chromosome_order(region.chrom)):
        for part, stretch in parts.get(extent.chrom, [(Region(extent.chrom, 0, _END), ())]):
            start, end = max(part.start, extent.start), min(part.end, extent.end)
            for first in range(start // width * width, end + 1, width) if start <= end else ():
                region = Region(extent.chrom, max(first, start), min(first + width - 1, end))
                # Each task keeps a row for every gene, so small scaffolds share one.
                if filled >= width // 16:
                    tasks.append(Task(str(len(tasks)), []))
                    filled = 0
                tasks[-1].regions.append((region, stretch))
                filled += region.end - region.start + width // 1024
    return tasks


def _stretches(cis: CisRegions) -> Iterator[tuple[Region, ...]]:
    total, first = len(cis.chroms), 0
    waiting: list[Region] = []
    held = 0
    for chrom, members in itertools.groupby(cis.chroms.tolist()):
        count = len(list(members))
        starts, ends = (x[first : first + count] for x in (cis.starts, cis.ends))
        first += count
        if waiting and held + count > _LEAST_SHARE * total:
            yield tuple(waiting)
            waiting, held = [], 0
        cuts, pieces = [0], math.ceil(count / (_MOST_SHARE * total))
        for k in np.arange(1, pieces) * count // pieces:
            middle, reach = int(starts[k] + ends[k]) // 2, int(ends[k] - starts[k]) // 2
            if middle - cuts[-1] > reach:
                cuts.append(middle)
        regions = [Region(chrom, a, b - 1) for a, b in itertools.pairwise([*cuts, _END])]
        if len(regions) > 1:
            yield from ((region,) for region in regions)
        else:
            waiting, held = [*waiting, *regions], held + count
    if waiting:
        yield tuple(waiting)
