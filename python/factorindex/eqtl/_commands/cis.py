"""A whole scan: read the inputs, work through the batches, and gather the tables."""

import contextlib
import dataclasses
import json
import os
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from factorindex._base.messages import log
from factorindex._base.threads import thread_count
from factorindex._base.types import Integers
from factorindex._core import __version__
from factorindex.eqtl._commands.cis_batch import Part, scan_batch
from factorindex.eqtl._inputs.batches import Batch, make_batches, read_blocks
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.cohort import Cohort, match_samples
from factorindex.eqtl._inputs.covariates import read_covariates
from factorindex.eqtl._inputs.genotypes import Genotypes, open_genotypes
from factorindex.eqtl._inputs.genotypes.scratch import Spill
from factorindex.eqtl._inputs.phenotypes import Phenotypes, Source, read_phenotypes
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import accounts as summary
from factorindex.eqtl._outputs import files as outputs
from factorindex.eqtl._outputs.registry import (
    SCHEMAS,
    egene_models,
    of_models,
    table_names,
    with_qvalues,
)


@dataclass(frozen=True)
class Job:
    """All that a worker needs beside its batch."""

    genotypes: Genotypes
    columns: Integers
    cohort: Cohort
    options: Options
    threads: int
    version: str = __version__

    def scan(self, batches: Sequence[Batch]) -> Generator[tuple[Batch, Part], None, None]:
        """Scan on this machine, reading each batch while the one before is tested."""
        blocks = read_blocks(self.genotypes, batches, self.columns)
        # Genes already share out the cores, and BLAS's last bits vary with its threads.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(next, blocks, None) if self.threads > 1 else None
            for batch in batches:
                block = ahead.result() if ahead else next(blocks)
                ahead = reader.submit(next, blocks, None) if ahead else None
                assert block is not None
                yield batch, scan_batch(batch, block, self.cohort, self.options, self.threads)

    def scan_one(self, batch: Batch) -> Part:
        """The task of a Dask worker, which reads its own region."""
        if self.version != __version__:
            raise ValueError(
                f"a worker has factorindex {__version__}, and the client {self.version}; "
                "install the same version on both"
            )
        # Tasks share the worker's process, so the limit is left in place for all of them.
        threadpool_limits(1, "blas")
        (block,) = read_blocks(self.genotypes, [batch], self.columns)
        return scan_batch(batch, block, self.cohort, self.options, self.threads)


@dataclass(frozen=True, eq=False)
class CisResult:
    """The tables of a scan, as data frames. One that was not asked for is None."""

    genes: pd.DataFrame
    effects: pd.DataFrame | None = None
    nominal: pd.DataFrame | None = None
    weights: pd.DataFrame | None = None

    def __repr__(self) -> str:
        tables = {name: table for name, table in vars(self).items() if table is not None}
        return f"<CisResult: {', '.join(f'{k} ({len(v):,} rows)' for k, v in tables.items())}>"


