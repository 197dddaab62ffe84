"""What every reader of genotypes offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorindex._base.types import Flags, Integers

Dosages: TypeAlias = NDArray[np.float32]

#: The INFO fields in which Minimac, Beagle and IMPUTE record the quality of imputation.
INFO_KEYS = ("R2", "DR2", "INFO")
#: The number of calls in a block that is streamed.
BLOCK_CELLS = 2**21
_COLUMNS = {
    "chrom": str,
    "pos": np.int64,
    "variant_id": str,
    "ref": str,
    "alt": str,
    "info": np.float64,
    "field": str,
}


class Region(NamedTuple):
    """From `start` to `end`, both included and counted from 1, under the plain chromosome name."""

    chrom: str
    start: int
    end: int

    def holds(self, variants: pd.DataFrame) -> Flags:
        pos = variants["pos"].to_numpy()
        inside = (variants["chrom"] == self.chrom).to_numpy() & (pos >= self.start)
        return np.asarray(inside & (pos <= self.end))


@dataclass(frozen=True)
class Block:
    """Variants with one ALT allele each, and a row of ALT dosages for each; NaN is missing.

    `variants` has the plain chrom, pos, variant_id, ref, alt, info (the imputation score, or
    NaN) and field (where the dosages came from).
    """

    variants: pd.DataFrame
    dosages: Dosages

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[object, ...]], dosages: Dosages) -> Self:
        return cls(pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS), dosages)

    @classmethod
    def join(cls, blocks: Sequence[Self], n_samples: int) -> Self:
        filled = [block for block in blocks if len(block)]
        if not filled:
            return cls.from_rows([], np.empty((0, n_samples), np.float32))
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
        """One chromosome's variants, each with an ID, in an order that no file affects."""
        variants = self.variants
        if (unnamed := variants["variant_id"].isin([".", ""])).any():
            parts = variants[["pos", "ref", "alt"]].astype(str)
            built = variants["chrom"].str.cat(parts, sep=":")
            variants = variants.assign(variant_id=variants["variant_id"].mask(unnamed, built))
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
    samples: list[str]
    #: The number of variants, where that is known without reading them.
    total: int | None = None
    #: Whether reading costs much more than copying what was read.
    is_slow = False

    @abstractmethod
    def identity(self) -> Sequence[Path | bytes]:
        """The files or bytes that decide what is read."""

    @abstractmethod
    def stream(self, columns: Integers) -> Iterator[Block]:
        """Every variant, a few at a time."""

    @abstractmethod
    def read(self, region: Region, columns: Integers) -> Block:
        """The variants whose position lies in the region."""

    def is_seekable(self) -> bool:
        """Whether `read` can go straight to its region."""
        return True


def check_dosages(block: Block, source: str) -> Block:
    """Refuse values that are no dosage. The slack is for sums of rounded probabilities."""
    if block.dosages.size:
        least, greatest = (f.reduce(block.dosages, axis=None) for f in (np.fmin, np.fmax))
        if least < 0 or greatest > 2.01:
            row, column = np.argwhere((block.dosages < 0) | (block.dosages > 2.01))[0]
            variant = block.variants.iloc[row]
            raise ValueError(
                f"{source}: the variant at {variant['chrom']}:{variant['pos']} has a dosage of "
                f"{block.dosages[row, column]:g}; dosages lie between 0 and 2, and a missing one "
                "is '.' in a VCF or NaN in a data frame"
            )
    return block
