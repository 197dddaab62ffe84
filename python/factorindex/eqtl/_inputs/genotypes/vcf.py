"""VCF and BCF files. Rust parses them, and has the rules for each sample's dosage."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from factorindex import _core
from factorindex._base.messages import log
from factorindex._base.types import Flags, Integers
from factorindex.eqtl._inputs.chromosomes import is_autosome, plain_chromosome
from factorindex.eqtl._inputs.genotypes.base import (
    BLOCK_CELLS,
    COMMON,
    INFO_KEYS,
    LAST_POSITION,
    Block,
    Genotypes,
    Region,
    Spacing,
    check_dosages,
    plain_chromosomes,
)
from factorindex.eqtl._inputs.genotypes.ploidy import check_x_is_diploid, double_haploid
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.text import check_whole


class Vcf(Genotypes):
    is_slow = True

    def __init__(self, path: Path, read_info: bool) -> None:
        self.source, self._path = str(path), path.absolute()
        self._info_keys = list(INFO_KEYS) if read_info else []
        self._is_x_checked = False
        if check_whole(path).startswith(b"#"):
            with path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":
                    raise ValueError(
                        f"{path} is cut short: it has no line break after its last record; "
                        "copy it again"
                    )
        self.samples = Roster(self._file.samples())
        self._contigs = self._file.indexed_contigs()
        if self._contigs is None and (indexes := self._indexes()):
            log.warning(f"{indexes[0]} is damaged, or is not the index of this file; make it again")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_file"}

    @functools.cached_property
    def _file(self) -> _core.VcfFile:
        with self._named_errors():
            return _core.VcfFile(self._path, self._indexes())

    def _indexes(self) -> list[Path]:
        paths = [Path(f"{self._path}.{kind}") for kind in ("tbi", "csi")]
        return [path for path in paths if path.is_file()]

    def identity(self) -> Sequence[Path]:
        return [self._path]

    def is_seekable(self) -> bool:
        return self._contigs is not None

    def spaced(self, columns: Integers, spacing: Spacing) -> Iterator[Block]:
        if self._contigs is None:
            yield from self._blocks(columns, spacing=spacing)
        for place, name in enumerate(self._contigs or []):
            if is_autosome(plain_chromosome(name)):
                yield from self._blocks(columns, place, Region(name, 0, LAST_POSITION), spacing)

    def _chromosomes(self) -> set[str]:
        # The header may name contigs that have no record, or lack some that have.
        names = set(map(plain_chromosome, self._file.declared_contigs()))
        if self._contigs is not None:
            return names | set(map(plain_chromosome, self._contigs))
        return (
            names if "X" in names and "23" not in self.genes_on else names | super()._chromosomes()
        )

    def _spans(self) -> list[Region]:
        with self._named_errors():
            spans = self._file.spans()
        return [Region(plain_chromosome(x["contig"]), x["start"], x["end"]) for x in spans]

    def _stream(self, columns: Integers) -> Iterator[Block]:
        return self._blocks(columns)

    def _read(self, region: Region, columns: Integers) -> Block:
        return Block.join(list(self._in_region(region, columns, LAST_POSITION)), len(columns))

    def _in_region(self, region: Region, columns: Integers, rows: int = 0) -> Iterator[Block]:
        if self._file.indexed_contigs() is None:
            for block in self._blocks(columns):
                yield block.take(region.holds(block.variants))
        for place, contig in enumerate(self._file.indexed_contigs() or []):
            if plain_chromosome(contig) == region.chrom:
                yield from self._blocks(columns, place, region, rows=rows)

    def _blocks(
        self,
        columns: Integers,
        contig: int = 0,
        region: Region | None = None,
        spacing: Spacing | None = None,
        rows: int = 0,
    ) -> Iterator[Block]:
        rows = rows or max(BLOCK_CELLS // len(columns), 1)
        with self._named_errors():
            reader = self._file.reader(columns.tolist(), self._info_keys, contig, region)
        while True:
            with self._named_errors():
                found = reader.read(rows, COMMON, spacing.width) if spacing else reader.read(rows)
            if not len(found["pos"]):
                return
            table = {
                "chrom": plain_chromosomes(_strings(**found["chrom"])),
                "pos": found["pos"],
                "variant_id": _strings(**found["variant_id"]),
                "ref": _strings(**found["ref"]),
                "alt": _strings(**found["alt"]),
                "first_alt": _strings(**found["first_alt"]),
                "info": found["info"],
                "field": _strings(**found["field"]),
            }
            variants = pa.table(table).to_pandas(use_threads=False)
            block = Block(variants, found["dosages"].reshape(-1, len(columns)))
            if not found["has_ploidy"].all() and not spacing:
                self._mend_ploidy(block, ~found["has_ploidy"], columns)
            yield block if (variants["field"] == "GT").all() else check_dosages(block, self.source)

    def _mend_ploidy(self, block: Block, is_unstated: Flags, columns: Integers) -> None:
        """DS alone does not say how many copies a sample has."""
        names = block.variants["chrom"]
        for name in names[is_unstated].unique():
            renamed = self.renamed.get(name, name)
            if {name, renamed} & {"Y", "MT"}:
                double_haploid(block.dosages, is_unstated & (names == name).to_numpy())
            elif "X" in (name, renamed) and renamed in self.genes_on and not self._is_x_checked:
                self._is_x_checked = True
                blocks = self._in_region(Region(name, 0, LAST_POSITION), columns)
                check_x_is_diploid(blocks, [self.samples[i] for i in columns], self.source)

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if str(error).startswith(self.source):
                raise
            raise ValueError(f"{self.source} {error}") from None


def _strings(bytes: np.typing.NDArray[np.uint8], ends: Integers) -> pa.Array:
    offsets = pa.py_buffer(np.concatenate([[0], ends]))
    return pa.LargeStringArray.from_buffers(len(ends), offsets, pa.py_buffer(bytes))
