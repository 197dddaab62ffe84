"""Joins the chunks of a job array."""

import os

from factorindex._base.messages import log
from factorindex.eqtl._outputs import accounts, registry, saved, trans_saved, trans_tables
from factorindex.eqtl._outputs.files import table_path
from factorindex.eqtl._outputs.table import OutputTable, Pieces
from factorindex.eqtl._run.chunks import check_same_run, finished_chunks
from factorindex.eqtl._run.lock import locked


def merge_chunks(prefix: str | os.PathLike[str]) -> None:
    """Write the outputs of a whole scan, with q-values over all genes, from those of its chunks.

    This is `factorindex merge`. It joins those of `cis` and of `trans`, and leaves their files.
    """
    prefix = os.fspath(prefix)
    cis, trans = (
        finished_chunks(prefix, str(table_path("", last)))
        for last in (registry.all_tables()["genes"], trans_tables.TALLIES)
    )
    if not cis and not trans:
        raise FileNotFoundError(
            f"there is no finished chunk at {prefix}; give the PREFIX of `factorindex cis --chunk` "
            "or of `trans`"
        )
    if cis:
        _merge_cis(prefix, cis)
    if trans:
        _merge_trans(prefix, trans)


def _merge_cis(prefix: str, chunks: list[str]) -> None:
    scans = [saved.open_scan(chunk) for chunk in chunks]
    check_same_run(chunks, [scan.record["identity"] for scan in scans])
    log.info(f"Merging {len(chunks):,} chunks")
    outcome, tables = registry.finish(
        lambda table: (piece for scan in scans for piece in scan.pieces(table.name)),
        scans[0].options,
        is_chunk=False,
    )
    tables = {table: pieces for table, pieces in tables.items() if scans[0].has(table.name)}
    record = scans[0].record | {"chunk": None}
    if "dropped" in record:
        record["dropped"] = accounts.merge_dropped([scan.record["dropped"] for scan in scans])
    with locked(prefix):
        saved.write_scan(prefix, tables, record)
    accounts.account_for_genes(outcome.genes, outcome.options.fdr)


def _merge_trans(prefix: str, chunks: list[str]) -> None:
    scans = [trans_saved.open_trans(chunk) for chunk in chunks]
    check_same_run(chunks, [scan.record["identity"] for scan in scans])
    log.info(f"Merging {len(chunks):,} chunks of trans")

    def gather(table: OutputTable) -> Pieces:
        if table is trans_tables.TALLIES:
            return (table.whole(scan.pieces(table)) for scan in scans)
        return (piece for scan in scans for piece in scan.pieces(table))

    tables = trans_tables.finish(gather, scans[0].options, is_chunk=False)
    with locked(f"{prefix}.trans"):
        trans_saved.write_trans_scan(prefix, tables, scans[0].record | {"chunk": None})
