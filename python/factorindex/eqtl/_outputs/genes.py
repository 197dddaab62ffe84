"""The columns that the gene test gives the gene table, and those that need every gene."""

import numpy as np
import pyarrow as pa

from factorindex._base.types import Floats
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

#: The parts of the gene test.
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
    *fields(REAL, "qval_storey"),
    *fields(TEXT, "min_pval_variant_id"),
    *fields(REAL, "min_pval_nominal beta_shape1 beta_shape2 heritability"),
]


def complete(genes: pa.Table, options: Options) -> pa.Table:
    for source, target in [("pval_gene", "qval"), ("pval_spread", "qval_spread")]:
        genes = with_column(genes, target, bh_adjusted(genes[source].to_numpy()))
    return with_column(genes, "qval_storey", storey_qvalues(genes["pval_gene"].to_numpy()))


def storey_qvalues(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's, times the share of true nulls that the p-values above ½ imply.

    The count has one added, as in Storey, Taylor and Siegmund (2004), so that the rate holds for
    any number of genes.
    """
    tested = max(int(np.sum(~np.isnan(pvalues))), 1)
    return min(2 * (int(np.sum(pvalues > 0.5)) + 1) / tested, 1) * bh_adjusted(pvalues)
