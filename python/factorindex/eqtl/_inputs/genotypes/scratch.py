"""A scratch copy that can be read by region, for a source that can only be streamed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
from tqdm import tqdm

from factorindex._base.types import Integers
from factorindex.eqtl._inputs.genotypes.base import Block, Genotypes, Region, Spacing


class ScratchCopy(Genotypes):
    """Reads `original` once, and keeps the samples in `columns`: in `regions`, or everywhere."""

    def __init__(
        self,
        original: Genotypes,
        regions: Sequence[Region] | None,
        columns: Integers,
        folder: Path,
        progress: bool | None,
    ) -> None:
        self.source, self.samples, self._original = original.source, original.samples, original
        self._files: list[tuple[Region, Path]] = []
        folder.mkdir(exist_ok=True)
        hide = None if progress is None else not progress
        total = 0
        with tqdm(desc="Reading", unit=" variants", unit_scale=True, disable=hide) as bar:
            for block in original.stream(columns):
                for chrom in block.variants["chrom"].unique():
                    pos, wanted = block.variants["pos"].to_numpy(), np.zeros(len(block), bool)
                    first, last = pos.min(), pos.max()
                    for region in [Region(chrom, first, last)] if regions is None else regions:
                        if region.overlaps(Region(chrom, first, last)):
                            wanted |= region.holds(block.variants)
                    if wanted.any():
                        self._write(block.take(wanted), folder.absolute())
                total += len(block)
                bar.update(len(block))
        self.total = total

    def _write(self, block: Block, folder: Path) -> None:
        pos, path = block.variants["pos"], folder / f"{len(self._files)}.arrow"
        rows = pa.FixedSizeListArray.from_arrays(block.dosages.ravel(), block.dosages.shape[1])
        table = pa.Table.from_pandas(block.variants).append_column("dosages", rows)
        try:
            with path.open("wb") as file:
                pyarrow.feather.write_feather(table, file, compression="zstd", compression_level=1)
        except OSError as error:
            # A full disk names no file.
            raise OSError(error.errno, error.strerror, str(path)) from None
        span = Region(block.variants["chrom"].iloc[0], int(pos.min()), int(pos.max()))
        self._files.append((span, path))

    def identity(self) -> Sequence[Path | bytes]:
        return self._original.identity()

    def spaced(self, columns: Integers, spacing: Spacing) -> Iterator[Block]:
        return self._original.spaced(columns, spacing)

    def _spans(self) -> Iterator[Region]:
        return (span for span, _ in self._files)

    def _stream(self, columns: Integers) -> Iterator[Block]:
        return self._original.stream(columns)

    def _read(self, region: Region, columns: Integers) -> Block:
        blocks = []
        for span, path in self._files:
            if region.overlaps(span):
                table = pyarrow.feather.read_table(path)
                variants: pd.DataFrame = table.drop_columns("dosages").to_pandas()
                dosages = table["dosages"].combine_chunks().flatten().to_numpy()
                block = Block(variants, dosages.reshape(-1, len(columns)))
                blocks.append(block.take(region.holds(variants)))
        return Block.join(blocks, len(columns))
