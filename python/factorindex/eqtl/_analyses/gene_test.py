"""The gene-level tests: their policy, and the one call that runs them in the core."""

import zlib
from dataclasses import dataclass

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._stats.regression import MarginalRegression, from_correlations
from factorindex.eqtl._analyses.transform import inverse_normal, score_table
from factorindex.eqtl._analyses.variants import Variants
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._options import Options

#: The half-widths of the windows inside the whole one.
NARROW_WINDOWS = (20_000, 100_000)
_HALF_WEIGHT_DISTANCE = 20_000
# Where one value holds more than this share of the samples, the gene is permuted.
_MOST_TIED = 0.1


@dataclass(frozen=True)
class _Settings:
    factors: int = 48
    factor_variants: int = 512
    permutations: int = 1000


@dataclass(frozen=True)
class _Request:
    raw: Floats
    response: Floats
    windows: list[tuple[int, int]]
    prior: Floats
    seed: int | None


@dataclass(frozen=True)
class Association:
    """A gene that was tested, against `variants[first:end]`."""

    gene: Gene
    response: Floats
    first: int
    end: int
    prior: Floats
    correlations: Floats
    ratios: Floats
    degrees_of_freedom: int
    #: The p-value of each window, or NaN, and then that of the single variants.
    parts: Floats
    pvalue: float
    is_permuted: bool
    spread_pvalue: float

    @property
    def lead(self) -> int:
        """The strongest variant of the window; among equals, the nearest."""
        strength = np.abs(self.correlations)
        best = np.flatnonzero(strength >= strength.max() * (1 - 1e-12))
        return int(best[self.prior[best].argmax()])

    def regressions(self, rows: slice) -> MarginalRegression:
        return from_correlations(
            self.correlations[rows], self.ratios[rows], self.degrees_of_freedom
        )


def associate(
    genes: list[Gene], variants: Variants, basis: Floats, options: Options, threads: int
) -> list[Association | str]:
    """Test genes that vary and have variants. A gene that fails gets the reason instead."""
    raw = np.array([gene.expression for gene in genes])
    # The core squares these, so they are brought near 1 by an exact factor.
    units = np.exp2(np.frexp(np.abs(raw).max(axis=1))[1] - 1.0)
    raw /= units[:, None]
    responses = inverse_normal(raw) if options.normalize else raw
    widths = [*(min(width, options.window) for width in NARROW_WINDOWS), options.window]
    requests = []
    for gene, values, response in zip(genes, raw, responses, strict=True):
        windows = [variants.between(*gene.window(width)) for width in widths]
        pos = variants.pos[slice(*windows[-1])]
        distance = np.maximum(np.maximum(gene.start + 1 - pos, pos - gene.end), 0)
        prior = _HALF_WEIGHT_DISTANCE / (distance + float(_HALF_WEIGHT_DISTANCE))
        seed = zlib.crc32(gene.name.encode()) << 32 | options.seed if _is_tied(values) else None
        requests.append(_Request(values, response, windows, prior, seed))

    n = basis.shape[1]
    outcomes = _core.test_genes(variants, basis, score_table(n), requests, _Settings(), threads)
    results: list[Association | str] = []
    for gene, unit, request, outcome in zip(genes, units, requests, outcomes, strict=True):
        if isinstance(outcome, str):
            results.append(outcome)
            continue
        (first, end), seed, pvalue = request.windows[-1], request.seed, outcome["pvalue"]
        unit = 1.0 if options.normalize else unit
        ratios = outcome["length"] * unit * variants.scales[first:end]
        if seed is None and end - first > 1:
            pvalue = _allow_for_dependence(pvalue)
        results.append(
            Association(
                gene=gene,
                response=request.response,
                first=first,
                end=end,
                prior=request.prior,
                correlations=outcome["correlations"],
                ratios=ratios,
                degrees_of_freedom=n - len(basis) - 1,
                parts=outcome["parts"],
                pvalue=pvalue,
                is_permuted=seed is not None,
                spread_pvalue=_allow_for_dependence(outcome["spread"]),
            )
        )
    return results


def _is_tied(values: Floats) -> bool:
    ordered, reach = np.sort(values), max(int(_MOST_TIED * len(values)), 1)
    return bool((ordered[reach:] == ordered[:-reach]).any())


def _allow_for_dependence(p: float) -> float:
    """Cauchy's rule is exact far in the tail, but rejects a fifth too often near 5%.

    The curve is fitted to null simulations. Its tenth in the tail is for expression that normal
    scores leave not quite normal.
    """
    return p * (1 + (1 - p) * (0.1 + 0.14 * p / (p + 0.012)))
