"""Choose the number of indices and the form of the density, on the unsupervised factors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from factorindex import _core
from factorindex._base.records import Limits, Model, Sample
from factorindex._base.types import Floats
from factorindex._fit import adjusted, bandwidths
from factorindex._fit.association import residual_pvalue
from factorindex._fit.bandwidths import Bandwidths, BandwidthSearch
from factorindex._fit.dependence import INDEPENDENT, Dependence
from factorindex._fit.options import MAX_INDICES, MOMENT_METHODS, FitOptions
from factorindex._fit.response import Response
from factorindex._fit.slopes import steepest

# A draft only has to be good enough to compare and to start from.
_DRAFT = Limits(0.03, 12)
_SLICES = 10
# Beyond this, trying a third index would take a hundred times as long as the rest of the fit.
_MAX_SAMPLES_TO_TRY_THREE = 5000


@dataclass(frozen=True)
class Candidate:
    """One of the models compared.

    Attributes
    ----------
    n_indices : int
    density : str
        "ranks" for the kernel density of y's ranks given the indices, or "adjusted" for that of y,
        or of its normal scores, less its mean and over its spread.
    log_likelihood : float
        The gain over no dependence, out of sample but for the directions.
    criterion : float
        That, less ``d * (q - d + 1) * log(n) / 2``.
    leftover_pvalue : float or None
        The association test of what this many indices leave unexplained. Another is tried only if
        it is small. None if no more could be.
    """

    n_indices: int
    density: str
    log_likelihood: float
    criterion: float
    leftover_pvalue: float | None = None


@dataclass(frozen=True, eq=False)
class Draft:
    """A model and a start for it."""

    candidate: Candidate
    model: Model
    directions: Floats
    # For the density of y's scores given the indices.
    smoothing: Bandwidths
    search: BandwidthSearch | None
    # The degrees of freedom of the curves.
    freedom: float = 0.0


@dataclass(frozen=True, eq=False)
class Search:
    factors: Floats
    response: Response
    options: FitOptions
    threads: int
    dependence: Dependence = INDEPENDENT
    # Of the covariates.
    basis: Floats | None = None
    # Of the prior on each factor's entries in the directions.
    precisions: Floats | None = None

    def sample(self, kind: str) -> Sample:
        return Sample(
            self.factors, self.response.seen_by(kind), self.dependence.labels, self.precisions
        )

    def run(self) -> tuple[Draft, tuple[Candidate, ...]]:
        """Return the best draft, and all that were compared."""
        (q, n), wanted = self.factors.shape, self.options.n_indices
        most = wanted or min(
            q, self.options.max_indices, MAX_INDICES if n <= _MAX_SAMPLES_TO_TRY_THREE else 2
        )
        known, gain = np.empty((q, 0)), 0.0
        compared: list[Candidate] = []
        best: Draft | None = None
        for d in range(1, most + 1):
            if self.options.method not in MOMENT_METHODS:
                known, gain = self._with_one_more(known, gain)
            if wanted and d < wanted:
                continue
            drafts = self._drafts(known, d)
            place = max(range(len(drafts)), key=lambda k: drafts[k].candidate.criterion)
            # Only the density of ranks goes beyond two indices, so compare like with like.
            rivals = [c.criterion for c in compared if d <= 2 or c.density == "ranks"]
            is_better = not rivals or drafts[place].candidate.criterion > max(rivals)
            # If the second index did that density no good, a third will not.
            is_last = d == most or (
                d == 2 and drafts[0].candidate.criterion <= compared[0].criterion
            )
            if is_better and not is_last:
                drafts = self._with_leftover(drafts)
            compared += [draft.candidate for draft in drafts]
            if not is_better:
                break
            best = drafts[place]
            if is_last or not _is_worth_a_search(best.candidate, n, q):
                break
            if self.options.method == "likelihood":
                known = best.directions
        assert best is not None
        return self._finish(best), tuple(compared)

    def _with_leftover(self, drafts: list[Draft]) -> list[Draft]:
        """Test whether anything is left for another index to explain."""
        last = drafts[-1]
        if last.model.residuals is not None:
            residuals = last.model.residuals[0]
        else:
            scores, widths = self.response.scores, np.array(last.smoothing[:-1])
            indices = np.einsum("qd,qn->dn", last.directions, self.factors)
            residuals = scores - _core.local_linear(indices, scores, indices, widths, self.threads)
        # With no noise, what is left is the spline's own error.
        exact = last.model.residuals is not None and np.median(np.abs(residuals)) < 0.2
        test = self.factors, last.directions, residuals, self.threads, self.dependence, self.basis
        pvalue = 1.0 if exact else residual_pvalue(*test)
        return [replace(x, candidate=replace(x.candidate, leftover_pvalue=pvalue)) for x in drafts]

    def next_index(self, known: Floats) -> tuple[Floats, float]:
        """The best directions with one more than `known`, and their likelihood's gain."""
        n, d = self.factors.shape[1], known.shape[1] + 1
        # With many samples, the best start is nearly always in the right basin.
        climbs = 1 if n > 10_000 else 2 if d == 1 or n > 2000 else 3
        slices, widths = max(2, min(_SLICES, n // 10)), bandwidths.pilot(n, d)
        top = _core.next_index(
            self.sample("ranks"), known, widths, slices, climbs, _DRAFT, self.threads
        )
        return top["directions"], top["value"]

    def _with_one_more(self, known: Floats, before: float) -> tuple[Floats, float]:
        """`next_index`; but if that does not pay its penalty, local slopes may do better."""
        (directions, gain), (q, n) = self.next_index(known), self.factors.shape
        d = directions.shape[1]
        enough = before + (q - 2 * d + 2) * math.log(n) / 2
        sample, widths = self.sample("ranks"), bandwidths.pilot(n, d)
        if gain > enough or (start := steepest(sample, d)) is None:
            return directions, gain
        # Among many samples a start that is noise shows it at once, and a climb is slow.
        if bandwidths.gain_at(sample, start, widths, self.threads) < before / 2:
            return directions, gain
        other = self._solve(Model("ranks", widths), start)
        return other if other[1] > enough else (directions, gain)

    def _candidate(self, d: int, density: str, gain: float) -> Candidate:
        q, n = self.factors.shape
        penalty = self.dependence.design_effect * d * (q - d + 1) * math.log(n) / 2
        return Candidate(d, density, gain, gain - penalty)

    def _drafts(self, pilot: Floats, d: int) -> list[Draft]:
        (q, n), method, bandwidth = self.factors.shape, self.options.method, self.options.bandwidth
        sample = self.sample("ranks")
        model, directions = Model("ranks"), pilot
        if method in MOMENT_METHODS:
            model = Model(method, slices=min(self.options.n_slices, n // 2))
            directions = self._solve(model, np.eye(q, d))[0]
        if bandwidth == "cv":
            search = bandwidths.for_ranks(sample, directions, self.threads)
            # Each bandwidth was fitted to these samples, and pays as a term of the curves does.
            smoothing, gain = search.best, search.value - len(search.best)
            widths = bandwidths.widen_ranks(search)
        else:
            search, smoothing = None, bandwidths.fixed(bandwidth, n, d)
            gain = bandwidths.gain_at(sample, directions, smoothing, self.threads)
            widths = smoothing
        if method == "likelihood":
            model = Model("ranks", widths)
        elif method not in MOMENT_METHODS:
            # Their sums hold each sample's own point, so there is nothing to cross-validate.
            model = Model(method, bandwidths.fixed(bandwidth, n, d))
        drafts = [Draft(self._candidate(d, "ranks", gain), model, directions, smoothing, search)]
        if method == "likelihood" and bandwidth == "cv" and adjusted.applies(self.response, q, d):
            found = adjusted.draft(sample, self.response, directions, gain, self.threads)
            # The curves follow what the rows of a group share, too.
            overfit = (self.dependence.design_effect - 1) * (found.freedom - 2)
            candidate = self._candidate(d, "adjusted", found.gain - overfit)
            drafts.append(
                Draft(candidate, found.model, found.directions, smoothing, None, found.freedom)
            )
        return drafts

    def _finish(self, draft: Draft) -> Draft:
        """Do what only the chosen draft needs."""
        model = draft.model
        if model.residuals is not None:
            search = bandwidths.for_errors(model.residuals[0], self.dependence.labels, self.threads)
            model = replace(model, bandwidths=bandwidths.widen_errors(search))
            return replace(draft, model=model, search=search)
        if model.kind == "paper":
            # U3 has many roots. The likelihood's peak at the same bandwidths is near the right one.
            sample, near = self.sample("paper"), Model("ranks", model.bandwidths)
            start = _core.solve(sample, near, draft.directions, _DRAFT, self.threads)["directions"]
            return replace(draft, directions=start)
        if model.kind == "sfadr":
            # SFADR owes nothing to the likelihood, so it starts from the moment estimators.
            kinds = (Model(kind, slices=_SLICES) for kind in ("sir", "dr"))
            first, second = (self._solve(kind, draft.directions)[0] for kind in kinds)
            tops = [self._solve(model, first)]
            # A start within about 25 degrees of that peak leads to it too.
            if np.square(np.einsum("qa,qb->ab", tops[0][0], second)).sum() < second.shape[1] - 0.2:
                tops.append(self._solve(model, second))
            return replace(draft, directions=max(tops, key=lambda top: top[1])[0])
        return draft

    def _solve(self, model: Model, start: Floats) -> tuple[Floats, float]:
        top = _core.solve(self.sample(model.kind), model, start, _DRAFT, self.threads)
        return top["directions"], top["value"]


def _is_worth_a_search(last: Candidate, n: int, q: int) -> bool:
    """Whether to try one more index, which is slow and finds chance patterns.

    An index that could pay its penalty stands out more as n and q grow. If the last did not pay its
    own, the next has to pay for both.
    """
    level = min(0.1, 100 / (n * q))
    return (last.leftover_pvalue or 0) <= (level if last.criterion > 0 else level**2)
