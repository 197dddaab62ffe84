"""One test for the phenotypes that belong to one gene, such as its exons or introns."""

from collections import defaultdict

import numpy as np

from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.gene_test import group_pvalue
from factorindex.eqtl._analyses.nominal import regressions


def group_tests(tested: TestedGenes) -> list[Findings]:
    """Each group's row goes with its best phenotype, and that phenotype's lead."""
    members: dict[str | None, list[Association]] = defaultdict(list)
    for gene in tested.genes:
        members[gene.gene.group].append(gene)

    def of_gene(gene: Association) -> Findings:
        own = members[gene.gene.group]
        if gene is not min(own, key=_weakness):
            return Findings()
        lead = regressions(gene, np.array([gene.lead]))
        columns = {
            "group_id": np.array([gene.gene.group], object),
            "group_size": np.array([len(own)]),
            "pval_group": np.array([group_pvalue(own)]),
            "qval": np.array([np.nan]),
            "pval_gene": np.array([gene.pvalue]),
        }
        return Findings({}, {"groups": Listing(lead.places, lead.columns | columns)})

    return tested.each(of_gene)


def _weakness(gene: Association) -> tuple[float, float]:
    """P-values have a floor, and the statistic goes on."""
    return gene.pvalue, -gene.statistic
