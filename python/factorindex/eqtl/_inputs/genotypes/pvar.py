"""PLINK's text files: samples (.psam, .fam) and variants (.pvar, .bim)."""

import io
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
from factorindex.eqtl._inputs.genotypes.base import INFO_KEYS, Region

_PIECE_BYTES = 2**20
_HEADERLESS = {
    6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"],
    5: ["CHROM", "ID", "POS", "ALT", "REF"],
}
_NEEDED = ["CHROM", "POS", "ID", "REF", "ALT"]


def read_samples(path: Path) -> list[str]:
    """The IIDs."""
    try:
        rows = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    column = 1
    while rows and rows[0][0].startswith("#"):
        header = [name.lstrip("#").upper() for name in rows.pop(0)]
        column = header.index("IID") if "IID" in header else column
    if not rows or any(len(row) <= column for row in rows):
        raise ValueError(
            f"{path} needs a line for each sample, with its IID in column {column + 1}"
        )
    return [row[column] for row in rows]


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
        self._extra_alleles: list[tuple[Integers, Integers]] = []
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

    def _read_header(self, file: "io.BufferedReader[pa.NativeFile]") -> tuple[int, bytes]:
        """Set the columns; return the offset and the text of the first variant."""
        offset, columns = 0, None
        while line := file.readline():
            words = line.decode("utf-8-sig", "replace").upper().split()
            if words and not words[0].startswith("#"):
                columns = columns or _HEADERLESS.get(len(words))
                break
            if words and words[0] == "#CHROM":
                columns = ["CHROM", *words[1:]]
            offset += len(line)
        if line and not set(_NEEDED) <= set(columns or []):
            raise ValueError(
                f"{self.source} needs a #CHROM line with POS, ID, REF and ALT, "
                "or the six columns of a .bim file"
            )
        self._columns = columns or []
        return offset, line

    def _parse(self, data: bytes, wanted: list[str]) -> pa.Table:
        if b" " in data or b"\t\t" in data[:4096]:
            splits = len(self._columns) - 1
            data = b"\n".join(b"\t".join(x.strip().split(None, splits)) for x in data.splitlines())
        types = {name: pa.float64() if name == "POS" else pa.string() for name in wanted}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=self._columns, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=wanted, null_values=[]
                ),
            )
            # R writes the position 100000 as 1e+05.
            return table.set_column(1, "POS", table["POS"].cast(pa.int64()))
        except pa.ArrowInvalid as error:
            raise ValueError(f"{self.source} has a line that is no variant: {error}") from None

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
                if file.seekable():
                    at = file.seek(piece.offset)
                while at < piece.offset:
                    at += len(file.read(min(piece.offset - at, _PIECE_BYTES))) or piece.offset
                at += piece.size
                yield self._variants(file.read(piece.size), piece.first_row)

    def _variants(self, data: bytes, first_row: int) -> pd.DataFrame:
        table = self._parse(data, [*_NEEDED, "INFO"] if self._read_info else _NEEDED)
        names = table["CHROM"].combine_chunks().dictionary_encode()
        plain = pa.array([plain_chromosome(name) for name in names.dictionary.to_pylist()])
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
            "chrom": plain.take(names.indices).take(rows),
            "pos": table["POS"].take(rows),
            "variant_id": table["ID"].take(rows),
            "ref": table["REF"].take(rows),
            "alt": alts.flatten(),
            "info": info,
            "row": first_row + rows,
            "allele": alleles + 1,
        }
        frame: pd.DataFrame = pa.table(columns).to_pandas(use_threads=False)
        return frame
