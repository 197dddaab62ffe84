"""PLINK 1 and 2 sets, through pgenlib."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pgenlib

from factorindex import _core
from factorindex._base.types import Integers
from factorindex.eqtl._inputs.genotypes.base import (
    BLOCK_CELLS,
    COMMON,
    Block,
    Dosages,
    Genotypes,
    Region,
    Spacing,
)
from factorindex.eqtl._inputs.genotypes.pvar import VariantFile, read_samples

# A .pgen holds a dosage to the nearest 1/16384.
_ROUNDING = 0.5 / 16384 + 3e-7
_CACHED_CELLS = 2**16


class Plink(Genotypes):
    def __init__(self, files: Sequence[Path], read_info: bool) -> None:
        """`files` hold the genotypes, the variants and the samples."""
        self.source, self._files = str(files[0]), [file.absolute() for file in files]
        self._variants = VariantFile(files[1], read_info)
        self.samples = read_samples(files[2])
        self.total = self._variants.n_alleles()
        with self._open(np.arange(1)) as reader:
            reader.read_dosages(self._variants.n_rows - 1, np.empty(1, np.float32))

    def identity(self) -> Sequence[Path]:
        return self._files

    def spaced(self, columns: Integers, spacing: Spacing) -> Iterator[Block]:
        with self._open(columns) as reader:
            for variants in self._variants.read(self._variants.pieces):
                pos = variants["pos"].to_numpy()
                keys = [pd.factorize(variants["chrom"])[0], pos // spacing.width]
                intervals = pd.Series(pos).groupby(keys)
                ranks, own = intervals.rank("dense").to_numpy(), intervals.ngroup().to_numpy()
                is_left, most = np.ones(len(pos), bool), 2
                # Each round reads further into the intervals that have shown no common variant.
                while len(rows := np.flatnonzero(is_left & (ranks <= most))):
                    is_left[rows], most = False, 4 * most
                    for part in _parts(rows, columns):
                        block = _block(reader, variants.iloc[part], columns)
                        is_common = _core.are_common(block.dosages, COMMON)
                        is_left &= ~np.isin(own, own[part[is_common]])
                        yield block.take(is_common)

    def _chromosomes(self) -> set[str]:
        return super()._chromosomes() | set(
            map(str, range(1, self._variants.declared_autosomes + 1))
        )

    def _spans(self) -> Iterator[Region]:
        return (span for piece in self._variants.pieces for span in piece.spans)

    def _stream(self, columns: Integers) -> Iterator[Block]:
        with self._open(columns) as reader:
            for variants in self._variants.read(self._variants.pieces):
                for part in _parts(np.arange(len(variants)), columns):
                    yield _block(reader, variants.iloc[part], columns)

    def _read(self, region: Region, columns: Integers) -> Block:
        return self._pick(region, columns, None)

    def _pick(self, region: Region, columns: Integers, pos: Integers | None) -> Block:
        pieces = [x for x in self._variants.pieces if any(map(region.overlaps, x.spans))]
        if not pieces:
            return Block.join([], len(columns))
        variants = pd.concat(self._variants.read(pieces))
        is_wanted = region.holds(variants)
        if pos is not None:
            is_wanted &= np.isin(variants["pos"].to_numpy(), pos)
        with self._open(columns) as reader:
            return _block(reader, variants[is_wanted], columns)

    @contextlib.contextmanager
    def _open(self, columns: Integers) -> Iterator[Any]:
        try:
            with pgenlib.PgenReader(
                os.fsencode(self._files[0]),
                raw_sample_ct=len(self.samples),
                variant_ct=self._variants.n_rows,
                sample_subset=np.sort(columns).astype(np.uint32),
                allele_idx_offsets=self._variants.allele_offsets(),
            ) as reader:
                yield reader
        except RuntimeError as error:
            cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
            raise ValueError(
                f"{self.source} is damaged or cut short, or does not go with the "
                f"{self._variants.n_rows:,} variants of {self._files[1].name} and the "
                f"{len(self.samples):,} samples of {self._files[2].name}; write the three files "
                f"again with PLINK ({str(cause).strip()})"
            ) from None


def _parts(rows: Integers, columns: Integers) -> Iterator[Integers]:
    size = max(BLOCK_CELLS // len(columns), 1)
    return (rows[first : first + size] for first in range(0, len(rows), size))


def _block(reader: Any, variants: pd.DataFrame, columns: Integers) -> Block:
    rows, alleles = variants["row"].to_numpy(np.uint32), variants["allele"].to_numpy()
    dosages = np.empty((len(rows), len(columns)), np.float32)
    order = np.argsort(np.argsort(columns))
    in_order = (np.diff(columns) > 0).all()
    size = max(_CACHED_CELLS // len(columns), 1)
    for first in range(0, len(rows), size):
        part = dosages[first : first + size]
        reader.read_dosages_list(rows[first : first + size].copy(), part)
        for i in np.flatnonzero(alleles[first : first + size] > 1):
            reader.read_dosages(rows[first + i], part[i], alleles[first + i])
        if part.min() < 0:
            part[part < 0] = np.nan
        _restore_decimals(part)
        if not in_order:
            part[:] = part.take(order, axis=1)
    variants = variants.drop(columns=["row", "allele"]).assign(field="PLINK")
    return Block(variants.reset_index(drop=True), dosages)


def _restore_decimals(dosages: Dosages) -> None:
    """Undo PLINK's rounding of variants with three decimals, so that they equal their VCF's."""
    # 2, 3, 4 and the NaN of a missing call use no bit of the mantissa but the first.
    if np.bitwise_or.reduce((dosages + 2).view(np.uint32), axis=None) & (2**22 - 1):
        decimals = np.rint(dosages * 1000) / np.float32(1000)
        fits = ~(np.abs(decimals - dosages) > _ROUNDING).any(axis=1, keepdims=True)
        np.copyto(dosages, decimals, where=fits)
