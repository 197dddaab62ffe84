"""Bandwidth rules. Indices and scores of y have unit variance, so bandwidths have no units."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from factorindex import _core
from factorindex._base.records import BandwidthGrid, Sample
from factorindex._base.types import Floats, Integers
from factorindex._fit.thinning import thinned

Bandwidth: TypeAlias = Literal["cv", "rule"] | float | Sequence[float] | Floats
Bandwidths: TypeAlias = tuple[float, ...]

NARROWEST, WIDEST = 1e-3, 100.0
_ENOUGH_SAMPLES, _CLEAR_GAIN = 1000, 30.0


@dataclass(frozen=True, eq=False)
class BandwidthSearch:
    """A search for the bandwidths with the highest leave-one-out likelihood.

    Attributes
    ----------
    best : tuple of float
    value : float
        The log likelihood there.
    tried : array
        One row for each trial: its bandwidths, and then its log likelihood.
    """

    best: Bandwidths
    value: float
    tried: Floats


def _search(found: Mapping[str, Any]) -> BandwidthSearch:
    return BandwidthSearch(tuple(found["best"]), found["value"], np.array(found["tried"]))


def pilot(n: int, d: int) -> Bandwidths:
    """Wide enough that the likelihood has few false peaks."""
    return (1.2 * float(n) ** (-1 / (d + 5)),) * (d + 1)


def paper_rule(n: int, d: int) -> Bandwidths:
    """The rates of the authors' package, which has one index, carried over to d."""
    return (float(n) ** (-1 / (d + 4)),) * d + (float(n) ** (-1 / 3),)


def for_ranks(sample: Sample, directions: Floats, threads: int) -> BandwidthSearch:
    """Cross-validate the density of y's scores given the indices.

    Among many samples a part is searched, if it shows the signal clearly. Its best bandwidths are
    carried to the whole at their usual rate, and are then the only trial.
    """
    n, d = len(sample.response), directions.shape[1]
    if n > 1.5 * _ENOUGH_SAMPLES:
        part = thinned(sample, _ENOUGH_SAMPLES)
        search = for_ranks(part, directions, threads)
        if search.value > _CLEAR_GAIN:
            best = tuple(b * (len(part.response) / n) ** (1 / (d + 5)) for b in search.best)
            value = gain_at(sample, directions, best, threads)
            return BandwidthSearch(best, value, np.array([[*best, value]]))
    start = 0.8 * float(n) ** (-1 / (d + 5))
    grid = BandwidthGrid((start,) * (d + 1), 1.6, start / (8 if d == 1 else 4), 2.5)
    return _search(_core.rank_bandwidths(sample, directions, grid, threads))


def gain_at(sample: Sample, directions: Floats, widths: Bandwidths, threads: int) -> float:
    """That density's leave-one-out log likelihood, over no dependence."""
    indices = replace(sample, factors=np.einsum("qd,qn->dn", directions, sample.factors))
    none = np.empty((0, len(sample.response)))
    return _core.kernel_likelihood(indices, none, widths, True, threads)["value"]


def for_errors(residuals: Floats, groups: Integers | None, threads: int) -> BandwidthSearch:
    """Cross-validate the density of the adjusted model's errors."""
    start = 1.1 * len(residuals) ** -0.2
    return _search(
        _core.error_bandwidth(
            residuals, groups, BandwidthGrid((start,), 1.8, start / 4, 1), threads
        )
    )


def widen_ranks(search: BandwidthSearch) -> Bandwidths:
    """The best bandwidths for a density are too narrow for its slopes, and so for β."""
    *indices, response = search.best
    # A weak signal wants more: its likelihood is rough, and its chosen bandwidths are erratic.
    wanted = 4.0 / max(search.value, 1.0) ** 0.5
    wider = (min(max(wanted, 1.3 * b), 5 * b) for b in indices)
    return (*wider, 2.0 * response)


def widen_errors(search: BandwidthSearch) -> Bandwidths:
    return (2.2 * search.best[0],)


def check(bandwidth: object) -> str | Bandwidths:
    """Return the name of a rule, or the numbers given."""
    if isinstance(bandwidth, str) and bandwidth in ("cv", "rule"):
        return bandwidth
    values = np.atleast_1d(np.array(bandwidth, dtype=object)).tolist()
    if not values or not all(
        isinstance(b, numbers.Real) and not isinstance(b, bool) for b in values
    ):
        raise (ValueError if isinstance(bandwidth, str) else TypeError)(
            f'bandwidth must be "cv", "rule", a number or a list of numbers, not {bandwidth!r}'
        )
    if not all(NARROWEST <= b <= WIDEST for b in values):
        raise ValueError(
            f"bandwidth must be between {NARROWEST} and {WIDEST:g} standard deviations, "
            f"not {bandwidth!r}"
        )
    return tuple(map(float, values))


def fixed(bandwidth: str | Bandwidths, n: int, d: int) -> Bandwidths:
    """All d + 1 bandwidths, from a rule, or from one number, two, or d + 1."""
    if isinstance(bandwidth, str):
        return paper_rule(n, d)
    if len(bandwidth) <= 2:
        return (bandwidth[0],) * d + (bandwidth[-1],)
    if len(bandwidth) != d + 1:
        raise ValueError(
            f"bandwidth has {len(bandwidth)} entries, which needs n_indices={len(bandwidth) - 1}: "
            "one for each index, and then the response's"
        )
    return bandwidth
