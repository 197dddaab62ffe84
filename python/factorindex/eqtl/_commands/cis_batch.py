"""One batch of genes, from its variants to its rows of every table."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.findings import Listing, Row, TestedGenes
from factorindex.eqtl._analyses.gene_test import Association, associate
from factorindex.eqtl._analyses.nominal import regressions
from factorindex.eqtl._analyses.transform import covariate_basis
from factorindex.eqtl._analyses.variants import Variants, count_filtered, filter_variants
from factorindex.eqtl._inputs.batches import Batch, Gene
from factorindex.eqtl._inputs.cohort import MIN_FREE_SAMPLES, Cohort
from factorindex.eqtl._inputs.genotypes import Block
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs.columns import NOMINAL, tabulate
from factorindex.eqtl._outputs.genes import TEST_PARTS
from factorindex.eqtl._outputs.registry import wanted_tables
from factorindex.eqtl._outputs.table import OutputTable
from factorindex.eqtl._run.tasks import Part


@dataclass(frozen=True)
class Subset:
    """What genes with expression in the same samples share."""

    variants: Variants
    basis: Floats
    options: Options


def scan_batch(batch: Batch, block: Block, cohort: Cohort, options: Options, threads: int) -> Part:
    variants, filtered = filter_variants(block, cohort.basis, options, threads)
    rows = {gene.name: _opening_row(gene) for gene in batch.genes}
    pieces: dict[str, list[pa.Table]] = defaultdict(list)
    patterns = defaultdict(list)
    for gene in batch.genes:
        patterns[np.isnan(gene.expression).tobytes()].append(gene)

    for genes in patterns.values():
        present = ~np.isnan(genes[0].expression)
        subset: Subset | None = Subset(variants, cohort.basis, options)
        if not present.all():
            genes = [gene._replace(expression=gene.expression[present]) for gene in genes]
            subset = _subset(genes, present, block, cohort, options, threads)
        for gene in genes:
            rows[gene.name].update(_readiness(gene, subset))
        if subset and (ready := [gene for gene in genes if rows[gene.name]["status"] == "ok"]):
            for name, table in _scan_subset(ready, subset, rows, threads).items():
                pieces[name].append(table)

    first, *others = wanted_tables(options)
    tables = {each.name: _in_gene_order(each, pieces[each.name], list(rows)) for each in others}
    tables[first.name] = pa.Table.from_pylist(list(rows.values()), first.schema)
    return Part(tables, count_filtered(block, filtered, batch.counted_from))


def _opening_row(gene: Gene) -> Row:
    place = {"chrom": gene.chrom, "phenotype_start": gene.start, "phenotype_end": gene.end}
    return {"phenotype_id": gene.name, **place}


def _subset(
    genes: list[Gene], present: Flags, block: Block, cohort: Cohort, options: Options, threads: int
) -> Subset | None:
    """The filters and the covariates' basis, redone for the samples that are present."""
    if present.sum() <= MIN_FREE_SAMPLES:
        return None
    basis = covariate_basis(cohort.covariates[present])
    if present.sum() - len(basis) < MIN_FREE_SAMPLES:
        return None
    starts, ends = zip(*(gene.window(options.window) for gene in genes), strict=True)
    pos = block.variants["pos"]
    near = slice(pos.searchsorted(min(starts)), pos.searchsorted(max(ends), "right"))
    block = Block(block.variants.iloc[near], block.dosages[near].compress(present, axis=1))
    return Subset(filter_variants(block, basis, options, threads)[0], basis, options)


def _readiness(gene: Gene, subset: Subset | None) -> Row:
    n = len(gene.expression)
    if subset is None:
        return {"status": "too few samples", "n": n, "num_var": 0}
    first, end = subset.variants.between(*gene.window(subset.options.window))
    faults = {
        "infinite expression": np.isinf(gene.expression).any(),
        "constant expression": (gene.expression == gene.expression[0]).all(),
        "no variants": first == end,
    }
    status = next((fault for fault, applies in faults.items() if applies), "ok")
    return {"status": status, "n": n, "num_var": end - first}


def _scan_subset(
    genes: list[Gene], subset: Subset, rows: dict[str, Row], threads: int
) -> dict[str, pa.Table]:
    """Fill in the rows of the genes, and return their part of the other tables."""
    tested = []
    outcomes = associate(genes, subset.variants, subset.basis, subset.options, threads)
    for gene, outcome in zip(genes, outcomes, strict=True):
        if isinstance(outcome, str):
            rows[gene.name]["status"] = outcome
        else:
            tested.append(outcome)
            rows[gene.name].update(_tests(outcome))
    if not tested:
        return {}

    sites = pa.Table.from_pandas(subset.variants.table, preserve_index=False, nthreads=1)
    leads = [(found.gene, regressions(found, slice(i := found.lead, i + 1))) for found in tested]
    for lead_row in tabulate(NOMINAL, leads, sites).to_pylist():
        rows[lead_row["phenotype_id"]].update(lead_row)

    shared = TestedGenes(tested, subset.variants, subset.basis, subset.options, threads)
    tables = wanted_tables(subset.options)[1:]
    listed: dict[str, list[tuple[Gene, Listing]]] = defaultdict(list)
    for analysis in dict.fromkeys(table.analysis for table in tables if table.analysis):
        for found, findings in zip(tested, analysis(shared), strict=True):
            rows[found.gene.name].update(findings.row)
            for name, listing in findings.listings.items():
                listed[name].append((found.gene, listing))
    return {table.name: tabulate(table.schema, listed[table.name], sites) for table in tables}


def _tests(found: Association) -> Row:
    tests = dict(zip(TEST_PARTS, found.parts.tolist(), strict=True))
    tests |= {"pval_gene": found.pvalue, "pval_spread": found.spread_pvalue}
    calibration = "permutation" if found.is_permuted else "analytic"
    return {name: p for name, p in tests.items() if p == p} | {"calibration": calibration}


def _in_gene_order(kind: OutputTable, pieces: list[pa.Table], genes: list[str]) -> pa.Table:
    table = kind.whole(pieces)
    if len(pieces) > 1:
        owners = pc.index_in(table["phenotype_id"], pa.array(genes)).to_numpy()
        table = table.take(np.argsort(owners, kind="stable"))
    return table
