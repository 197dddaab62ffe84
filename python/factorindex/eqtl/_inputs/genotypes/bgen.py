"""BGEN files, through the bgen package."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from bgen.reader import BgenReader, BgenVar

from factorindex import _core
from factorindex._base.messages import log, some
from factorindex._base.types import Integers
from factorindex.eqtl._inputs.chromosomes import is_autosome, plain_chromosome
from factorindex.eqtl._inputs.genotypes.base import (
    BLOCK_CELLS,
    COMMON,
    Block,
    Dosages,
    Genotypes,
    Region,
    Spacing,
    check_dosages,
    plain_chromosomes,
    spans_of,
)
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.text import read_lines

_SITE = ("chrom", "pos", "variant_id", "ref", "alt", "first_alt")
_SPANS = """
    SELECT chromosome, MIN(position), MAX(position), COUNT(*),
        MAX(file_start_position + size_in_bytes)
    FROM Variant GROUP BY chromosome
"""


class Bgen(Genotypes):
    is_slow = True

    def __init__(self, path: Path, ref: str) -> None:
        """BGEN does not say which allele is REF, so `ref` does: "first" or "last"."""
        if ref not in ("first", "last"):
            raise ValueError(f"bgen_ref must be 'first' or 'last', not {ref!r}")
        self.source, self._path, self._ref = str(path), path.absolute(), ref
        with self._open() as file:
            header = file.header
            embedded = file.samples if header.has_sample_ids else None
        self.total = header.nvariants
        self.samples = _samples(path, embedded, header.nsamples)
        self._indexed = self._read_index()
        other = "last for plink2's default" if ref == "first" else "first for UK Biobank's"
        log.info(f"{path}: each variant's {ref} allele is taken as REF (--bgen-ref {other} files)")

    def _read_index(self) -> list[Region] | None:
        """What the index covers, under the file's own names, if it goes with the file."""
        if not (index := Path(f"{self._path}.bgi")).is_file():
            return None
        with contextlib.suppress(sqlite3.Error, TypeError, ValueError):
            with contextlib.closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as db:
                spans = db.execute(_SPANS).fetchall()
            counts, ends = [row[3] for row in spans], [row[4] for row in spans]
            if sum(counts) == self.total and max(ends) == self._path.stat().st_size:
                return [Region(str(row[0]), int(row[1]), int(row[2])) for row in spans]
        log.warning(f"{index} is damaged, or is not the index of this file; make it again")
        return None

    def identity(self) -> Sequence[Path | bytes]:
        return [self._path, repr([self._ref, self.samples]).encode()]

    def is_seekable(self) -> bool:
        return self._indexed is not None

    def spaced(self, columns: Integers, spacing: Spacing) -> Iterator[Block]:
        def is_common(variant: BgenVar) -> bool:
            return bool(_core.are_common(self._dosages(variant)[:, columns], COMMON).any())

        def leading(file: BgenReader, span: Region) -> Iterator[BgenVar]:
            start, found = span.start, None
            while start <= span.end:
                for variant in file.fetch(span.chrom, start):
                    if found is not None and variant.pos > found:
                        break
                    if is_common(variant):
                        found = variant.pos
                        yield variant
                if found is None:
                    return
                start, found = (found // spacing.width + 1) * spacing.width, None

        if self._indexed is None or spacing.width == 1:
            yield from self._stream(columns)
            return
        with self._open() as file:
            for span in self._autosomes():
                yield from self._blocks(leading(file, span), columns)

    def _autosomes(self) -> list[Region]:
        return [span for span in self._indexed or [] if is_autosome(plain_chromosome(span.chrom))]

    def _spans(self) -> list[Region]:
        if (spans := self._indexed) is None:
            with self._open() as file:
                spans = spans_of(
                    pd.DataFrame(((x.chrom, x.pos) for x in file), columns=["chrom", "pos"])
                )
        return [span._replace(chrom=plain_chromosome(span.chrom)) for span in spans]

    def _stream(self, columns: Integers) -> Iterator[Block]:
        with self._open() as file:
            yield from self._blocks(file, columns)

    def _read(self, region: Region, columns: Integers) -> Block:
        names = [x.chrom for x in self._indexed or [] if plain_chromosome(x.chrom) == region.chrom]
        with self._open() as file:
            variants = (x for name in names for x in file.fetch(name, region.start, region.end))
            return Block.join(list(self._blocks(variants, columns)), len(columns))

    @contextlib.contextmanager
    def _open(self) -> Iterator[BgenReader]:
        try:
            with BgenReader(self._path, delay_parsing=True) as file:
                yield file
        except (ValueError, RuntimeError, IndexError, MemoryError, sqlite3.Error) as error:
            raise ValueError(
                f"{self.source} is no BGEN file, or is damaged or cut short ({error}); "
                "copy it again"
            ) from None

    def _blocks(self, variants: Iterable[BgenVar], columns: Integers) -> Iterator[Block]:
        size, variants = max(BLOCK_CELLS // len(self.samples), 1), iter(variants)
        while block := self._block(variants, size, columns):
            yield check_dosages(block, self.source)

    def _block(self, variants: Iterator[BgenVar], size: int, columns: Integers) -> Block:
        """The loop is the cost, so it keeps no object that the garbage collector would track."""
        dosages, row = np.empty((size, len(self.samples)), np.float32), 0
        cells: list[str | int] = []
        diploid, ref = bytes([2]) * len(self.samples), 0 if self._ref == "first" else -1
        for variant in variants:
            chrom, alleles, name = variant.chrom, variant.alleles, variant.rsid
            if name == "." or not name:
                name = variant.varid
            if len(alleles) == 2 and variant.ploidy.tobytes() == diploid:
                dosages[row] = 2 - variant.alt_dosage if ref else variant.alt_dosage
                alt, row = alleles[1 + ref], row + 1
                cells += (chrom, variant.pos, name, alleles[ref], alt, alt)
            else:
                own, alts = alleles.pop(ref), alleles or ["."]
                if row + len(alts) > size:
                    dosages = np.resize(dosages, (row + len(alts), len(self.samples)))
                dosages[row : row + len(alts)], row = self._dosages(variant), row + len(alts)
                cells += [x for alt in alts for x in (chrom, variant.pos, name, own, alt, alts[0])]
            if row >= size:
                break
        if not row:
            return Block.join([], len(columns))
        table = {
            name: pa.array(cells[k :: len(_SITE)], pa.int64() if name == "pos" else pa.string())
            for k, name in enumerate(_SITE)
        }
        table["chrom"] = plain_chromosomes(table["chrom"])
        frame = pa.table(table).to_pandas(use_threads=False).assign(info=np.nan, field="BGEN")
        is_all = np.array_equal(columns, np.arange(len(self.samples)))
        return Block(frame, dosages[:row] if is_all else dosages[:row].take(columns, axis=1))

    def _dosages(self, variant: BgenVar) -> Dosages:
        """A row for each ALT allele, on the diploid scale."""
        ploidy, count = variant.ploidy, len(variant.alleles)
        if count == 2 and ploidy.max() <= 2:
            copies = np.array([ploidy - (second := variant.alt_dosage), second])
        else:
            copies = _copies(variant.probabilities, ploidy, count, variant.is_phased)
        alts = copies[1:] if self._ref == "first" else copies[:-1]
        scale = np.where(ploidy > 0, 2 / np.maximum(ploidy, 1), np.nan)
        return np.asarray((alts if count > 1 else 0 * copies) * scale, np.float32)


def _copies(
    probabilities: np.typing.NDArray[np.floating],
    ploidy: np.typing.NDArray[np.uint8],
    count: int,
    is_phased: bool,
) -> Dosages:
    """The expected copies of each of `count` alleles."""
    copies = np.full((count, len(ploidy)), np.nan, np.float32)
    for own in np.unique(ploidy[ploidy > 0]).tolist():
        if is_phased:
            counts = np.tile(np.eye(count), (own, 1))
        else:
            genotypes = itertools.combinations_with_replacement(range(count), own)
            ordered = sorted(genotypes, key=lambda genotype: genotype[::-1])
            counts = np.array([np.bincount(genotype, minlength=count) for genotype in ordered])
        copies[:, ploidy == own] = (probabilities[ploidy == own, : len(counts)] @ counts).T
    return copies


def _samples(path: Path, embedded: list[str] | None, count: int) -> Roster:
    """Those of the .sample file, which sets the family apart, or else the embedded IDs."""
    if not (listing := path.with_suffix(".sample")).is_file():
        if embedded is None:
            raise ValueError(f"{path} holds no sample IDs; put its .sample file at {listing}")
        return Roster(embedded)
    samples = read_sample_file(listing, count)
    places = samples.find(embedded or [], str(path), listing.name)
    if len(moved := np.flatnonzero((places >= 0) & (places != np.arange(len(places))))):
        raise ValueError(
            f"{listing} and the IDs in {path.name} put {some(samples[places[i]] for i in moved)} "
            "in different places; remove the .sample file if it is another file's"
        )
    return samples


def read_sample_file(path: Path, count: int) -> Roster:
    header, *rows = [line.text.split() for line in read_lines(path)] or [[]]
    # The second line gives the columns' types.
    rows = rows[1:] if rows and rows[0][0] == "0" and len(rows) != count else rows
    column = int(len(header) > 1 and header[1].lower() in ("id_2", "id2", "iid"))
    if len(rows) != count or any(len(row) <= column for row in rows):
        raise ValueError(
            f"{path} needs two lines of header, and then a line with the ID of each of the "
            f"{count:,} samples; it has {len(rows):,}"
        )
    return Roster([row[column] for row in rows], [row[0] for row in rows] if column else None)
