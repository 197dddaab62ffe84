"""Expression, from a BED file in either layout or from a data frame."""

import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from factorindex._base.messages import refuse_repeats
from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.chromosomes import chromosome_order, plain_chromosome
from factorindex.eqtl._inputs.tables import Numbers, read_table

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_ROLES = {
    "chr": {"chr", "chrom", "chromosome", "seqnames", "contig"},
    "start": {"start", "chromstart"},
    "end": {"end", "chromend", "stop"},
    "phenotype_id": {"phenotypeid", "geneid", "gene", "id", "pid", "targetid", "name"},
}
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
_GROUPED_DIGITS = re.compile(r"\d{1,3}([, ']\d{3})+")


@dataclass(frozen=True)
class Phenotypes:
    """Genes in order of position. `genes` has chr, start, end and phenotype_id, as in a BED."""

    source: str
    genes: pd.DataFrame
    samples: list[str]
    values: Floats
    #: What is wrong with each column that holds text. That matters only if it is a sample's.
    faults: dict[int, str]

    def expression(self, columns: Integers) -> Floats:
        for column in self.faults.keys() & columns.tolist():
            raise ValueError(
                f"{self.source}, {self.faults[column]} under {self.samples[column]!r} is not a "
                "number; write NA for a missing value"
            )
        return self.values.take(columns, axis=1)


def read_phenotypes(source: Source, positions: pd.DataFrame | None = None) -> Phenotypes:
    """Read a BED file, a frame laid out like one, or tensorQTL's pair of frames."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source if positions is None else _join(source, positions), "phenotypes")
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"phenotypes must be a path or a pandas DataFrame, not {type(source)}")
    if positions is not None:
        raise ValueError("phenotype_pos goes with a data frame; a BED file has its own positions")
    path = Path(source)
    if path.suffix.lower() == ".parquet":
        return _from_frame(read_parquet(path), str(path))
    table = read_table(path)
    rows = table.rows
    if not (first := next(rows, None)):
        raise ValueError(f"{path} has a header but no gene")
    columns, others = _leading_columns(table.source, table.header, first[1])
    numbers, leading, values = Numbers(table.source), [], []
    faults: dict[int, str] = {}
    for line, cells in itertools.chain([first], rows):
        leading.append((f"line {line}", *(cells[i] for i in columns)))
        cells = [cells[i] for i in others]
        for i in faults:
            cells[i] = "nan"
        parsed, text = numbers.parse(line, cells)
        faults |= {i: f"line {line}: {cells[i]!r}" for i in text}
        values.append(parsed)
    numbers.check_commas()
    samples = [table.header[i] for i in others]
    return _assemble(table.source, leading, samples, np.array(values), faults)


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a whole Parquet file ({error}); copy it again") from None


def _key(heading: object) -> str:
    # R's read.table turns #chr into X.chr.
    return re.sub(r"^x\.|[^a-z]", "", str(heading).lower())


def _leading_columns(source: str, header: list[str], row: list[str]) -> tuple[list[int], list[int]]:
    """The places of chr, start, end and the ID, and those of the samples."""
    keys = [_key(heading) for heading in header]
    places = list(range(len(header)))
    if header[0] == "" and any(key in _ROLES["chr"] for key in keys):
        del places[0]
    if len(places) < 5:
        raise ValueError(f"{source} needs the columns chr, start, end and ID, then the samples")
    named = [next((i for i in places if keys[i] in role), -1) for role in _ROLES.values()]
    if min(named) < 0 and all(header[i].isdecimal() for i in places[1:3]):
        raise ValueError(f"{source} has no header; add #chr, start, end, ID and the sample IDs")
    # In a BED file the fourth column is the ID, whatever it and QTLtools' fifth are called.
    if named[:3] == places[:3] or min(named) < 0:
        named = places[:4]
    if keys[named[3]] not in _ROLES["phenotype_id"] and _FRACTION.fullmatch(row[named[3]]):
        raise ValueError(
            f"{source}: the fourth column, {header[named[3]]!r}, holds {row[named[3]]} where a "
            "gene's ID should be; add the IDs or, if these are they, call it phenotype_id"
        )
    others = [i for i in places if i not in named]
    if len(others) > 2 and (keys[others[1]] == "strand" or row[others[1]] in ("+", "-")):
        del others[:2]
    return named, others


def _from_frame(frame: pd.DataFrame, source: str) -> Phenotypes:
    if frame.empty:
        raise ValueError(f"{source} has no gene")
    if _key(frame.index.name) in _ROLES["phenotype_id"] and frame.index.name not in frame:
        frame = pd.concat([frame.index.to_frame(index=False), frame.reset_index(drop=True)], axis=1)
    header = [str(name) for name in frame.columns]
    columns, others = _leading_columns(source, header, [str(cell) for cell in frame.iloc[0]])
    cells = frame.iloc[:, columns].to_numpy(object, na_value="").astype(str).tolist()
    leading = [(f"row {i}", *row) for i, row in enumerate(cells)]
    numbers, faults = frame.iloc[:, others], {}
    for i in [i for i, kind in enumerate(numbers.dtypes) if kind.kind not in "iufb"]:
        column = numbers.iloc[:, i]
        parsed = pd.to_numeric(column, errors="coerce")
        for row in np.flatnonzero(parsed.isna() & column.notna())[:1]:
            faults[i] = f"row {row}: {column.iloc[row]!r}"
        numbers.isetitem(i, parsed.to_numpy())
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    return _assemble(source, leading, [header[i] for i in others], values, faults)


def _join(values: pd.DataFrame, positions: pd.DataFrame) -> pd.DataFrame:
    """A BED frame from tensorQTL's frames, whose positions count from 1."""
    refuse_repeats([str(name) for name in positions.index], "gene", "phenotype_pos")
    if "pos" in positions:
        positions = positions.assign(start=positions["pos"], end=positions["pos"])
    if not {"chr", "start", "end"} <= set(positions.columns):
        raise ValueError("phenotype_pos needs the columns chr and pos, or chr, start and end")
    if len(absent := values.index.difference(positions.index)):
        raise ValueError(f"phenotype_pos has no row for the gene {absent[0]!r}")
    bed = positions.loc[values.index, ["chr", "start", "end"]].reset_index(drop=True)
    bed = bed.assign(start=bed["start"] - 1, phenotype_id=values.index)
    return pd.concat([bed, values.reset_index(drop=True)], axis=1)


