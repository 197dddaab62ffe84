"""What a scan learns once, before its batches: the null model, and the prior on distance."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from factorindex._base.messages import log
from factorindex._base.types import Integers
from factorindex.eqtl._analyses.gene_test import evidence_by_distance
from factorindex.eqtl._analyses.null.hidden import Places
from factorindex.eqtl._analyses.null.learning import learn
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.null.panel import FEWEST_GENES, Panel
from factorindex.eqtl._analyses.null.prior import DistancePrior, GeneEvidence
from factorindex.eqtl._analyses.null.relatives import FEWEST_VARIANTS, Markers
from factorindex.eqtl._analyses.variants import filter_variants
from factorindex.eqtl._inputs.batches import Batch, genes_of, read_blocks
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.cohort import Cohort
from factorindex.eqtl._inputs.genotypes import Genotypes, Region
from factorindex.eqtl._inputs.genotypes.thinning import thin_variants
from factorindex.eqtl._inputs.kinship import GivenKinship
from factorindex.eqtl._inputs.phenotypes import Phenotypes
from factorindex.eqtl._options import Options

_MARKERS = 4000
# The prior is learned from a few runs of neighbouring genes, which share their variants.
_RUN_GENES, _RUN_BASES = 50, 10_000_000
_FEWEST_PILOT_GENES, _MOST_PILOT_GENES, _PILOT_SHARE = 200, 600, 0.03


def learn_null_model(
    genotypes: Genotypes,
    columns: Integers,
    cohort: Cohort,
    phenotypes: Phenotypes,
    options: Options,
    threads: int,
    kinship: GivenKinship | None = None,
    donors: Integers | None = None,
    *,
    prior: bool = True,
) -> NullModel:
    """`phenotypes` are all of the study's, in the cohort's order, whichever chunk is scanned."""
    # BLAS's last bits vary with its threads.
    with threadpool_limits(1, "blas"):
        if options.null_model == "linear":
            model = NullModel.linear(cohort.covariates)
        else:
            panel = Panel.choose(phenotypes.values, _places(phenotypes.genes, "chr", "start"))
            markers = _markers(genotypes, columns) if len(panel) >= FEWEST_GENES else None
            model = learn(cohort.covariates, panel, markers, kinship, donors)
        log.info("Null model:")
        for sentence in model.discoveries.summary:
            log.info(f"  {sentence}")
        if prior and (runs := pilot_runs(phenotypes, options.window)):
            learned = _learn_prior(runs, genotypes, columns, model, options, threads)
            model = replace(model, prior=learned)
    return model


def _places(table: pd.DataFrame, chrom: str, pos: str) -> Places:
    codes, names = pd.factorize(table[chrom])
    plain = np.array([plain_chromosome(name) for name in names], str)
    return Places(plain[codes], table[pos].to_numpy(np.int64))


def _markers(genotypes: Genotypes, columns: Integers) -> Markers | None:
    block = thin_variants(genotypes, columns, _MARKERS)
    if len(block) < FEWEST_VARIANTS:
        log.info(f"Too few common variants, {len(block)}, to find relatives or ancestry from")
        return None
    return Markers.of(block.dosages, _places(block.variants, "chrom", "pos"))


def pilot_runs(phenotypes: Phenotypes, window: int) -> list[Batch]:
    """The densest runs of genes, or none if the study has too few genes to learn from."""
    if len(phenotypes.genes) < FEWEST_GENES:
        return []
    genes = genes_of(phenotypes)
    runs = []
    for (chrom, _), group in itertools.groupby(
        genes, lambda gene: (plain_chromosome(gene.chrom), gene.start // _RUN_BASES)
    ):
        own = list(group)
        # Of a gene with many phenotypes, one is enough.
        own = own[:: max(len(own) // (10 * _RUN_GENES), 1)]
        count = math.ceil(len(own) / _RUN_GENES)
        for k in range(count):
            run = own[k * len(own) // count : (k + 1) * len(own) // count]
            starts, ends = zip(*(gene.window(window) for gene in run), strict=True)
            runs.append(Batch("pilot", run, Region(chrom, min(starts), max(ends)), 0))
    wanted = min(max(_PILOT_SHARE * len(genes), _FEWEST_PILOT_GENES), _MOST_PILOT_GENES)
    costs = [(run.region.end - run.region.start) / len(run.genes) for run in runs]
    order = np.argsort(costs, kind="stable")
    count = int(np.cumsum([len(runs[k].genes) for k in order]).searchsorted(0.9 * wanted)) + 1
    return [runs[k] for k in sorted(order[:count])]


def _learn_prior(
    runs: Sequence[Batch],
    genotypes: Genotypes,
    columns: Integers,
    model: NullModel,
    options: Options,
    threads: int,
) -> DistancePrior:
    found: list[GeneEvidence] = []
    for run, block in zip(runs, read_blocks(genotypes, runs, columns), strict=True):
        variants, _ = filter_variants(block, model.space.lengths, options, threads)
        found += evidence_by_distance(run.genes, variants, model, options)
    prior = DistancePrior.learn(found)
    log.info(f"Prior on distance: from {len(found):,} genes; {prior.describe(options.window)}")
    return prior
