"""Writes a BED of expression, which has too many numbers for pandas to spell in good time."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_SLAB_CELLS = 2**18


def write_bed(path: Path, bed: pd.DataFrame, precision: type[np.floating] = np.float64) -> None:
    """Each value has the fewest digits that restore it in `precision`."""
    size = max(_SLAB_CELLS // bed.shape[1], 1)
    values = bed.iloc[:, 4:].to_numpy(np.float64)
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) as file:
        file.write(_text(bed.iloc[:0].rename(columns={"chr": "#chr"}), header=True).encode())
        for first in range(0, len(bed), size):
            slab = values[first : first + size].astype(precision, order="C")
            cells = pa.array(slab.ravel(), from_pandas=True).cast(pa.string()).fill_null("NA")
            starts = np.arange(len(slab) + 1, dtype=np.int32) * slab.shape[1]
            rows = pc.binary_join(pa.ListArray.from_arrays(starts, cells), "\t").to_pylist()
            genes = _text(bed.iloc[first : first + size, :4], header=False).split("\n")[:-1]
            file.write("".join(f"{a}\t{b}\n" for a, b in zip(genes, rows, strict=True)).encode())


def _text(frame: pd.DataFrame, header: bool) -> str:
    return frame.to_csv(sep="\t", index=False, header=header, lineterminator="\n")
