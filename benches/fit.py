"""Time `fit` and what a fit offers, each beside a peer or a stated baseline.

Run `python benches/fit.py`, or name the parts to run. A ratio above 1 is in factorindex's favour.
"""

import dataclasses
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_regression
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.regression.dimred import PHD, SAVE, SIR
from timing import peak_bytes, print_comparison, print_row, seconds, show, yardstick

import factorindex as fi
from factorindex import _core
from factorindex._fit import api as _fit
from factorindex.datasets import factor_design, genotype_design, paper_design

GIVEN: dict[str, Any] = {"n_factors": 6, "n_indices": 1}


def headline() -> None:
    """Yardsticks, averaged over five data sets, since the number of steps varies."""
    print_row("X", "Design", "Yardstick", "q = 6, d = 1", "Automatic q and d", header=True)
    for n, p in (300, 500), (1000, 1000):
        for name, make in (
            ("authors'", paper_design),
            ("square", partial(factor_design, link="square")),
        ):
            sets = [make(n, p, rng=seed) for seed in range(5)]
            unit, cells = yardstick(sets[0].X), []
            for options in GIVEN, {}:
                mean = statistics.mean(
                    seconds(partial(fi.fit, x.X, x.y, **options), 0.1) for x in sets
                )
                cells.append(f"{show(mean)} = {mean / unit:.2f}")
            print_row(f"{n:,} × {p:,}", name, show(unit), *cells)


