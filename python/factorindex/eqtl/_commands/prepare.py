"""From raw expression to what `cis` reads, as GTEx does it (Appendix D.2 of the supplement)."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from factorindex import _core
from factorindex._base.checks import check_count
from factorindex._base.files import whole_files
from factorindex._base.messages import log, some
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Integers
from factorindex._factors.analysis import factor_analysis
from factorindex.eqtl._analyses.transform import inverse_normal
from factorindex.eqtl._analyses.variants import filter_variants
from factorindex.eqtl._inputs.cohort import Cohort, match_samples
from factorindex.eqtl._inputs.covariates import read_covariates
from factorindex.eqtl._inputs.genotypes import Genotypes, open_genotypes
from factorindex.eqtl._inputs.genotypes.base import Dosages
from factorindex.eqtl._inputs.phenotypes import Phenotypes, Source, read_phenotypes
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import files as outputs

# Genotype components come from one common variant in each interval, so that LD does not rule them.
_INTERVAL = 20_000
_MOST_INTERVALS = 50_000
_COMMON = Options(maf_threshold=0.05)
_NOT_AUTOSOMES = ("X", "Y", "MT")


@dataclass(frozen=True, eq=False)
class Prepared:
    """`phenotypes` is laid out like a BED file; `covariates` has one row a covariate."""

    phenotypes: pd.DataFrame
    covariates: pd.DataFrame

    def write(self, prefix: str | os.PathLike[str]) -> None:
        """Write PREFIX.bed.gz and PREFIX.covariates.tsv."""
        paths = prepared_paths(outputs.check_prefix(prefix))
        with whole_files(paths) as (bed, covariates):
            table = self.phenotypes.rename(columns={"chr": "#chr"})
            outputs.write_text_table(bed, [table])
            outputs.write_text_table(covariates, [self.covariates.reset_index()], compress=False)
        log.info(f"Wrote {paths[0]}, {paths[1]}")


def prepared_paths(prefix: str) -> list[Path]:
    return [Path(f"{prefix}.bed.gz"), Path(f"{prefix}.covariates.tsv")]


def prepare(
    genotypes: Source,
    expression: Source,
    covariates: Source | None = None,
    *,
    counts: Source | None = None,
    min_expression: float = 0.1,
    min_count: float = 6,
    min_samples: int = 10,
    genotype_pcs: int = 3,
    hidden_factors: int | Literal["auto"] = "auto",
    n_threads: int | None = None,
) -> Prepared:
    """Filter and normalise expression, and add principal components to the covariates.

    Parameters
    ----------
    genotypes, expression, covariates : path or data frame
        As for `map_cis`. Expression is in RPKM or TPM. The covariates, such as sex, platform or
        PEER factors, are passed on.
    counts : path or data frame, optional
        Read counts, laid out like `expression`.
    min_expression, min_count, min_samples
        A gene is kept if it reaches each threshold in at least `min_samples` samples.
    genotype_pcs : int
    hidden_factors : int or "auto"
        Principal components of the normalised expression. "auto" is 15 under 150 samples, 30
        under 250, and 35 from there on.
    n_threads : int, optional
    """
    threads = thread_count(n_threads)
    min_samples = check_count(min_samples, "min_samples", 0)
    genotype_pcs = check_count(genotype_pcs, "genotype_pcs", 0)
    if hidden_factors != "auto":
        hidden_factors = check_count(hidden_factors, "hidden_factors", 0)
    genes, source = read_phenotypes(expression), open_genotypes(genotypes)
    inputs = [(source.source, source.samples), (genes.source, genes.samples)]
    if reads := None if counts is None else read_phenotypes(counts):
        inputs.append((reads.source, reads.samples))
    known = None if covariates is None else read_covariates(covariates, source.samples)
    cohort = match_samples(inputs, known)

    values = genes.expression(cohort.places(genes.samples))
    few = f"in fewer than {min_samples} samples"
    filters = {
        "infinite expression": ~np.isinf(values).any(axis=1),
        f"expression of {min_expression:g} {few}": (values >= min_expression).sum(1) >= min_samples,
        "constant expression": np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1),
    }
    if reads:
        enough = _matching_counts(reads, genes, cohort) >= min_count
        filters[f"{min_count:g} reads {few}"] = enough.sum(axis=1) >= min_samples
    if (values < 0).any():
        log.warning(f"{genes.source} has negative values; the thresholds are meant for RPKM or TPM")
    kept = np.ones(len(values), bool)
    log.info(f"Genes read: {len(values):,}")
    for reason, passes in filters.items():
        if len(dropped := genes.genes["phenotype_id"][kept & ~passes]):
            log.info(f"  {len(dropped):,} dropped, {reason}: {some(dropped)}")
        kept &= passes
    if kept.sum() < 2:
        raise ValueError(
            f"{kept.sum()} genes of {genes.source} pass the thresholds, too few to normalise; "
            "lower min_expression, min_count or min_samples"
        )
    log.info(f"Genes kept: {kept.sum():,}")
    scores = _normal_scores(quantile_normalize(values[kept]))

    n = len(cohort.samples)
    if hidden_factors == "auto":
        usual = 15 if n < 150 else 30 if n < 250 else 35
        hidden_factors = max(
            min(usual, n // 2 - len(cohort.basis) - genotype_pcs, len(scores) // 2), 0
        )
        if hidden_factors < usual:
            log.info(f"There are too few samples or genes for {usual} hidden factors")
    blocks = [pd.DataFrame(cohort.covariates.T, index=cohort.covariate_names)]
    if genotype_pcs:
        markers = _ancestry_markers(source, cohort.places(source.samples), threads)
        blocks.append(_components(markers, genotype_pcs, "genotype_pcs", "variants", threads))
    if hidden_factors:
        filled = np.nan_to_num(scores)
        blocks.append(_components(filled, hidden_factors, "hidden_factors", "genes", threads))
    table = pd.concat(blocks).set_axis(cohort.samples, axis=1).rename_axis("id")
    bed = [genes.genes[kept].reset_index(drop=True), pd.DataFrame(scores, columns=cohort.samples)]
    return Prepared(pd.concat(bed, axis=1), table)


def quantile_normalize(values: Floats) -> Floats:
    """Give each column the mean distribution of them all. Ties take that of their mean rank."""
    columns = np.ascontiguousarray(values.T)
    grid = np.linspace(0, 1, len(values))
    present = [column[~np.isnan(column)] for column in columns]
    curves = (np.interp(grid, np.linspace(0, 1, len(x)), np.sort(x)) for x in present if len(x))
    target = sum(curves, np.zeros(len(grid))) / sum(len(x) > 0 for x in present)
    for column, x in zip(columns, present, strict=True):
        if len(x):
            table = np.interp(np.linspace(0, 1, 2 * len(x) - 1), grid, target)
            column[~np.isnan(column)] = _core.score_rows(x[None], table)[0]
    return np.ascontiguousarray(columns.T)


def _normal_scores(values: Floats) -> Floats:
    for row in values:
        present = ~np.isnan(row)
        row[present] = inverse_normal(row[None, present])[0]
    return values


def _matching_counts(reads: Phenotypes, genes: Phenotypes, cohort: Cohort) -> Floats:
    names = genes.genes["phenotype_id"]
    rows = pd.Index(reads.genes["phenotype_id"]).get_indexer(pd.Index(names))
    if (rows < 0).any():
        raise ValueError(
            f"{reads.source} lacks the gene {some(names[rows < 0])}; give counts for every gene"
        )
    return np.asarray(reads.expression(cohort.places(reads.samples))[rows])


def _ancestry_markers(source: Genotypes, columns: Integers, threads: int) -> Dosages:
    """The first common variant of each interval, from a fixed, scattered set of the intervals."""
    intercept = np.full((1, len(columns)), len(columns) ** -0.5)
    chosen: dict[tuple[int, str, int], tuple[tuple[object, ...], Dosages]] = {}
    for block in source.stream(columns):
        block = block.take(~block.variants["chrom"].isin(_NOT_AUTOSOMES).to_numpy())
        common, _ = filter_variants(block, intercept, _COMMON, threads)
        sites = common.table.assign(
            interval=common.pos // _INTERVAL, row=np.arange(len(common.pos))
        )
        firsts = sites.sort_values(["pos", "ref", "alt"]).drop_duplicates(["chrom", "interval"])
        fields = firsts[["chrom", "interval", "row", "pos", "ref", "alt"]].to_numpy().tolist()
        for chrom, interval, row, *site in fields:
            key = (zlib.crc32(f"{chrom}:{interval}".encode()), chrom, interval)
            if key not in chosen or tuple(site) < chosen[key][0]:
                chosen[key] = (tuple(site), common.dosages[row].copy())
        if len(chosen) > 1.2 * _MOST_INTERVALS:
            chosen = {key: chosen[key] for key in sorted(chosen)[:_MOST_INTERVALS]}
    rows = [chosen[key][1] for key in sorted(chosen)[:_MOST_INTERVALS]]
    return np.array(rows, np.float32).reshape(len(rows), len(columns))


def _components(
    rows: Floats | Dosages, count: int, option: str, kind: str, threads: int
) -> pd.DataFrame:
    if count > min(len(rows), rows.shape[1] - 1):
        raise ValueError(
            f"{option} is {count}, but there are {len(rows):,} usable {kind} and "
            f"{rows.shape[1]:,} samples; lower it, or set it to 0"
        )
    found = factor_analysis(rows.T, count, scale=True, n_threads=threads)
    log.info(
        f"{option}: {count}, with {found.variance_shares.sum():.1%} of the variance of "
        f"{len(rows):,} {kind}"
    )
    names = [f"{option.removesuffix('s')}{k + 1}" for k in range(count)]
    return pd.DataFrame(found.factors.T, index=names)
