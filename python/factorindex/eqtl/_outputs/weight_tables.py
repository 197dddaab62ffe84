"""The tables of `--weights`."""

import pyarrow as pa

from factorindex.eqtl._analyses.weights import prediction_weights
from factorindex.eqtl._outputs.columns import GENE, REAL, SITE, fields
from factorindex.eqtl._outputs.table import OutputTable

_LISTS = fields(pa.list_(pa.float32()), "covariances")
TABLES = [
    OutputTable(
        "weights",
        "tsv.gz",
        pa.schema([*GENE, *SITE, *fields(REAL, "weight")]),
        prediction_weights,
        lambda options: options.weights,
        gene_columns=fields(REAL, "cv_r2 cv_pval tagged_bases"),
    ),
    # All that `export` needs of the variants.
    OutputTable(
        "covariances",
        "parquet",
        pa.schema([*GENE, *SITE, *fields(REAL, "weight"), *_LISTS]),
        prediction_weights,
        lambda options: options.weights,
    ),
]
