"""Expression as quantifiers write it: a BED, a GCT, or a plain table of genes by samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorindex._base.messages import log, refuse_repeats, some
from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.annotation import Annotation
from factorindex.eqtl._inputs.cohort import Cohort
from factorindex.eqtl._inputs.matrix import WideTable, heading_key, open_wide
from factorindex.eqtl._inputs.numbers import MISSING, is_number
from factorindex.eqtl._inputs.phenotypes import (
    HEADINGS,
    ROLES,
    check_numbers,
    gene_order,
    has_positions,
    read_bed,
    with_index,
)
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.tables import Source, as_frame_or_path

# The columns of GCT, featureCounts and others that describe a gene.
_NO_SAMPLES = {"description", "genename", "symbol", "length", "strand", "chr", "start", "end"}
# The lines on which HTSeq, STAR and a spreadsheet's users sum up.
_NO_GENES = ("__", "N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous", "Total", "TOTAL")


@dataclass(frozen=True)
class Expression:
    source: str
    ids: list[str]
    samples: list[str]
    values: Floats
    faults: dict[int, str]
    #: The first four columns, if it is a BED.
    bed: pd.DataFrame | None = None

    def of(self, cohort: Cohort) -> Floats:
        columns = cohort.places(self.samples, self.source)
        check_numbers(self.source, self.samples, self.faults, columns)
        return self.values.take(columns, axis=1)


def read_expression(source: Source, name: str, genotyped: Roster) -> Expression:
    name, data = as_frame_or_path(source, name)
    if isinstance(data, pd.DataFrame) and data.index.dtype.kind not in "iu":
        data = data if data.index.name in data else with_index(data)
    table = open_wide(name, data, HEADINGS | genotyped.spellings)
    # featureCounts lists every exon's position, after the ID.
    if has_positions(table) and table.header[:2] != ["Geneid", "Chr"]:
        bed = read_bed(table)
        ids = list(bed.genes["phenotype_id"])
        return Expression(name, ids, bed.samples, bed.values, bed.faults, bed.genes)
    label = _id_column(table, genotyped)
    described = [heading_key(x) in _NO_SAMPLES and x not in genotyped for x in table.header]
    others = [i for i, x in enumerate(table.header) if x and i != label and not described[i]]
    matrix, samples = table.read([label], others), [table.header[i] for i in others]
    ids = matrix.labels[0]
    if len(genotyped.spellings & set(map(str.lower, ids))) > max(len(ids) / 2, 1) and not any(
        sample.lower() in genotyped.spellings for sample in samples
    ):
        raise ValueError(f"{name} has a row for each sample; turn it, so that a row is a gene")
    rows = [i for i, gene in enumerate(ids) if gene and not gene.startswith(_NO_GENES)]
    values = matrix.gather(np.arange(len(ids)), np.arange(len(others)))
    refuse_repeats([ids[i] for i in rows], "gene", name)
    refuse_repeats(samples, "sample", name)
    return Expression(name, [ids[i] for i in rows], samples, values[rows], matrix.faults)


def place_genes(table: Expression, annotation: Annotation | None) -> tuple[pd.DataFrame, Integers]:
    """The first four columns of a BED, in order of position, and the row of `table` for each."""
    if annotation is None:
        if table.bed is None:
            raise ValueError(
                f"{table.source} does not say where its genes lie; give a GTF file with "
                "--annotation, or a BED file with the columns chr, start, end and ID"
            )
        return table.bed, np.arange(len(table.ids))
    found = [annotation.loci(gene) for gene in table.ids]
    rows = [i for i, loci in enumerate(found) if len(loci) == 1]
    if not rows:
        raise ValueError(
            f"{annotation.source} has no gene of {table.source}: it has "
            f"{some(annotation.ids(), 3)}, and that has {some(table.ids, 3)}"
        )
    _warn([x for x, loci in zip(table.ids, found, strict=True) if not loci], "not in", annotation)
    unclear = [x for x, loci in zip(table.ids, found, strict=True) if len(loci) > 1]
    _warn(unclear, "at several places in", annotation)
    sites = [(found[i][0].chrom, found[i][0].start_site, table.ids[i]) for i in rows]
    genes = [(chrom, site - 1, site, gene) for chrom, site, gene in sites]
    order = gene_order(genes)
    return pd.DataFrame([genes[i] for i in order], columns=list(ROLES)), np.array(rows)[order]


def _warn(genes: Sequence[str], reason: str, annotation: Annotation) -> None:
    if genes:
        log.warning(f"{len(genes):,} genes dropped, {reason} {annotation.source}: {some(genes)}")


def _id_column(table: WideTable, genotyped: Roster) -> int:
    """The first that is headed as one, else the first that holds text, else the very first."""
    cells = list(enumerate(zip(table.header, table.first_row, strict=True)))
    free = [(i, pair) for i, pair in cells if pair[0].lower() not in genotyped.spellings]
    named = [i for i, (heading, _) in free if heading_key(heading) in ROLES["phenotype_id"]]
    text = [i for i, (_, cell) in free if not is_number(cell) and cell.lower() not in MISSING]
    # R's row names are the IDs, unless they only count the rows.
    if 0 in text and not table.header[0]:
        return 0
    if not (choices := named or text or [i for i, _ in free if i == 0]):
        raise ValueError(f"{table.source} has no column of gene IDs; add one, before the samples")
    return choices[0]
