"""The tables of `factorindex trans`, and how the tasks' or the chunks' pieces become them."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factorindex._base.messages import log, some
from factorindex._base.types import Floats
from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._analyses.trans.multiplicity import DEPTHS, overall_pvalues
from factorindex.eqtl._analyses.trans.tiles import spaced_leads
from factorindex.eqtl._options import TransOptions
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
from factorindex.eqtl._outputs.table import OutputTable, Pieces

_PLACE = [*fields(TEXT, "phenotype_chrom"), *fields(WHOLE, "phenotype_start phenotype_end")]
_VARIANT = [*SITE, *fields(REAL, "af"), *fields(COUNT, "ma_samples ma_count")]
_REGRESSION = fields(REAL, "pval_nominal slope slope_se log10_pval_nominal")
_GENE = [*GENE, *_PLACE, *fields(COUNT, "n")]
_LEAD = [field.name for field in [*_VARIANT, *_REGRESSION]]
#: The effective number of tests at each depth.
EFFECTIVE = [f"tests_{depth}" for depth in DEPTHS]

PAIRS = OutputTable("trans", "parquet", pa.schema([*GENE, *_VARIANT, *_REGRESSION, *_GENE[1:]]))
GENES = OutputTable(
    "trans_genes",
    "tsv.gz",
    pa.schema(
        [
            *_GENE,
            *fields(TEXT, "status"),
            *fields(WHOLE, "num_var"),
            *fields(REAL, "pval_gene qval"),
            *_VARIANT,
            *_REGRESSION,
        ]
    ),
)
FACTORS = OutputTable(
    "trans_factors",
    "tsv.gz",
    pa.schema(
        [
            *_VARIANT,
            *fields(REAL, "pval_nominal pval_genome pval_single pval_joint pval_remainder"),
            *fields(COUNT, "factor"),
            *fields(REAL, "correlation"),
            *fields(pa.bool_(), "is_lead"),
        ]
    ),
)
LOADINGS = OutputTable(
    "trans_loadings",
    "tsv.gz",
    pa.schema([*SITE, *GENE, *fields(REAL, "loading"), *_REGRESSION, *_PLACE]),
)
#: What a task or a chunk knows of each gene. Tallies add up, which the gene table does not.
TALLIES = OutputTable(
    "trans_tallies", "parquet", pa.schema([*GENES.schema, *fields(REAL, " ".join(EFFECTIVE))])
)


def finish(
    gather: Callable[[OutputTable], Pieces], options: TransOptions, is_chunk: bool
) -> dict[OutputTable, Pieces]:
    """Complete the tables whose pieces `gather` gives. Each piece of tallies has every gene."""
    tallies, hits = _added(gather(TALLIES)), FACTORS.whole(gather(FACTORS))
    pairs = _counted(gather(PAIRS), tallies, options)
    if is_chunk:
        return {TALLIES: [tallies], PAIRS: pairs, FACTORS: [hits], LOADINGS: gather(LOADINGS)}
    genes, hits = _genes(tallies, options), _hits(hits, tallies, options)
    leads = _keys(hits.filter(hits["is_lead"])).combine_chunks()
    loadings = (piece.filter(pc.is_in(_keys(piece), leads)) for piece in gather(LOADINGS))
    return {GENES: [genes], PAIRS: pairs, FACTORS: [hits], LOADINGS: loadings}


def _added(pieces: Pieces) -> pa.Table:
    rest = iter(pieces)
    total = next(rest)
    for piece in rest:
        old, new = (table["log10_pval_nominal"].fill_null(1.0) for table in (total, piece))
        is_better = pc.less(new, old)
        for name in _LEAD:
            total = with_column(total, name, pc.if_else(is_better, piece[name], total[name]))
        for name in ["num_var", *EFFECTIVE]:
            total = with_column(total, name, pc.add(total[name], piece[name]))
    return total


def _genes(tallies: pa.Table, options: TransOptions) -> pa.Table:
    smallest = tallies["pval_nominal"].to_numpy()
    is_tested, pvalues = ~np.isnan(smallest), np.full(len(smallest), np.nan)
    pvalues[is_tested] = overall_pvalues(smallest[is_tested], _effective(tallies)[is_tested])
    status = np.array(tallies["status"].to_pylist(), object)
    status[~is_tested & (status == "ok")] = "no variants"
    genes, qvalues = tallies.select(GENES.schema.names), bh_adjusted(pvalues)
    for name, values in {"status": status, "pval_gene": pvalues, "qval": qvalues}.items():
        genes = with_column(genes, name, values)
    log.info(f"Genes tested: {is_tested.sum():,} of {len(genes):,}")
    for reason in dict.fromkeys(status[~is_tested]):
        names = genes["phenotype_id"].filter(status == reason).to_pylist()
        log.info(f"  {len(names):,} not tested, {reason}: {some(names)}")
    if not is_tested.any():
        log.warning(
            f"No variant that passes the filters lies over {options.window:,} bases from a gene"
        )
    log.info(
        f"Genes with a trans-eQTL at {100 * options.fdr:g}% FDR: {np.sum(qvalues <= options.fdr):,}"
    )
    return genes


def _hits(hits: pa.Table, tallies: pa.Table, options: TransOptions) -> pa.Table:
    """A tile names its own leads. Here those that are near a better one give way."""
    pvalues, pos = hits["pval_nominal"].to_numpy(), hits["pos"].to_numpy()
    chroms, offered = hits["chrom"].to_numpy(), hits["is_lead"].to_numpy()
    is_lead = np.zeros(len(hits), bool)
    for chrom in set(chroms):
        rows = np.flatnonzero(offered & (chroms == chrom))
        is_lead[rows[spaced_leads(pos[rows], pvalues[rows])]] = True
    overall = overall_pvalues(pvalues, _effective(tallies).max(axis=0))
    log.info(
        f"Variants that pass {options.pval_threshold:g} against the factors: {len(hits):,}, at "
        f"{is_lead.sum():,} loci, of which {np.sum(overall[is_lead] <= 0.05):,} pass 0.05 over the "
        "whole genome"
    )
    return with_column(with_column(hits, "is_lead", is_lead), "pval_genome", overall)


def _counted(pieces: Pieces, tallies: pa.Table, options: TransOptions) -> Iterator[pa.Table]:
    count, tests = 0, int(tallies["num_var"].to_numpy().sum())
    for piece in pieces:
        count += len(piece)
        yield piece
    log.info(
        f"Pairs tested: {tests:,}; {count:,} pass {options.pval_threshold:g}, where chance would "
        f"give {tests * options.pval_threshold:,.0f}"
    )


def _effective(tallies: pa.Table) -> Floats:
    return np.column_stack([tallies[name].to_numpy() for name in EFFECTIVE])


def _keys(table: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(table[field.name].cast(TEXT) for field in SITE), "\t")
