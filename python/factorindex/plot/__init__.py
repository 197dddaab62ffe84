"""Plots. Each draws on the axes `ax`, or on new ones, and returns them."""

from factorindex._base.extras import needs_extra

with needs_extra("plot"):
    from factorindex.plot._model import link, scree, surface
    from factorindex.plot._overlap import annotation, overlap
    from factorindex.plot._scan import locus, qq
    from factorindex.plot._variables import clusters, davies_bouldin, effects, profile

__all__ = [
    "annotation",
    "clusters",
    "davies_bouldin",
    "effects",
    "link",
    "locus",
    "overlap",
    "profile",
    "qq",
    "scree",
    "surface",
]
