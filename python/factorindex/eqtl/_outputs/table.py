"""What the registry knows of a table, and the finishing steps that several tables share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from factorindex.eqtl._analyses.findings import Analysis
from factorindex.eqtl._options import Options

#: A table a piece at a time, since the whole may not fit in memory.
Pieces: TypeAlias = Iterable[pa.Table]


@dataclass(frozen=True)
class Outcome:
    """What is known once every gene of a scan, or of a chunk, has been tested."""

    #: With its q-values.
    genes: pa.Table
    options: Options
    is_chunk: bool

    @property
    def is_egene(self) -> pa.ChunkedArray:
        """A chunk keeps every gene that may be one, as the q-values over all are not known yet."""
        return pc.less_equal(self.genes["pval_gene" if self.is_chunk else "qval"], self.options.fdr)


def unchanged(pieces: Pieces, outcome: Outcome) -> Pieces:
    return pieces


def of_egenes(pieces: Pieces, outcome: Outcome) -> Iterator[pa.Table]:
    return of_genes(pieces, outcome.genes.filter(outcome.is_egene))


def of_genes(pieces: Pieces, genes: pa.Table) -> Iterator[pa.Table]:
    names = genes["phenotype_id"].combine_chunks()
    return (piece.filter(pc.is_in(piece["phenotype_id"], names)) for piece in pieces)


@dataclass(frozen=True, eq=False)
class OutputTable:
    """A table of a scan, which is the file PREFIX.name.ending and a field of the result."""

    name: str
    #: "tsv.gz" or "parquet".
    ending: str
    schema: pa.Schema
    #: Tables may share an analysis, which then runs once.
    analysis: Analysis | None = None
    is_wanted: Callable[[Options], bool] = lambda options: True
    #: Completes the table once the q-values are known. It is applied again when chunks are merged.
    finish: Callable[[Pieces, Outcome], Pieces] = unchanged
    #: What the analysis adds to the gene table, for every gene and for the eGenes alone.
    gene_columns: Sequence[pa.Field] = ()
    egene_columns: Sequence[pa.Field] = ()
    #: Fills those of them that need every gene's q-value. This too is applied again at a merge.
    complete: Callable[[pa.Table, Options], pa.Table] = lambda genes, options: genes

    def whole(self, pieces: Pieces) -> pa.Table:
        return pa.concat_tables([self.schema.empty_table(), *pieces])
