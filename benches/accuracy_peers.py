"""The error of the directions beside MAVE and likeFADR, on designs kept out of development.

    python benches/accuracy_peers.py R_LIBRARY [REPEATS]

R_LIBRARY is the folder in which R has both packages. Every method is given the factors and d.
The peers take minutes, so their estimates are kept in ./data.
"""

import hashlib
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from studies import subspace_error
from timing import print_row

import factorindex as fi

# name: (n, q, d, the response from indices a and b, normal noise e and a generator)
DESIGNS: dict[str, tuple[int, int, int, Any]] = {
    "softplus": (150, 5, 1, lambda a, b, e, rng: np.log1p(np.exp(2 * a)) + 0.6 * e),
    "cosine": (350, 7, 1, lambda a, b, e, rng: np.cos(1.5 * a) + 0.4 * e),
    "kink": (200, 9, 1, lambda a, b, e, rng: np.abs(a - 0.4) + 0.25 * rng.laplace(size=len(a))),
    "weak curve": (400, 5, 1, lambda a, b, e, rng: 0.3 * a + 0.25 * a**2 + e),
    "gamma": (250, 7, 1, lambda a, b, e, rng: rng.gamma(3, np.exp(0.5 * a))),
    "mixed noise": (300, 6, 1, lambda a, b, e, rng: np.tanh(a) + e * _mixed(rng, len(a))),
    "even noise": (200, 4, 1, lambda a, b, e, rng: np.exp(a / 2) + rng.uniform(-1, 1, len(a))),
    "fan": (300, 8, 1, lambda a, b, e, rng: a / 2 + 2 * expit(2 * a) * e),
    "censored": (250, 6, 1, lambda a, b, e, rng: np.maximum(a + 0.7 * e, 0)),
    "binary": (400, 6, 1, lambda a, b, e, rng: rng.random(len(a)) < expit(2 * a + 0.5)),
    "five grades": (200, 7, 1, lambda a, b, e, rng: (1.2 * a + e).round().clip(-2, 2)),
    "line and square": (200, 6, 2, lambda a, b, e, rng: a + 0.7 * b**2 + 0.5 * e),
    "saddle": (300, 5, 2, lambda a, b, e, rng: a * b + 0.5 * e),
    "gate": (350, 8, 2, lambda a, b, e, rng: 2 * a * expit(2 * b) + 0.4 * e),
    "two waves": (400, 6, 2, lambda a, b, e, rng: np.sin(a) * np.exp(b / 2) + 0.2 * e),
    "noisy side": (300, 6, 2, lambda a, b, e, rng: np.tanh(a) + (0.2 + expit(3 * b)) * e / 2),
}
PEERS = "csMAVE", "meanMAVE", "likeFADR"
SCRIPT = """
arguments <- commandArgs(TRUE)
.libPaths(c(arguments[1], .libPaths()))
suppressMessages(library(likeFADR))
data <- as.matrix(read.table(arguments[2])); y <- data[, 1]; h <- data[, -1]
d <- as.integer(arguments[3])
by <- function(method) h %*% coef(mave(y ~ h, method = method, max.dim = d), d)
authors <- function() with(likeFADR(y, h, q = ncol(h)), H %*% hbeta)
tried <- function(job) tryCatch(job, error = function(e) matrix(NaN, length(y), d))
found <- cbind(tried(by("csMAVE")), tried(by("meanMAVE")), tried({stopifnot(d == 1); authors()}))
write.table(found, arguments[2], row.names = FALSE, col.names = FALSE, na = "nan")
"""


def _mixed(rng: np.random.Generator, n: int) -> NDArray[Any]:
    return np.where(rng.random(n) < 0.1, 1.5, 0.3)


def peer_indices(library: str, h: NDArray[Any], y: NDArray[Any], d: int) -> list[NDArray[Any]]:
    """NaN where a peer fails, or has no method for d indices."""
    table = np.column_stack([y, h])
    kept = Path("data/peers", hashlib.sha256(table.round(6).tobytes()).hexdigest()[:16] + ".npy")
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(path := Path(folder, "table"), table)
            command = ["Rscript", "-e", SCRIPT.replace("\n", ";").strip(";"), library, path, str(d)]
            subprocess.run(command, check=True, capture_output=True)
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.save(kept, np.loadtxt(path))
    return np.split(np.load(kept), len(PEERS), axis=1)


def errors(library: str, name: str, seed: int) -> list[float]:
    (n, q, d, response), rng = DESIGNS[name], np.random.default_rng([seed, *name.encode()])
    shape: Any = ("normal", "skewed")[seed % 2]
    h = fi.datasets.factor_design(n, q, n_factors=q, factors=shape, rng=rng).factors
    indices = h @ np.linalg.qr(rng.standard_normal((q, 2)))[0]
    y = response(*indices.T, rng.standard_normal(n), rng).astype(float)
    found = [fi.fit(h, y, n_factors=q, n_indices=d).indices, *peer_indices(library, h, y, d)]
    return [subspace_error(x, indices[:, :d]) if np.isfinite(x).all() else np.nan for x in found]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore", fi.ConvergenceWarning)
    repeats, ratios = int(sys.argv[2]) if len(sys.argv) > 2 else 8, []
    print_row("Design", "n, q, d", "Default", *PEERS, "Over the best", header=True)
    for name, (n, q, d, _) in DESIGNS.items():
        found = np.array([errors(sys.argv[1], name, seed) for seed in range(repeats)])
        # A peer is judged on the data sets on which it did not fail, and so are we beside it.
        found = np.ma.masked_invalid(found)
        means, ours = found.mean(axis=0), (0 * found + found[:, :1]).mean(axis=0)
        ratios.append([(ours / means)[1], (ours / means)[1:].max()])
        cells = [f"{x:.3f}".replace("nan", "") for x in means.filled(np.nan)]
        print_row(name, f"{n}, {q}, {d}", *cells, f"{ratios[-1][1]:.2f}")
    to_mave, to_best = np.exp(np.log(ratios).mean(axis=0))
    print(f"geometric mean: {to_mave:.2f} of csMAVE, {to_best:.2f} of each design's best peer")
