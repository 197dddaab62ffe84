"""Coverage, standard errors, level and power at n = 300, with default options."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from studies import options, repeat
from timing import print_row, seconds

import factorindex as fi
from factorindex._fit import estimate as stage
from factorindex._fit import inference as last_stage
from factorindex.datasets import factor_design, paper_design

N, P, Q = 300, 500, 6
# Only the first half of the variables load on the factors, so the rest have no effect.
REAL, NULL = slice(P // 2), slice(P // 2, P)
LEFT, LENGTHS, _ = np.linalg.svd(np.random.default_rng(0).standard_normal((P // 2, Q)), False)
LOADINGS = np.vstack([LEFT * LENGTHS, np.zeros((P // 2, Q))])
DIRECTIONS = np.array([[1, 0, 1, 1, 1, 1], [0, 1, -1, 1, -1, 1]]).T / np.sqrt(5)
EFFECTS = LOADINGS / LENGTHS**2 @ DIRECTIONS[:, 0]

LINKS = {
    "strong": lambda a, b, e: a + 0.2 * e,
    "moderate": lambda a, b, e: a + e,
    "weak": lambda a, b, e: 0.5 * a + e,
    "heteroscedastic": lambda a, b, e: a + np.exp(a / 2) * e,
    "curved": lambda a, b, e: a + a**2 + 0.5 * e,
    "log-normal": lambda a, b, e: np.exp(a + e),
    "binary": lambda a, b, e: a + e > 0,
    "none": lambda a, b, e: e,
    "none, 90% zeros": lambda a, b, e: np.maximum(e - 1.28, 0),
    "none, binary": lambda a, b, e: e > 0.5,
    "absolute": lambda a, b, e: np.abs(a) + 0.5 * e,
    "absolute, noise 1": lambda a, b, e: np.abs(a) + e,
    "variance": lambda a, b, e: np.exp(a / 2) * e,
    "two means": lambda a, b, e: a + b**2 + 0.5 * e,
    "mean and variance": lambda a, b, e: a + np.exp(b / 2) * e,
}
# The link, and what differs from the defaults of `draw` and of the fit.
COVERAGE: list[tuple[str, dict[str, Any]]] = [
    *((link, {}) for link in list(LINKS)[:7]),
    ("moderate", {"skewed": True}),
    ("weak", {"skewed": True}),
    ("binary", {"skewed": True}),
    ("strong", {"covariates": 30}),
    ("curved", {"covariates": 30}),
    ("strong", {"x_noise": 2.0}),
    *((link, {"method": "paper"}) for link in ("strong", "moderate", "weak")),
    ("moderate", {"method": "sir"}),
]


def draw(
    link: str, seed: int, skewed: bool = False, covariates: int = 0, x_noise: float = 1.0
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The factors are random, as in real data: their sample covariance is not the identity."""
    rng = np.random.default_rng([seed, 1])
    h, z = rng.standard_normal((N, Q)), rng.standard_normal((N, covariates))
    if skewed:
        h[:, 2] = (rng.chisquare(3, N) - 3) / np.sqrt(6)
        h[:, 3] = (rng.binomial(2, 0.3, N) - 0.6) / np.sqrt(0.42)
        h[:, 4] = rng.exponential(size=N) - 1
    x = h @ LOADINGS.T + x_noise * rng.standard_normal((N, P)) + z.sum(axis=1, keepdims=True)
    return x, LINKS[link](*(h @ DIRECTIONS).T, rng.standard_normal(N)) + z.sum(axis=1), z


def estimate(link: str, settings: dict[str, Any], seed: int) -> NDArray[Any] | None:
    """Rows: the effects, both kinds of standard error, and whether each interval covers."""
    settings = dict(settings)
    method = settings.pop("method", "likelihood")
    x, y, z = draw(link, seed, **settings)
    fit = fi.fit(x, y, covariates=z, method=method)
    if fit.n_indices > 1:
        return None
    lower, upper = (end[:, 0] for end in fit.conf_int())
    # Ten replicates give a noisy variance, but one that can be averaged.
    resampled = fit.bootstrap(x, y, covariates=z, n_resamples=10, rng=seed).effects_se
    columns = fit.effects, fit.effects_se, resampled
    return np.vstack([*(c[:, 0] for c in columns), (lower <= EFFECTS) & (upper >= EFFECTS)])


