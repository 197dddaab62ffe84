"""Time `fit` and what a fit offers, each beside a peer or a stated baseline.

Run `python benches/fit.py`, or name the parts to run. A ratio above 1 is in factorindex's favour.
"""

import dataclasses
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_regression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.regression.dimred import PHD, SAVE, SIR
from timing import peak_bytes, print_comparison, print_row, seconds, show

import factorindex as fi
from factorindex.datasets import factor_design, genotype_design

GIVEN: dict[str, Any] = {"n_factors": 6, "n_indices": 1}
SMALL = 260, 570


def pipeline(x: Any, y: Any, q: int, peer: Any = SIR) -> object:
    factors = PCA(q, svd_solver="arpack", whiten=True, random_state=0).fit_transform(x)
    return peer(y, factors).fit(**{} if peer is PHD else {"slice_n": len(y) // 10})


def shapes() -> None:
    """The baseline is the quickest method that users have; fit_peers.py has the true peers."""
    square = partial(factor_design, link="square", rng=1)
    cases: list[tuple[str, Callable[[], Any], dict[str, Any]]] = [
        ("140 × 90", partial(square, 140, 90), {}),
        ("520 × 760", partial(square, 520, 760), {}),
        ("40,000 × 75", partial(square, 40_000, 75), {}),
        ("210 × 32,000", partial(square, 210, 32_000), {}),
        ("2,200 × 2,900", partial(square, 2200, 2900), {}),
        ("2,200 × 2,900, float32", partial(square, 2200, 2900), {}),
        ("2,200 × 2,900, pandas", partial(square, 2200, 2900), {}),
        ("2,200 × 2,900, int8", partial(genotype_design, 2200, 2900, rng=1), {}),
        ("720 × 1,300, binary y", partial(square, 720, 1300, link="binary"), {}),
        ("720 × 1,300, q = 30", partial(square, 720, 1300, n_factors=30, link="sine"), {}),
        ("720 × 1,300, weak factors", partial(square, 720, 1300, x_noise=25), {"n_factors": 6}),
        ("720 × 1,300, d = 2", partial(square, 720, 1300, link="ratio"), {}),
        ("16,000 × 170, d = 2", partial(square, 16_000, 170, link="ratio"), {}),
        ("720 × 1,300, d = 3", partial(three_indices, 720, 1300), {}),
    ]
    for name, make, options in cases:
        data = make()
        x = data.X.astype(np.float32) if "float32" in name else data.X
        x = pd.DataFrame(x) if "pandas" in name else x
        job = partial(fi.fit, x, data.y, **options)
        baseline = partial(pipeline, x, data.y, job().n_factors)
        print_comparison(f"fit, {name}", job, "PCA and SIR, told q", baseline)


def three_indices(n: int, p: int) -> Any:
    data = factor_design(n, p, link="none", noise=0.3, rng=1)
    a, b, c = data.factors[:, :3].T
    return dataclasses.replace(data, y=a + b**2 + 1.5 * np.sin(2 * c) + data.y)


def comparators() -> None:
    for n, p in SMALL, (1700, 3200):
        data = factor_design(n, p, link="exponential", rng=2)
        for method, peer in ("sir", SIR), ("save", SAVE), ("phd", PHD):
            ours = partial(fi.fit, data.X, data.y, method=method, **GIVEN)
            theirs = partial(pipeline, data.X, data.y, 6, peer)
            print_comparison(f"{method}, {n:,} × {p:,}", ours, "PCA and statsmodels", theirs)
        for method in "dr", "paper", "sfadr":
            ours = partial(fi.fit, data.X, data.y, method=method, **GIVEN)
            theirs = partial(pipeline, data.X, data.y, 6)
            print_comparison(f"{method}, {n:,} × {p:,}", ours, "PCA and SIR", theirs)
        ours = partial(fi.marginal_regression, data.X, data.y)
        theirs = partial(f_regression, data.X, data.y)
        print_comparison(f"marginal_regression, {n:,} × {p:,}", ours, "f_regression", theirs)


def methods() -> None:
    for n, p, link in (*SMALL, "square"), (2300, 180, "count"):
        data, shape = factor_design(n, p, link=link, rng=3), f"{n:,} × {p:,}, {link}"
        fit, x, y = fi.fit(data.X, data.y, **GIVEN), data.X, data.y
        index = fit.indices[:, 0]
        density = KDEMultivariateConditional([y], [index], "c", "c", bw=[0.3, 0.3], rng=0)
        regression = KernelReg(y, index, "c", bw=[0.3], rng=0)
        for name, ours, baseline, theirs in [
            (
                "predict_density",
                partial(fit.predict_density, x, y),
                "KDEMultivariateConditional",
                partial(density.pdf, y, index),
            ),
            ("predict", partial(fit.predict, x), "KernelReg", partial(regression.fit, index)),
            (
                "predict_quantiles",
                partial(fit.predict_quantiles, x, [0.1, 0.9]),
                "one conditional cdf",
                partial(density.cdf, y, index),
            ),
            ("transform", partial(fit.transform, x), "NumPy", partial(project, x, fit.effects)),
        ]:
            print_comparison(f"{name}, {shape}", ours, baseline, theirs)


def project(x: Any, effects: Any) -> object:
    return (x - x[0]) @ effects


def tasks() -> None:
    """What takes a fit's results further, and a fit with all that real data bring."""
    for n, p in SMALL, (1400, 2600):
        data, shape = factor_design(n, p, link="exponential", rng=5), f"{n:,} × {p:,}"
        fit, x, y = fi.fit(data.X, data.y), data.X, data.y
        search = GridSearchCV(PLSRegression(scale=False), {"n_components": range(1, 11)})
        gaps = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
        distances = LocalOutlierFactor(novelty=True).fit(x)
        sir = "PCA and SIR, told q", partial(pipeline, x, y, 6)
        pls = "PLS, five-fold search", lambda x=x, y=y, search=search: search.fit(x, y).predict(x)
        for name, ours, baseline, theirs in [
            ("fit and the first predict", partial(fit_and_predict, x, y), *pls),
            ("the same with a direct effect", partial(fit_and_predict, x, y + x[:, 0]), *pls),
            ("the same with a tenth of X missing", partial(fit_and_predict, gaps, y), *pls),
            ("fit with groups", partial(fi.fit, x, y, groups=np.arange(n) // 4), *sir),
            (
                "bootstrap, 10 replicates",
                partial(fit.bootstrap, x, y, n_resamples=10, rng=0),
                "PCA and SIR, 10 times",
                lambda job=sir[1]: [job() for _ in range(10)],
            ),
            (
                "outlier_pvalues",
                partial(fit.outlier_pvalues, x),
                "LocalOutlierFactor",
                partial(distances.score_samples, x),
            ),
            (
                "compare_methods",
                partial(fi.compare_methods, x, y),
                "PCA and SIR, twice, and f_regression",
                lambda x=x, y=y, job=sir[1]: (job(), job(), f_regression(x, y)),
            ),
        ]:
            print_comparison(f"{name}, {shape}", ours, baseline, theirs)


def fit_and_predict(x: Any, y: Any) -> object:
    """The predictor is trained when it is first needed."""
    return fi.fit(x, y).predict(x)


# Source text, since a new process has to run it. It makes no second array of X's size.
SIMULATE = """
import numpy as np, factorindex as fi
r = np.random.default_rng(0)
x, b, ys = r.standard_normal(({n}, {p})), r.standard_normal((6, {p})), []
for rows in np.array_split(x, 100):
    h = r.standard_normal((len(rows), 6))
    rows += h @ b
    ys.append(h[:, :4].sum(1) ** 2 / 4 + r.standard_normal(len(h)) / 2)
y = np.concatenate(ys)
"""


def scaling() -> None:
    empty = peak_bytes("from factorindex import fit", "")
    print_row("X", "Default fit", "Peak memory above the interpreter's", "Over X's", header=True)
    for n, p in (10_000, 200), (100_000, 200), (2000, 50_000):
        setup, data = SIMULATE.format(n=n, p=p), {}
        peak = peak_bytes(setup, "fi.fit(x, y)") - empty
        exec(setup, data)
        took = seconds(partial(fi.fit, data["x"], data["y"]), 1)
        print_row(
            f"{n:,} × {p:,}", show(took), f"{peak / 1e6:,.0f} MB", f"{peak / (8 * n * p):.2f}"
        )


def machine() -> None:
    for p in 500, 5000:
        data = factor_design(3000, p, link="square", rng=4)
        one, two = (
            seconds(partial(fi.fit, data.X, data.y, n_threads=k, **GIVEN), 1) for k in (1, 2)
        )
        print(f"3,000 × {p:,}: two threads take {show(two)}, {one / two:.2f} times as fast as one")


TABLES = {"shapes": shapes, "comparators": comparators, "methods": methods, "tasks": tasks}
PARTS = {"scaling": scaling, "machine": machine}

if __name__ == "__main__":
    warnings.simplefilter("ignore", fi.ConvergenceWarning)
    names = sys.argv[1:] or [*TABLES, *PARTS]
    if names[0] in TABLES:
        print_row("Task", "Time", "Baseline", "Its time", "Ratio", header=True)
    for part in names:
        if part in PARTS:
            print()
        (TABLES | PARTS)[part]()
