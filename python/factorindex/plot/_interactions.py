"""The plot of an interaction."""

from typing import TYPE_CHECKING

import numpy as np

from factorindex._base.extras import needs_extra
from factorindex._base.messages import some
from factorindex.plot._drawing import PLAIN, STRONG, axes

with needs_extra("plot"):
    from matplotlib.axes import Axes

if TYPE_CHECKING:
    import pandas as pd


def interaction(
    slopes: "pd.DataFrame", phenotype_id: str, context: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The slope of a gene's lead in each level or range of a context, with its 95% interval.

    Parameters
    ----------
    slopes : data frame
        The table `interaction_slopes`.
    phenotype_id : str
    context : str, optional
        Needed only if there are several.
    """
    if "context_mean" not in slopes:
        raise ValueError("slopes has no column 'context_mean'; give the table interaction_slopes")
    own = slopes[slopes["phenotype_id"] == phenotype_id]
    if own.empty:
        tested = some(slopes["phenotype_id"].unique(), 3) or "none"
        raise ValueError(f"{phenotype_id!r} was not tested; the genes that were are {tested}")
    offered = own["context"].unique().tolist()
    context = offered[0] if context is None and len(offered) == 1 else context
    if context is None or context not in offered:
        raise ValueError(f"context must be one of {some(offered)}, not {context!r}")
    own, ax = own[own["context"] == context], axes(ax)
    is_numeric = own["context_mean"].notna().all()
    x = own["context_mean"].to_numpy() if is_numeric else np.arange(len(own))
    ax.axhline(0, color="0.35", lw=0.8)
    style = "o-" if is_numeric else "o"
    ax.errorbar(x, own["slope"], 1.96 * own["slope_se"], fmt=style, color=STRONG, lw=1, capsize=3)
    if not is_numeric:
        ax.set_xticks(x, own["level"].tolist(), rotation=30 * (len(own) > 5), **PLAIN)
        ax.set_xlim(-0.5, len(own) - 0.5)
    ax.set_title(f"{phenotype_id} and {own['variant_id'].iloc[0]}", PLAIN)
    ax.set_xlabel(context, PLAIN)
    ax.set_ylabel("Slope for an ALT allele")
    return ax
