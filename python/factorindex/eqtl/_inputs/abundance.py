"""Expression on its own, linear scale, which a fold change needs and normal scores have lost."""

from pathlib import Path

import numpy as np
import pandas as pd

from factorindex._base.messages import log, some
from factorindex._base.types import Floats
from factorindex.eqtl._inputs.phenotypes import Phenotypes, read_phenotypes
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.tables import Source

#: What `prepare` writes beside PREFIX.bed.gz.
ABUNDANCE_ENDING = ".abundance.bed.gz"


def read_abundance(source: Source | None, phenotypes: Phenotypes) -> Phenotypes | None:
    """The table given, or else the one that `prepare` wrote beside the phenotypes."""
    beside = Path(phenotypes.source.removesuffix(".bed.gz") + ABUNDANCE_ENDING)
    if source is None and not (phenotypes.source.endswith(".bed.gz") and beside.is_file()):
        return None
    table = read_phenotypes(beside if source is None else source)
    if _has_negative(table.values):
        raise ValueError(
            f"{table.source} has negative values, so it is not on a linear scale; give TPM or "
            "counts per million as the abundance"
        )
    return table


def abundance_rows(phenotypes: Phenotypes, abundance: Phenotypes | None) -> dict[str, Floats]:
    """Each gene's values in the samples of the phenotypes, which serve if none is negative."""
    if abundance is None:
        source, values = phenotypes, phenotypes.values
        if _has_negative(values):
            log.info("The expression has negative values, so there are no fold changes")
            return {}
    else:
        samples = phenotypes.samples
        places = Roster(abundance.samples).find(samples, phenotypes.source, abundance.source)
        if (places < 0).any():
            raise ValueError(f"{abundance.source} lacks {some(pd.Index(samples)[places < 0])}")
        source, values = abundance, abundance.expression(places)
    log.info(f"Fold changes take {source.source} to be on a linear scale")
    return dict(zip(source.genes["phenotype_id"], values, strict=True))


def _has_negative(values: Floats) -> bool:
    return bool(np.fmin.reduce(values, axis=None) < 0)
