"""Plots of one eGene. Each draws on the axes given, or on new ones, and returns them."""

from typing import TYPE_CHECKING

import numpy as np

from factorindex._base.extras import needs_extra
from factorindex._base.messages import some
from factorindex.plot._drawing import FAINT, PLAIN, STRONG, axes

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import FuncFormatter, MaxNLocator

if TYPE_CHECKING:
    import pandas as pd

_LD = ["#27408b", "#6db8e0", "#3aa655", "#f2a531", "#d7301f"]
_SETS = ["#7b2d8e", "#00796b", "#a5620a", "#d81b8c", "#111111", "#5c6bc0", "#827717", "#795548"]


def association(
    loci: "pd.DataFrame",
    phenotype_id: str,
    genes: "pd.DataFrame | None" = None,
    credible_sets: "pd.DataFrame | None" = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """An eGene's nominal p-values along the chromosome, coloured by LD with its lead.

    Parameters
    ----------
    loci : data frame
        The loci table.
    phenotype_id : str
    genes : data frame, optional
        The gene table, to mark the start site, the lead and the threshold.
    credible_sets : data frame, optional
        The table of credible sets, whose variants get rings.
    """
    own, ax = _rows_of(loci, "loci", "r2", phenotype_id), axes(ax)
    classes = np.minimum(own["r2"] * len(_LD), len(_LD) - 1).astype(int)
    for k, color in enumerate(_LD):
        if len(rows := own[classes == k]):
            label = f"r² {k / len(_LD):g}–{(k + 1) / len(_LD):g}"
            ax.plot(rows["pos"], -rows["log10_pval_nominal"], "o", ms=3, color=color, label=label)
    if credible_sets is not None:
        sets = credible_sets[credible_sets["phenotype_id"] == phenotype_id].groupby("cs_id")
        for k, (name, rows) in enumerate(sets):
            color, heights = _SETS[k % len(_SETS)], -rows["log10_pval_nominal"]
            ax.plot(rows["pos"], heights, "o", ms=7, mfc="none", mec=color, label=f"Set {name}")
    if genes is not None:
        for gene in genes[genes["phenotype_id"] == phenotype_id].to_dict("records"):
            start, height = gene["phenotype_start"] + 1, -gene["log10_pval_nominal"]
            ax.axvspan(start, gene["phenotype_end"], color=FAINT, alpha=0.25, lw=0)
            ax.axvline(start, color="0.2", lw=0.8, ls=":", label="Start site")
            if (threshold := gene["pval_nominal_threshold"]) > 0:
                ax.axhline(-np.log10(threshold), color="0.35", lw=0.8, ls="--", label="Threshold")
            ax.plot(gene["pos"], height, "D", ms=6, color=_LD[-1], mec="0.1", label="Lead")
    label_position(ax, phenotype_id, own["chrom"].iloc[0])
    ax.set_ylabel("−log₁₀ p")
    ax.legend(fontsize="small", framealpha=0.8, edgecolor="none", loc="upper left")
    return ax


def by_genotype(quantiles: "pd.DataFrame", phenotype_id: str, *, ax: Axes | None = None) -> Axes:
    """An eGene's expression, given the covariates, for each genotype of its lead.

    Boxes span the quartiles, and whiskers reach 5% and 95%.

    Parameters
    ----------
    quantiles : data frame
        The by_genotype table.
    phenotype_id : str
    """
    rows = _rows_of(quantiles, "by_genotype", "median", phenotype_id).to_dict("records")
    names = {"whislo": "q05", "q1": "q25", "med": "median", "q3": "q75", "whishi": "q95"}
    places, ax = [row["genotype"] for row in rows], axes(ax)
    ax.bxp(
        [{key: row[name] for key, name in names.items()} for row in rows],
        places,
        widths=0.55,
        showfliers=False,
        medianprops={"color": STRONG, "lw": 2},
    )
    labels = [
        "/".join([row["ref"]] * (2 - row["genotype"]) + [row["alt"]] * row["genotype"])
        + f"\nn = {row['n']:,}"
        for row in rows
    ]
    ax.set_xticks(places, labels, **PLAIN)
    ax.set_title(phenotype_id, PLAIN)
    ax.set_xlabel(rows[0]["variant_id"], PLAIN)
    ax.set_ylabel("Expression, given the covariates")
    return ax


def label_position(ax: Axes, phenotype_id: str, chrom: str) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda pos, _: f"{pos / 1e6:.9g}"))
    ax.set_title(phenotype_id, PLAIN)
    ax.set_xlabel(f"Position on {chrom} (Mb)", PLAIN)


def _rows_of(table: "pd.DataFrame", name: str, column: str, phenotype_id: str) -> "pd.DataFrame":
    if column not in getattr(table, "columns", ()):
        raise ValueError(f"there is no column {column!r}; give the {name} table of a scan")
    own = table[table["phenotype_id"] == phenotype_id]
    if own.empty:
        listed = some(table["phenotype_id"].unique(), 3) or "none"
        raise ValueError(f"{phenotype_id!r} is not an eGene; the eGenes are {listed}")
    return own
