"""Held-out error on real near-infrared spectra, beside cross-validated partial least squares.

The data is `gasoline` (Kalivas 1997) from Debian's r-cran-pls; see real_sets.py.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from real_sets import load
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold
from studies import options, repeat
from timing import print_row

import factorindex as fi

# Each takes the standardised octane number to a response; noise of 0.1 is added to the curved ones.
LINKS = {
    "octane": None,
    "square": np.square,
    "sine": lambda v: np.sin(2 * v),
    "bump": lambda v: 2 * np.exp(-(v**2)),
    "exponential": np.exp,
}


def errors(link: str, seed: int) -> NDArray[Any]:
    """The summed squared errors of both models over five random folds."""
    x, y = load("gasoline")
    if (curve := LINKS[link]) is not None:
        y = curve((y - y.mean()) / y.std()) + 0.1 * np.random.default_rng(seed).normal(size=len(y))
    total = np.zeros(2)
    for train, test in KFold(5, shuffle=True, random_state=seed).split(x):
        folds, grid = KFold(5, shuffle=True, random_state=0), {"n_components": range(1, 13)}
        peer = GridSearchCV(
            PLSRegression(scale=False), grid, cv=folds, scoring="neg_mean_squared_error"
        )
        models = fi.fit(x[train], y[train]), peer.fit(x[train], y[train])
        total += [np.square(model.predict(x[test]) - y[test]).sum() for model in models]
    return total / len(y)


if __name__ == "__main__":
    repeats = options(__doc__, 10).repeats
    load("gasoline")
    print_row("Response", "RMSE", "RMSE of PLS", "Ratio", header=True)
    for link in LINKS:
        ours, theirs = np.sqrt(np.mean(repeat(partial(errors, link), repeats), axis=0))
        print_row(link, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}")
