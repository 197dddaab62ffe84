"""Plots. Each draws on the axes `ax`, or on new ones, and returns them."""

import importlib
from typing import TYPE_CHECKING

from factorindex._extras import needs_extra

with needs_extra("plot"):
    from factorindex.plot._model import link, scree, surface
    from factorindex.plot._overlap import annotation, overlap
    from factorindex.plot._variables import clusters, davies_bouldin, effects, profile

__all__ = [
    "annotation",
    "clusters",
    "davies_bouldin",
    "effects",
    "link",
    "overlap",
    "profile",
    "scree",
    "surface",
]

# The scan's plots need the `eqtl` extra too, so they load on first use.
if TYPE_CHECKING:
    from factorindex.eqtl.plot import locus as locus
    from factorindex.eqtl.plot import qq as qq
else:

    def __getattr__(name: str) -> object:
        if name in ("locus", "qq"):
            return getattr(importlib.import_module("factorindex.eqtl.plot"), name)
        raise AttributeError(f"module 'factorindex.plot' has no attribute {name!r}")
