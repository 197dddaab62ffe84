"""Time the workflow tools, each beside a peer or a stated baseline.

    python benches/tools.py [import] [many] [storage] [clusters] [estimator] [jobs] [plots]

With no argument, every part runs. A ratio above 1 is in factorindex's favour.
"""

import io
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import davies_bouldin_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from timing import print_comparison, print_row, seconds, show

import factorindex as fi


def imports():
    def once(modules):
        code = f"from time import perf_counter as t; a = t(); import {modules}; print(t() - a)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    both = "factorindex; factorindex.fit", "numpy, scipy.special"
    pairs = [list(map(once, both)) for _ in range(15)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print_row(
        "import", show(ours), "import numpy, scipy.special", show(theirs), f"{theirs / ours:.2f}"
    )


def many():
    for n, p, k in [(240, 650, 40), (700, 15_000, 10)]:
        data, random = fi.datasets.factor_design(n, p, rng=0), np.random.default_rng(0)
        Y = np.tanh(data.factors @ random.normal(size=(6, k)) / 2) + random.normal(size=(n, k)) / 3
        print_comparison(
            f"fit_many, {n:,} × {p:,}, {k} responses",
            partial(fi.fit_many, data.X, Y),
            "a loop over fit",
            lambda X=data.X, Y=Y: [fi.fit(X, y) for y in Y.T],
        )


def storage():
    def dump(fit, path):
        with path.open("wb") as file:
            joblib.dump(fit, file)
            file.flush()
            os.fsync(file.fileno())

    for n, p in [(240, 650), (400, 40_000)]:
        data = fi.datasets.factor_design(n, p, rng=0)
        fit = fi.fit(pd.DataFrame(data.X).add_prefix("rs"), data.y)
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, shape = Path(folder, "ours"), Path(folder, "theirs"), f"{n:,} × {p:,}"
            save = partial(fit.save, ours)
            print_comparison(
                f"save, {shape}", save, "joblib.dump, fsync", partial(dump, fit, theirs)
            )
            load = partial(fi.load, ours)
            print_comparison(f"load, {shape}", load, "joblib.load", partial(joblib.load, theirs))


def clusters():
    def peer(points):
        fits = (KMeans(k, n_init=10, random_state=0).fit(points) for k in range(2, 11))
        return min(davies_bouldin_score(points, each.labels_) for each in fits)

    for make, p, q in [
        (fi.datasets.genotype_design, 650, 6),
        (fi.datasets.genotype_design, 30_000, 8),
    ]:
        points = fi.factor_analysis(make(300, p, rng=0).X, q).loadings
        task = f"cluster_loadings, {p:,} × {q}"
        ours, theirs = partial(fi.cluster_loadings, points), partial(peer, points)
        print_comparison(task, ours, "KMeans, 10 starts, and davies_bouldin_score", theirs)


def estimator():
    for n, p in [(240, 650), (700, 8000)]:
        data = fi.datasets.factor_design(n, p, rng=0)
        for kind, X in [("array", data.X), ("frame", pd.DataFrame(data.X).add_prefix("rs"))]:
            print_comparison(
                f"FactorIndexRegressor fit and predict, {n:,} × {p:,} {kind}",
                lambda X=X, y=data.y: fi.FactorIndexRegressor().fit(X, y).predict(X),
                "fit and Fit.predict",
                lambda X=X, y=data.y: fi.fit(X, y).predict(X),
            )
        labels, peer = (
            data.y > np.median(data.y),
            make_pipeline(PCA(6, svd_solver="arpack"), LogisticRegressionCV()),
        )
        print_comparison(
            f"FactorIndexClassifier fit and predict, {n:,} × {p:,}",
            lambda X=data.X, y=labels: fi.FactorIndexClassifier().fit(X, y).predict_proba(X),
            "PCA, told q, and LogisticRegressionCV",
            lambda X=data.X, y=labels, peer=peer: peer.fit(X, y).predict_proba(X),
        )


def jobs():
    """The workers are started first, which takes a second or two for any estimator."""

    def search(data, n_jobs):
        grid = {"n_factors": [6, 8], "scale": [False, True]}
        GridSearchCV(fi.FactorIndexRegressor(), grid, n_jobs=n_jobs).fit(data.X, data.y)

    def score(data, n_jobs):
        cross_val_score(fi.FactorIndexRegressor(), data.X, data.y, cv=10, n_jobs=n_jobs)

    def threaded(job, data):
        with joblib.parallel_config("threading"):
            job(data, 2)

    print_row("Task", "n_jobs=1", "n_jobs=2", "n_jobs=2, threading", header=True)
    for n, p in [(240, 650), (1200, 1500)]:
        data = fi.datasets.factor_design(n, p, link="square", rng=0)
        for name, job in [("GridSearchCV", search), ("cross_val_score", score)]:
            job(data, 2)
            ways = partial(job, data, 1), partial(job, data, 2), partial(threaded, job, data)
            print_row(f"{name}, {n:,} × {p:,}", *(show(seconds(way)) for way in ways))


def plots():
    def render(draw):
        ax = Figure().subplots()
        draw(ax=ax)
        ax.figure.savefig(io.BytesIO())

    data = fi.datasets.genotype_design(700, 30_000, link="ratio", rng=0)
    fit = fi.fit(data.X, data.y, n_indices=2)
    found = fi.cluster_loadings(fit)
    for name, value, points in [
        ("link", fit, fit.indices),
        ("surface", fit, fit.indices),
        ("profile", fit, fit.effects),
        ("clusters", found, fit.loadings[:, :2]),
    ]:
        print_comparison(
            f"plot.{name} to PNG, 700 × 30,000",
            partial(render, partial(getattr(fi.plot, name), value)),
            "a bare scatter of as many points",
            partial(render, lambda ax, points=points: ax.scatter(*points.T)),
        )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    parts = {"import": imports} | {
        f.__name__: f for f in (many, storage, clusters, estimator, plots)
    }
    wanted = sys.argv[1:] or [*parts, "jobs"]
    if unknown := set(wanted) - {*parts, "jobs"}:
        sys.exit(f"There is no part {unknown.pop()}; choose from {', '.join(parts)} and jobs")
    if wanted != ["jobs"]:
        print_row("Task", "Time", "Baseline", "Its time", "Ratio", header=True)
    for name in parts:
        if name in wanted:
            parts[name]()
    if "jobs" in wanted:
        print()
        jobs()
