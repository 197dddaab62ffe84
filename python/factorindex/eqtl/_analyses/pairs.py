"""An eGene's significant variants, under its own threshold on their nominal p-values."""

import numpy as np
from scipy import special

from factorindex._base.types import Floats
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.nominal import regressions


def candidate_pairs(tested: TestedGenes) -> list[Findings]:
    """The lead, and all that would pass at the highest level that the q-values can lead to."""

    def of_gene(gene: Association) -> Findings:
        if not tested.may_be_egene(gene):
            return Findings()
        threshold = special.betaincinv(*gene.smallest_null, tested.options.fdr)
        least = special.betainccinv(0.5, gene.degrees_of_freedom / 2, threshold)
        # Among relatives a variant's own fit may give a smaller p-value than its correlation.
        near = np.union1d(np.flatnonzero(gene.correlations**2 >= 0.7 * least), [gene.lead])
        places, columns = regressions(gene, near)
        passes = (columns["pval_nominal"] <= threshold) | (places == gene.first + gene.lead)
        kept = {name: values[passes] for name, values in columns.items()}
        return Findings({}, {"pairs": Listing(places[passes], kept)})

    return tested.each(of_gene)


def thresholds(
    pvalues: Floats, qvalues: Floats, shapes: tuple[Floats, Floats], fdr: float
) -> Floats:
    """For each gene, the quantile of its smallest p-value's null at the level of the FDR's cut.

    That level is midway between the genes on either side of the cut, and at most the FDR itself.
    """
    below, above = (
        pvalues[qvalues <= fdr].max(initial=0),
        pvalues[qvalues > fdr].min(initial=np.inf),
    )
    return np.asarray(special.betaincinv(*shapes, min((below + above) / 2, fdr)))
