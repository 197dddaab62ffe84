"""The tables that say which variants matter: pairs, credible sets, signals, groups and loci."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factorindex._base.messages import log, some
from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._analyses.finemap import LBF_COLUMNS, MAX_EFFECTS, fine_map
from factorindex.eqtl._analyses.groups import group_tests
from factorindex.eqtl._analyses.loci import QUANTILES, locus_pictures
from factorindex.eqtl._analyses.pairs import candidate_pairs, thresholds
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs.columns import (
    COUNT,
    GENE,
    NOMINAL,
    REAL,
    REGRESSION,
    SITE,
    TEXT,
    WHOLE,
    fields,
    with_column,
)
from factorindex.eqtl._outputs.table import Outcome, OutputTable, Pieces, of_egenes

_SET = [*fields(COUNT, "cs_id cs_size"), *fields(REAL, "cs_min_r2 pip")]
_PLACE = [*fields(WHOLE, "start_distance"), *fields(REAL, "af")]
_GROUPS = pa.schema(
    [
        *fields(TEXT, "group_id"),
        *fields(COUNT, "group_size"),
        *fields(REAL, "pval_group qval"),
        *GENE,
        *fields(REAL, "pval_gene"),
        *SITE,
        *REGRESSION,
    ]
)


def _with_thresholds(genes: pa.Table, options: Options) -> pa.Table:
    p, q, first, second = (
        genes[name].to_numpy() for name in ("pval_gene", "qval", "beta_shape1", "beta_shape2")
    )
    values = thresholds(p, q, (first, second), options.fdr)
    return with_column(genes, "pval_nominal_threshold", values)


def _significant(pieces: Pieces, outcome: Outcome) -> Iterator[pa.Table]:
    """A chunk keeps every candidate, since the thresholds need the other chunks' genes."""
    genes = outcome.genes.select(["phenotype_id", "pval_nominal_threshold", "pos", "ref", "alt"])
    for piece in of_egenes(pieces, outcome):
        if outcome.is_chunk:
            yield piece
            continue
        own = genes.take(pc.index_in(piece["phenotype_id"], genes["phenotype_id"]))
        pos, ref, alt = (pc.equal(piece[name], own[name]) for name in ("pos", "ref", "alt"))
        passes = pc.less_equal(piece["pval_nominal"], own["pval_nominal_threshold"])
        yield piece.filter(pc.or_(passes, pc.and_(pos, pc.and_(ref, alt))))


def _finish_signals(pieces: Pieces, outcome: Outcome) -> Pieces:
    mapped = outcome.genes.filter(pc.less_equal(outcome.genes["qval"], outcome.options.fdr))
    counts = mapped["n_signals"].drop_null().to_numpy()
    log.info(
        f"Credible sets: {counts.sum():,}, in {np.count_nonzero(counts):,} eGenes, of which "
        f"{np.count_nonzero(counts > 1):,} have several"
    )
    capped = mapped.filter(pc.equal(mapped["finemap"], "capped"))["phenotype_id"].to_pylist()
    if capped:
        log.warning(
            f"{len(capped):,} eGenes reached the cap of {MAX_EFFECTS} effects, and may have more "
            f"signals (see the column finemap): {some(capped)}"
        )
    return of_egenes(pieces, outcome)


def _spelled(pieces: Pieces, outcome: Outcome) -> Iterator[pa.Table]:
    """Adds the eQTL Catalogue's name for each variant, as in chr20_37304295_A_G."""
    for piece in of_egenes(pieces, outcome):
        chrom = pc.replace_substring_regex(piece["chrom"], "(?i)^(chr)?", "chr", max_replacements=1)
        parts = chrom, piece["pos"].cast(TEXT), piece["ref"], piece["alt"]
        yield with_column(piece, "variant", pc.binary_join_element_wise(*parts, "_"))


def _finish_groups(pieces: Pieces, outcome: Outcome) -> Pieces:
    table = pa.concat_tables([_GROUPS.empty_table(), *pieces])
    qvalues, fdr = bh_adjusted(table["pval_group"].to_numpy()), outcome.options.fdr
    log.info(f"Groups at {100 * fdr:g}% FDR: {np.sum(qvalues <= fdr):,} of {len(table):,}")
    return [with_column(table, "qval", qvalues)]


_SETS = OutputTable(
    "credible_sets",
    "tsv.gz",
    pa.schema([*GENE, *SITE, *_SET, *fields(REAL, "z log10_pval_nominal"), *_PLACE]),
    fine_map,
    lambda options: options.finemap,
    of_egenes,
)
_SIZES = fields(REAL, "slope slope_se pval log10_pval log2_afc log2_afc_se")
TABLES = [
    OutputTable(
        "pairs",
        "parquet",
        NOMINAL,
        candidate_pairs,
        finish=_significant,
        gene_columns=fields(REAL, "pval_nominal_threshold"),
        complete=_with_thresholds,
    ),
    _SETS,
    dataclasses.replace(
        _SETS,
        name="signals",
        schema=pa.schema([*GENE, *SITE, *fields(COUNT, "rank"), *_SET, *_PLACE, *_SIZES]),
        finish=_finish_signals,
        egene_columns=[*fields(COUNT, "n_signals"), *fields(TEXT, "finemap")],
    ),
    OutputTable(
        "lbf",
        "parquet",
        pa.schema([*GENE, *SITE, *fields(TEXT, "variant"), *fields(REAL, " ".join(LBF_COLUMNS))]),
        fine_map,
        lambda options: options.lbf,
        _spelled,
    ),
    OutputTable(
        "groups",
        "tsv.gz",
        _GROUPS,
        group_tests,
        lambda options: options.grouped,
        _finish_groups,
        gene_columns=fields(TEXT, "group_id"),
    ),
    OutputTable(
        "loci",
        "parquet",
        pa.schema([*GENE, *SITE, *fields(pa.float32(), "log10_pval_nominal r2")]),
        locus_pictures,
        lambda options: options.finemap,
        of_egenes,
    ),
    OutputTable(
        "by_genotype",
        "parquet",
        pa.schema([*GENE, *SITE, *fields(COUNT, "genotype n"), *fields(REAL, " ".join(QUANTILES))]),
        locus_pictures,
        lambda options: options.finemap,
        of_egenes,
    ),
]
