"""The regression of a gene on each variant alone."""

import functools

import numpy as np

from factorindex._base.types import Integers
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.windows import allele_counts


def nominal_statistics(tested: TestedGenes) -> list[Findings]:
    later = (functools.partial(regressions, gene, slice(None)) for gene in tested.genes)
    return [Findings({}, {"nominal": listing}) for listing in later]


def regressions(gene: Association, rows: slice | Integers) -> Listing:
    """`rows` count from the start of the gene's window. Untested variants are left out."""
    rows = np.arange(gene.end - gene.first)[rows]
    rows = rows[gene.scales[rows] > 0]
    fits, places = gene.regressions(rows), gene.first + rows
    columns = {"pval_nominal": fits.pvalues, "log10_pval_nominal": fits.log10_pvalues}
    columns |= {"slope": fits.slopes, "slope_se": fits.slopes_se}
    return Listing(places, columns | allele_counts(gene.variants, gene.space, places))
