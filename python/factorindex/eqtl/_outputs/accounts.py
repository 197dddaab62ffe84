"""The log's account of every variant and gene."""

from collections import Counter, defaultdict

import pyarrow as pa

from factorindex._base.messages import log, some
from factorindex.eqtl._analyses.variants import FILTER_RESULTS
from factorindex.eqtl._inputs.genotypes import Genotypes


def account_for_variants(counts: Counter[str], genotypes: Genotypes) -> None:
    read = sum(counts[result] for result in FILTER_RESULTS)
    if read and counts["never called"] == read:
        raise ValueError(
            f"{genotypes.source}: every genotype near the genes is missing; check that it has GT "
            "or DS, or that PLINK imported its dosages (--vcf FILE dosage=DS)"
        )
    fields = ", ".join(
        f"{count:,} {key}" for key, count in counts.items() if key not in FILTER_RESULTS
    )
    log.info(f"Variants read, split by ALT allele: {read:,}" + f" ({fields})" * bool(fields))
    if genotypes.total is None:
        log.info("  any others are far from every gene, and were not read")
    elif genotypes.total > read:
        log.info(f"  {genotypes.total - read:,} more are far from every gene")
    for result in FILTER_RESULTS[:-1]:
        if counts[result]:
            log.info(f"  {counts[result]:,} dropped, {result}")
    log.info(f"Variants kept: {counts['kept']:,}")


def dropped_variants(counts: Counter[str]) -> dict[str, int]:
    """For the run's record."""
    return {f"variants, {result}": counts[result] for result in FILTER_RESULTS[:-1]}


def merge_dropped(chunks: list[dict[str, int]]) -> dict[str, int]:
    """Chunks share their samples and covariates, and the variants where their windows meet."""
    merged = dict(chunks[0])
    for key in dropped_variants(Counter()):
        del merged[key]
        merged[f"{key} (summed over chunks, which overlap)"] = sum(each[key] for each in chunks)
    return merged


def account_for_genes(genes: pa.Table, fdr: float) -> None:
    columns = genes.to_pydict()
    by_status, troubled = defaultdict(list), []
    chromosomes: dict[str, bool] = defaultdict(bool)
    for name, status, model, chrom, count in zip(
        *(columns[key] for key in ("phenotype_id", "status", "model", "chrom", "num_var")),
        strict=True,
    ):
        by_status[status].append(name)
        chromosomes[chrom] |= count > 0 or status != "no variants"
        if model not in (None, "ok"):
            troubled.append(name)
    log.info(f"Genes tested: {len(by_status.pop('ok', [])):,} of {len(genes):,}")
    for status, names in by_status.items():
        log.info(f"  {len(names):,} not tested, {status}: {some(names)}")
    if empty := [chrom for chrom, has_variants in chromosomes.items() if not has_variants]:
        log.warning(
            f"No gene on chromosome {some(empty)} has a variant; check that the genotypes cover "
            "it, under that name and in the same genome build"
        )
    if permuted := columns["calibration"].count("permutation"):
        log.info(f"  {permuted:,} have many tied values, and were calibrated by permutation")
    for name, column in [("eGenes", "qval"), ("Genes with a change of spread", "qval_spread")]:
        found = sum(q is not None and q <= fdr for q in columns[column])
        log.info(f"{name} at {100 * fdr:g}% FDR: {found:,}")
    if troubled:
        log.info(f"  {len(troubled):,} models are not ok (see that column): {some(troubled)}")
