"""A scan's inputs, read and matched, and the job that works through its batches."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from factorindex._base.messages import log
from factorindex._base.types import Integers
from factorindex.eqtl._commands.cis_batch import scan_batch
from factorindex.eqtl._inputs.batches import Batch, make_batches, read_blocks
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.cohort import Cohort, match_samples
from factorindex.eqtl._inputs.covariates import Covariates, read_covariates
from factorindex.eqtl._inputs.genotypes import Genotypes, open_genotypes
from factorindex.eqtl._inputs.genotypes.scratch import ScratchCopy
from factorindex.eqtl._inputs.phenotypes import Phenotypes, Source, read_phenotypes
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import accounts, registry
from factorindex.eqtl._outputs.table import OutputTable, Pieces
from factorindex.eqtl._run.checkpoints import Store
from factorindex.eqtl._run.runner import Runner
from factorindex.eqtl._run.tasks import Part, read_ahead


@dataclass(frozen=True)
class Inputs:
    """All that decides the results, as it was read. A run's fingerprint covers every field."""

    genotypes: Genotypes
    phenotypes: Phenotypes
    covariates: Covariates | None
    options: Options


def read_inputs(
    genotypes: Source,
    phenotypes: Source,
    covariates: Source | None,
    *,
    variants: pd.DataFrame | None = None,
    phenotype_pos: pd.DataFrame | None = None,
    **options: Any,
) -> Inputs:
    settings = Options(**options)
    genes = read_phenotypes(phenotypes, phenotype_pos)
    chromosomes = {plain_chromosome(name) for name in genes.genes["chr"].unique()}
    source = open_genotypes(
        genotypes,
        variants,
        read_info=settings.min_info > 0,
        chromosomes=chromosomes,
        bgen_ref=settings.bgen_ref,
    )
    table = None if covariates is None else read_covariates(covariates, source.samples)
    return Inputs(source, genes, table, settings)


@dataclass(frozen=True)
class CisJob:
    genotypes: Genotypes
    columns: Integers
    cohort: Cohort
    options: Options
    threads: int

    def run(self, tasks: Sequence[Batch]) -> Generator[Part, None, None]:
        blocks = read_ahead(read_blocks(self.genotypes, tasks, self.columns), self.threads)
        with contextlib.closing(blocks):
            for batch, block in zip(tasks, blocks, strict=True):
                yield scan_batch(batch, block, self.cohort, self.options, self.threads)


def run_scan(
    inputs: Inputs, chunk: tuple[int, int] | None, runner: Runner, store: Store
) -> tuple[dict[OutputTable, Pieces], dict[str, Any]]:
    """The finished tables, which are read from `store`, and what the run's record says of it."""
    genotypes, genes, options = inputs.genotypes, inputs.phenotypes, inputs.options
    samples = [(genotypes.source, genotypes.samples), (genes.source, genes.samples)]
    cohort = match_samples(samples, inputs.covariates)
    columns = cohort.places(genotypes.samples)
    batches = make_batches(genes, cohort.places(genes.samples), options.window, chunk or (1, 1))

    def make_job(left: list[Batch]) -> CisJob:
        nonlocal genotypes
        if not genotypes.is_seekable():
            log.info(
                f"{genotypes.source} has no index as new as itself, so all of it is read first"
            )
            regions = [batch.region for batch in left]
            genotypes = ScratchCopy(
                genotypes, regions, columns, store.folder / "genotypes", runner.progress
            )
        return CisJob(genotypes, columns, cohort, options, runner.task_threads)

    runner.run(make_job, batches, store, "genes")
    accounts.account_for_variants(store.counts(batches), genotypes)
    outcome, tables = registry.finish(
        lambda table: store.pieces(table.name, batches), options, is_chunk=chunk is not None
    )
    accounts.account_for_genes(outcome.genes, options.fdr)
    return tables, {
        "genotypes": genotypes.source,
        "phenotypes": genes.source,
        "samples": len(cohort.samples),
        "covariates": len(cohort.basis) - 1,
    }
