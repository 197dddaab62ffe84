"""What every plot shares: new axes, colours, and plain text."""

from typing import Any

from factorindex._base.extras import needs_extra

with needs_extra("plot"):
    from matplotlib.axes import Axes

STRONG, FAINT, ACCENT = "#1f5fa8", "#aeb6bf", "#c8521a"
# Names are the user's text, in which a dollar sign must not start a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]
