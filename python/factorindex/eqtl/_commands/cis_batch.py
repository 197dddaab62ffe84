"""One batch of genes, from its variants to its rows of every table."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Listing, Row, TestedGenes
from factorindex.eqtl._analyses.gene_test import Untested, associate
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.nominal import regressions
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.variants import count_filtered, filter_variants
from factorindex.eqtl._inputs.batches import Batch, Gene
from factorindex.eqtl._inputs.genotypes import Block
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs.columns import NOMINAL, tabulate, tabulate_lazily
from factorindex.eqtl._outputs.genes import TEST_PARTS
from factorindex.eqtl._outputs.registry import wanted_tables
from factorindex.eqtl._run.tasks import Part


def scan_batch(
    batch: Batch,
    block: Block,
    model: NullModel,
    options: Options,
    threads: int,
    contexts: tuple[Context, ...] = (),
) -> Part:
    variants, filtered = filter_variants(block, model.space.lengths, options, threads)
    outcomes = associate(batch.genes, variants, model, options, threads)
    rows = {gene.name: _row(gene, each) for gene, each in zip(batch.genes, outcomes, strict=True)}
    tested = [each for each in outcomes if isinstance(each, Association)]

    sites = pa.Table.from_pandas(variants.table, preserve_index=False, nthreads=1)
    listed: dict[str, list[tuple[Gene, Listing | Callable[[], Listing]]]] = defaultdict(list)
    first, *others = wanted_tables(options)
    if tested:
        _add_leads(tested, sites, rows)
        shared = TestedGenes(tested, variants, model, options, threads, contexts)
        for analysis in dict.fromkeys(table.analysis for table in others if table.analysis):
            for found, findings in zip(tested, analysis(shared), strict=True):
                rows[found.gene.name].update(findings.row)
                for name, listing in findings.listings.items():
                    listed[name].append((found.gene, listing))
    tables: dict[str, Iterable[pa.Table]] = {
        table.name: tabulate_lazily(table.schema, listed[table.name], sites, threads)
        for table in others
    }
    tables[first.name] = [pa.Table.from_pylist(list(rows.values()), first.schema)]
    return Part(tables, count_filtered(block, filtered, batch.counted_from))


def _row(gene: Gene, found: Association | Untested) -> Row:
    row: Row = {
        "phenotype_id": gene.name,
        "group_id": gene.group,
        "chrom": gene.chrom,
        "phenotype_start": gene.start,
        "phenotype_end": gene.end,
        "n": np.count_nonzero(~np.isnan(gene.expression)),
    }
    if isinstance(found, Untested):
        return row | {"status": found.status, "num_var": found.n_variants}
    tests = dict(zip(TEST_PARTS, found.parts.tolist(), strict=True))
    tests |= {"pval_gene": found.pvalue, "pval_spread": found.spread_pvalue}
    return row | {
        "status": "ok",
        "num_var": np.count_nonzero(found.scales),
        "calibration": "permutation" if found.is_tied else "analytic",
        "beta_shape1": found.smallest_null[0],
        "beta_shape2": found.smallest_null[1],
        "heritability": found.space.heritability if found.heritabilities else None,
        **{name: p for name, p in tests.items() if not math.isnan(p)},
    }


def _add_leads(tested: list[Association], sites: pa.Table, rows: dict[str, Row]) -> None:
    """The lead's columns of the nominal table, and the variant with the smallest p-value."""
    pairs = [
        (each.gene, regressions(each, np.array([each.lead, each.strongest]))) for each in tested
    ]
    found = tabulate(NOMINAL, pairs, sites).to_pylist()
    for lead, strongest in zip(found[::2], found[1::2], strict=True):
        rows[lead["phenotype_id"]].update(
            lead,
            min_pval_variant_id=strongest["variant_id"],
            min_pval_nominal=strongest["pval_nominal"],
        )
