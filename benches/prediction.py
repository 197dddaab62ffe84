"""Prediction on simulated data, where the truth is known. docs/accuracy.md quotes these tables.

python benches/prediction.py [REPEATS]
"""

import sys
import warnings

import numpy as np
from scipy.special import expit

import factorindex as fi


def draw(seed, n, p=120, q=5):
    """X from q factors and unit noise, and one index of them."""
    rng = np.random.default_rng([seed, n, p])
    h, direction = rng.normal(size=(n, q)), rng.normal(size=q)
    X = h @ rng.normal(size=(q, p)) + rng.normal(size=(n, p))
    return rng, X, h @ direction / np.linalg.norm(direction)


def noisy(mean, size=0.5):
    return lambda rng, X, v, z: mean(X, v, z) + size * rng.normal(size=len(v))


# name: (rows, covariates, y)
RESPONSES = {
    "none": (100, 0, noisy(lambda X, v, z: 0, 1)),
    "linear": (200, 0, noisy(lambda X, v, z: v)),
    "square": (200, 0, noisy(lambda X, v, z: v * v)),
    "spread": (300, 0, lambda rng, X, v, z: v + np.exp(0.6 * v) * rng.normal(size=len(v))),
    "binary, 1 covariate": (200, 1, lambda rng, X, v, z: rng.random(len(v)) < expit(2 * v + z)),
    "counts, 1 covariate": (200, 1, lambda rng, X, v, z: rng.poisson(np.exp(0.6 * v + 0.5 * z))),
    "30 rows, 1 covariate": (30, 1, noisy(lambda X, v, z: v + z)),
    "90 rows, 25 covariates": (90, 25, noisy(lambda X, v, z: v + z / 5)),
    "a direct effect": (200, 0, noisy(lambda X, v, z: v + 0.5 * X[:, 7])),
    "120 small effects": (200, 0, noisy(lambda X, v, z: v + X @ np.sin(np.arange(120) ** 2) / 10)),
}


def held_out(repeats):
    print("| Response | True R² | `cv_r2` | 90% bands cover | Remainder at 5% | Outliers at 5% |")
    for name, (n, c, response) in RESPONSES.items():
        rows = []
        for seed in range(repeats):
            rng, X, v = draw(seed, n + 500)
            z = rng.normal(size=(n + 500, c))
            y = response(rng, X, v, z.sum(axis=1)).astype(float)
            fit = fi.fit(X[:n], y[:n], covariates=z[:n], n_threads=1)
            X, y, new = X[n:], y[n:], {"covariates": z[n:], "n_threads": 1}
            lower, upper = fit.predict_quantiles(X, [0.05, 0.95], **new).T
            r2 = 1 - np.mean((fit.predict(X, **new) - y) ** 2) / y.var()
            covered, outlying = (lower <= y) & (y <= upper), fit.outlier_pvalues(X, **new) <= 0.05
            rows.append(
                (r2, fit.cv_r2, covered.mean(), fit.remainder_pvalue <= 0.05, outlying.mean())
            )
        print(f"| {name} |", " | ".join(f"{x:.3f}" for x in np.mean(rows, axis=0)), "|")


def level(repeats):
    """With no remainder, on shapes and rows that the first table lacks."""
    for name, n, p, visits in ("wide", 60, 1000, 1), ("tall", 500, 20, 1), ("visits", 200, 120, 5):
        pvalues = []
        for seed in range(repeats):
            rng, X, v = draw(seed, n // visits, p)
            y = np.repeat(v + 0.5 * rng.normal(size=len(v)), visits) + 0.2 * rng.standard_t(3, n)
            X = np.repeat(X, visits, axis=0) + 0.3 * rng.normal(size=(n, p))
            groups = np.arange(n) // visits if visits > 1 else None
            fit = fi.fit(X, y, groups=groups, n_factors=5, n_indices=1, n_threads=1)
            pvalues.append(fit.remainder_pvalue)
        shares = np.less_equal.outer(pvalues, [0.05, 0.01]).mean(axis=0)
        print(f"{name}: the remainder's test rejects {shares.round(3)} at 0.05 and 0.01")


def inclusion(repeats):
    """Three direct effects of random sizes, among columns of which a third have a near copy."""
    sure, real, top = 0, 0, []
    for seed in range(repeats):
        rng, X, v = draw(seed, 200)
        X[:, :40] = X[:, 40:80] + 0.5 * rng.normal(size=(200, 40))
        planted = rng.choice(120, 3, replace=False)
        y = v + X[:, planted] @ rng.normal(0, 0.25, 3) + 0.5 * rng.normal(size=200)
        chances = fi.fit(X, y, n_indices=1, n_threads=1).inclusion
        sure, real = sure + (chances > 0.9).sum(), real + (chances[planted] > 0.9).sum()
        top += [chances.argmax() in planted] * bool(chances.max() > 0.5)
    print(f"inclusion over 0.9: {real} of {sure} are real; the top one is, in {np.mean(top):.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fi.ConvergenceWarning)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    held_out(count)
    level(3 * count)
    inclusion(count)
