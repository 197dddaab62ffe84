"""Expression with the genes' positions: a BED file in either layout, or a data frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from factorindex._base.messages import refuse_repeats
from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.chromosomes import chromosome_order, plain_chromosome
from factorindex.eqtl._inputs.cohort import Cohort
from factorindex.eqtl._inputs.matrix import WideTable, heading_key, open_wide
from factorindex.eqtl._inputs.numbers import is_number, position
from factorindex.eqtl._inputs.tables import Source, as_frame_or_path

ROLES = {
    "chr": {"chr", "chrom", "chromosome", "seqnames", "contig"},
    "start": {"start", "chromstart"},
    "end": {"end", "chromend", "stop"},
    "phenotype_id": {"phenotypeid", "geneid", "gene", "id", "pid", "targetid", "name"},
}
HEADINGS = {"phenotype_id", "gene_id"}.union(*ROLES.values())
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
# chr:start:end:cluster, and in GTEx's files the gene after it.
_INTRON = re.compile(r"([^:]+):\d+:\d+:(clu_[^:]+)(?::([^:]{3,}))?.*")


@dataclass(frozen=True)
class Phenotypes:
    """Genes in order of position. `genes` has chr, start, end and phenotype_id, as in a BED."""

    source: str
    genes: pd.DataFrame
    samples: list[str]
    values: Floats
    #: What is wrong with each column that holds text. That matters only if it is a sample's.
    faults: dict[int, str]
    #: Each phenotype's group, where the table gives them.
    groups: dict[str, str] | None = None

    def expression(self, columns: Integers) -> Floats:
        """The values of these samples. Do not write to them: they may be `values` itself."""
        check_numbers(self.source, self.samples, self.faults, columns)
        is_all = np.array_equal(columns, np.arange(len(self.samples)))
        return self.values if is_all else self.values.take(columns, axis=1)

    def keep(self, cohort: Cohort) -> "Phenotypes":
        """The cohort's samples in its order, so that `expression` of them makes no copy."""
        values = self.expression(cohort.places(self.samples, self.source))
        return replace(self, samples=cohort.samples, values=values, faults={})


def check_numbers(
    source: str, samples: Sequence[str], faults: dict[int, str], columns: Integers
) -> None:
    for column in sorted(faults.keys() & columns.tolist()):
        raise ValueError(
            f"{source}, {faults[column]} under {samples[column]!r} is not a number; write NA for "
            "a missing value"
        )


def read_phenotypes(source: Source, positions: pd.DataFrame | None = None) -> Phenotypes:
    """Read a BED file, a frame laid out like one, or tensorQTL's pair of frames."""
    if positions is not None:
        if not isinstance(source, pd.DataFrame):
            raise ValueError("phenotype_pos goes with a data frame; a BED has its own positions")
        source = _join(source, positions)
    name, data = as_frame_or_path(source, "phenotypes")
    if isinstance(data, pd.DataFrame):
        is_named = heading_key(data.index.name) in ROLES["phenotype_id"]
        data = with_index(data) if is_named and data.index.name not in data else data
    return read_bed(open_wide(name, data, HEADINGS))


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    labels = frame.index.to_frame(index=False, name=frame.index.name or "")
    return pd.concat([labels, frame.reset_index(drop=True)], axis=1)


def has_positions(table: WideTable) -> bool:
    keys = {heading_key(heading) for heading in table.header}
    if keys & ROLES["chr"] or (keys & ROLES["start"] and keys & ROLES["end"]):
        return True
    # Under other headings, a BED is known by its first row.
    row = table.first_row[not table.header[0] :]
    is_named = len(row) > 3 and not is_number(row[3])
    return is_named and 0 <= position(row[1]) <= position(row[2])


