"""A gene's window under the null model: which variants it tests, their lengths and their prior."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.null.prior import distances
from factorindex.eqtl._analyses.null.space import Parts, Space, reciprocals
from factorindex.eqtl._analyses.variants import Variants, count_alleles
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._inputs.chromosomes import plain_chromosome

# So that a frequency of exactly 1% passes, whichever allele is counted.
_SLACK = 1e-7


@dataclass(frozen=True, eq=False)
class Request:
    """A gene's space, and the variants `[first:end]` whose lengths it needs."""

    space: Space
    first: int
    end: int


class Lengths:
    """The variants' adjusted lengths in many spaces, of which the genes share the costly part."""

    def __init__(
        self, variants: Variants, model: NullModel, requests: Iterable[Request], threads: int
    ) -> None:
        self._variants, self._typical = variants, model.space
        wanted: dict[Space, list[Request]] = defaultdict(list)
        for request in requests:
            if request.space is not model.space:
                wanted[request.space.parent or request.space].append(request)
        # Spaces that have every sample differ only in heritability and covariates.
        levels = sorted({space.heritability for space in wanted if space.present.all()})
        if levels:
            squares = model.space.whitened_squares(variants.dosages, np.array(levels), threads)
        self._shared: dict[Space, tuple[int, Parts]] = {}
        for space, own in wanted.items():
            if space.present.all():
                first, end = min(each.first for each in own), max(each.end for each in own)
                whole = squares[levels.index(space.heritability), first:end]
                parts = space.parts(variants.dosages[first:end], threads, whole)
                if not any(each.space.parent for each in own):
                    parts = parts._replace(coordinates=parts.coordinates[:0].copy())
                self._shared[space] = first, parts

    def scales(self, request: Request) -> Floats:
        """One over each length, or 0 for a variant of which nothing is left."""
        space, first, end = request.space, request.first, request.end
        if space is self._typical:
            return self._variants.scales[first:end]
        dosages = self._variants.dosages[first:end]
        if shared := self._shared.get(space.parent or space):
            parts = shared[1].window(first - shared[0], end - shared[0])
            parts = space.downdate(parts, dosages) if space.parent else parts
        else:
            parts = space.parts(dosages)
        return reciprocals(parts.lengths())


def window_prior(model: NullModel, gene: Gene, pos: Integers) -> Floats:
    """Not yet scaled to a sum of one."""
    distance = distances(pos, gene.start, gene.end)
    return model.prior.weights(plain_chromosome(gene.chrom), gene.start, distance)


def allele_counts(
    variants: Variants, space: Space, places: Integers | slice
) -> dict[str, np.ndarray]:
    """The columns af, ma_samples and ma_count, among the samples of `space`."""
    columns = {name: each[places] for name, each in variants.counts.items()}
    if space.present.all():
        return columns
    dosages = variants.dosages[places][:, space.present]
    mean = (2 * columns["af"]).astype(np.float32)[:, None]
    # A missing call holds the cohort's mean, which a call has only if it is a whole number.
    calls = np.where((dosages == mean) & (mean != mean.round()), np.nan, dosages)
    return count_alleles(_core.summarize_dosages(np.ascontiguousarray(calls), 1))


def is_common(variants: Variants, request: Request, maf_threshold: float) -> np.ndarray:
    """Which variants still pass the filter on frequency, once the absent samples are left out."""
    window, space = slice(request.first, request.end), request.space
    af, n = variants.counts["af"][window], len(space.present)
    absent = n - space.n_samples
    # Only these can have lost enough copies.
    doubtful = np.flatnonzero(
        np.minimum(af, 1 - af) * n - absent < (maf_threshold + _SLACK) * space.n_samples
    )
    lost = variants.dosages[window][doubtful[:, None], ~space.present].sum(axis=1, dtype=np.float64)
    af, passes = (af[doubtful] * n - lost / 2) / space.n_samples, np.ones(len(af), bool)
    passes[doubtful] = np.minimum(af, 1 - af) >= maf_threshold - _SLACK
    return passes
