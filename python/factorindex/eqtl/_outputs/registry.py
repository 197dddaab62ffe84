"""Every table of a scan. A new one needs its analysis and an entry here, and nothing else."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from factorindex.eqtl._analyses.index_model import index_models
from factorindex.eqtl._analyses.nominal import nominal_statistics
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import finemap_tables, genes, interaction_tables, weight_tables
from factorindex.eqtl._outputs.columns import (
    GENE,
    NOMINAL,
    REAL,
    SITE,
    TEXT,
    WHOLE,
    fields,
    with_column,
)
from factorindex.eqtl._outputs.table import Outcome, OutputTable, Pieces, of_egenes

ENTRIES = [
    OutputTable(
        "effects",
        "parquet",
        pa.schema([*GENE, *SITE, *fields(REAL, "effect effect_se pval effect2 effect2_se")]),
        index_models,
        lambda options: options.models,
        of_egenes,
        egene_columns=[
            *fields(TEXT, "model"),
            *fields(WHOLE, "n_factors n_indices model_start model_end"),
        ],
    ),
    OutputTable("nominal", "parquet", NOMINAL, nominal_statistics, lambda options: options.nominal),
    *finemap_tables.TABLES,
    *weight_tables.TABLES,
    *interaction_tables.TABLES,
]


def all_tables() -> dict[str, OutputTable]:
    """By name. The gene table is first, and has the same columns under any options."""
    added = [field for table in ENTRIES for field in (*table.egene_columns, *table.gene_columns)]
    first = OutputTable("genes", "tsv.gz", pa.schema([*genes.COLUMNS, *added]))
    return {table.name: table for table in [first, *ENTRIES]}


def wanted_tables(options: Options) -> list[OutputTable]:
    return [table for table in all_tables().values() if table.is_wanted(options)]


def finish(
    gather: Callable[[OutputTable], Pieces], options: Options, is_chunk: bool
) -> tuple[Outcome, dict[OutputTable, Pieces]]:
    """Complete the tables whose pieces `gather` gives, from batches or from chunks."""
    first, *others = wanted_tables(options)
    shown = genes.complete(first.whole(gather(first)), options)
    for table in others:
        shown = table.complete(shown, options)
    outcome = Outcome(shown, options, is_chunk)
    # These were filled for every gene that might have turned out to be an eGene.
    for name in (field.name for table in others for field in table.egene_columns):
        shown = with_column(shown, name, pc.if_else(outcome.is_egene, shown[name], None))
    outcome = Outcome(shown, options, is_chunk)
    return outcome, {first: [shown]} | {each: each.finish(gather(each), outcome) for each in others}
