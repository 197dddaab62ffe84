"""Plots of the variables: their effects, and their clusters."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from factorindex._base.checks import check_count
from factorindex._fit.result import Fit
from factorindex._fit.table import strongest_first, variable_names
from factorindex._interpret.clusters import LoadingClusters
from factorindex.plot._drawing import ACCENT, FAINT, PLAIN, STRONG, axes
from factorindex.plot._parts import (
    MANY,
    check_pair,
    dots,
    label_places,
    legend,
    places,
    require,
    whole_ticks,
)


def effects(
    fit: Fit, *, top: int = 15, index: int = 1, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The effects of the `top` variables of `Fit.summary`, by name, with intervals at `level`.

    Those significant at 5% after Bonferroni's correction stand out. `index` is counted from 1.
    """
    require(fit, Fit)
    shown = strongest_first(fit)[: check_count(top, "top", 1, 200)]
    names, rows = variable_names(fit.feature_names, len(fit.effects)), np.arange(len(shown))
    ax = _intervals(fit, shown, rows, index, level, ax, upright=False)
    ax.set_yticks(rows, [names[j] for j in shown], fontsize="small", **PLAIN)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    return ax


def profile(
    fit: Fit, positions: Any = None, *, index: int = 1, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Every variable's effect and interval, along a locus or a spectrum.

    `positions` is an array, or a dict or pandas Series by name; by default, the column numbers.
    The rest is as in `effects`.
    """
    require(fit, Fit)
    x = places(positions, fit.feature_names, len(fit.effects))
    ax = _intervals(fit, np.arange(len(x)), x, index, level, ax, upright=True)
    label_places(ax, positions)
    return ax


def _intervals(
    fit: Fit, shown: Any, at: Any, index: int, level: float, ax: Axes | None, upright: bool
) -> Axes:
    a = check_count(index, "index", 1, fit.n_indices) - 1
    values, lower, upper = (each[shown, a] for each in (fit.effects, *fit.conf_int(level)))
    passes, turn = np.isin(shown, fit.select()), 1 if upright else -1
    ax, entries = axes(ax), list[tuple[Any, str]]()
    (ax.axhline if upright else ax.axvline)(0, color="0.35", lw=0.8)
    style: dict[str, Any] = {"lw": 0.5, "alpha": 0.5} if len(shown) > 50 else {"lw": 1.5}
    for own, color, label in [(~passes, FAINT, "Not significant"), (passes, STRONG, "Significant")]:
        if own.any():
            # One line with gaps draws far faster than a line for each variable.
            ends = np.column_stack([lower, upper, np.full(len(at), np.nan)])[own].ravel()
            line = (at[own].repeat(3), ends)[::turn]
            ax.plot(*line, color=color, zorder=1, rasterized=len(at) > MANY, **style)
            x, y = (at[own], values[own])[::turn]
            entries.insert(0, (dots(ax, x, y, 4 * len(at), color=color, zorder=2), label))
    of = f"index {index}" if fit.n_indices > 1 else "the index"
    (ax.set_ylabel if upright else ax.set_xlabel)(f"Effect on {of}, {100 * level:g}% interval")
    legend(ax, entries)
    return ax


def clusters(
    found: LoadingClusters, *, factors: tuple[int, int] = (1, 2), ax: Axes | None = None
) -> Axes:
    """The variables' loadings on two `factors`, counted from 1, coloured by cluster.

    With one factor, its loadings are drawn against the column numbers.
    """
    require(found, LoadingClusters)
    (p, q), k = found.loadings.shape, found.n_clusters
    if q == 1:
        x, y, titles = np.arange(p), found.loadings[:, 0], ["Variable", "Loading"]
    else:
        pair = check_pair(factors, "factors", q)
        x, y = found.loadings[:, pair].T
        titles = [f"Loading on factor {a + 1}" for a in pair]
    colors = colormaps["tab10"](range(k)) if k <= 10 else colormaps["turbo"](np.linspace(0, 1, k))
    ax, entries = axes(ax), []
    for label, size in enumerate(found.sizes):
        own = found.labels == label
        entries.append((dots(ax, x[own], y[own], p, color=colors[label]), f"{label} ({size:,})"))
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.locator_params(nbins=6)
    if k <= 20:
        legend(ax, entries, title="Cluster (size)", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def davies_bouldin(found: LoadingClusters, *, ax: Axes | None = None) -> Axes:
    """The Davies–Bouldin index of each number of clusters tried, with the one chosen."""
    require(found, LoadingClusters)
    ax = axes(ax)
    ax.plot(found.counts, found.davies_bouldin, "o-", color=STRONG, ms=4)
    (best,) = ax.plot(found.n_clusters, found.davies_bouldin.min(), "o", color=ACCENT, ms=8)
    ax.set(xlabel="Number of clusters", ylabel="Davies–Bouldin index")
    whole_ticks(ax)
    legend(ax, [(best, f"{found.n_clusters} clusters")])
    return ax
