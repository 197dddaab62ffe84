"""PLINK's text files: samples (.psam, .fam) and variants (.pvar, .bim)."""

import contextlib
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from factorindex._base.types import Integers
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.genotypes.base import INFO_KEYS, Region, plain_chromosomes
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.text import read_lines

_PIECE_BYTES = 2**20
# Neighbouring regions share pieces, so the last few are kept as they were parsed.
_KEPT_VARIANTS = 2**17
_HEADERLESS = {
    6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"],
    5: ["CHROM", "ID", "POS", "ALT", "REF"],
}
_NEEDED = ["CHROM", "POS", "ID", "REF", "ALT"]


def read_samples(path: Path) -> Roster:
    rows = [line.text.split() for line in read_lines(path)]
    header = ["FID", "IID"]
    while rows and rows[0][0].startswith("#"):
        words = [name.lstrip("#").upper() for name in rows.pop(0)]
        header = words if "IID" in words else header
    column = header.index("IID")
    if not rows or any(len(row) <= column for row in rows):
        raise ValueError(
            f"{path} needs a line for each sample, with its IID in column {column + 1}"
        )
    families = [row[0] for row in rows] if header[0] == "FID" else None
    return Roster([row[column] for row in rows], families)


@dataclass(frozen=True)
class Piece:
    """Some lines of the file, and the interval of each chromosome that they cover."""

    offset: int
    size: int
    first_row: int
    spans: list[Region]