def coverage(repeats: int) -> None:
    names = "Coverage", "Analytic / true", "Bootstrap / true"
    print_row("Design", "d = 1", *(f"{x}: effect, none" for x in names), header=True)
    for link, settings in COVERAGE:
        found = [x for x in repeat(partial(estimate, link, settings), repeats) if x is not None]
        effects, analytic, resampled, covered = np.swapaxes(found, 0, 1)
        ratios = [np.sqrt(np.mean(resampled**2, axis=0)), analytic.mean(axis=0)]
        print_row(
            ", ".join([link, *(k if v is True else f"{k} = {v}" for k, v in settings.items())]),
            f"{len(found) / repeats:.1%}",
            ", ".join(f"{covered[:, half].mean():.1%}" for half in (REAL, NULL)),
            *(
                ", ".join(f"{(se / effects.std(axis=0))[half].mean():.2f}" for half in (REAL, NULL))
                for se in ratios[::-1]
            ),
        )


def test(link: str, seed: int) -> tuple[float, bool, float, int]:
    """The association p-value; any false selection; the share of false rejections; and d."""
    fit = fi.fit(*draw(link, seed)[:2])
    nulls = np.arange(P)[slice(P) if link.startswith("none") else NULL]
    wrong = bool(np.isin(fit.select(), nulls).any())
    return fit.association_pvalue, wrong, (fit.pvalues[nulls] < 0.05).mean(), fit.n_indices


def levels(repeats: int) -> None:
    cuts = 0.05, 0.01, 0.001
    names = "Family-wise error", "Null variables at 0.05", "d = 2"
    print_row("Design", "Repeats", *(f"Association at {c}" for c in cuts), *names, header=True)
    for link in ["moderate", *list(LINKS)[7:]]:
        count = repeats * (20 if link == "none" else 6 if link.startswith("none") else 1)
        pvalues, wrong, rejected, d = np.transpose(repeat(partial(test, link), count))
        rates = *((pvalues < cut).mean() for cut in cuts), wrong.mean(), rejected.mean()
        print_row(link, count, *(f"{rate:.4f}" for rate in rates), f"{(d == 2).mean():.1%}")


def cost(_repeats: int) -> None:
    for name, data, groups in (
        ("authors'", paper_design(rng=0), None),
        ("binary", factor_design(link="binary", rng=0), None),
        ("authors', in 60 groups", paper_design(rng=0), np.arange(300) // 5),
    ):
        job = partial(fi.fit, data.X, data.y, groups=groups, n_factors=6, n_indices=1)
        whole, spent = seconds(job), inference_seconds(job)
        resampling = seconds(partial(job().bootstrap, data.X, data.y, n_resamples=500, rng=0))
        print(f"300 × 500, {name}: inference adds {spent / (whole - spent):.0%} to a fit;", end=" ")
        print(f"500 replicates cost {resampling / whole:.0f} fits")


def inference_seconds(job: Callable[[], object]) -> float:
    """The time to find dependence, test association, and turn influences into p-values."""
    spent = []

    def timed(module: Any, *names: str) -> Any:
        def run(function: Any, *arguments: Any) -> Any:
            start, result = time.perf_counter(), function(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return mock.patch.multiple(module, **{x: partial(run, getattr(module, x)) for x in names})

    with (
        timed(stage, "find_dependence", "association_pvalue"),
        timed(last_stage, "standard_errors", "tested"),
    ):
        for _ in range(50):
            job()
    return float(np.median(np.reshape(spent, (50, -1)).sum(axis=1)))


if __name__ == "__main__":
    parts = {"coverage": coverage, "levels": levels, "cost": cost}
    arguments = options(__doc__, 500, parts)
    for part in arguments.only:
        parts[part](arguments.repeats)
        print()