def read_bed(table: WideTable) -> Phenotypes:
    labels, others = _leading_columns(table)
    source, matrix = table.source, table.read(labels, others)
    genes = []
    for place, chrom, start, end, name in zip(matrix.places, *matrix.labels[:4], strict=True):
        if not chrom or not name:
            raise ValueError(f"{source}, {place}: the gene needs a chromosome and an ID")
        if not 0 <= (first := position(start)) <= (last := position(end)):
            raise ValueError(
                f"{source}, {place}: start {start!r} and end {end!r} must be whole numbers with "
                "all their digits, and 0 ≤ start ≤ end; the first four columns are chr, start, "
                "end and the ID"
            )
        genes.append((chrom, first, last, name))
    names, samples = matrix.labels[3], [table.header[i] for i in others]
    refuse_repeats(names, "gene", source)
    refuse_repeats(samples, "sample", source)
    rows = gene_order(genes)
    # The order of the IDs is the cohort's too, so most scans need no second copy.
    columns = sorted(range(len(samples)), key=samples.__getitem__)
    faults = {k: matrix.faults[i] for k, i in enumerate(columns) if i in matrix.faults}
    return Phenotypes(
        source,
        pd.DataFrame([genes[i] for i in rows], columns=list(ROLES)),
        [samples[i] for i in columns],
        matrix.gather(rows, np.array(columns, np.int64)),
        faults,
        _groups(names, *matrix.labels[4:]),
    )


def gene_order(genes: Sequence[tuple[str, int, int, str]]) -> Integers:
    keys = [(chromosome_order(plain_chromosome(gene[0])), *gene[1:]) for gene in genes]
    return np.array(sorted(range(len(genes)), key=keys.__getitem__), np.int64)


def _groups(names: list[str], column: Sequence[str] = ()) -> dict[str, str] | None:
    # Where QTLtools has no groups, that column holds a dot, a length or other notes.
    if not all(is_number(cell) or cell in (".", "", "NA") or "=" in cell for cell in column):
        groups = {k: k if v in (".", "", "NA") else v for k, v in zip(names, column, strict=True)}
    elif all(introns := [_INTRON.fullmatch(name) for name in names]):
        groups = {x[0]: x[3] or f"{x[1]}:{x[2]}" for x in introns if x}
    else:
        return None
    return dict(sorted(groups.items()))


def _leading_columns(table: WideTable) -> tuple[list[int], list[int]]:
    """The places of chr, start, end, the ID and any group, and those of the samples."""
    source, header, row = table.source, table.header, table.first_row
    keys = [heading_key(heading) for heading in header]
    places = list(range(len(header)))
    if any(key in ROLES["chr"] for key in keys):
        places = [i for i in places if header[i] or (i and keys[i - 1] in ROLES["end"])]
    named = [next((i for i in places if keys[i] in role), -1) for role in ROLES.values()]
    if min(named) < 0 and len(header) > 2 and all(cell.isdecimal() for cell in header[1:3]):
        raise ValueError(f"{source} has no header; add #chr, start, end, ID and the sample IDs")
    if not has_positions(table):
        raise ValueError(
            f"{source} does not say where its genes lie: it needs the columns chr, start, end and "
            "ID, then the samples. To place them, run `factorindex prepare` with --annotation GTF"
        )
    if len(places) < 5:
        raise ValueError(f"{source} needs the columns chr, start, end and ID, then the samples")
    # In a BED file the fourth column is the ID, whatever it and QTLtools' fifth are called.
    if named[:3] == places[:3] or min(named) < 0:
        is_sample = _FRACTION.fullmatch(row[places[3]]) and named[3] > places[3]
        named = named if is_sample and min(named) >= 0 else places[:4]
    if keys[named[3]] not in ROLES["phenotype_id"] and _FRACTION.fullmatch(row[named[3]]):
        raise ValueError(
            f"{source}: the fourth column, {header[named[3]]!r}, holds {row[named[3]]} where a "
            "gene's ID should be; add the IDs or, if these are they, call it phenotype_id"
        )
    others = [i for i in places if i not in named]
    is_stranded = len(others) > 2 and (keys[others[1]] == "strand" or row[others[1]] in ("+", "-"))
    # A sample's column may stand before the strand, where the columns were rearranged.
    if is_stranded and others[0] == named[3] + 1:
        return [*named, others[0]], others[2:]
    return named, others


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
