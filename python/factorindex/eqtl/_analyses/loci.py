"""What the pictures of an eGene need: its locus, thinned, and its expression by genotype."""

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.adjustment import on_rows, residuals
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.signals import correlations_with, dosages_of, unit_rows

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
#: The classes of r² with the lead that the pictures colour.
LD_CLASSES = 5
_COLUMNS, _ROWS = 100, 25


def locus_pictures(tested: TestedGenes) -> list[Findings]:
    def of_gene(gene: Association) -> Findings:
        if not tested.may_be_egene(gene):
            return Findings()
        return Findings({}, {"loci": _locus(gene), "by_genotype": _by_genotype(gene)})

    return tested.each(of_gene)


def thin(pos: Integers, heights: Floats, r2: Floats, columns: int, rows: int) -> Integers:
    """The highest point of each class of LD in each cell of a grid, in order of place."""
    across = (pos - pos.min()) * columns // (np.ptp(pos) + 1)
    up = (heights * (rows / (heights.max() or 1))).astype(np.int64)
    cells = (across * (rows + 1) + up) * LD_CLASSES + ld_class(r2)
    highest = np.zeros(columns * (rows + 1) * LD_CLASSES)
    np.maximum.at(highest, cells, heights)
    tops = np.flatnonzero(heights == highest[cells])
    return np.sort(tops[np.unique(cells[tops], return_index=True)[1]])


def ld_class(r2: Floats) -> Integers:
    return np.minimum(r2 * LD_CLASSES, LD_CLASSES - 1).astype(np.int64)


def _locus(gene: Association) -> Listing:
    window, tested = slice(gene.first, gene.end), np.flatnonzero(gene.scales)
    r2 = correlations_with(gene, unit_rows(gene, np.array([gene.lead]))[0]) ** 2
    r2[gene.lead] = 1
    # About −log p, but for a factor.
    heights = -np.log(np.maximum(1 - gene.correlations[tested] ** 2, 1e-16))
    shown = tested[thin(gene.variants.pos[window][tested], heights, r2[tested], _COLUMNS, _ROWS)]
    shown = np.union1d(shown, [gene.lead])
    columns = {"log10_pval_nominal": gene.regressions(shown).log10_pvalues, "r2": r2[shown]}
    return Listing(gene.first + shown, columns)


def _by_genotype(gene: Association) -> Listing:
    """Quantiles alone, so that no table gives one person's genotypes and expression."""
    present, covariates = gene.space.present, gene.space.covariates
    basis = covariates if present.all() else on_rows(covariates, present).basis
    dosages = dosages_of(gene, np.array([gene.lead]))[0, present]
    slope = gene.regressions(np.array([gene.lead])).slopes[0]
    response, effect = gene.response[present], slope * (dosages - dosages.mean())
    values = residuals(basis, response - effect) + effect + response.mean()
    calls = np.rint(dosages).clip(0, 2).astype(np.int64)
    sizes = np.bincount(calls)
    genotypes, ordered = np.flatnonzero(sizes), values[np.lexsort([values, calls])]
    sizes = sizes[genotypes]
    ranks = np.cumsum(sizes) - sizes + np.outer(list(QUANTILES.values()), sizes - 1)
    quantiles = np.interp(ranks, np.arange(len(ordered)), ordered)
    columns = {"genotype": genotypes, "n": sizes} | dict(zip(QUANTILES, quantiles, strict=True))
    return Listing(np.full(len(genotypes), gene.first + gene.lead), columns)
