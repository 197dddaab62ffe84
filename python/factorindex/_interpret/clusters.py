"""Group the variables by their loadings."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from factorindex import _core
from factorindex._base.checks import as_table, check_choice, check_count, read_only
from factorindex._base.records import Limits
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Integers, Seed
from factorindex._factors.analysis import FactorAnalysis
from factorindex._fit.result import Fit
from factorindex._fit.table import Columns, variable_names

MAX_CLUSTERS = 100
_STARTS = 10
# The points tried for each centre of a start.
_PROPOSALS = 4
# A relative fall in the sum of squares, and the most steps: to compare starts, and to finish one.
_LIMITS = (Limits(2e-3, 30), Limits(1e-6, 300))


@dataclass(frozen=True, eq=False, repr=False)
class LoadingClusters:
    """Groups of variables that load on the factors alike.

    Attributes
    ----------
    labels : (p,) array
        Each variable's cluster, numbered from 0 for the largest.
    centres : (k, q) array
        The mean loadings of each cluster.
    counts, davies_bouldin : arrays
        The numbers of clusters tried, and the index of each. The lowest wins.
    loadings : (p, q) array
    feature_names : tuple of str, or None
    """

    labels: Integers
    centres: Floats
    counts: Integers
    davies_bouldin: Floats
    loadings: Floats
    feature_names: tuple[str, ...] | None

    def __post_init__(self) -> None:
        read_only(self.labels, self.centres, self.counts, self.davies_bouldin, self.loadings)

    @property
    def n_clusters(self) -> int:
        return len(self.centres)

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.labels).astype(np.int64)

    def table(self) -> Columns:
        """Return the columns variable, cluster, loading_1, loading_2, ... for a data frame."""
        names = variable_names(self.feature_names, len(self.labels))
        loadings = {f"loading_{a}": np.array(row) for a, row in enumerate(self.loadings.T, 1)}
        return {"variable": names, "cluster": self.labels.copy(), **loadings}

    def __repr__(self) -> str:
        return f"<LoadingClusters: {self.n_clusters} clusters, of sizes {self.sizes.tolist()}>"


def cluster_loadings(
    result: Any,
    n_clusters: int | Literal["auto"] = "auto",
    *,
    max_clusters: int = 10,
    rng: Seed = 0,
    n_threads: int | None = None,
) -> LoadingClusters:
    """Cluster the variables by k-means on their loadings.

    Parameters
    ----------
    result : Fit, FactorAnalysis, or (p, q) array of loadings
    n_clusters : int or "auto"
        "auto" takes the number from 2 to `max_clusters` with the lowest Davies–Bouldin index.
    max_clusters : int
        At most 100. "auto" also stops at half the number of variables, since the index favours
        clusters of one.
    rng : int or numpy.random.Generator
        Draws the ten starts. A seed gives the same clusters for any order of the variables and any
        number of threads.
    n_threads : int, optional

    Examples
    --------
    >>> import factorindex as fi
    >>> X = fi.datasets.genotype_design(n_blocks=3, rng=0).X
    >>> fi.cluster_loadings(fi.factor_analysis(X)).n_clusters  # 3 blocks, 2 codings of an allele
    6
    """
    loadings, names = _loadings(result)
    most = check_count(max_clusters, "max_clusters", 2, MAX_CLUSTERS)
    if isinstance(n_clusters, str):
        check_choice(n_clusters, "n_clusters", ("auto",))
        counts = list(range(2, max(2, min(most, len(loadings) // 2)) + 1))
    else:
        counts = [check_count(n_clusters, "n_clusters", 2, MAX_CLUSTERS)]
    # Sorted, the variables meet the same draws in whatever order they came.
    order = loadings[:, 0].argsort()
    if not np.diff(loadings[order, 0]).all():
        order = np.lexsort(loadings.T[::-1])
    size = float(np.abs(loadings).max()) or 1.0
    draws = np.random.default_rng(rng).random((counts[-1], _STARTS, _PROPOSALS)).swapaxes(0, 1)
    found = _core.k_means(loadings[order] / size, counts, draws, _LIMITS, thread_count(n_threads))
    if not found:
        raise ValueError(
            f"the variables have too few distinct loadings for {counts[0]} clusters; "
            "lower n_clusters, or use more variables"
        )
    tried, indices = (
        np.array([each["count"] for each in found]),
        np.array([each["davies_bouldin"] for each in found]),
    )
    best = found[indices.argmin()]
    sorted_labels, centres = best["labels"], best["centres"]
    by_size = np.argsort(-np.bincount(sorted_labels), kind="stable")
    labels = np.empty(len(order), dtype=np.int64)
    labels[order] = by_size.argsort()[sorted_labels]
    return LoadingClusters(labels, centres[by_size] * size, tried, indices, loadings, names)


def _loadings(result: Any) -> tuple[Floats, tuple[str, ...] | None]:
    if isinstance(result, Fit | FactorAnalysis):
        return result.loadings, result.feature_names
    table = as_table(result, "result")
    if table.values.size == 0:
        raise ValueError("result holds no loadings; pass a fit, or one row for each variable")
    table.require_finite()
    names = None if table.rows is None else tuple(map(str, table.rows))
    return table.values.astype(np.float64), names