def _position(cell: str) -> int:
    """Takes 1e+05, as R writes it, and 100,000. Returns −1 for what is no position."""
    try:
        value = float(re.sub(r"\D", "", cell) if _GROUPED_DIGITS.fullmatch(cell) else cell)
    except ValueError:
        return -1
    return int(value) if value.is_integer() and value < 2**53 else -1


def _assemble(
    source: str,
    leading: Iterable[tuple[str, ...]],
    samples: list[str],
    values: Floats,
    faults: dict[int, str],
) -> Phenotypes:
    genes = []
    for place, chrom, start, end, name in leading:
        if not chrom or not name:
            raise ValueError(f"{source}, {place}: the gene needs a chromosome and an ID")
        if not 0 <= _position(start) <= _position(end):
            raise ValueError(
                f"{source}, {place}: start {start!r} and end {end!r} must be whole numbers, with "
                "0 ≤ start ≤ end; the first four columns are chr, start, end and the ID"
            )
        genes.append((chrom, _position(start), _position(end), name))
    refuse_repeats([gene[3] for gene in genes], "gene", source)
    refuse_repeats(samples, "sample", source)
    keys = [(chromosome_order(plain_chromosome(gene[0])), *gene[1:]) for gene in genes]
    order = sorted(range(len(genes)), key=keys.__getitem__)
    frame = pd.DataFrame([genes[i] for i in order], columns=list(_ROLES))
    return Phenotypes(source, frame, samples, values[order], faults)
