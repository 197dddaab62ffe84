"""`map_trans` and `write_trans`: every variant against every distant gene."""

import dataclasses
import itertools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from factorindex._base.messages import log, some
from factorindex._core import __version__
from factorindex._stats.adjustment import adjust
from factorindex.eqtl._analyses.trans.expression import Expression, prepare_expression
from factorindex.eqtl._analyses.trans.factors import standardize
from factorindex.eqtl._analyses.trans.genome import CisRegions, make_tasks
from factorindex.eqtl._commands.cis_job import Inputs, read_inputs, seekable
from factorindex.eqtl._commands.null_model import learn_null_model
from factorindex.eqtl._commands.trans_job import TransJob
from factorindex.eqtl._commands.trans_part import Labels, PartMaker
from factorindex.eqtl._inputs.batches import Gene, genes_of
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.cohort import Cohort
from factorindex.eqtl._inputs.covariates import HIDDEN_FACTOR
from factorindex.eqtl._inputs.genotypes import Genotypes, Region
from factorindex.eqtl._inputs.genotypes.thinning import thin_variants
from factorindex.eqtl._inputs.tables import Source
from factorindex.eqtl._options import TransOptions
from factorindex.eqtl._outputs import accounts, files, trans_saved, trans_tables
from factorindex.eqtl._outputs.table import OutputTable, Pieces
from factorindex.eqtl._run import checkpoints
from factorindex.eqtl._run.chunks import chunk_prefix
from factorindex.eqtl._run.fingerprint import fingerprint
from factorindex.eqtl._run.runner import Runner

_MARKERS = 4000
_OTHER_INPUTS = ("variants", "phenotype_pos", "kinship", "donors")
# How `prepare` and GTEx begin the names of expression's own factors.
_FACTOR_NAMES = (HIDDEN_FACTOR, "InferredCov")


@dataclass(frozen=True, eq=False, repr=False)
class TransResult:
    """The tables of a trans scan, as data frames, each under the name of its file."""

    trans: pd.DataFrame
    trans_genes: pd.DataFrame
    trans_factors: pd.DataFrame
    trans_loadings: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"<TransResult: {', '.join(f'{k} ({len(v):,} rows)' for k, v in vars(self).items())}>"
        )


