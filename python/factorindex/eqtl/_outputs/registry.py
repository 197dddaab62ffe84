"""The columns of the tables that a scan gives, and the q-values that complete them."""

import pyarrow as pa
import pyarrow.compute as pc

from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._options import Options


def _fields(kind: pa.DataType, names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names.split()]


_TEXT, _WHOLE, _COUNT, _REAL = pa.string(), pa.int64(), pa.int32(), pa.float64()
_ID = _fields(_TEXT, "phenotype_id")
_SITE = [*_fields(_TEXT, "variant_id chrom"), *_fields(_WHOLE, "pos"), *_fields(_TEXT, "ref alt")]
_REGRESSION = [
    *_fields(_WHOLE, "start_distance end_distance"),
    *_fields(_REAL, "af"),
    *_fields(_COUNT, "ma_samples ma_count"),
    *_fields(_REAL, "pval_nominal slope slope_se log10_pval_nominal"),
]
_MODEL = [*_fields(_TEXT, "model"), *_fields(_WHOLE, "n_factors n_indices model_start model_end")]

#: The parts of the gene test, in the order of the core.
TEST_PARTS = ("pval_20kb", "pval_100kb", "pval_window", "pval_variants")
SCHEMAS = {
    "genes": pa.schema(
        [
            *_fields(_TEXT, "phenotype_id status"),
            *_fields(_WHOLE, "phenotype_start phenotype_end"),
            *_fields(_COUNT, "n num_var"),
            *_fields(_REAL, "pval_gene qval"),
            *_SITE,
            *_REGRESSION,
            *_fields(_TEXT, "calibration"),
            *_fields(_REAL, " ".join(TEST_PARTS) + " pval_spread qval_spread"),
            *_MODEL,
            *_fields(_REAL, "cv_r2"),
        ]
    ),
    "effects": pa.schema(
        [*_ID, *_SITE, *_fields(_REAL, "effect effect_se pval effect2 effect2_se")]
    ),
    "nominal": pa.schema([*_ID, *_SITE, *_REGRESSION, *_fields(_COUNT, "n")]),
    "weights": pa.schema([*_ID, *_SITE, *_fields(_REAL, "weight")]),
}


def table_names(options: Options) -> list[str]:
    wanted = {"effects": options.models, "nominal": options.nominal, "weights": options.weights}
    return ["genes", *(name for name, is_wanted in wanted.items() if is_wanted)]


def with_qvalues(genes: pa.Table) -> pa.Table:
    for source, target in [("pval_gene", "qval"), ("pval_spread", "qval_spread")]:
        qvalues = pa.array(bh_adjusted(genes[source].to_numpy()), from_pandas=True)
        genes = genes.set_column(genes.schema.get_field_index(target), target, qvalues)
    return genes


def egene_models(genes: pa.Table, fdr: float) -> pa.Table:
    """Blank the models of the genes that were fitted in case they turned out to be eGenes."""
    is_egene = pc.less_equal(genes["qval"], fdr)
    for field in _MODEL:
        kept = pc.if_else(is_egene, genes[field.name], None)
        genes = genes.set_column(genes.schema.get_field_index(field.name), field, kept)
    return genes


def of_models(effects: pa.Table, genes: pa.Table) -> pa.Table:
    """The effects of the genes that have a model."""
    fitted = genes["phenotype_id"].filter(genes["model"].is_valid())
    return effects.filter(pc.is_in(effects["phenotype_id"], fitted.combine_chunks()))
