"""A fit beside the authors' R package, likeFADR, and beside MAVE, on the same data in one run.

    python benches/fit_peers.py R_LIBRARY [ROWSxCOLUMNS ...]

R_LIBRARY is the folder in which R has both packages. Every program is told q and d, and has one
thread. The peers' times leave out R's start and the reading of the data. Newton's method takes
more steps on some data than on others, so times are summed over a few sets.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import print_row, seconds, show

import factorindex as fi

SETS = int(os.environ.get("SETS", "3"))
PEERS = """
arguments <- commandArgs(TRUE)
.libPaths(c(arguments[1], .libPaths()))
suppressMessages(library(likeFADR))
n <- as.integer(arguments[3])
data <- matrix(readBin(arguments[2], "double", file.size(arguments[2]) / 8), n)
y <- data[, 1]; x <- data[, -1]
timed <- function(job) system.time(capture.output(job))[["elapsed"]]
cat(timed(likeFADR(y, x, q = 6)), timed(mave(y ~ factorm(x, 6)$H, method = "csMAVE", max.dim = 1)))
"""


def peer_seconds(library: str, data: fi.datasets.Simulation) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        np.column_stack([data.y, data.X]).T.tofile(path)
        command = [
            "Rscript",
            "-e",
            PEERS.replace("\n", ";").strip(";"),
            library,
            path,
            str(len(data.y)),
        ]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return list(map(float, subprocess.check_output(command, env=one_thread).split()[-2:]))


def compare(library: str, n: int, p: int) -> None:
    times = []
    for seed in range(SETS):
        data = fi.datasets.paper_design(n, p, rng=100 + seed)
        job = partial(fi.fit, data.X, data.y, n_factors=6, n_indices=1, n_threads=1)
        times.append([seconds(job), *peer_seconds(library, data)])
    ours, *peers = np.mean(times, axis=0)
    cells = [f"{show(peer)} ({peer / ours:,.0f})" for peer in peers]
    print_row(f"{n:,} × {p:,}", show(ours), *cells)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print_row("X", "factorindex", "likeFADR (ratio)", "Factors and csMAVE (ratio)", header=True)
    for shape in sys.argv[2:] or ["300x500", "1000x1000"]:
        compare(sys.argv[1], *map(int, shape.split("x")))
