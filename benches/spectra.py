"""Held-out error on real near-infrared spectra, beside cross-validated partial least squares.

The data is `gasoline` (Kalivas 1997) from Debian's r-cran-pls, which is fetched into ./data.
Reading it needs `pip install rdata`.
"""

import subprocess
import tempfile
import zlib
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rdata
from numpy.typing import NDArray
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


@cache
def gasoline() -> tuple[NDArray[Any], NDArray[Any]]:
    folder = Path("data/r-cran-pls").absolute()
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["apt-get", "-qq", "download", "r-cran-pls"], cwd=scratch, check=True)
            subprocess.run(["dpkg", "-x", next(Path(scratch).glob("*.deb")), folder], check=True)
    # R keeps a package's data as compressed pieces of one file, with an index beside it.
    index = next(folder.rglob("data/Rdata.rdx"))
    start, length = rdata.read_rds(index)["variables"]["gasoline"]
    piece = zlib.decompress(index.with_suffix(".rdb").read_bytes()[start + 4 : start + length])
    octane, spectra = rdata.parser.parse_data(piece, extension=".rds").object.value
    return np.reshape(spectra.value, (len(octane.value), -1), order="F"), np.array(octane.value)


def errors(link: str, seed: int) -> NDArray[Any]:
    """The summed squared errors of both models over five random folds."""
    x, y = gasoline()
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
    gasoline()
    print_row("Response", "RMSE", "RMSE of PLS", "Ratio", header=True)
    for link in LINKS:
        ours, theirs = np.sqrt(np.mean(repeat(partial(errors, link), repeats), axis=0))
        print_row(link, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}")
