"""From raw expression to what `cis` reads, as GTEx does it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from factorindex._base.checks import check_count
from factorindex._base.files import clear_drafts, whole_files
from factorindex._base.messages import log, some
from factorindex._base.threads import thread_count
from factorindex._base.types import Flags, Floats
from factorindex._factors.analysis import factor_analysis
from factorindex.eqtl._analyses.normalization import quantile_normalize, tmm_factors
from factorindex.eqtl._analyses.transform import inverse_normal
from factorindex.eqtl._inputs.abundance import ABUNDANCE_ENDING
from factorindex.eqtl._inputs.annotation import Annotation
from factorindex.eqtl._inputs.cohort import Cohort, match_samples
from factorindex.eqtl._inputs.covariates import HIDDEN_FACTOR, read_covariates
from factorindex.eqtl._inputs.expression import Expression, place_genes, read_expression
from factorindex.eqtl._inputs.genotypes import open_genotypes
from factorindex.eqtl._inputs.genotypes.base import Dosages
from factorindex.eqtl._inputs.genotypes.thinning import thin_variants
from factorindex.eqtl._inputs.tables import Source
from factorindex.eqtl._outputs import files
from factorindex.eqtl._outputs.bed import write_bed
from factorindex.eqtl._run.lock import locked

_ANCESTRY_MARKERS = 20_000
# RSEM and salmon share out some reads, but most of their counts are still whole.
_LEAST_WHOLE = 0.2


@dataclass(frozen=True, eq=False)
class Prepared:
    """`phenotypes` is laid out like a BED file; `covariates` has one row a covariate.

    `abundance` has the same genes on a linear scale, for fold changes. `tmm_factors` has each
    sample's, if counts were normalised.
    """

    phenotypes: pd.DataFrame
    covariates: pd.DataFrame
    abundance: pd.DataFrame | None = None
    tmm_factors: "pd.Series[float] | None" = None

    def write(self, prefix: str | os.PathLike[str]) -> None:
        """Write PREFIX.bed.gz, PREFIX.covariates.tsv and PREFIX.abundance.bed.gz."""
        prefix = files.check_prefix(prefix)
        paths = prepared_paths(prefix)
        written = paths[:2] if self.abundance is None else paths
        with locked(prefix):
            clear_drafts(paths)
            with whole_files(written) as drafts:
                write_bed(drafts[0], self.phenotypes)
                files.write_text_table(drafts[1], [self.covariates.reset_index()], compress=False)
                if self.abundance is None:
                    # One that an earlier run left would be taken for these phenotypes'.
                    paths[2].unlink(missing_ok=True)
                else:
                    write_bed(drafts[2], self.abundance, np.float32)
        log.info(f"Wrote {', '.join(map(str, written))}")


def prepared_paths(prefix: str) -> list[Path]:
    return [Path(prefix + ending) for ending in (".bed.gz", ".covariates.tsv", ABUNDANCE_ENDING)]


def prepare(
    genotypes: Source,
    expression: Source,
    covariates: Source | None = None,
    *,
    counts: Source | None = None,
    annotation: str | os.PathLike[str] | None = None,
    normalization: Literal["auto", "tmm", "quantile"] = "auto",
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
    genotypes, covariates : path or data frame
        As for `map_cis`. The covariates, such as sex, platform or PEER factors, are passed on.
    expression : path or data frame
        TPM, RPKM or read counts, one row a gene: a BED, a GCT or a plain table.
    counts : path or data frame, optional
        Read counts, where `expression` is TPM or RPKM.
    annotation : path, optional
        A GTF or GFF3 file, which puts each gene at its start site. Only a BED can do without.
    normalization : "auto", "tmm" or "quantile"
        "auto" is TMM if there are counts: `counts`, or an `expression` of whole numbers.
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
    if normalization not in ("auto", "tmm", "quantile"):
        raise ValueError(f"normalization must be auto, tmm or quantile, not {normalization!r}")
    source = open_genotypes(genotypes)
    table = read_expression(expression, "phenotypes", source.samples)
    genes, rows = place_genes(table, None if annotation is None else Annotation(Path(annotation)))
    reads = None if counts is None else read_expression(counts, "counts", source.samples)
    known = None if covariates is None else read_covariates(covariates, source.samples)
    cohort = match_samples([(x.source, x.samples) for x in (source, table, reads) if x], known)

    names, values = genes["phenotype_id"], table.of(cohort)[rows]
    if not reads and (normalization == "tmm" or (normalization == "auto" and _is_whole(values))):
        reads = table
    filters, few = {}, f"in fewer than {min_samples} samples"
    abundance, factors = values, None
    if reads:
        own, sizes, factors = _counts(reads, names, cohort, is_tmm=normalization != "quantile")
        filters[f"{min_count:g} reads {few}"] = (own >= min_count).sum(axis=1) >= min_samples
        abundance = values if factors is None else 1e6 * own / (sizes * factors.to_numpy())
        values = abundance if reads is table else values
    elif (values < 0).any():
        log.warning(f"{table.source} has negative values; the thresholds are meant for RPKM or TPM")
    expressed = (values >= min_expression).sum(axis=1) >= min_samples
    filters = {
        "infinite expression": ~np.isinf(values).any(axis=1),
        f"expression of {min_expression:g} {few}": expressed,
        "constant expression": np.fmin.reduce(abundance, axis=1)
        < np.fmax.reduce(abundance, axis=1),
    } | filters
    kept = _passing(names, filters, table.source)
    genes, abundance = genes[kept].reset_index(drop=True), abundance[kept]
    scores = _normal_scores(quantile_normalize(abundance) if factors is None else abundance)

    blocks = [pd.DataFrame(cohort.covariates.T, index=cohort.covariate_names)]
    if genotype_pcs:
        markers = thin_variants(source, cohort.places(source.samples), _ANCESTRY_MARKERS).dosages
        blocks.append(_components(markers, genotype_pcs, "genotype_pc", "variants", threads))
    if hidden_factors == "auto":
        hidden_factors = _usual_factors(cohort, genotype_pcs, len(scores))
    if hidden_factors:
        filled = np.nan_to_num(scores)
        blocks.append(_components(filled, hidden_factors, HIDDEN_FACTOR, "genes", threads))

    def bed(numbers: Floats) -> pd.DataFrame:
        return pd.concat([genes, pd.DataFrame(numbers, columns=cohort.samples)], axis=1)

    joined = pd.concat(blocks).set_axis(cohort.samples, axis=1).rename_axis("id")
    return Prepared(bed(scores), joined, None if (abundance < 0).any() else bed(abundance), factors)


def _is_whole(values: Floats) -> bool:
    return bool(((values == np.rint(values)) & (values >= 0) & (values < np.inf)).all())


def _counts(
    reads: Expression, genes: "pd.Series[str]", cohort: Cohort, is_tmm: bool
) -> "tuple[Floats, Floats, pd.Series[float] | None]":
    """Those of `genes`; then each sample's total and its factor, over all genes of the table."""
    rows = pd.Index(reads.ids).get_indexer(pd.Index(genes))
    if (rows < 0).any():
        raise ValueError(
            f"{reads.source} lacks the gene {some(genes[rows < 0])}; give counts for every gene"
        )
    counts = reads.of(cohort)
    sizes = counts.sum(axis=0)
    if not is_tmm:
        return counts[rows], sizes, None
    for row, column in np.argwhere(~((counts >= 0) & (counts < np.inf)))[:1]:
        raise ValueError(
            f"{reads.source}: {counts[row, column]:g} for {reads.ids[row]!r} in "
            f"{cohort.samples[column]!r} is no count, and TMM needs them all; mend it, or use "
            "--normalization quantile"
        )
    if not sizes.all():
        empty = some(pd.Index(cohort.samples)[sizes == 0])
        raise ValueError(f"{reads.source}: the sample {empty} has no reads; remove it")
    is_per_million = not _is_whole(counts) and np.allclose(sizes, 1e6, rtol=2e-3)
    if is_per_million or (counts[counts > 0] % 1 == 0).mean() < _LEAST_WHOLE:
        clue = "each sample sums to a million" if is_per_million else "few values are whole"
        raise ValueError(
            f"{reads.source} looks like TPM or RPKM, not read counts: {clue}. TMM needs counts; "
            "give TPM as the expression alone, round estimated counts, or use --normalization "
            "quantile"
        )
    factors = pd.Series(tmm_factors(counts), cohort.samples, name="tmm_factor")
    log.info(
        f"{reads.source} holds counts; TMM factors: {factors.min():.3g} to {factors.max():.3g}"
    )
    return counts[rows], sizes, factors


