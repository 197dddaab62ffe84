"""Compare the variables that several methods find, and how an outside annotation scores them."""

import itertools
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from factorindex._base.checks import read_only
from factorindex._base.labels import column_order
from factorindex._base.types import Flags, Floats
from factorindex._fit.api import fit
from factorindex._fit.marginal import marginal_regression
from factorindex._fit.result import Fit
from factorindex._fit.table import Columns, for_each_variable, variable_names
from factorindex._stats.pvalues import significant
from factorindex._stats.regression import MarginalRegression

MAX_METHODS = 8


@dataclass(frozen=True, eq=False, repr=False)
class MethodOverlap:
    """Which methods find each variable significant.

    Attributes
    ----------
    methods : tuple of str
    found : (p, m) array of bool
    scores : (p,) array, or None
        The annotation, with NaN where a variable has none.
    feature_names : tuple of str, or None
    """

    methods: tuple[str, ...]
    found: Flags
    scores: Floats | None
    feature_names: tuple[str, ...] | None

    def __post_init__(self) -> None:
        read_only(self.found, *([] if self.scores is None else [self.scores]))

    def regions(self, methods: Sequence[str] | None = None) -> dict[tuple[str, ...], Flags]:
        """Return, for each set of the methods, which variables exactly those methods find.

        These are the regions of a Venn diagram. The last, ``()``, is what no method finds.
        """
        names = self.methods if methods is None else tuple(methods)
        if not names or len(set(names) & set(self.methods)) != len(names):
            raise ValueError(f"methods must be a list of some of {self.methods}, not {methods!r}")
        bits = {name: 1 << place for place, name in enumerate(names)}
        codes = sum(self.found[:, self.methods.index(name)] * bit for name, bit in bits.items())
        sizes = range(len(names), -1, -1)
        subsets = [subset for size in sizes for subset in itertools.combinations(names, size)]
        return {subset: np.equal(codes, sum(bits[name] for name in subset)) for subset in subsets}

    def counts(self, threshold: float | None = None) -> Columns:
        """Return a row for each region, as columns for a data frame.

        They are found_by and n_variables; with scores, n_scored, mean_score and median_score; and
        with a `threshold`, the share_above it among the scored.
        """
        regions = self.regions()
        columns: Columns = {
            "found_by": [region_name(subset, len(self.methods)) for subset in regions],
            "n_variables": np.array([members.sum() for members in regions.values()]),
        }
        if self.scores is None and threshold is None:
            return columns
        scores = self.required_scores()
        scored = [scores[members & ~np.isnan(scores)] for members in regions.values()]
        summaries: dict[str, Any] = {"mean_score": np.mean, "median_score": np.median}
        if threshold is not None:
            limit = check_threshold(threshold)
            summaries["share_above"] = lambda values: np.mean(values > limit)
        columns["n_scored"] = np.array([len(values) for values in scored])
        for name, summary in summaries.items():
            columns[name] = np.array([summary(s) if len(s) else np.nan for s in scored])
        return columns

    def table(self) -> Columns:
        """Return a row for each variable: variable, a flag for each method, and any score."""
        names = variable_names(self.feature_names, len(self.found))
        flags = {f"found_by_{m}": np.array(self.found[:, k]) for k, m in enumerate(self.methods)}
        score = {} if self.scores is None else {"score": self.scores.copy()}
        return {"variable": names, **flags, **score}

    def required_scores(self) -> Floats:
        """Return `scores`, or say how to give them."""
        if self.scores is None:
            raise ValueError("the overlap has no scores; pass scores= when comparing the methods")
        return self.scores

    def __repr__(self) -> str:
        totals = zip(self.methods, self.found.sum(axis=0), strict=True)
        listed = ", ".join(f"{method} {total}" for method, total in totals)
        return f"<MethodOverlap of {len(self.found)} variables: {listed}>"


def method_overlap(
    results: Mapping[str, Fit | MarginalRegression],
    scores: Any = None,
    *,
    alpha: float = 0.05,
    correction: Literal["bonferroni", "bh"] = "bonferroni",
) -> MethodOverlap:
    """Compare the significant variables of results on the same variables.

    Parameters
    ----------
    results : dict of Fit or MarginalRegression
        Two to eight, each under the name to show.
    scores : (p,) array, pandas Series or dict, optional
        An annotation of the variables, with NaN for none. A Series or dict is matched by name, and
        may hold other variables or lack some.
    alpha, correction
        As in `Fit.select`.
    """
    if not isinstance(results, Mapping) or not all(
        isinstance(name, str) and isinstance(result, Fit | MarginalRegression)
        for name, result in results.items()
    ):
        raise TypeError("results must be a dict from names to fits or marginal regressions")
    if not 2 <= len(results) <= MAX_METHODS:
        raise ValueError(f"results must hold 2 to {MAX_METHODS} methods, not {len(results)}")
    names = next((r.feature_names for r in results.values() if r.feature_names), None)
    p = len(next(iter(results.values())).pvalues)
    found = np.zeros((p, len(results)), dtype=bool)
    for k, (method, result) in enumerate(results.items()):
        theirs = result.feature_names
        if len(result.pvalues) != p or (names and theirs and set(names) != set(theirs)):
            raise ValueError(f"{method!r} has other variables than the rest; fit all on the same X")
        order = column_order(theirs, names, f"the X of {method!r}")
        # A constant variable has no regression of its own.
        pvalues = np.nan_to_num(result.pvalues if order is None else result.pvalues[order], nan=1.0)
        found[significant(pvalues, alpha, correction), k] = True
    values = None if scores is None else for_each_variable(scores, "scores", names, p)
    return MethodOverlap(tuple(results), found, values, names)


def compare_methods(
    X: Any,
    y: Any,
    scores: Any = None,
    *,
    alpha: float = 0.05,
    correction: Literal["bonferroni", "bh"] = "bonferroni",
    **options: Any,
) -> MethodOverlap:
    """Run the proposed method, SFADR and per-variable regression (UR), and compare their finds.

    `options` go to `fit`. SFADR gets the scaling, and the numbers of factors and indices, of the
    proposed fit. The rest is as in `method_overlap`.

    Examples
    --------
    >>> import factorindex as fi
    >>> data = fi.datasets.genotype_design(rng=0)
    >>> fi.compare_methods(data.X, data.y).methods
    ('Proposed', 'SFADR', 'UR')
    """
    proposed = fit(X, y, **options)
    options.update(n_factors=proposed.n_factors, n_indices=proposed.n_indices, method="sfadr")
    options.update(scale=proposed.choices.scale)
    covariates, threads = options.get("covariates"), options.get("n_threads")
    results: dict[str, Fit | MarginalRegression] = {
        "Proposed": proposed,
        "SFADR": fit(X, y, **options),
        "UR": marginal_regression(X, y, covariates, n_threads=threads),
    }
    return method_overlap(results, scores, alpha=alpha, correction=correction)


def region_name(subset: tuple[str, ...], n_methods: int) -> str:
    only = " only" if len(subset) < n_methods else ""
    return " + ".join(subset) + only if subset else "None of them"


def check_threshold(threshold: object) -> float:
    if not isinstance(threshold, numbers.Real) or not math.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number, not {threshold!r}")
    return float(threshold)
