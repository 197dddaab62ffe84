"""One batch of genes, from its variants to its rows of every table."""

from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._analyses.gene_test import Association, associate
from factorindex.eqtl._analyses.index_model import fit_model
from factorindex.eqtl._analyses.transform import covariate_basis
from factorindex.eqtl._analyses.variants import Variants, count_fates, filter_variants
from factorindex.eqtl._analyses.weights import Trainer
from factorindex.eqtl._inputs.batches import Batch, Gene
from factorindex.eqtl._inputs.cohort import MIN_FREE_SAMPLES, Cohort
from factorindex.eqtl._inputs.genotypes import Block
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs.registry import SCHEMAS, TEST_PARTS, table_names

Row: TypeAlias = dict[str, Any]
#: Some of the variants, as places in `Variants`, with the columns that a table gives them.
Listing: TypeAlias = tuple[Integers, dict[str, Floats]]


@dataclass(frozen=True)
class Part:
    """A batch's rows of each table, and its counts for the log."""

    tables: dict[str, pa.Table]
    counts: Counter[str]


@dataclass(frozen=True)
class Group:
    """What genes with expression in the same samples share."""

    variants: Variants
    basis: Floats
    options: Options


def scan_batch(batch: Batch, block: Block, cohort: Cohort, options: Options, threads: int) -> Part:
    variants, fates = filter_variants(block, cohort.basis, options, threads)
    rows = {gene.name: _opening_row(gene) for gene in batch.genes}
    pieces: dict[str, list[pa.Table]] = {name: [] for name in table_names(options)[1:]}
    patterns = defaultdict(list)
    for gene in batch.genes:
        patterns[np.isnan(gene.expression).tobytes()].append(gene)

    for genes in patterns.values():
        present = ~np.isnan(genes[0].expression)
        group: Group | None = Group(variants, cohort.basis, options)
        if not present.all():
            genes = [gene._replace(expression=gene.expression[present]) for gene in genes]
            group = _subgroup(genes, present, block, cohort, options, threads)
        for gene in genes:
            rows[gene.name].update(_readiness(gene, group))
        if group and (ready := [gene for gene in genes if rows[gene.name]["status"] == "ok"]):
            for name, table in _scan_group(ready, group, rows, threads).items():
                pieces[name].append(table)

    tables = {name: _in_gene_order(name, found, list(rows)) for name, found in pieces.items()}
    tables["genes"] = pa.Table.from_pylist(list(rows.values()), SCHEMAS["genes"])
    return Part(tables, count_fates(block, fates, batch.counted_from))


def _opening_row(gene: Gene) -> Row:
    place = {"chrom": gene.chrom, "phenotype_start": gene.start, "phenotype_end": gene.end}
    return {"phenotype_id": gene.name, **place}


def _subgroup(
    genes: list[Gene], present: Flags, block: Block, cohort: Cohort, options: Options, threads: int
) -> Group | None:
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
    return Group(filter_variants(block, basis, options, threads)[0], basis, options)


def _readiness(gene: Gene, group: Group | None) -> Row:
    n = len(gene.expression)
    if group is None:
        return {"status": "too few samples", "n": n, "num_var": 0}
    first, end = group.variants.between(*gene.window(group.options.window))
    faults = {
        "infinite expression": np.isinf(gene.expression).any(),
        "constant expression": (gene.expression == gene.expression[0]).all(),
        "no variants": first == end,
    }
    status = next((fault for fault, applies in faults.items() if applies), "ok")
    return {"status": status, "n": n, "num_var": end - first}


