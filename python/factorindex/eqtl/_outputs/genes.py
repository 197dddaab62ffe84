"""The columns that the gene test gives the gene table, and those that need every gene."""

import pyarrow as pa

from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs.columns import (
    COUNT,
    REAL,
    REGRESSION,
    SITE,
    TEXT,
    WHOLE,
    fields,
    with_column,
)

#: The parts of the gene test, in the order of the core.
TEST_PARTS = ("pval_20kb", "pval_100kb", "pval_window", "pval_variants")
COLUMNS = [
    *fields(TEXT, "phenotype_id status"),
    *fields(WHOLE, "phenotype_start phenotype_end"),
    *fields(COUNT, "n num_var"),
    *fields(REAL, "pval_gene qval"),
    *SITE,
    *REGRESSION,
    *fields(TEXT, "calibration"),
    *fields(REAL, " ".join(TEST_PARTS) + " pval_spread qval_spread"),
]


def complete(genes: pa.Table, options: Options) -> pa.Table:
    for source, target in [("pval_gene", "qval"), ("pval_spread", "qval_spread")]:
        genes = with_column(genes, target, bh_adjusted(genes[source].to_numpy()))
    return genes
