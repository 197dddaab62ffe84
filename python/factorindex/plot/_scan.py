"""Plots of a scan. Each draws on the axes given, or on new ones, and returns them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from factorindex._base.extras import needs_extra
from factorindex._base.messages import some
from factorindex.plot._drawing import ACCENT, FAINT, STRONG, axes
from factorindex.plot._egene import label_position

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    import pandas as pd


def qq(genes: "pd.DataFrame", column: str = "pval_gene", *, ax: Axes | None = None) -> Axes:
    """Observed against expected p-values, with a pointwise 95% band for genes with no eQTL.

    Parameters
    ----------
    genes : data frame
        The gene table. Genes that were not tested are left out.
    column : str
        "pval_gene", or "pval_spread" for the spread test.
    """
    observed = np.sort(_column(genes, column).dropna().to_numpy(np.float64))
    n, ranks = len(observed), np.arange(1, len(observed) + 1)
    expected = -np.log10(ranks / (n + 1))
    low, high = (-np.log10(special.betaincinv(ranks, n + 1 - ranks, q)) for q in (0.975, 0.025))
    ax = axes(ax)
    ax.fill_between(expected, low, high, color=FAINT, alpha=0.45, lw=0, label="95% under the null")
    ax.plot(expected, expected, color="0.35", lw=0.8)
    heights = -np.log10(np.maximum(observed, 1e-300))
    ax.plot(expected, heights, "o", ms=3, color=STRONG, label=f"{n:,} genes")
    ax.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p")
    ax.legend(frameon=False, loc="upper left")
    return ax


def distances(genes: "pd.DataFrame", fdr: float = 0.05, *, ax: Axes | None = None) -> Axes:
    """How far the leads of the eGenes lie from their start sites, along the chromosome.

    Parameters
    ----------
    genes : data frame
        The gene table.
    fdr : float
        The q-value that makes a gene an eGene.
    """
    kb = _column(genes, "start_distance")[genes["qval"] <= fdr].to_numpy(np.float64) / 1000
    reach, ax = np.abs(kb).max(initial=1), axes(ax)
    ax.hist(kb, 81, range=(-reach, reach), color=STRONG)
    if len(kb):
        ax.set_title(f"Half are within {np.median(np.abs(kb)):,.1f} kb", fontsize="medium")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Lead's position less the start site's (kb)", ylabel="eGenes")
    return ax


def signals(genes: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """How many eGenes have each number of credible sets.

    Parameters
    ----------
    genes : data frame
        The gene table of a scan that was fine-mapped.
    """
    counts = np.bincount(_column(genes, "n_signals").dropna().to_numpy(np.int64), minlength=3)
    ax = axes(ax)
    ax.bar_label(ax.bar(range(len(counts)), counts, color=STRONG), fmt="{:,.0f}")
    ax.margins(y=0.1)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xticks=range(len(counts)), xlabel="Signals", ylabel="eGenes")
    return ax


def prior(null_model: Mapping[str, Any], *, ax: Axes | None = None) -> Axes:
    """The chance that a variant is causal, by its distance from the gene, over that of the nearest.

    Parameters
    ----------
    null_model : mapping
        The entry of that name in PREFIX.run.json.
    """
    if "prior" not in null_model:
        raise ValueError('there is no prior here; give the "null_model" of PREFIX.run.json')
    distance, weight = (np.array(null_model["prior"][key], float) for key in ("distance", "weight"))
    ax = axes(ax)
    ax.plot(distance / 1000, weight / weight[0], "o-", ms=3, color=STRONG)
    ax.set_xscale("symlog", linthresh=1)
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.set(xlabel="Distance from the gene (kb)", ylabel="Relative chance", yscale="log")
    return ax


def _column(genes: "pd.DataFrame", name: str) -> "pd.Series":
    if name not in genes:
        raise ValueError(f"genes has no column {name!r}; give the gene table of a scan")
    return genes[name]


def locus(
    effects: "pd.DataFrame",
    phenotype_id: str,
    genes: "pd.DataFrame | None" = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Each variant's effect on a gene's index, with its 95% interval, along the chromosome.

    Variants that are significant at 5% after Bonferroni's correction stand out. These effects are
    for blocks of LD; `association` shows which variant is likely to be causal.

    Parameters
    ----------
    effects : data frame
        The effects table.
    phenotype_id : str
    genes : data frame, optional
        The gene table, to mark the gene and its lead variant.
    """
    own = effects[effects["phenotype_id"] == phenotype_id]
    if own.empty:
        fitted = some(effects["phenotype_id"].unique(), 3) or "none"
        raise ValueError(f"{phenotype_id!r} has no fitted model; the genes with one are {fitted}")
    ax = axes(ax)
    ax.axhline(0, color="0.35", lw=0.8)
    passes = own["pval"] * len(own) <= 0.05
    for rows, color, label in [(own[~passes], FAINT, None), (own[passes], STRONG, "Significant")]:
        if len(rows):
            reach = 1.96 * rows["effect_se"]
            ax.vlines(
                rows["pos"],
                rows["effect"] - reach,
                rows["effect"] + reach,
                color,
                lw=0.5,
                alpha=0.6,
            )
            ax.plot(rows["pos"], rows["effect"], "o", ms=2.5, color=color, label=label)
    if genes is not None:
        for gene in genes[genes["phenotype_id"] == phenotype_id].to_dict("records"):
            limits = ax.get_xlim()
            start, end = gene["phenotype_start"] + 1, gene["phenotype_end"]
            if start <= limits[1] and end >= limits[0]:
                ax.axvline(start, color="0.2", lw=0.8, ls=":", label="Gene")
                ax.axvline(end, color="0.2", lw=0.8, ls=":")
            lead = own[(own["pos"] == gene["pos"]) & (own["alt"] == gene["alt"])]
            if len(lead):
                ax.plot(lead["pos"], lead["effect"], "D", ms=5, color=ACCENT, label="Lead variant")
            ax.set_xlim(limits)
    label_position(ax, phenotype_id, own["chrom"].iloc[0])
    ax.set_ylabel("Effect of an ALT allele on the index")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", framealpha=0.8, edgecolor="none")
    return ax
