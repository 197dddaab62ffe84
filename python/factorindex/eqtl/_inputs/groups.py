"""The groups that a file of phenotypes brings with it."""

import numpy as np

from factorindex._base.messages import log
from factorindex.eqtl._inputs.phenotypes import Phenotypes

# No gene is this long.
_WIDEST = 5_000_000


def own_groups(phenotypes: Phenotypes) -> dict[str, str] | None:
    """Those of leafcutter or QTLtools, unless each is one phenotype, or they are not genes."""
    groups, genes = phenotypes.groups, phenotypes.genes
    if groups is None or len(set(groups.values())) == len(groups):
        return None
    members = genes.groupby(genes["phenotype_id"].map(groups).to_numpy())
    spans = members["start"].max() - members["start"].min()
    if np.any(scattered := (members["chr"].nunique() > 1) | (spans > _WIDEST)):
        log.warning(
            f"{phenotypes.source}: its groups are not tested, since {str(scattered.idxmax())!r} "
            "has phenotypes far apart; give --groups to test others"
        )
        return None
    log.info(f"Groups of phenotypes in {phenotypes.source}: {len(spans):,}")
    return groups
