"""Pieces that the plots are made of."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.ticker import MaxNLocator

from factorindex._base.checks import check_count
from factorindex._base.labels import Names
from factorindex._base.types import Floats
from factorindex._fit.table import for_each_variable
from factorindex.plot._drawing import PLAIN

# Beyond this many marks, a vector file gets them as one image.
MANY = 5000


def require(value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(
            f"this plot takes a {wanted}, not a {type(value).__name__}; "
            "for a FactorIndexRegressor, pass its result_"
        )


def check_pair(pair: Any, name: str, count: int) -> tuple[int, int]:
    if np.shape(pair) != (2,) or pair[0] == pair[1]:
        raise ValueError(f"{name} must be two different numbers, such as (1, 2), not {pair!r}")
    first, second = (check_count(each, f"each of {name}", 1, count) - 1 for each in pair)
    return first, second


def dots(ax: Axes, x: Any, y: Any, crowd: int, **style: Any) -> PathCollection:
    """A scatter whose marks shrink as the `crowd` of all marks on the axes grows."""
    size = float(np.clip(300 / np.sqrt(crowd), 2, 24))
    return ax.scatter(x, y, **{"s": size, "linewidths": 0, "rasterized": crowd > MANY, **style})


def legend(ax: Axes, entries: list[tuple[Any, str]], **style: Any) -> None:
    """Labels are set last, since a legend would drop those that start with an underscore."""
    handles = [handle for handle, _ in entries]
    # Searching for the best place visits every mark.
    if sum(np.size(marks.get_offsets()) for marks in ax.collections) > 10 * MANY:
        style.setdefault("loc", "upper right")
    box = ax.legend(handles, [" "] * len(handles), fontsize="small", edgecolor="0.85", **style)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.update({"text": label, **PLAIN})
    for handle in box.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set_sizes([24])


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def places(positions: Any, names: Names | None, p: int) -> Floats:
    if positions is None:
        return np.arange(p, dtype=np.float64)
    found = for_each_variable(positions, "positions", names, p)
    if len(missing := np.flatnonzero(np.isnan(found))):
        which = repr(names[missing[0]]) if names else missing[0]
        raise ValueError(f"positions has no value for variable {which}; give one for each")
    return found


def label_places(ax: Axes, positions: Any) -> None:
    ax.set_xlabel("Variable" if positions is None else "Position")
    ax.locator_params(axis="x", nbins=4)
    # Positions on a chromosome are shown in full.
    ax.xaxis.set_major_formatter("{x:,.10g}")
