"""The tables of `cis --interaction`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factorindex._base.messages import log
from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._analyses.interactions.scan import interactions
from factorindex.eqtl._outputs.columns import (
    COUNT,
    GENE,
    REAL,
    SITE,
    TEXT,
    WHOLE,
    fields,
    with_column,
)
from factorindex.eqtl._outputs.table import Outcome, OutputTable, Pieces

_OWNERS = [*GENE, *fields(TEXT, "context")]
_PAIR = [
    *SITE,
    *fields(WHOLE, "start_distance end_distance"),
    *fields(REAL, "af"),
    *fields(COUNT, "ma_samples ma_count n"),
    *fields(REAL, "b_g b_g_se b_i b_i_se b_gi b_gi_se pval_gi"),
    *fields(TEXT, "level reference_level"),
]
_TESTS = [*fields(TEXT, "status"), *fields(COUNT, "num_var"), *fields(REAL, "pval_gene qval")]
_LEADS = pa.schema([*_OWNERS, *_TESTS, *_PAIR])


def _for_every_gene(pieces: Pieces, outcome: Outcome) -> Pieces:
    """Context by context: a row for each gene, tested or not, with q-values."""
    tested = pa.concat_tables([_LEADS.empty_table(), *pieces])
    genes, fdr, tables = outcome.genes, outcome.options.fdr, []
    tested = tested.filter(tested["pval_gene"].is_valid())
    reasons = pc.if_else(pc.equal(genes["status"], "ok"), "no variants", genes["status"])
    for context in outcome.options.contexts:
        own = tested.filter(pc.equal(tested["context"], context))
        own = own.take(pc.index_in(genes["phenotype_id"], own["phenotype_id"].combine_chunks()))
        is_tested, qvalues = own["pval_gene"].is_valid(), bh_adjusted(own["pval_gene"].to_numpy())
        for name, values in {
            "phenotype_id": genes["phenotype_id"],
            "context": pa.repeat(context, len(genes)),
            "status": pc.if_else(is_tested, "ok", reasons),
            "num_var": own["num_var"].fill_null(0),
            "qval": qvalues,
            "chrom": genes["chrom"],
        }.items():
            own = with_column(own, name, values)
        tables.append(own)
        pairs = own["num_var"].to_numpy().sum(dtype=np.int64)
        offered = genes["num_var"].filter(pc.equal(genes["status"], "ok")).to_numpy().sum()
        count = np.count_nonzero(~np.isnan(qvalues))
        log.info(
            f"Interactions with {context!r} at {100 * fdr:g}% FDR: {np.sum(qvalues <= fdr):,} of "
            f"{count:,} genes, from {pairs:,} pairs"
        )
        if offered > pairs:
            (log.info if pairs else log.warning)(
                f"  {offered - pairs:,} pairs skipped, as the variant is rare or constant in a "
                f"level or a half of {context!r}"
            )
    return tables


TABLES = [
    OutputTable(
        "interactions",
        "tsv.gz",
        _LEADS,
        interactions,
        lambda options: bool(options.contexts),
        _for_every_gene,
    ),
    OutputTable(
        "interaction_slopes",
        "tsv.gz",
        pa.schema(
            [
                *_OWNERS,
                *SITE,
                *fields(TEXT, "level"),
                *fields(REAL, "context_mean"),
                *fields(COUNT, "n"),
                *fields(REAL, "slope slope_se"),
            ]
        ),
        interactions,
        lambda options: bool(options.contexts),
    ),
    OutputTable(
        "interaction_nominal",
        "parquet",
        pa.schema([*_OWNERS, *_PAIR]),
        interactions,
        lambda options: bool(options.contexts) and options.nominal,
    ),
]
