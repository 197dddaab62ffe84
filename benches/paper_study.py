"""The simulation study of Liu et al. (2023): errors, outlying fits, times and standard errors."""

import itertools
import time
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from studies import options, repeat, subspace_error
from timing import print_row

import factorindex as fi

METHODS = ("likelihood", "oracle", "paper", "sir", "save", "phd", "dr", "sfadr")
SHAPES = ("normal", "skewed")


def compare(d: int, shape: Any, p: int, seed: int) -> list[tuple[float, float]]:
    """The error and the seconds of each method, with q and d given."""
    data, results = fi.datasets.paper_design(p=p, n_indices=d, factors=shape, rng=seed), []
    for method in METHODS:
        # With two indices SFADR takes longer than all the rest together: it gets every fifth set.
        if method == "sfadr" and d == 2 and seed % 5:
            results.append((np.nan, np.nan))
            continue
        x, name = (data.factors, "likelihood") if method == "oracle" else (data.X, method)
        start = time.perf_counter()
        fit = fi.fit(x, data.y, n_factors=6, n_indices=d, method=name)
        seconds = time.perf_counter() - start
        # `fit.indices` would be those of any far row after it was pulled in.
        indices = fit.transform(x)
        results.append((subspace_error(indices - indices.mean(axis=0), data.indices), seconds))
    return results


def outlying(errors: NDArray[Any]) -> float:
    """The share of errors beyond Tukey's outer fence: three quartile ranges above the upper one."""
    lower, upper = np.quantile(errors, [0.25, 0.75])
    return float((errors > upper + 3 * (upper - lower)).mean())


def errors(repeats: int) -> None:
    print("Mean error, outlying fits, and median milliseconds on one thread:\n")
    print_row("d", "Factors", "p", *METHODS, header=True)
    for d, shape, p in itertools.product((1, 2), SHAPES, (500, 1000)):
        results = np.transpose(repeat(partial(compare, d, shape, p), repeats), (1, 2, 0))
        run = (result[:, ~np.isnan(result[0])] for result in results)
        cells = (f"{e.mean():.3f}, {outlying(e):.1%}, {1e3 * np.median(t):.0f}" for e, t in run)
        print_row(d, shape, p, *cells)


def uncertainty(shape: Any, p: int, seed: int) -> NDArray[Any]:
    """The first ten effects, and their standard errors both ways, with the loadings held fixed."""
    loadings = fixed_loadings(p)
    # The design whitens its factors; a part of a larger set varies as a real sample does.
    pool = fi.datasets.paper_design(n=6000, p=6, factors=shape, rng=seed)
    h, y, rng = pool.factors[:300], pool.y[:300], np.random.default_rng([seed, 1])
    x = h @ loadings.T + (12 * p) ** -0.25 * rng.standard_normal((len(y), p))
    fit = fi.fit(x, y, n_factors=6, n_indices=1)
    resampled = fit.bootstrap(x, y, n_resamples=10, rng=seed).effects_se
    sign = np.sign(fit.indices[:, 0] @ h @ pool.directions[:, 0])
    return np.hstack([sign * fit.effects, fit.effects_se, resampled])[:10].T


@cache
def fixed_loadings(p: int) -> NDArray[Any]:
    return fi.datasets.paper_design(p=p, rng=0).loadings


def standard_errors(repeats: int) -> None:
    print("Estimated over true standard errors of the first ten effects, lowest to highest:\n")
    print_row("Factors", "p", "Analytic", "Bootstrap", header=True)
    for shape, p in itertools.product(SHAPES, (500, 1000)):
        effects, analytic, resampled = np.swapaxes(
            repeat(partial(uncertainty, shape, p), repeats), 0, 1
        )
        estimates = analytic.mean(axis=0), np.sqrt(np.mean(resampled**2, axis=0))
        ratios = (se / effects.std(axis=0) for se in estimates)
        print_row(shape, p, *(f"{ratio.min():.2f} to {ratio.max():.2f}" for ratio in ratios))


def choice(shape: Any, seed: int) -> bool:
    data = fi.datasets.paper_design(factors=shape, rng=seed)
    fit = fi.fit(data.X, data.y)
    return (fit.n_factors, fit.n_indices) == (6, 1)


def choices(repeats: int) -> None:
    for shape in SHAPES:
        share = np.mean(repeat(partial(choice, shape), repeats))
        print(f"With {shape} factors, the defaults choose q = 6 and d = 1 in {share:.1%} of runs.")


if __name__ == "__main__":
    parts = {"errors": errors, "standard-errors": standard_errors, "choices": choices}
    arguments = options(__doc__, 300, parts)
    for part in arguments.only:
        parts[part](arguments.repeats)
        print()
