"""How far one row moves the findings on real data, and the level when y is shuffled.

Run `python benches/steadiness.py FILE.npz ...`. Each file holds the arrays X and y.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from studies import repeat
from timing import print_row

import factorindex as fi


@cache
def load(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    with np.load(path) as data:
        return data["X"].astype(float), data["y"]


def count_without(path: Path, rows: list[int], k: int) -> int:
    x, y = (np.delete(each, rows[k : k + 1], axis=0) for each in load(path))
    return len(fi.fit(x, y).select(0.05, "bh"))


def shuffled_pvalue(path: Path, seed: int) -> float:
    x, y = load(path)
    return fi.fit(x, np.random.default_rng(seed).permutation(y), n_indices=1).association_pvalue


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--shuffles", type=int, default=1000)
    arguments = parser.parse_args()
    names = "Found", "Without one row", "Within a factor of two, or ten", "Shuffled, at 0.05"
    print_row("Data", *names, header=True)
    for path in arguments.files:
        rows = np.random.default_rng(1).permutation(len(load(path)[1]))[: arguments.rows].tolist()
        # The last fit leaves no row out.
        *others, whole = repeat(partial(count_without, path, rows), len(rows) + 1)
        near = sum(abs(x - whole) <= 10 or whole / 2 <= x <= 2 * whole for x in others)
        pvalues = np.array(repeat(partial(shuffled_pvalue, path), arguments.shuffles))
        cells = whole, f"{min(others)} to {max(others)}", f"{near} of {len(others)}"
        print_row(path.stem, *cells, f"{(pvalues < 0.05).mean():.3f}")
