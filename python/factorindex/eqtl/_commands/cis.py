"""`map_cis` and `write_cis`: a whole scan, into data frames or into files."""

import dataclasses
import os
from typing import Any

import pandas as pd

from factorindex._core import __version__
from factorindex.eqtl._commands.cis_job import read_inputs, run_scan
from factorindex.eqtl._inputs.tables import Source
from factorindex.eqtl._outputs import files, registry, saved
from factorindex.eqtl._run import checkpoints
from factorindex.eqtl._run.chunks import chunk_prefix
from factorindex.eqtl._run.fingerprint import fingerprint
from factorindex.eqtl._run.runner import Runner


class CisResult:
    """The tables of a scan, as data frames, each under the name of its file.

    `genes` is always there. A table that was not asked for is None.
    """

    genes: pd.DataFrame

    def __init__(self, **tables: pd.DataFrame | None) -> None:
        vars(self).update(tables)

    def __getattr__(self, name: str) -> pd.DataFrame | None:
        if name not in registry.all_tables():
            raise AttributeError(f"a scan has no table named {name!r}")
        return None

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(registry.all_tables().keys() - vars(self).keys())]

    def __repr__(self) -> str:
        tables = {name: table for name, table in vars(self).items() if table is not None}
        return f"<CisResult: {', '.join(f'{k} ({len(v):,} rows)' for k, v in tables.items())}>"


def map_cis(
    genotypes: Source,
    phenotypes: Source,
    covariates: Source | None = None,
    *,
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
    kinship : path, data frame or array, optional
        A matrix from GCTA, plink2 or GEMMA, in place of the relatives and ancestry that are
        learned. With no IDs, it is in the order of the genotypes.
    donors : path, data frame or mapping, optional
        Each sample's donor, or any other grouping.
    groups : path, data frame or mapping, optional
        The group of each phenotype, such as an exon's gene. Each group is also tested as one.
    abundance : path or data frame, optional
        Like `phenotypes`, on a linear scale such as TPM, for the signals' fold changes.
    interaction : path or data frame, optional
        Contexts, laid out like `covariates`. Each is tested for changing the variants' effects.
    n_threads or threads : int, optional
        By default, as many as the process may use. Every count gives the same bits.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.
    **options
        The fields of `Options`, such as ``window=100_000`` or ``nominal=True``.
    """
    runner = Runner(options.pop("threads", n_threads), scheduler, progress)
    inputs = read_inputs(genotypes, phenotypes, covariates, **options)
    with checkpoints.temporary() as store:
        tables, _ = run_scan(inputs, None, runner, store)
        frames = {table.name: files.to_frame(table.whole(each)) for table, each in tables.items()}
    return CisResult(**frames)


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
    runner = Runner(options.pop("threads", n_threads), scheduler, progress)
    prefix = chunk_prefix(files.check_prefix(prefix), chunk)
    inputs = read_inputs(genotypes, phenotypes, covariates, **options)
    record: dict[str, Any] = {"version": __version__, "identity": fingerprint(inputs)}
    with checkpoints.on_disk(prefix, record["identity"]) as store:
        tables, facts = run_scan(inputs, chunk, runner, store)
        record |= facts | {"options": dataclasses.asdict(inputs.options), "chunk": chunk}
        saved.write_scan(prefix, tables, record)