def pipeline(x: Any, y: Any, q: int, peer: Any = SIR, solver: str = "arpack") -> object:
    factors = PCA(q, svd_solver=solver, whiten=True, random_state=0).fit_transform(x)
    return peer(y, factors).fit(**{} if peer is PHD else {"slice_n": len(y) // 10})


def shapes() -> None:
    """No peer fits this model here, so the baseline is the quickest method that users have."""
    square = partial(factor_design, link="square", rng=1)
    cases: list[tuple[str, Callable[[], Any], dict[str, Any]]] = [
        ("120 × 80", partial(square, 120, 80), {}),
        ("450 × 900", partial(square, 450, 900), {}),
        ("50,000 × 60", partial(square, 50_000, 60), {}),
        ("250 × 40,000", partial(square, 250, 40_000), {}),
        ("2,500 × 3,500", partial(square, 2500, 3500), {}),
        ("2,500 × 3,500, float32", partial(square, 2500, 3500), {}),
        ("2,500 × 3,500, pandas", partial(square, 2500, 3500), {}),
        ("2,500 × 3,500, int8", partial(genotype_design, 2500, 3500, rng=1), {}),
        ("800 × 1,500, binary y", partial(square, 800, 1500, link="binary"), {}),
        ("800 × 1,500, q = 30", partial(square, 800, 1500, n_factors=30, link="sine"), {}),
        ("800 × 1,500, weak factors", partial(square, 800, 1500, x_noise=25), {"n_factors": 6}),
        ("800 × 1,500, d = 2", partial(square, 800, 1500, link="ratio"), {}),
        ("20,000 × 150, d = 2", partial(square, 20_000, 150, link="ratio"), {}),
        ("800 × 1,500, d = 3", partial(three_indices, 800, 1500), {}),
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
    for n, p in (300, 500), (2000, 4000):
        data = factor_design(n, p, link="exponential", rng=2)
        for method, peer in ("sir", SIR), ("save", SAVE), ("phd", PHD):
            ours = partial(fi.fit, data.X, data.y, method=method, **GIVEN)
            for solver in ("auto", "arpack") if n < 1000 else ("arpack",):
                theirs = partial(pipeline, data.X, data.y, 6, peer, solver)
                baseline = f"PCA ({solver}) and statsmodels"
                print_comparison(f"{method}, {n:,} × {p:,}", ours, baseline, theirs)
        for method in "dr", "paper", "sfadr":
            ours = partial(fi.fit, data.X, data.y, method=method, **GIVEN)
            theirs = partial(pipeline, data.X, data.y, 6)
            print_comparison(f"{method}, {n:,} × {p:,}", ours, "PCA and SIR", theirs)
        ours = partial(fi.marginal_regression, data.X, data.y)
        theirs = partial(f_regression, data.X, data.y)
        print_comparison(f"marginal_regression, {n:,} × {p:,}", ours, "f_regression", theirs)


def methods() -> None:
    for n, p, link in (300, 500, "square"), (2000, 200, "square"), (2000, 200, "count"):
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


def inference() -> None:
    for name, data in (
        ("authors'", paper_design(rng=0)),
        ("binary", factor_design(link="binary", rng=0)),
    ):
        job = partial(fi.fit, data.X, data.y, **GIVEN)
        whole, spent = seconds(job), inference_seconds(job)
        resampling = seconds(partial(job().bootstrap, data.X, data.y, n_resamples=500, rng=0))
        print(f"300 × 500, {name}: inference adds {spent / (whole - spent):.0%} to a fit;", end=" ")
        print(f"500 replicates cost {resampling / whole:.0f} fits")


def inference_seconds(job: Callable[[], object]) -> float:
    """The time in the association test, the standard errors and the p-values."""
    spent = []

    def timed(function: Any) -> Any:
        def run(*arguments: Any) -> Any:
            start, result = time.perf_counter(), function(*arguments)
            spent.append(
                result["inference_time"]
                if isinstance(result, dict)
                else time.perf_counter() - start
            )
            return result

        return run

    with (
        mock.patch.object(_core, "estimate", timed(_core.estimate)),
        mock.patch.multiple(
            _fit, association_pvalue=timed(_fit.association_pvalue), fdtrc=timed(_fit.fdtrc)
        ),
    ):
        for _ in range(50):
            job()
    return float(np.median(np.reshape(spent, (50, -1)).sum(axis=1)))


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
    empty = peak_bytes("import factorindex", "")
    print_row("X", "Default fit", "Peak memory above the interpreter's", "Over X's", header=True)
    for n, p in (10_000, 200), (100_000, 200), (1_000_000, 200), (2000, 50_000):
        setup, data = SIMULATE.format(n=n, p=p), {}
        peak = peak_bytes(setup, "fi.fit(x, y)") - empty
        exec(setup, data)
        took = seconds(partial(fi.fit, data["x"], data["y"]), 1)
        print_row(
            f"{n:,} × {p:,}", show(took), f"{peak / 1e6:,.0f} MB", f"{peak / (8 * n * p):.2f}"
        )


def machine() -> None:
    for p in 500, 3000, 10_000:
        data = factor_design(3000, p, link="square", rng=4)
        one, two = (
            seconds(partial(fi.fit, data.X, data.y, n_threads=k, **GIVEN), 1) for k in (1, 2)
        )
        print(f"3,000 × {p:,}: two threads take {show(two)}, {one / two:.2f} times as fast as one")
    points, ones = 3 * np.random.default_rng(0).standard_normal((2, 3000)), np.ones((1, 3000))
    for path, count, unit in ("exact", 3000**2, "pair"), ("grid", 3000, "point"):
        job = partial(_core.kernel_sums, points, points, ones, (1, 1), path)
        one, two = (seconds(partial(job, k)) for k in (1, 2))
        print(
            f"One sum with its gradient ({path}) at n = 3,000: {1e9 * one / count:.2g} ns a {unit}",
            end="",
        )
        print(f" on one thread, and {one / two:.2f} times as fast on two")


TABLES = {"shapes": shapes, "comparators": comparators, "methods": methods}
PARTS = {"headline": headline, "inference": inference, "scaling": scaling, "machine": machine}

if __name__ == "__main__":
    warnings.simplefilter("ignore", fi.ConvergenceWarning)
    names = sys.argv[1:] or [*TABLES, *PARTS]
    if names[0] in TABLES:
        print_row("Task", "Time", "Baseline", "Its time", "Ratio", header=True)
    for part in names:
        if part in PARTS:
            print()
        (TABLES | PARTS)[part]()
