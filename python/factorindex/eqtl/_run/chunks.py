"""The shares of a job array, and their files."""

import os
import re
from pathlib import Path

from factorindex._base.messages import some


def chunk_prefix(prefix: str, chunk: tuple[int, int] | None) -> str:
    if chunk is None:
        return prefix
    if not 1 <= chunk[0] <= chunk[1]:
        raise ValueError(f"chunk {chunk[0]}/{chunk[1]} does not exist; I/N needs 1 ≤ I ≤ N")
    return f"{prefix}.chunk-{chunk[0]}-of-{chunk[1]}"


def finished_chunks(prefix: str, ending: str) -> list[str]:
    """The prefixes of a whole set of chunks, or none. A chunk is finished once it has `ending`."""
    folder, stem = Path(prefix).parent, re.escape(os.path.basename(prefix))
    pattern = re.compile(rf"{stem}\.chunk-(\d+)-of-(\d+){re.escape(ending)}")
    matches = (pattern.fullmatch(path.name) for path in folder.iterdir())
    found = {(int(match[1]), int(match[2])) for match in matches if match}
    counts = sorted({count for _, count in found})
    if len(counts) > 1:
        raise ValueError(
            f"{prefix} has chunks of {counts[0]} and chunks of {counts[1]}; remove the older set"
        )
    chunks = [(index, count) for count in counts for index in range(1, count + 1)]
    if missing := [f"{index}/{count}" for index, count in chunks if (index, count) not in found]:
        raise ValueError(f"{prefix}: chunk {some(missing, 20)} is not finished; run it, then merge")
    return [chunk_prefix(prefix, chunk) for chunk in chunks]


def check_same_run(chunks: list[str], identities: list[str]) -> None:
    for chunk, identity in zip(chunks, identities, strict=True):
        if identity != identities[0]:
            raise ValueError(
                f"{chunk} and {chunks[0]} come from different inputs, options or versions; "
                "run every chunk with the same command"
            )
