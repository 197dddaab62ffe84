"""What every reader of genotypes offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from factorindex._base.messages import log
from factorindex._base.types import Flags, Integers
from factorindex.eqtl._inputs.chromosomes import (
    chromosome_order,
    may_need_renaming,
    plain_chromosome,
    renaming,
)
from factorindex.eqtl._inputs.samples import Roster

Dosages: TypeAlias = NDArray[np.float32]

#: The INFO fields in which Minimac, Beagle and IMPUTE record the quality of imputation.
INFO_KEYS = ("R2", "DR2", "INFO")
#: The number of calls in a block that is streamed.
BLOCK_CELLS = 2**21
LAST_POSITION = 2**62
#: How far past 0 or 2 a sum of rounded probabilities can lie.
ROUNDING = 0.025
_COLUMNS = {
    "chrom": str,
    "pos": np.int64,
    "variant_id": str,
    "ref": str,
    "alt": str,
    "first_alt": str,
    "info": np.float64,
    "field": str,
}
_NO_VARIANTS = pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)


class Common(NamedTuple):
    """The least that a common variant has of each. `range` is that of its dosages."""

    maf: float
    call_rate: float
    range: float


# The slack lets a frequency of exactly 5% pass, whichever allele is counted.
COMMON = Common(maf=0.05 - 1e-9, call_rate=0.95 - 1e-9, range=0.5)


@dataclass
class Spacing:
    """Chromosomes are cut into intervals of `width` bases, which may double as they are read."""

    width: int


class Region(NamedTuple):
    """From `start` to `end`, both included and counted from 1, under the plain chromosome name."""

    chrom: str
    start: int
    end: int

    def overlaps(self, other: "Region") -> bool:
        return self.chrom == other.chrom and self.start <= other.end and other.start <= self.end

    def holds(self, variants: pd.DataFrame) -> Flags:
        pos = variants["pos"].to_numpy()
        inside = (variants["chrom"] == self.chrom).to_numpy() & (pos >= self.start)
        return np.asarray(inside & (pos <= self.end))


@dataclass(frozen=True)
class Block:
    """Variants with one ALT allele each, and a row of ALT dosages for each; NaN is missing.

    `variants` has the plain chrom, pos, variant_id, ref, alt, first_alt (of the variant's record),
    info (the imputation score, or NaN) and field (where the dosages came from).
    """

    variants: pd.DataFrame
    dosages: Dosages

    @classmethod
    def join(cls, blocks: Sequence[Self], n_samples: int) -> Self:
        filled = [block for block in blocks if len(block)]
        if not filled:
            return cls(_NO_VARIANTS.copy(), np.empty((0, n_samples), np.float32))
        if len(filled) == 1:
            return filled[0]
        variants = pd.concat([block.variants for block in filled], ignore_index=True)
        return cls(variants, np.concatenate([block.dosages for block in filled]))

    def __len__(self) -> int:
        return len(self.variants)

    def take(self, rows: Flags | Integers) -> Self:
        if rows.dtype == np.bool_ and rows.all():
            return self
        return type(self)(self.variants.iloc[rows].reset_index(drop=True), self.dosages[rows])

    def tidy(self) -> Self:
        """One chromosome's variants, each with an ID, in an order that no file affects.

        `record_id` is the ID as plink2 builds it, from the first ALT allele of the record.
        """
        variants, ids = self.variants, self.variants["variant_id"]
        built = {"variant_id": ids, "record_id": ids}
        if (unnamed := ids.isin([".", ""])).any():
            for name, alt in [("variant_id", "alt"), ("record_id", "first_alt")]:
                parts = variants[["pos", "ref", alt]].astype(str)
                built[name] = ids.mask(unnamed, variants["chrom"].str.cat(parts, sep=":"))
        variants = variants.assign(**built)
        block = type(self)(variants, self.dosages)
        if (np.diff(variants["pos"].to_numpy()) > 0).all():
            return block
        order = variants.sort_values(["pos", "ref", "alt", "variant_id"]).index.to_numpy()
        return block if (np.diff(order) > 0).all() else block.take(order)


class Genotypes(ABC):
    """A source of genotypes. It holds no open file, so it can be sent to a worker.

    `columns` are the places of the wanted samples in `samples`, in the order wanted.
    """

    source: str
    samples: Roster
    #: The number of variants, where that is known without reading them.
    total: int | None = None
    #: Whether reading costs much more than copying what was read.
    is_slow = False
    #: Whether a worker would need a copy of the dosages, and not just of a file's name.
    is_in_memory = False
    #: The chromosomes of the genes, and the names that those of the file take to match them.
    genes_on: Collection[str] = ()
    renamed: Mapping[str, str] = {}

    @abstractmethod
    def identity(self) -> Sequence[Path | bytes]:
        """The files or bytes that decide what is read."""

    def align(self, genes_on: Collection[str]) -> None:
        """Name the chromosomes as the genes do, which lie on those with these plain names."""
        self.genes_on = genes_on
        if may_need_renaming(genes_on) and (new := renaming(self._chromosomes(), genes_on)):
            self.renamed = new
            pairs = ", ".join(f"{old} as {name}" for old, name in new.items())
            log.info(f"Chromosomes of {self.source} are taken as the genes have them: {pairs}")

    def stream(self, columns: Integers) -> Iterator[Block]:
        """Every variant, a few at a time."""
        return map(self._aligned, self._stream(columns))

    def read(self, region: Region, columns: Integers, pos: Integers | None = None) -> Block:
        """The variants that lie in the region. Those at none of `pos` may be left out."""
        names = [x for x in {*self.renamed, region.chrom} if self.renamed.get(x, x) == region.chrom]
        blocks = [self._pick(region._replace(chrom=name), columns, pos) for name in sorted(names)]
        return self._aligned(Block.join(blocks, len(columns)))

    def is_seekable(self) -> bool:
        """Whether `read` can go straight to its region."""
        return True

    def extents(self) -> list[Region]:
        """For each chromosome that has variants, bounds on their positions."""
        bounds: dict[str, Region] = {}
        for span in self._spans():
            chrom = self.renamed.get(span.chrom, span.chrom)
            known = bounds.get(chrom, span)
            bounds[chrom] = Region(chrom, min(known.start, span.start), max(known.end, span.end))
        return sorted(bounds.values(), key=lambda region: chromosome_order(region.chrom))

    def spaced(self, columns: Integers, spacing: Spacing) -> Iterator[Block]:
        """At least the first common variants in each interval of the autosomes."""
        return self._stream(columns)

    def _pick(self, region: Region, columns: Integers, pos: Integers | None) -> Block:
        return self._read(region, columns)

    def _aligned(self, block: Block) -> Block:
        if not self.renamed:
            return block
        chrom = block.variants["chrom"].replace(dict(self.renamed))
        return Block(block.variants.assign(chrom=chrom), block.dosages)

    def _chromosomes(self) -> set[str]:
        """Those that the file has or declares. This and the rest go by its own plain names."""
        return {span.chrom for span in self._spans()}

    @abstractmethod
    def _spans(self) -> Iterable[Region]:
        """Regions that hold every variant between them."""

    @abstractmethod
    def _stream(self, columns: Integers) -> Iterator[Block]: ...

    @abstractmethod
    def _read(self, region: Region, columns: Integers) -> Block: ...


def spans_of(variants: pd.DataFrame) -> list[Region]:
    ends = variants.groupby("chrom")["pos"].agg(["min", "max"])
    return [Region(*row) for row in ends.itertuples(name=None)]


def plain_chromosomes(names: pa.Array) -> pa.Array:
    coded = names.dictionary_encode()
    plain = [plain_chromosome(name) for name in coded.dictionary.to_pylist()]
    return pa.array(plain, pa.string()).take(coded.indices)


def check_dosages(block: Block, source: str) -> Block:
    """Clip what rounding put just past 0 or 2, and refuse values that are no dosage."""
    dosages = block.dosages
    if not dosages.size:
        return block
    least, greatest = (f.reduce(dosages, axis=None) for f in (np.fmin, np.fmax))
    if least < -ROUNDING or greatest > 2 + ROUNDING:
        row, column = np.argwhere((dosages < -ROUNDING) | (dosages > 2 + ROUNDING))[0]
        variant = block.variants.iloc[row]
        raise ValueError(
            f"{source}: the variant at {variant['chrom']}:{variant['pos']} has a dosage of "
            f"{dosages[row, column]:g}; dosages lie between 0 and 2, and a missing one is '.' in "
            "a VCF or NaN in a data frame"
        )
    if least < 0 or greatest > 2:
        dosages.clip(0, 2, out=dosages)
    return block