def map_cis(
    genotypes: Source,
    phenotypes: Source,
    covariates: Source | None = None,
    *,
    variants: pd.DataFrame | None = None,
    phenotype_pos: pd.DataFrame | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CisResult:
    """Map cis-eQTLs, and return the tables that `factorindex cis` would write.

    Parameters
    ----------
    genotypes : path or data frame
        A VCF or BCF file; a PLINK set; or ALT dosages, one row a variant and one column a sample.
    phenotypes : path or data frame
        A BED file, or a frame laid out like one: chr, start, end, the gene's ID, the samples.
    covariates : path or data frame, optional
        With the sample IDs along either side.
    variants : data frame, optional
        chrom and pos, and if known ref, alt and info, under the index of `genotypes`. Without
        it, those are columns of `genotypes`.
    phenotype_pos : data frame, optional
        As for tensorQTL: chr and pos (or start and end), counted from 1, under the index of
        `phenotypes`, which then holds only the samples.
    n_threads : int, optional
        By default, as many as the process may use. Every count gives the same bits.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.
    **options
        The fields of `Options`, such as ``window=100_000`` or ``nominal=True``.
    """
    settings = Options(**options)
    job, genes = _open(
        genotypes, phenotypes, covariates, settings, n_threads, scheduler, variants, phenotype_pos
    )
    batches = make_batches(genes, job.cohort.places(genes.samples), settings.window, (1, 1))
    with tempfile.TemporaryDirectory(prefix="factorindex-") as scratch:
        job = _seekable(job, batches, Path(scratch), progress)
        done = {batch.name: part for batch, part in _work(job, batches, 0, scheduler, progress)}
    parts = [done[batch.name] for batch in batches]
    summary.account_for_variants(sum((part.counts for part in parts), Counter()), job.genotypes)
    tables = {
        name: pa.concat_tables(part.tables[name] for part in parts) for name in parts[0].tables
    }
    tables["genes"] = egene_models(with_qvalues(tables["genes"]), settings.fdr)
    if settings.models:
        tables["effects"] = of_models(tables["effects"], tables["genes"])
    summary.account_for_genes(tables["genes"], settings.fdr)
    return CisResult(**{name: outputs.to_frame(table) for name, table in tables.items()})


def write_cis(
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
    """As `map_cis`, but write the tables to files, and resume a run that was stopped.

    This is `factorindex cis`. With ``chunk=(I, N)`` it does share I of N, for `merge_chunks`.
    """
    settings = Options(**options)
    prefix = chunk_prefix(outputs.check_prefix(prefix), chunk)
    job, genes = _open(genotypes, phenotypes, covariates, settings, n_threads, scheduler)
    batches = make_batches(
        genes, job.cohort.places(genes.samples), settings.window, chunk or (1, 1)
    )
    identity = _identity(job, genes)
    parts = outputs.Parts(Path(f"{prefix}.partial", identity[:16]))
    try:
        left = [batch for batch in batches if not parts.has(batch.name)]
        finished = sum(len(batch.genes) for batch in batches if parts.has(batch.name))
        if finished:
            log.info(f"Resuming: {finished:,} genes were done by an earlier run")
        job = _seekable(job, left, parts.folder / "genotypes", progress)
        for batch, part in _work(job, left, finished, scheduler, progress):
            parts.save(batch.name, part)
    except (ValueError, OSError):
        if not any(parts.has(batch.name) for batch in batches):
            parts.remove()
        raise

    names = [batch.name for batch in batches]
    counts = parts.counts(names)
    summary.account_for_variants(counts, job.genotypes)
    run = {
        "version": __version__,
        "identity": identity,
        "genotypes": job.genotypes.source,
        "phenotypes": genes.source,
        "samples": len(job.cohort.samples),
        "covariates": len(job.cohort.basis) - 1,
        "options": dataclasses.asdict(settings),
        "chunk": chunk,
    }
    finish(prefix, {name: parts.tables(name, names) for name in table_names(settings)}, run)
    parts.remove()


def finish(prefix: str, tables: dict[str, Iterator[pa.Table]], run: dict[str, Any]) -> None:
    """Add the q-values, and write the outputs."""
    fdr = run["options"]["fdr"]
    genes = with_qvalues(pa.concat_tables([SCHEMAS["genes"].empty_table(), *tables["genes"]]))
    # A chunk keeps every model, since the q-values over all genes are not known yet.
    genes = genes if run["chunk"] else egene_models(genes, fdr)
    tables = tables | {"genes": iter([genes])}
    if "effects" in tables:
        tables["effects"] = (of_models(piece, genes) for piece in tables["effects"])
    outputs.write_outputs(prefix, tables, run)
    summary.account_for_genes(genes, fdr)
    log.info(f"Wrote {', '.join(str(outputs.output_path(prefix, name)) for name in tables)}")
    for name in SCHEMAS.keys() - tables.keys():
        if (stale := outputs.output_path(prefix, name)).exists():
            log.warning(f"{stale} is from an earlier run, and may not match these results")


def chunk_prefix(prefix: str, chunk: tuple[int, int] | None) -> str:
    if chunk is None:
        return prefix
    if not 1 <= chunk[0] <= chunk[1]:
        raise ValueError(f"chunk {chunk[0]}/{chunk[1]} does not exist; I/N needs 1 ≤ I ≤ N")
    return f"{prefix}.chunk-{chunk[0]}-of-{chunk[1]}"


def _open(
    genotypes: Source,
    phenotypes: Source,
    covariates: Source | None,
    options: Options,
    n_threads: int | None,
    scheduler: str | None,
    variants: pd.DataFrame | None = None,
    phenotype_pos: pd.DataFrame | None = None,
) -> tuple[Job, Phenotypes]:
    # A Dask worker already runs a task on each of its cores.
    threads = 1 if scheduler and n_threads is None else thread_count(n_threads)
    genes = read_phenotypes(phenotypes, phenotype_pos)
    chromosomes = {plain_chromosome(name) for name in genes.genes["chr"].unique()}
    source = open_genotypes(
        genotypes, variants, read_info=options.min_info > 0, chromosomes=chromosomes
    )
    table = None if covariates is None else read_covariates(covariates, source.samples)
    cohort = match_samples([(source.source, source.samples), (genes.source, genes.samples)], table)
    return Job(source, cohort.places(source.samples), cohort, options, threads), genes


def _identity(job: Job, genes: Phenotypes) -> str:
    """A hash of everything that decides the results."""
    settings = [job.version, dataclasses.asdict(job.options), job.cohort.samples, genes.samples]
    described = json.dumps([*settings, genes.genes.to_numpy().tolist()]).encode()
    numbers = [genes.values.tobytes(), job.cohort.covariates.tobytes()]
    return outputs.fingerprint([described, *numbers, *job.genotypes.identity()])


def _seekable(job: Job, batches: Sequence[Batch], folder: Path, progress: bool | None) -> Job:
    if job.genotypes.is_seekable() or not batches:
        return job
    log.info(f"{job.genotypes.source} has no index as new as itself, so all of it is read first")
    regions = [batch.region for batch in batches]
    copy = Spill(job.genotypes, regions, job.columns, folder, progress)
    return dataclasses.replace(job, genotypes=copy)


def _work(
    job: Job, batches: Sequence[Batch], finished: int, scheduler: str | None, progress: bool | None
) -> Iterator[tuple[Batch, Part]]:
    if scheduler:
        from factorindex.eqtl._run.dask import scan_on_cluster

        results = scan_on_cluster(job.scan_one, batches, scheduler)
    else:
        results = job.scan(batches)
    total = finished + sum(len(batch.genes) for batch in batches)
    hide = None if progress is None else not progress
    bar = tqdm(
        desc="Genes", total=total, initial=finished, unit=" genes", disable=hide, smoothing=0
    )
    with bar, contextlib.closing(results):
        for batch, part in results:
            yield batch, part
            bar.update(len(batch.genes))
