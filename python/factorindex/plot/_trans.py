"""Plots of a trans scan. Each draws on the axes given, or on new ones, and returns them."""

import re
from typing import TYPE_CHECKING

import numpy as np

from factorindex._base.extras import needs_extra
from factorindex._base.messages import some
from factorindex._base.types import Floats
from factorindex.plot._drawing import ACCENT, FAINT, PLAIN, STRONG, axes

with needs_extra("plot"):
    from matplotlib.axes import Axes

if TYPE_CHECKING:
    import pandas as pd

_MOST_POINTS, _MOST_LABELS, _NAMED_GENES = 50_000, 12, 5
_GENOME_WIDE = 5e-8


def trans_pairs(pairs: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """Each pair at its variant's and its gene's place. A vertical band is a broad effect.

    `pairs` is the table `trans`. Its strongest 50,000 are drawn, and those under 5e-8 stand out.
    """
    _require(pairs, "phenotype_chrom", "trans")
    shown, ax = pairs.nsmallest(_MOST_POINTS, "pval_nominal"), axes(ax)
    x = _along_genome(ax, "x", shown["chrom"], shown["pos"])
    y = _along_genome(ax, "y", shown["phenotype_chrom"], shown["phenotype_start"])
    is_strong = (shown["pval_nominal"] < _GENOME_WIDE).to_numpy()
    ax.plot(x[~is_strong], y[~is_strong], ".", ms=2, color=FAINT, rasterized=True)
    ax.plot(x[is_strong], y[is_strong], ".", ms=3, color=STRONG, rasterized=True)
    ax.set(xlabel="Variant's chromosome", ylabel="Gene's chromosome")
    return ax


def trans_factors(hits: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """The variants that pass against expression's factors, along the genome.

    `hits` is the table `trans_factors`. Leads that pass 0.05 over the whole genome are marked.
    """
    _require(hits, "pval_genome", "trans_factors")
    ax = axes(ax)
    x, y = _along_genome(ax, "x", hits["chrom"], hits["pos"]), -np.log10(hits["pval_nominal"])
    is_marked = (hits["is_lead"] & (hits["pval_genome"] <= 0.05)).to_numpy(bool)
    ax.plot(x, y, "o", ms=3, color=STRONG)
    if is_marked.any():
        ax.plot(x[is_marked], y[is_marked], "D", ms=5, color=ACCENT, label="Significant lead")
        ax.legend(fontsize="small", framealpha=0.8, edgecolor="none")
    ax.set(xlabel="Chromosome", ylabel="−log₁₀ p against the factors")
    return ax


def trans_loadings(loadings: "pd.DataFrame", variant_id: str, *, ax: Axes | None = None) -> Axes:
    """A lead's genes: their loadings on what it moves, against their own z for it.

    `loadings` is the table `trans_loadings`. The five genes that load most are named.
    """
    _require(loadings, "loading", "trans_loadings")
    own = loadings[loadings["variant_id"] == variant_id]
    if own.empty:
        leads = some(loadings["variant_id"].unique(), 3) or "none"
        raise ValueError(f"{variant_id!r} is not a lead; the leads are {leads}")
    ax, z = axes(ax), own["slope"] / own["slope_se"]
    ax.axhline(0, color="0.35", lw=0.8)
    ax.axvline(0, color="0.35", lw=0.8)
    ax.plot(own["loading"], z, "o", ms=3, color=STRONG, alpha=0.6)
    for k in np.argsort(-own["loading"].abs().to_numpy(), kind="stable")[:_NAMED_GENES]:
        point, name = (own["loading"].iloc[k], z.iloc[k]), own["phenotype_id"].iloc[k]
        ax.plot(*point, "o", ms=4, color=ACCENT, label=" " + name)
    for text in ax.legend(fontsize="x-small", framealpha=0.8, edgecolor="none").get_texts():
        text.set(**PLAIN)
    ax.set_title(variant_id, PLAIN)
    ax.set(xlabel="Loading", ylabel="The gene's own z")
    return ax


def _require(table: "pd.DataFrame", column: str, name: str) -> None:
    if column not in table:
        raise ValueError(f"the table has no column {column!r}; give the table {name}")


def _along_genome(ax: Axes, side: str, chroms: "pd.Series", pos: "pd.Series") -> Floats:
    """Lay the chromosomes end to end, and name them on the axis."""
    chroms = chroms.astype(str)
    ends = pos.groupby(chroms).max().astype(np.float64)
    ends = ends[sorted(ends.index, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))]
    starts = ends.cumsum() - ends
    axis, total = ax.xaxis if side == "x" else ax.yaxis, max(ends.sum(), 1)
    ax.set(**{f"{side}lim": (-0.01 * total, 1.01 * total)})
    named = slice(None, None, len(ends) // _MOST_LABELS + 1)
    labels = [re.sub("(?i)^chr", "", name) for name in ends.index[named]]
    axis.set_ticks((starts + ends / 2).to_numpy()[named], labels, **PLAIN)
    axis.set_ticks(starts.to_numpy()[1:100], minor=True)
    axis.grid(which="minor", color="0.92", lw=0.6)
    return np.asarray(pos.to_numpy(np.float64) + starts.reindex(chroms).to_numpy(np.float64))
