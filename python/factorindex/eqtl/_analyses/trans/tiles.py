"""A few thousand neighbouring variants against every gene, and against the factors."""

from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._analyses.trans.factors import FactorTests, standardize
from factorindex.eqtl._analyses.trans.multiplicity import effective_tests
from factorindex.eqtl._analyses.trans.pairs import Pairs, PairScan
from factorindex.eqtl._analyses.trans.stretch import Stretch
from factorindex.eqtl._analyses.variants import Variants

#: Of the variants that pass against the factors, those this near a better one are not leads.
LEAD_DISTANCE = 1_000_000
# The remainder is tested for a minor allele with this frequency or this many carriers.
_COMMON_FREQUENCY, _COMMON_CARRIERS = 0.05, 25
# A lead's genes are those that pass this rate for it, and those that load most.
_GENE_FDR, _MOST_LOADING, _MOST_LISTED = 0.1, 50, 1000


@dataclass(frozen=True)
class Lead:
    """A variant that moves the factors, with its genes."""

    place: int
    pairs: Pairs
    loadings: Floats


@dataclass(frozen=True)
class TileResult:
    variants: Variants
    hits: Pairs
    #: Each gene's strongest pair, and how many variants it was tested against.
    best: Pairs
    counts: Integers
    effective_tests: Floats
    #: The variants that pass against the factors, their columns, and the leads among them.
    broad: Integers
    broad_columns: dict[str, Floats]
    leads: list[Lead]


@dataclass(frozen=True)
class Tile:
    stretch: Stretch
    variants: Variants
    #: (genes, 2): the first variant of each tested gene's cis region, and the one after its last.
    near: Integers
    threshold: float
    draws: int
    seed: list[int]

    def scan(self) -> TileResult:
        stretch, table = self.stretch, self.variants.table
        dosages = standardize(self.variants.dosages, self.variants.scales)
        tests, flags = None, np.zeros((2, len(dosages)), bool)
        if stretch.model:
            is_common = np.abs(table["af"].to_numpy() - 0.5) <= 0.5 - _COMMON_FREQUENCY
            is_common |= table["ma_samples"].to_numpy() >= _COMMON_CARRIERS
            tests = stretch.model.test(dosages, is_common)
            if len(stretch.factors):
                flags[:] = tests.is_broad, tests.moves_factors
        scan = PairScan(
            stretch, dosages, self.variants.scales, self.near, flags[0], flags[1], self.threshold
        )
        hits, best, counts = scan.run()
        random = np.random.default_rng(self.seed)
        effective = effective_tests(dosages, stretch.expression.space, self.draws, random)
        broad, columns, leads = np.zeros(0, np.int64), {}, []
        if tests and len(broad := np.flatnonzero(tests.pvalues <= self.threshold)):
            columns = self._broad_columns(tests, broad)
            chosen = broad[spaced_leads(self.variants.pos[broad], tests.pvalues[broad])]
            leads = [self._lead(scan, tests, int(j)) for j in chosen]
        return TileResult(self.variants, hits, best, counts, effective, broad, columns, leads)

    def _broad_columns(self, tests: FactorTests, rows: Integers) -> dict[str, Floats]:
        model, whole = self.stretch.model, self.stretch.expression.axes
        assert model is not None
        # The stretch's factors lack a few genes, so each is named after its like among the study's.
        overlaps = (model.axes @ whole.T)[tests.strongest[rows]]
        names = np.abs(overlaps).argmax(axis=1)
        signs = np.sign(overlaps[np.arange(len(rows)), names])
        return {
            "pval_nominal": tests.pvalues[rows],
            "pval_single": tests.single[rows],
            "pval_joint": tests.joint[rows],
            "pval_remainder": tests.remainder[rows],
            "factor": names + 1.0,
            "correlation": tests.correlations[rows, tests.strongest[rows]] * signs,
        }

    def _lead(self, scan: PairScan, tests: FactorTests, place: int) -> Lead:
        assert self.stretch.model is not None
        direction = self.stretch.model.direction(scan.dosages[place], tests, place)
        pairs = scan.every_gene(np.array([place]))
        loadings = (self.stretch.expression.whitened @ direction.astype(np.float32))[pairs.genes]
        order = np.argsort(-np.abs(loadings), kind="stable")
        passes = bh_adjusted(pairs.columns()["pval_nominal"])[order] <= _GENE_FDR
        order = order[passes | (np.arange(len(order)) < _MOST_LOADING)][:_MOST_LISTED]
        return Lead(place, pairs.take(order), loadings[order].astype(np.float64))


def spaced_leads(pos: Integers, pvalues: Floats) -> Integers:
    """The places of the best variant, of the best one far from it, and so on; in order."""
    is_free, leads = np.ones(len(pos), bool), []
    for j in np.argsort(pvalues, kind="stable"):
        if is_free[j]:
            leads.append(j)
            is_free &= np.abs(pos - pos[j]) > LEAD_DISTANCE
    return np.sort(np.array(leads, np.int64))
