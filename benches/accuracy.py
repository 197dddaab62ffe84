"""The error of the directions on varied designs, beside the ranks alone and other methods."""

from functools import partial
from typing import Any

import numpy as np
from studies import options, repeat, subspace_error
from timing import print_row

import factorindex as fi

# name: (n, q, d, the response from indices a and b, normal noise e and a generator)
DESIGNS: dict[str, tuple[int, int, int, Any]] = {
    "cubic": (200, 5, 1, lambda a, b, e, rng: a**3 / 3 + e),
    "step": (400, 8, 1, lambda a, b, e, rng: np.tanh(4 * a) + 0.5 * e),
    "bump": (300, 7, 1, lambda a, b, e, rng: 2 * np.exp(-((a - 0.5) ** 2)) + 0.4 * e),
    "cauchy noise": (300, 4, 1, lambda a, b, e, rng: a + 0.5 * rng.standard_cauchy(len(a))),
    "skewed noise": (250, 6, 1, lambda a, b, e, rng: a + rng.exponential(size=len(a))),
    "log-normal": (500, 10, 1, lambda a, b, e, rng: np.exp(a + e)),
    "funnel": (400, 6, 1, lambda a, b, e, rng: (0.2 + np.abs(a)) * e),
    "two branches": (300, 5, 1, lambda a, b, e, rng: rng.choice([-1, 1], len(a)) * a + 0.3 * e),
    "poisson": (300, 8, 1, lambda a, b, e, rng: rng.poisson(np.exp(0.7 * a))),
    "product": (400, 7, 2, lambda a, b, e, rng: a * (a + b + 1) + 0.5 * e),
    "additive": (300, 5, 2, lambda a, b, e, rng: np.sin(1.5 * a) + np.abs(b) + 0.3 * e),
    "curve and spread": (600, 8, 2, lambda a, b, e, rng: a**2 + np.exp(b / 2) * e),
}
OTHERS = ("paper", "sfadr", "sir", "save", "phd", "dr")


def errors(name: str, seed: int) -> list[float]:
    (n, q, d, response), rng = DESIGNS[name], np.random.default_rng([seed, 2])
    shape: Any = ("normal", "skewed")[seed % 2]
    data = fi.datasets.factor_design(n, q, n_factors=q, factors=shape, rng=rng)
    indices = data.factors @ np.linalg.qr(rng.standard_normal((q, 2)))[0]
    y = response(*indices.T, rng.standard_normal(n), rng)
    # Given bandwidths switch the adjusted density off; these follow the usual rate.
    plain = {"bandwidth": 1.5 * n ** (-1 / (d + 5))}
    settings = [{}, plain, *({"method": method} for method in OTHERS)]
    fits = (fi.fit(data.factors, y, n_factors=q, n_indices=d, **x) for x in settings)
    return [subspace_error(fit.indices, indices[:, :d]) for fit in fits]


if __name__ == "__main__":
    repeats, ratios = options(__doc__, 100).repeats, []
    print_row("Design", "n, q, d", "Default", "Ranks alone", "Best other method", header=True)
    for name, (n, q, d, _) in DESIGNS.items():
        ours, plain, *others = np.mean(repeat(partial(errors, name), repeats), axis=0)
        ratios.append((ours / plain, ours / min(others)))
        best = f"{min(others):.3f} ({OTHERS[int(np.argmin(others))]})"
        print_row(name, f"{n}, {q}, {d}", f"{ours:.3f}", f"{plain:.3f}", best)
    print_row(
        "Default / column, geometric mean",
        "",
        "",
        *(f"{x:.2f}" for x in np.exp(np.log(ratios).mean(0))),
    )
