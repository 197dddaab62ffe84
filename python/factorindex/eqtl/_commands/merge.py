"""Joins the chunks of a job array."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from factorindex._base.messages import log, some
from factorindex.eqtl._commands.cis import chunk_prefix, finish
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import files as outputs
from factorindex.eqtl._outputs.registry import table_names


def merge_chunks(prefix: str | os.PathLike[str]) -> None:
    """Write the outputs of a whole scan, with q-values over all genes, from those of its chunks.

    This is `factorindex merge`. The chunks' files are left as they are.
    """
    prefix = os.fspath(prefix)
    chunks = _find_chunks(prefix)
    runs = [outputs.read_run(chunk) for chunk in chunks]
    for chunk, run in zip(chunks, runs, strict=True):
        if run["identity"] != runs[0]["identity"]:
            raise ValueError(
                f"{chunk} and {chunks[0]} come from different inputs, options or versions; "
                "run every chunk with the same command"
            )

    def pieces(name: str) -> Iterator[pa.Table]:
        for chunk in chunks:
            yield from outputs.read_pieces(chunk, name)

    log.info(f"Merging {len(chunks):,} chunks")
    names = table_names(Options(**runs[0]["options"]))
    finish(prefix, {name: pieces(name) for name in names}, runs[0] | {"chunk": None})


def _find_chunks(prefix: str) -> list[str]:
    folder, stem = Path(prefix).parent, re.escape(os.path.basename(prefix))
    pattern = re.compile(rf"{stem}\.chunk-(\d+)-of-(\d+)\.{re.escape(outputs.ENDINGS['genes'])}")
    matches = (pattern.fullmatch(path.name) for path in folder.iterdir())
    found = {(int(match[1]), int(match[2])) for match in matches if match}
    counts = sorted({count for _, count in found})
    if not counts:
        raise FileNotFoundError(
            f"there is no finished chunk at {prefix}; give the PREFIX of `factorindex cis --chunk`"
        )
    if len(counts) > 1:
        raise ValueError(
            f"{prefix} has chunks of {counts[0]} and chunks of {counts[1]}; remove the older set"
        )
    chunks = [(index, counts[0]) for index in range(1, counts[0] + 1)]
    if missing := [f"{index}/{count}" for index, count in chunks if (index, count) not in found]:
        raise ValueError(f"{prefix}: chunk {some(missing, 20)} is not finished; run it, then merge")
    return [chunk_prefix(prefix, chunk) for chunk in chunks]
