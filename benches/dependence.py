"""Level and coverage on rows that are not independent and alike, with 5 factors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from studies import options, repeat
from timing import print_row

import factorindex as fi

N, P, Q = 300, 120, 5
LOADINGS = np.random.default_rng(0).standard_normal((P, Q))
DIRECTION = np.full(Q, Q**-0.5)
EFFECTS = LOADINGS @ np.linalg.solve(LOADINGS.T @ LOADINGS, DIRECTION)
ROWS = np.arange(N)
Draw = Callable[[np.random.Generator, int], NDArray[Any]]


def batches(ratio: float) -> Draw:
    spread = np.where(ROWS % 2, ratio, 1) / np.sqrt((1 + ratio**2) / 2)
    return lambda rng, k: rng.standard_normal((N, k)) * spread[:, None]


def copies(distinct: int) -> Draw:
    return lambda rng, k: rng.standard_normal((distinct, k))[ROWS % distinct]


def visits(rng: np.random.Generator, k: int) -> NDArray[Any]:
    shared, own = rng.standard_normal((N // 5, k)), rng.standard_normal((N, k))
    return np.sqrt(0.7) * shared[ROWS // 5] + np.sqrt(0.3) * own


def series(rng: np.random.Generator, k: int) -> NDArray[Any]:
    noise = rng.standard_normal((N + 50, k))
    return np.asarray(lfilter([np.sqrt(0.51)], [1, -0.7], noise, axis=0)[50:])


# The factors, X's noise and y's noise are all drawn so, each column with unit variance.
DESIGNS: dict[str, tuple[Draw, dict[str, Any]]] = {
    "Independent rows": (copies(N), {}),
    "A batch, given as a covariate, has twice the spread": (batches(2), {"covariates": ROWS % 2}),
    "The same, 1.5 times": (batches(1.5), {"covariates": ROWS % 2}),
    "A tenth of the rows appear twice": (copies(273), {}),
    "All rows appear twice": (copies(N // 2), {}),
    "Five visits by each of 60 people, given as groups": (visits, {"groups": ROWS // 5}),
    "The same in order, with no groups given": (visits, {}),
    "A series, autocorrelated at 0.7": (series, {}),
}


def fitted(design: str, signal: float, seed: int) -> fi.Fit:
    (draw, settings), rng = DESIGNS[design], np.random.default_rng(seed)
    h = draw(rng, Q)
    x, y = h @ LOADINGS.T + draw(rng, P), signal * h @ DIRECTION + draw(rng, 1)[:, 0]
    return fi.fit(x, y, n_indices=1, **settings)


def null_pvalue(design: str, seed: int) -> float:
    return fitted(design, 0, seed).association_pvalue


def coverage(design: str, signal: float, seed: int) -> float:
    lower, upper = fitted(design, signal, seed).conf_int()
    return float(((lower[:, 0] <= EFFECTS) & (upper[:, 0] >= EFFECTS)).mean())


if __name__ == "__main__":
    repeats = options(__doc__, 2000).repeats
    names = "Rejects at 0.05", "At 0.01", "Coverage, R² = 0.5", "R² = 0.9"
    print_row("Rows", *names, header=True)
    for name in DESIGNS:
        pvalues = np.array(repeat(partial(null_pvalue, name), repeats))
        covered = (repeat(partial(coverage, name, signal), repeats // 5) for signal in (1, 3))
        levels = (f"{(pvalues < cut).mean():.3f}" for cut in (0.05, 0.01))
        print_row(name, *levels, *(f"{np.mean(each):.1%}" for each in covered))
