"""Joins the chunks of a job array."""

import os

from factorindex._base.messages import log
from factorindex.eqtl._outputs import accounts, registry, saved
from factorindex.eqtl._outputs.files import table_path
from factorindex.eqtl._run.chunks import check_same_run, finished_chunks
from factorindex.eqtl._run.lock import locked


def merge_chunks(prefix: str | os.PathLike[str]) -> None:
    """Write the outputs of a whole scan, with q-values over all genes, from those of its chunks.

    This is `factorindex merge`. The chunks' files are left as they are.
    """
    prefix = os.fspath(prefix)
    chunks = finished_chunks(prefix, str(table_path("", registry.all_tables()["genes"])))
    if not chunks:
        raise FileNotFoundError(
            f"there is no finished chunk at {prefix}; give the PREFIX of `factorindex cis --chunk`"
        )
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
