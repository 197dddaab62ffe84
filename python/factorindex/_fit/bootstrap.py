"""Standard errors by resampling.

A bootstrap with replacement puts copies of a sample side by side, which defeats leave-one-out. So
each replicate is a subset, and its departure from the others is scaled to the whole sample.
"""

import math
import sys
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from factorindex import _core
from factorindex._base.checks import check_count, read_only
from factorindex._base.records import Limits, Sample
from factorindex._base.types import Flags, Floats, Integers, Seed
from factorindex._factors.design import make_design
from factorindex._fit.index_model import IndexModel
from factorindex._fit.response import prepare
from factorindex._stats.pvalues import check_level

MAX_RESAMPLES = 100_000
MAX_VALUES = 10**9
# Of the samples that the covariates and factors leave free. Halves are too noisy to scale back
# from, and overstate the error by up to a quarter.
_SHARE = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """The effects over many replicates.

    Attributes
    ----------
    effects : (p, d) array
        The fit's own.
    effects_se : (p, d) array
    replicates : (n_resamples - n_failed, p, d) array
        Aligned with `effects`, scaled to the whole sample, and leaning as `Fit.conf_int` does.
    n_resamples, n_failed : int
        A replicate fails if its subset has a constant y or too low a rank, or does not converge.
    """

    effects: Floats
    effects_se: Floats
    replicates: Floats
    n_resamples: int
    n_failed: int

    def conf_int(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper percentiles of the replicates, both (p, d)."""
        tail = (1 - check_level(level, "level")) / 2
        lower, upper = np.quantile(self.replicates, [tail, 1 - tail], axis=0)
        return lower, upper

    def __repr__(self) -> str:
        return f"<Bootstrap: {self.n_resamples} replicates, {self.n_failed} failed>"


def resample(
    fit: IndexModel,
    X: Any,
    y: Any,
    covariates: Any,
    n_resamples: int,
    rng: Seed,
    threads: int,
    groups: Integers | None = None,
) -> Bootstrap:
    count = check_count(n_resamples, "n_resamples", 2, MAX_RESAMPLES)
    if count * fit.effects.size > MAX_VALUES:
        raise ValueError(
            f"{count:,} replicates of {fit.effects.size:,} effects are above the limit of "
            f"{MAX_VALUES:,} values; lower n_resamples"
        )
    random = np.random.default_rng(rng)
    indices = fit.transform(X, covariates=covariates, n_threads=threads)
    design = make_design(X, covariates, fit.choices.scale, threads, fill=True)
    response = prepare(design.remove_covariates(design.response(y))[0], design.basis.size > 0)
    # Rows that the fit pulled in would set the factors of every replicate that drew them.
    rows = np.setdiff1d(np.arange(fit.n_samples), fit.choices.outliers)
    same = indices.shape == fit.indices.shape and _agree(indices, fit, design.missing, rows)
    same = same and design.names in (None, fit.feature_names or design.names)
    if not (same and np.allclose(response.values, fit._training.values, atol=1e-6)):
        raise ValueError(
            "X and y are not those of the fit; pass the same data, with rows and columns in the "
            "same order"
        )

    training, n = fit._training, len(indices)
    groups = training.groups if groups is None else groups
    # Whole groups are drawn. Covariates and factors use up rows, which is a share of the groups.
    labels = (
        np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    )
    units = int(labels.max()) + 1
    if units < 3:
        raise ValueError(f"the bootstrap draws whole groups, and needs at least 3, not {units}")
    spent = (fit.choices.n_covariates + fit.n_factors) * units / len(rows)
    size = min(round(spent + _SHARE * (units - spent)), units - 1)
    sample = Sample(
        training.indices, response.seen_by(fit._model.kind), groups, training.precisions
    )
    used = fit.n_factors if training.precisions is None else len(training.precisions)
    shrinkage = None if fit.choices.shrinkage is None else fit.choices.shrinkage[:used]
    replicates, kept = np.empty((count, *fit.effects.shape)), 0
    # Batches only bound the memory and pace the progress line; the draws do not depend on them.
    batch = threads * max(1, min(64, 50_000_000 // design.x.size))
    original, limits = (
        (fit.loadings[:, :used], sample, fit._model, shrinkage),
        Limits(0.2 / math.sqrt(n), 60),
    )
    progress = _Progress(count)
    for done in range(0, count, batch):
        keys = random.random((min(batch, count - done), units))
        drawn = keys < np.partition(keys, size, axis=1)[:, size, None]
        subsets = [rows[each[labels]] for each in drawn]
        for effects in _core.replicates(design, *original, subsets, limits, threads):
            if effects is not None:
                replicates[kept] = effects
                kept += 1
        progress.show(done + len(subsets))
    if kept < max(2, count / 2):
        message = f"{count - kept} of {count} replicates failed; fit with fewer factors or indices"
        if kept < 2:
            raise ValueError(message)
        warnings.warn(f"{message}, since the rest are not typical", RuntimeWarning, stacklevel=3)
    replicates = replicates[:kept]
    replicates -= replicates.mean(axis=0)
    replicates *= fit._training.signs * math.sqrt((size - spent) / (units - size))
    errors = np.sqrt(np.einsum("rjd,rjd->jd", replicates, replicates) / (kept - 1))
    replicates += fit.effects * math.sqrt(1 - fit.choices.n_covariates / n)
    read_only(errors, replicates)
    return Bootstrap(fit.effects, errors, replicates, count, count - kept)


class _Progress:
    """A line on a terminal, with the time left."""

    def __init__(self, total: int) -> None:
        self._total, self._start = total, time.monotonic()

    def show(self, done: int) -> None:
        if sys.stderr is not None and sys.stderr.isatty():
            left = (time.monotonic() - self._start) * (self._total - done) / done
            line = f"\rbootstrap: {done}/{self._total} replicates, {left:.0f} s left   "
            print(line, end="\n" if done == self._total else "", file=sys.stderr, flush=True)


def _agree(indices: Floats, fit: IndexModel, missing: Flags | None, rows: Integers) -> bool:
    """Whether those rows have the fit's indices. A row with gaps is filled a little differently."""
    gaps = np.abs(indices - fit.indices).max(axis=1)[rows]
    holed = np.zeros(len(rows), dtype=bool) if missing is None else missing[rows].any(axis=1)
    return bool((gaps[~holed] <= 1e-3).all() and np.mean(gaps > 0.5) < 0.25)
