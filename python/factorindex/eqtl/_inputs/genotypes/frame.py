"""Genotypes in a data frame."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from factorindex._base.messages import refuse_repeats
from factorindex._base.types import Flags, Integers
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.genotypes.base import (
    BLOCK_CELLS,
    Block,
    Genotypes,
    Region,
    check_dosages,
    spans_of,
)
from factorindex.eqtl._inputs.samples import Roster

_DESCRIBING = ["chrom", "pos", "variant_id", "ref", "alt", "info"]


class Frame(Genotypes):
    """One row a variant. Its description is in `variants`, or in the frame's own columns."""

    source = "genotypes"
    is_in_memory = True

    def __init__(self, frame: pd.DataFrame, variants: pd.DataFrame | None) -> None:
        if variants is None:
            own = [name for name in _DESCRIBING if name in frame]
            variants, frame = frame[own], frame.drop(columns=own)
        elif not variants.index.equals(frame.index):
            refuse_repeats([str(name) for name in variants.index], "variant", "variants")
            if len(absent := frame.index.difference(variants.index)):
                raise ValueError(f"variants has no row for the variant {absent[0]!r}")
            variants = variants.loc[frame.index]
        if "chrom" not in variants or "pos" not in variants:
            raise ValueError(
                "genotypes needs one row a variant, with chrom and pos among its columns or in "
                "the data frame `variants`"
            )
        pos = pd.to_numeric(variants["pos"], errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if len(wrong := np.flatnonzero(~(pos == np.rint(pos)) | variants["chrom"].isna())):
            raise ValueError(
                f"genotypes: the variant in row {wrong[0]} needs a chrom and a whole pos"
            )
        if text := [name for name, kind in frame.dtypes.items() if kind.kind not in "iufb"]:
            raise ValueError(f"genotypes: the column {text[0]!r} must hold dosages, from 0 to 2")

        ids = "." if isinstance(variants.index, pd.RangeIndex) else variants.index
        defaults = {"variant_id": ids, "ref": ".", "alt": ".", "info": np.nan}
        variants = variants.assign(**{k: v for k, v in defaults.items() if k not in variants})
        labels = {k: variants[k].astype(object).fillna(".").astype(str) for k in _DESCRIBING[2:5]}
        names = {name: plain_chromosome(str(name)) for name in variants["chrom"].unique()}
        variants = variants[_DESCRIBING].assign(
            chrom=[names[name] for name in variants["chrom"]],
            pos=pos.astype(np.int64),
            first_alt=labels["alt"],
            field="data frame",
            **labels,
        )
        self._variants, self._frame = variants.reset_index(drop=True), frame
        self.samples, self.total = Roster(map(str, frame.columns)), len(frame)

    def identity(self) -> Sequence[bytes]:
        hashes = [pd.util.hash_pandas_object(x, index=False) for x in (self._variants, self._frame)]
        return [hashlib.sha256(rows.to_numpy().tobytes()).digest() for rows in hashes]

    def _spans(self) -> list[Region]:
        return spans_of(self._variants)

    def _stream(self, columns: Integers) -> Iterator[Block]:
        size = max(BLOCK_CELLS // len(columns), 1)
        for first in range(0, len(self._frame), size):
            yield self._block(slice(first, first + size), columns)

    def _read(self, region: Region, columns: Integers) -> Block:
        return self._block(region.holds(self._variants), columns)

    def _block(self, rows: Flags | slice, columns: Integers) -> Block:
        dosages = self._frame.iloc[rows].to_numpy(np.float32, na_value=np.nan).take(columns, axis=1)
        # tensorQTL's readers leave pgenlib's code for a missing call.
        dosages[dosages == -9] = np.nan
        variants = self._variants.iloc[rows].reset_index(drop=True)
        return check_dosages(Block(variants, np.ascontiguousarray(dosages)), self.source)
