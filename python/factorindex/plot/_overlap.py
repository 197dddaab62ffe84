"""Plots of the variables that two or three methods find."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from factorindex._base.types import Flags
from factorindex._interpret.overlap import MethodOverlap, check_threshold, region_name
from factorindex.plot._drawing import ACCENT, FAINT, PLAIN, STRONG, axes
from factorindex.plot._parts import dots, label_places, legend, places, require

# For each method, for each pair of three, and for all.
_ALONE, _PAIRS, _ALL = (ACCENT, "#1a9e77", STRONG), ("#d9a400", "#a24fb0", "#56b4e9"), "black"


def overlap(
    found: MethodOverlap, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """A Venn diagram of the variables that two or three `methods` find. Areas are not to scale."""
    names, regions = _regions(found, methods)
    angles = np.radians([180, 0] if len(names) == 2 else [150, 30, 270])
    centres = dict(zip(names, 0.6 * np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    ax, centred = axes(ax), {"ha": "center", "va": "center", **PLAIN}
    for (name, (x, y)), color in zip(centres.items(), _ALONE, strict=False):
        ax.add_patch(Circle((x, y), 1, facecolor=(color, 0.2), edgecolor=color))
        total = found.found[:, found.methods.index(name)].sum()
        height = y - 1.17 if y < -0.1 else y + 1.17
        ax.text(1.5 * x, height, f"{name} ({total:,})", color=color, **centred)
    for subset, members in regions.items():
        if subset:
            x, y = np.mean([centres[m] for m in subset], axis=0) * (
                1.7 if len(subset) == 1 else 2.3
            )
            ax.text(x, y, f"{members.sum():,}", **centred)
    bottom = -1.3 if len(names) == 2 else -2.1
    ax.text(0, bottom, f"{regions[()].sum():,} found by none", color="0.4", **centred)
    ax.set(xlim=(-1.9, 1.9), ylim=(bottom - 0.15, 1.7), aspect="equal")
    ax.set_axis_off()
    return ax


def annotation(
    found: MethodOverlap,
    positions: Any = None,
    *,
    methods: Sequence[str] | None = None,
    threshold: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each variable's score along the locus, coloured by which of two or three `methods` find it.

    `positions` is as in `profile`, and `threshold` draws a line at that score. Variables with no
    score are left out.
    """
    names, regions = _regions(found, methods)
    scores = found.required_scores()
    x = places(positions, found.feature_names, len(scores))
    colors = (_ALL, *(_PAIRS if len(names) == 3 else ()), *_ALONE[: len(names)], FAINT)
    ax, entries = axes(ax), []
    if threshold is not None:
        ax.axhline(check_threshold(threshold), color="0.35", lw=0.8, ls="--")
    for (subset, members), color in zip(regions.items(), colors, strict=True):
        if (own := members & ~np.isnan(scores)).any():
            # What the fewest methods agree on goes on top, and what none finds at the back.
            layer = 5 - len(subset) if subset else 1
            marks = dots(ax, x[own], scores[own], len(x), color=color, zorder=layer)
            entries.append((marks, f"{region_name(subset, len(names))} ({own.sum():,})"))
    label_places(ax, positions)
    ax.set_ylabel("Annotation score")
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _regions(
    found: MethodOverlap, methods: Sequence[str] | None
) -> tuple[tuple[str, ...], dict[tuple[str, ...], Flags]]:
    require(found, MethodOverlap)
    regions = found.regions(methods)
    names = next(iter(regions))
    if len(names) not in (2, 3):
        raise ValueError(f"a plot shows two or three of {found.methods}; choose them with methods=")
    return names, regions