def _passing(genes: "pd.Series[str]", filters: dict[str, Flags], source: str) -> Flags:
    kept = np.ones(len(genes), bool)
    log.info(f"Genes read: {len(genes):,}")
    for reason, passes in filters.items():
        if len(dropped := genes[kept & ~passes]):
            log.info(f"  {len(dropped):,} dropped, {reason}: {some(dropped)}")
        kept &= passes
    if kept.sum() < 2:
        raise ValueError(
            f"{kept.sum()} genes of {source} pass the thresholds, too few to normalise; lower "
            "min_expression, min_count or min_samples"
        )
    log.info(f"Genes kept: {kept.sum():,}")
    return kept


def _normal_scores(values: Floats) -> Floats:
    scores = np.full_like(values, np.nan)
    for own, row in zip(scores, values, strict=True):
        present = ~np.isnan(row)
        own[present] = inverse_normal(row[None, present])[0]
    return scores


def _usual_factors(cohort: Cohort, genotype_pcs: int, n_genes: int) -> int:
    n = len(cohort.samples)
    usual = 15 if n < 150 else 30 if n < 250 else 35
    count = max(min(usual, n // 2 - len(cohort.basis) - genotype_pcs, n_genes // 2), 0)
    if count < usual:
        log.info(f"There are too few samples or genes for {usual} hidden factors")
    return count


def _components(
    rows: Floats | Dosages, count: int, name: str, kind: str, threads: int
) -> pd.DataFrame:
    if count > min(len(rows), rows.shape[1] - 1):
        raise ValueError(
            f"{name}s is {count}, but there are {len(rows):,} usable {kind} and "
            f"{rows.shape[1]:,} samples; lower it, or set it to 0"
        )
    found = factor_analysis(rows.T, count, scale=True, n_threads=threads)
    log.info(
        f"{name}s: {count}, with {found.variance_shares.sum():.1%} of the variance of "
        f"{len(rows):,} {kind}"
    )
    return pd.DataFrame(found.factors.T, index=[f"{name}{k + 1}" for k in range(count)])
