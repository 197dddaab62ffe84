"""The regression of a gene on each variant alone."""

import numpy as np

from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.gene_test import Association


def nominal_statistics(tested: TestedGenes) -> list[Findings]:
    return tested.each(lambda gene: Findings({}, {"nominal": regressions(gene, slice(None))}))


def regressions(gene: Association, rows: slice) -> Listing:
    """`rows` count from the start of the gene's window."""
    fits = gene.regressions(rows)
    columns = {"pval_nominal": fits.pvalues, "log10_pval_nominal": fits.log10_pvalues}
    places = np.arange(*rows.indices(gene.end - gene.first)) + gene.first
    return Listing(places, columns | {"slope": fits.slopes, "slope_se": fits.slopes_se})