class VariantFile:
    """An index of the file, so that a region costs neither the time nor the memory of them all."""

    def __init__(self, path: Path, read_info: bool) -> None:
        self.source, self.path = str(path), path.absolute()
        self.pieces: list[Piece] = []
        self.n_rows = 0
        #: PLINK 2 records their number for a species other than ours.
        self.declared_autosomes = 0
        self._extra_alleles: list[tuple[Integers, Integers]] = []
        self._kept: dict[int, pd.DataFrame] = {}
        try:
            with io.BufferedReader(pa.input_stream(self.path, compression="detect")) as file:
                offset, data = self._read_header(file)
                self._read_info = read_info and "INFO" in self._columns
                while data := data + file.read(_PIECE_BYTES) + file.readline():
                    self._add_piece(offset, data)
                    offset, data = offset + len(data), b""
        except OSError as error:
            raise ValueError(f"{path} is damaged or cut short ({error}); copy it again") from None
        if not self.n_rows:
            raise ValueError(f"{path} has no variants")

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def _read_header(self, file: "io.BufferedReader[pa.NativeFile]") -> tuple[int, bytes]:
        """Set the columns; return the offset and the text of the first variant."""
        offset, columns = 0, None
        while line := file.readline():
            words = line.decode("utf-8-sig", "replace").upper().split()
            if words and not words[0].startswith("#"):
                columns = columns or _HEADERLESS.get(min(len(words), 6))
                break
            if words and words[0] == "#CHROM":
                columns = ["CHROM", *itertools.takewhile("FORMAT".__ne__, words[1:])]
            if found := re.match(rb"##chrSet=<.*autosomePairCt=(\d{1,3})", line):
                self.declared_autosomes = int(found[1])
            offset += len(line)
        if line and not set(_NEEDED) <= set(columns or []):
            raise ValueError(
                f"{self.source} needs a #CHROM line with POS, ID, REF and ALT, "
                "or the six columns of a .bim file"
            )
        self._columns = columns or []
        return offset, line

    def _parse(self, data: bytes, wanted: list[str]) -> pa.Table:
        # Spaces part the columns too, except within INFO.
        if "INFO" in self._columns or not (b" " in data or b"\t\t" in data):
            with contextlib.suppress(pa.ArrowInvalid):
                return self._parse_tabs(data, wanted)
        lines = (b"\t".join(line.split()[: len(self._columns)]) for line in data.splitlines())
        try:
            return self._parse_tabs(b"\n".join(lines), wanted)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{self.source} has a line that is no variant: {error}") from None

    def _parse_tabs(self, data: bytes, wanted: list[str]) -> pa.Table:
        types = {name: pa.float64() if name == "POS" else pa.string() for name in wanted}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=self._columns, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=wanted, null_values=[]),
        )
        # R writes the position 100000 as 1e+05.
        return table.set_column(1, "POS", table["POS"].cast(pa.int64()))

    def _add_piece(self, offset: int, data: bytes) -> None:
        if data.isspace():
            return
        table = self._parse(data, ["CHROM", "POS", "ALT"])
        pos, names = table["POS"].to_numpy(), table["CHROM"].combine_chunks().dictionary_encode()
        spans = []
        for code, name in enumerate(names.dictionary.to_pylist()):
            own = pos[names.indices.to_numpy() == code]
            spans.append(Region(plain_chromosome(name), int(own.min()), int(own.max())))
        extra = pc.count_substring(table["ALT"], ",").to_numpy()
        if len(rows := np.flatnonzero(extra)):
            self._extra_alleles.append((self.n_rows + rows, extra[rows]))
        self.pieces.append(Piece(offset, len(data), self.n_rows, spans))
        self.n_rows += len(table)

    def allele_offsets(self) -> "np.typing.NDArray[np.uintp] | None":
        """Where each variant's alleles begin, as pgenlib wants it if any has more than two."""
        if not self._extra_alleles:
            return None
        counts = np.full(self.n_rows + 1, 2, np.uintp)
        counts[0] = 0
        for rows, extra in self._extra_alleles:
            counts[rows + 1] += extra.astype(np.uintp)
        return np.cumsum(counts, out=counts)

    def n_alleles(self) -> int:
        """The number of variants, once each is split by ALT allele."""
        return self.n_rows + sum(int(extra.sum()) for _, extra in self._extra_alleles)

    def read(self, pieces: list[Piece]) -> Iterator[pd.DataFrame]:
        """Each piece, split by ALT allele, with the row and the allele of the genotype file."""
        with pa.input_stream(self.path, compression="detect") as file:
            at = 0
            for piece in pieces:
                if (variants := self._kept.get(piece.offset)) is not None:
                    yield variants
                    continue
                if file.seekable():
                    at = file.seek(piece.offset)
                while at < piece.offset:
                    at += len(file.read(min(piece.offset - at, _PIECE_BYTES))) or piece.offset
                at += piece.size
                variants = self._variants(file.read(piece.size), piece.first_row)
                # A new dictionary, as other threads may be reading this one.
                is_full = sum(map(len, self._kept.values())) > _KEPT_VARIANTS
                self._kept = ({} if is_full else self._kept) | {piece.offset: variants}
                yield variants

    def _variants(self, data: bytes, first_row: int) -> pd.DataFrame:
        table = self._parse(data, [*_NEEDED, "INFO"] if self._read_info else _NEEDED)
        alts = pc.split_pattern(table["ALT"].combine_chunks(), ",")
        rows = pc.list_parent_indices(alts).to_numpy()
        alleles = np.arange(len(rows)) - alts.offsets.to_numpy()[rows]
        info = np.full(len(rows), np.nan)
        for key in INFO_KEYS if self._read_info else ():
            found = pc.extract_regex(table["INFO"], f"(?:^|;){key}=(?P<value>[^;]*)")
            lists = pc.struct_field(found, "value").take(rows).to_pylist()
            cells = [
                (x.split(",")[: k + 1][-1] if x else "")
                for x, k in zip(lists, alleles, strict=True)
            ]
            info = np.where(np.isnan(info), pd.to_numeric(cells, errors="coerce"), info)
        columns = {
            "chrom": plain_chromosomes(table["CHROM"].combine_chunks()).take(rows),
            "pos": table["POS"].take(rows),
            "variant_id": table["ID"].take(rows),
            "ref": table["REF"].take(rows),
            "alt": alts.flatten(),
            "first_alt": pc.list_element(alts, 0).take(rows),
            "info": info,
            "row": first_row + rows,
            "allele": alleles + 1,
        }
        frame: pd.DataFrame = pa.table(columns).to_pandas(use_threads=False)
        return frame
