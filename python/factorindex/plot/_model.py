"""Plots of the factors, and of the link from the indices to the response."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from factorindex._base.checks import check_count
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorAnalysis
from factorindex._fit.result import Fit
from factorindex._stats.pvalues import check_level
from factorindex.plot._drawing import ACCENT, FAINT, STRONG, axes
from factorindex.plot._parts import check_pair, dots, legend, require, whole_ticks

_CURVE_POINTS, _SURFACE_POINTS = 200, 100
# The surface is drawn this many standard deviations round the samples.
_SURFACE_REACH = 0.5


def scree(result: Fit | FactorAnalysis, *, ax: Axes | None = None) -> Axes:
    """Each factor's share of the variance of X, with the number kept.

    The next few factors are shown too, if a rule chose the number.
    """
    require(result, Fit, FactorAnalysis)
    source = result.choices if isinstance(result, Fit) else result
    rule = result.choices.factor_rule if isinstance(result, Fit) else result.rule
    shares, q = 100 * source.spectrum / source.total_variance, result.n_factors
    # Beyond the rank of X there is only rounding error, which would stretch the log scale.
    shares = shares[: max(q, int(np.count_nonzero(shares > 1e-12 * shares[0])))]
    numbers = np.arange(1, len(shares) + 1)
    ax = axes(ax)
    ax.plot(numbers, shares, "o-", color=FAINT, ms=4)
    (kept,) = ax.plot(numbers[:q], shares[:q], "o-", color=STRONG, ms=5)
    ax.axvline(q + 0.5, color=ACCENT, lw=1, ls="--")
    ax.set(xlabel="Factor", ylabel="Share of the variance (%)")
    if shares[0] < 30 * shares[-1]:
        ax.set_ylim(0, 1.08 * shares[0])
    else:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
    whole_ticks(ax)
    legend(ax, [(kept, f"q = {q} ({rule}), {shares[:q].sum():.3g}% in all")])
    return ax


def link(
    fit: Fit, *, index: int = 1, levels: Sequence[float] = (0.5, 0.9), ax: Axes | None = None
) -> Axes:
    """The response against an index, with the fitted mean and central bands of its quantiles.

    Parameters
    ----------
    index : int
        Counted from 1. The curve and bands hold any other index, and the remainder, at its mean.
        With either, the samples scatter more widely than the bands.
    levels : sequence of float
        The share of new responses that each band should hold. A binary response gets no bands.
    """
    require(fit, Fit)
    a = check_count(index, "index", 1, fit.n_indices) - 1
    shares = sorted(check_level(level, "each of levels") for level in np.ravel(levels).tolist())
    x, y, threads = fit.indices[:, a], fit.response, thread_count(None)
    along = np.linspace(x.min(), x.max(), _CURVE_POINTS)
    grid = _grid(fit, {a: along})
    ax, bands = axes(ax), list[tuple[Any, str]]()
    if shares and not ((y == y.min()) | (y == y.max())).all():
        ends = np.array([[(1 - share) / 2, (1 + share) / 2] for share in shares])
        quantiles = fit._predictor.quantiles(grid, ends.ravel(), threads).T.reshape(
            len(shares), 2, -1
        )
        for k, (share, (low, high)) in enumerate(zip(shares, quantiles, strict=True)):
            band = ax.fill_between(along, low, high, color=STRONG, alpha=0.26 / (1 + k), lw=0)
            bands.append((band, f"{100 * share:g}% band"))
    dots(ax, x, y, len(x), color="0.25", alpha=0.6)
    (curve,) = ax.plot(along, fit._predictor.predict(grid, threads), color=ACCENT, lw=2)
    several = fit.n_indices > 1
    ax.set(xlabel=f"Index {index}" if several else "Index", ylabel=_response_name(fit))
    legend(ax, [(curve, "Mean (other indices at 0)" if several else "Mean"), *bands])
    return ax


def surface(
    fit: Fit, *, indices: tuple[int, int] = (1, 2), colorbar: bool = True, ax: Axes | None = None
) -> Axes:
    """The fitted mean over two indices, where there are samples, and those coloured by response.

    `indices` are counted from 1. Any other index is held at its mean.
    """
    require(fit, Fit)
    if fit.n_indices < 2:
        raise ValueError("the fit has one index; use plot.link, or fit with n_indices=2")
    a, b = check_pair(indices, "indices", fit.n_indices)
    u, v, y = fit.indices[:, a], fit.indices[:, b], fit.response
    counts, *edges = np.histogram2d(u, v, _SURFACE_POINTS, [_padded(u), _padded(v)])
    steps = [edge[1] - edge[0] for edge in edges]
    far = np.asarray(ndimage.distance_transform_edt(counts == 0, steps)) > _SURFACE_REACH
    across, up = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
    mean = fit._predictor.predict(
        _grid(fit, {a: across.ravel(), b: up.ravel()}), thread_count(None)
    )
    # A few extreme responses must not take up the whole scale of colours.
    low, high = np.quantile(y, [0.01, 0.99])
    low, high = (low, high) if low < high else (y.min(), y.max())
    contours = np.asarray(MaxNLocator(16).tick_values(low, high))
    ax, norm = axes(ax), Normalize(contours[0], contours[-1])
    heights = np.ma.masked_array(mean.reshape(far.shape), far)
    filled = ax.contourf(across, up, heights, contours, norm=norm, extend="both")
    dots(ax, u, v, len(y), c=y, norm=norm, edgecolors="white", linewidths=min(0.4, 400 / len(y)))
    ax.set(xlabel=f"Index {a + 1}", ylabel=f"Index {b + 1}")
    if colorbar:
        ax.figure.colorbar(filled, ax=ax, label=_response_name(fit))
    return ax


def _padded(values: Floats) -> tuple[float, float]:
    return values.min() - _SURFACE_REACH, values.max() + _SURFACE_REACH


def _grid(fit: Fit, columns: dict[int, Floats]) -> Any:
    zeros = np.zeros_like(next(iter(columns.values())))
    indices = np.column_stack([columns.get(a, zeros) for a in range(fit.n_indices)])
    return fit._predictor.along(fit._projection, indices)


def _response_name(fit: Fit) -> str:
    return "Response, less the covariates' part" if fit.choices.n_covariates else "Response"