def _scan_group(
    genes: list[Gene], group: Group, rows: dict[str, Row], threads: int
) -> dict[str, pa.Table]:
    """Fill in the rows of the genes, and return their part of the other tables."""
    tested = []
    outcomes = associate(genes, group.variants, group.basis, group.options, threads)
    for gene, outcome in zip(genes, outcomes, strict=True):
        if isinstance(outcome, str):
            rows[gene.name]["status"] = outcome
        else:
            tested.append(outcome)
            rows[gene.name].update(_tests(outcome))
    if not tested:
        return {}

    sites = pa.Table.from_pandas(group.variants.table, preserve_index=False, nthreads=1)
    leads = [_regressions(found, slice(lead := found.lead, lead + 1)) for found in tested]
    for lead_row in _table("nominal", tested, leads, sites).to_pylist():
        rows[lead_row["phenotype_id"]].update(lead_row)

    steps = _steps(group)
    tables = {}
    pool = ThreadPoolExecutor(threads)
    try:
        for name in table_names(group.options)[1:]:
            done = list(pool.map(steps[name], tested))
            for found, (row, _) in zip(tested, done, strict=True):
                rows[found.gene.name].update(row)
            tables[name] = _table(name, tested, [listing for _, listing in done], sites)
    finally:
        pool.shutdown(cancel_futures=True)
    return tables


def _tests(found: Association) -> Row:
    tests = dict(zip(TEST_PARTS, found.parts.tolist(), strict=True))
    tests |= {"pval_gene": found.pvalue, "pval_spread": found.spread_pvalue}
    calibration = "permutation" if found.is_permuted else "analytic"
    return {name: p for name, p in tests.items() if p == p} | {"calibration": calibration}


def _regressions(found: Association, rows: slice) -> Listing:
    fits = found.regressions(rows)
    columns = {"pval_nominal": fits.pvalues, "log10_pval_nominal": fits.log10_pvalues}
    places = np.arange(*rows.indices(found.end - found.first)) + found.first
    return places, columns | {"slope": fits.slopes, "slope_se": fits.slopes_se}


def _steps(group: Group) -> dict[str, Callable[[Association], tuple[Row, Listing | None]]]:
    """For each table, what gives a gene's rows of it, and any columns for the gene's own row."""
    variants, options = group.variants, group.options
    trainer = (
        Trainer(variants, group.basis, options.normalize, options.seed) if options.weights else None
    )

    def effects(found: Association) -> tuple[Row, Listing | None]:
        # No q-value is below its p-value, so this finds every eGene without waiting for the rest.
        if found.pvalue > options.fdr:
            return {}, None
        return fit_model(found, variants, group.basis, options.window)

    def weights(found: Association) -> tuple[Row, Listing | None]:
        assert trainer is not None
        places, values, cv_r2 = trainer.train(found)
        return {"cv_r2": cv_r2}, (places, {"weight": values})

    def nominal(found: Association) -> tuple[Row, Listing | None]:
        return {}, _regressions(found, slice(None))

    return {"effects": effects, "nominal": nominal, "weights": weights}


def _table(
    name: str,
    tested: list[Association],
    listings: "list[Listing | None] | list[Listing]",
    sites: pa.Table,
) -> pa.Table:
    """One row for each gene and listed variant."""
    schema = SCHEMAS[name]
    listed = [(found.gene, each) for found, each in zip(tested, listings, strict=True) if each]
    if not listed:
        return schema.empty_table()
    genes = [gene for gene, _ in listed]
    owners = np.repeat(np.arange(len(listed)), [len(places) for _, (places, _) in listed])
    places = np.concatenate([places for _, (places, _) in listed])
    pos = sites["pos"].to_numpy()[places]

    def column(field: str) -> Any:
        match field:
            case "phenotype_id":
                return pa.array([gene.name for gene in genes]).take(owners)
            case "chrom":
                return pa.array([gene.chrom for gene in genes]).take(owners)
            case "start_distance":
                return pos - np.array([gene.start + 1 for gene in genes])[owners]
            case "end_distance":
                return pos - np.array([gene.end for gene in genes])[owners]
            case "n":
                return np.full(len(places), len(genes[0].expression), np.int32)
            case _ if field in sites.column_names:
                return sites[field].take(places)
        values = np.concatenate([columns[field] for _, (_, columns) in listed])
        return pa.array(values, from_pandas=True)

    return pa.table({field: column(field) for field in schema.names}).cast(schema)


def _in_gene_order(name: str, pieces: list[pa.Table], genes: list[str]) -> pa.Table:
    table = pa.concat_tables([SCHEMAS[name].empty_table(), *pieces])
    if len(pieces) > 1:
        owners = pa.compute.index_in(table["phenotype_id"], pa.array(genes)).to_numpy()
        table = table.take(np.argsort(owners, kind="stable"))
    return table
