"""A scan's inputs, read and matched, and the job that works through its batches."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from factorindex._base.messages import log
from factorindex._base.types import Integers
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._commands.cis_batch import scan_batch
from factorindex.eqtl._commands.contexts import check_contexts, learn_contexts
from factorindex.eqtl._commands.null_model import learn_null_model, pilot_runs
from factorindex.eqtl._inputs import maps
from factorindex.eqtl._inputs.abundance import abundance_rows, read_abundance
from factorindex.eqtl._inputs.batches import Batch, make_batches, read_blocks
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.cohort import Cohort, match_samples
from factorindex.eqtl._inputs.covariates import read_covariates
from factorindex.eqtl._inputs.genotypes import Genotypes, Region, open_genotypes
from factorindex.eqtl._inputs.genotypes.scratch import ScratchCopy
from factorindex.eqtl._inputs.groups import own_groups
from factorindex.eqtl._inputs.kinship import GivenKinship, KinshipSource, read_kinship
from factorindex.eqtl._inputs.phenotypes import Phenotypes, read_phenotypes
from factorindex.eqtl._inputs.tables import Source
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import accounts, registry
from factorindex.eqtl._outputs.table import OutputTable, Pieces
from factorindex.eqtl._run.checkpoints import Store
from factorindex.eqtl._run.runner import Runner
from factorindex.eqtl._run.tasks import Part, read_ahead

# With few samples much of a gene's time is in Python, so processes do better than threads once
# there are genes enough to repay their start. With many, a copy of the job for each costs too much.
_FEWEST_PROCESS_GENES, _MOST_PROCESS_SAMPLES = 1000, 1500


@dataclass(frozen=True)
class Inputs:
    """All that decides the results, as it was read. A run's fingerprint covers every field."""

    genotypes: Genotypes
    #: In the order of the cohort, as is all that follows.
    phenotypes: Phenotypes
    cohort: Cohort
    kinship: GivenKinship | None
    donors: Integers | None
    groups: dict[str, str] | None
    #: As it was read, with its own samples.
    abundance: Phenotypes | None
    contexts: list[Context]
    options: Options


def read_inputs(
    genotypes: Source,
    phenotypes: Source,
    covariates: Source | None,
    *,
    variants: pd.DataFrame | None = None,
    phenotype_pos: pd.DataFrame | None = None,
    kinship: KinshipSource | None = None,
    donors: "maps.MapSource | None" = None,
    groups: "maps.MapSource | None" = None,
    abundance: Source | None = None,
    interaction: Source | None = None,
    **options: Any,
) -> Inputs:
    settings = Options(**options)
    if settings.null_model == "linear" and not (kinship is None and donors is None):
        raise ValueError(
            "the linear null model is least squares, and has no use for a kinship or donors; "
            "leave out one or the other"
        )
    genes = read_phenotypes(phenotypes, phenotype_pos)
    chromosomes = {plain_chromosome(name) for name in genes.genes["chr"].unique()}
    source = open_genotypes(
        genotypes,
        variants,
        read_info=settings.min_info > 0,
        chromosomes=chromosomes,
        bgen_ref=settings.bgen_ref,
    )
    if donors is not None:
        source = maps.by_sample(source, donors, genes.samples)
    table = None if covariates is None else read_covariates(covariates, source.samples)
    more = None if interaction is None else read_covariates(interaction, source.samples, "context")
    samples = [(source.source, source.samples), (genes.source, genes.samples)]
    cohort = match_samples(samples, table, more)
    contexts = check_contexts(more, cohort)
    names = set(genes.genes["phenotype_id"])
    grouping = own_groups(genes) if groups is None else maps.read_groups(groups, names)
    return Inputs(
        genotypes=source,
        phenotypes=genes.keep(cohort),
        cohort=cohort,
        kinship=None if kinship is None else read_kinship(kinship, source.samples).of(cohort),
        donors=None if donors is None else maps.read_donors(donors, cohort),
        groups=grouping,
        abundance=read_abundance(abundance, genes) if settings.finemap else None,
        contexts=contexts,
        options=replace(
            settings, grouped=grouping is not None, contexts=tuple(x.name for x in contexts)
        ),
    )


def seekable(
    inputs: Inputs, regions: Sequence[Region] | None, runner: Runner, store: Store
) -> Genotypes:
    """The genotypes or, if they can only be streamed, a copy of these regions or of all."""
    genotypes = inputs.genotypes
    if genotypes.is_seekable():
        return genotypes
    log.info(f"{genotypes.source} has no usable index, so all of it is read first")
    columns = inputs.cohort.places(genotypes.samples)
    return ScratchCopy(genotypes, regions, columns, store.folder / "genotypes", runner.progress)


@dataclass(frozen=True)
class CisJob:
    genotypes: Genotypes
    columns: Integers
    model: NullModel
    options: Options
    threads: int
    contexts: tuple[Context, ...]

    def run(self, tasks: Sequence[Batch]) -> Generator[Part, None, None]:
        blocks = read_ahead(read_blocks(self.genotypes, tasks, self.columns), self.threads)
        with contextlib.closing(blocks):
            for batch, block in zip(tasks, blocks, strict=True):
                yield scan_batch(
                    batch, block, self.model, self.options, self.threads, self.contexts
                )


def run_scan(
    inputs: Inputs, chunk: tuple[int, int] | None, runner: Runner, store: Store
) -> tuple[dict[OutputTable, Pieces], dict[str, Any]]:
    """The finished tables, which are read from `store`, and what the run's record says of it."""
    genes, cohort, options = inputs.phenotypes, inputs.cohort, inputs.options
    columns = cohort.places(inputs.genotypes.samples)
    abundance = abundance_rows(genes, inputs.abundance) if options.finemap else None
    batches = make_batches(genes, options.window, chunk or (1, 1), inputs.groups, abundance)
    pilots = pilot_runs(genes, options.window)
    wanted = [*pilots, *(x for x in batches if not store.has(x))]
    genotypes = seekable(inputs, [batch.region for batch in wanted], runner, store)
    threads = runner.task_threads
    model = learn_null_model(
        genotypes, columns, cohort, genes, options, threads, inputs.kinship, inputs.donors
    )
    contexts = learn_contexts(
        inputs.contexts, pilots, read_blocks(genotypes, pilots, columns), model, options
    )
    job = CisJob(genotypes, columns, model, options, threads, contexts)
    suits_processes = (
        sum(batch.size for batch in batches) >= _FEWEST_PROCESS_GENES
        and len(columns) <= _MOST_PROCESS_SAMPLES
        and not genotypes.is_in_memory
    )
    runner.run(job, batches, store, "genes", replace(job, threads=1) if suits_processes else None)
    counts = store.counts(batches)
    accounts.account_for_variants(counts, genotypes)
    outcome, tables = registry.finish(
        lambda table: store.pieces(table.name, batches), options, is_chunk=chunk is not None
    )
    accounts.account_for_genes(outcome.genes, options.fdr)
    return tables, {
        "genotypes": genotypes.source,
        "phenotypes": genes.source,
        "samples": len(cohort.samples),
        "covariates": len(cohort.basis) - 1,
        "dropped": cohort.dropped | accounts.dropped_variants(counts),
        "null_model": model.describe(),
    }