def map_trans(
    genotypes: Source,
    phenotypes: Source,
    covariates: Source | None = None,
    *,
    n_threads: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> TransResult:
    """Map trans-eQTLs, and return the tables that `factorindex trans` would write.

    Parameters
    ----------
    genotypes, phenotypes, covariates, variants, phenotype_pos, kinship, donors
        As for `map_cis`.
    n_threads, scheduler, progress
        As for `map_cis`.
    **options
        The fields of `TransOptions`, such as ``pval_threshold=1e-6``.
    """
    runner = Runner(options.pop("threads", n_threads), scheduler, progress)
    inputs, settings = _read(genotypes, phenotypes, covariates, options)
    with checkpoints.temporary() as store:
        tables, _ = _run(inputs, settings, None, runner, store)
        return TransResult(**{x.name: files.to_frame(x.whole(each)) for x, each in tables.items()})


def write_trans(
    genotypes: Source,
    phenotypes: Source,
    prefix: str | os.PathLike[str],
    covariates: Source | None = None,
    *,
    chunk: tuple[int, int] | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> None:
    """As `map_trans`, but write the tables to files, and resume a run that was stopped.

    This is `factorindex trans`. With ``chunk=(I, N)`` it does share I of N of the genome, for
    `merge_chunks`.
    """
    runner = Runner(options.pop("threads", n_threads), scheduler, progress)
    prefix = chunk_prefix(files.check_prefix(prefix), chunk)
    inputs, settings = _read(genotypes, phenotypes, covariates, options)
    record: dict[str, Any] = {"version": __version__, "identity": fingerprint([inputs, settings])}
    with checkpoints.on_disk(f"{prefix}.trans", record["identity"]) as store:
        tables, facts = _run(inputs, settings, chunk, runner, store)
        record |= facts | {"options": dataclasses.asdict(settings), "chunk": chunk}
        trans_saved.write_trans_scan(prefix, tables, record)


def _read(
    genotypes: Source, phenotypes: Source, covariates: Source | None, given: dict[str, Any]
) -> tuple[Inputs, TransOptions]:
    others = {name: given.pop(name) for name in _OTHER_INPUTS if name in given}
    options = TransOptions(**given)
    inputs = read_inputs(genotypes, phenotypes, covariates, **others, **options.shared())
    if options.null_model == "auto":
        inputs = dataclasses.replace(inputs, cohort=_without_hidden_factors(inputs.cohort))
    return inputs, options


def _without_hidden_factors(cohort: Cohort) -> Cohort:
    names = np.array(cohort.covariate_names, object)
    is_factor = np.array([name.startswith(_FACTOR_NAMES) for name in names], bool)
    if not is_factor.any():
        return cohort
    listed = some(list(names[is_factor]))
    log.info(f"  left out, as factors of expression would erase a broad effect: {listed}")
    kept = cohort.covariates[:, ~is_factor]
    return dataclasses.replace(
        cohort, covariate_names=list(names[~is_factor]), covariates=kept, basis=adjust(kept).rows
    )


def _run(
    inputs: Inputs,
    options: TransOptions,
    chunk: tuple[int, int] | None,
    runner: Runner,
    store: checkpoints.Store,
) -> tuple[dict[OutputTable, Pieces], dict[str, Any]]:
    """The finished tables, which are read from `store`, and what the run's record says of it."""
    genotypes = seekable(inputs, None, runner, store)
    # BLAS's last bits vary with its threads.
    with threadpool_limits(1, "blas"):
        job, facts = _make_job(inputs, genotypes, options, runner.task_threads)
    tasks, (index, count) = make_tasks(job.extents, job.cis), chunk or (1, 1)
    tasks = tasks[(index - 1) * len(tasks) // count : index * len(tasks) // count]
    runner.run(job, tasks, store, "regions")
    accounts.account_for_variants(store.counts(tasks), genotypes)

    def gather(table: OutputTable) -> Pieces:
        # So that a chunk with no task still has its rows.
        first = [PartMaker(job.labels).tallies()] if table is trans_tables.TALLIES else []
        return itertools.chain(first, store.pieces(table.name, tasks))

    return trans_tables.finish(gather, options, is_chunk=chunk is not None), facts


def _make_job(
    inputs: Inputs, genotypes: Genotypes, options: TransOptions, threads: int
) -> tuple[TransJob, dict[str, Any]]:
    phenotypes, cohort, shared = inputs.phenotypes, inputs.cohort, inputs.options
    columns, extents = cohort.places(genotypes.samples), genotypes.extents()
    model = learn_null_model(
        genotypes,
        columns,
        cohort,
        phenotypes,
        shared,
        threads,
        inputs.kinship,
        inputs.donors,
        prior=False,
    )
    genes = genes_of(phenotypes)
    expression, status = prepare_expression(genes, model, shared)
    _describe(expression)
    tested = [genes[i] for i in expression.places]
    starts, ends = np.array([gene.window(options.window) for gene in tested]).T
    cis = CisRegions(np.array([plain_chromosome(gene.chrom) for gene in tested]), starts, ends)
    markers = thin_variants(genotypes, columns, _MARKERS).dosages
    lengths = model.space.lengths(markers, threads)
    markers = standardize(markers[lengths > 0], 1 / lengths[lengths > 0])
    labels = _labels(genes, status, expression, extents)
    job = TransJob(
        genotypes,
        columns,
        extents,
        expression,
        cis,
        markers,
        labels,
        shared,
        options.pval_threshold,
        threads,
    )
    return job, {
        "genotypes": genotypes.source,
        "phenotypes": phenotypes.source,
        "samples": len(cohort.samples),
        "covariates": len(cohort.basis) - 1,
        "null_model": model.describe(),
        "factor_shares": expression.shares.round(5).tolist(),
    }


def _describe(expression: Expression) -> None:
    count, share = len(expression.shares), expression.shares.sum()
    log.info(f"Factors of expression: {count}, with {share:.0%} of its variance")
    if expression.removes_factors:
        log.info("  they are covariates for the variants that do not move them")


def _labels(
    genes: list[Gene], status: list[str], expression: Expression, extents: list[Region]
) -> Labels:
    table = pa.table(
        {
            "phenotype_id": [gene.name for gene in genes],
            "phenotype_chrom": [gene.chrom for gene in genes],
            "phenotype_start": [gene.start for gene in genes],
            "phenotype_end": [gene.end for gene in genes],
            "n": [np.count_nonzero(~np.isnan(gene.expression)) for gene in genes],
            "status": status,
        }
    )
    known = {plain_chromosome(name): name for name in dict.fromkeys(gene.chrom for gene in genes)}
    start = genes[0].chrom[:3] if genes[0].chrom.lower().startswith("chr") else ""
    spellings = {chrom: known.get(chrom, start + chrom) for chrom, _, _ in extents}
    return Labels(table, expression.places, spellings)
