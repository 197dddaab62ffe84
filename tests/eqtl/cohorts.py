"""Studies whose samples are related, with variants on many chromosomes."""

import numpy as np
import pandas as pd
from eqtl.study import BED, SITE, Study

CHROMOSOMES = 20


def haplotypes(random, frequencies, n):
    return random.random((len(frequencies), n)) < frequencies[:, None]


def cohort(folder, kind, n=160, p=1200, n_genes=600, seed=0):
    """Null expression, of whose variance a group shares up to 80%. `groups` labels those."""
    random = np.random.default_rng(seed)
    study = Study(folder, n=n, p=2, n_genes=1)
    frequencies = random.uniform(0.15, 0.5, p)
    size = {"strangers": 1, "twice": 2, "siblings": 4, "ancestries": n // 2}[kind]
    study.groups = groups = np.arange(n) // size
    if kind == "siblings":
        parents = [haplotypes(random, frequencies, n // 4)[:, groups] for _ in range(4)]
        alleles = [np.where(random.random((p, n)) < 0.5, *parents[k : k + 2]) for k in (0, 2)]
    elif kind == "ancestries":
        drifted = random.beta(9 * frequencies, 9 * (1 - frequencies), (2, p)).T[:, groups]
        alleles = random.random((2, p, n)) < drifted
    else:
        alleles = [haplotypes(random, frequencies, n // size)[:, groups] for _ in range(2)]
    study.dosages = np.add(*alleles, dtype=float)
    chrom, pos = (np.arange(p) * CHROMOSOMES // p + 1).astype(str), 10_000 * (np.arange(p) + 1)
    names = [f"rs{j}" for j in range(p)]
    study.sites = pd.DataFrame(dict(zip(SITE, [chrom, pos, names, "A", "G"], strict=True)))
    study.causal = at = np.arange(n_genes) * p // n_genes
    bed = [chrom[at], pos[at] - 1, pos[at], [f"g{k:04}" for k in range(n_genes)]]
    study.genes = pd.DataFrame(dict(zip(BED, bed, strict=True)))
    share = random.uniform(0.2, 0.8, (n_genes, 1))
    shared = random.standard_normal((n_genes, n // size))[:, groups]
    own = random.standard_normal((n_genes, n))
    study.expression = np.sqrt(share) * shared + np.sqrt(1 - share) * own
    return study


def relationship(study):
    rows = study.dosages - study.dosages.mean(axis=1, keepdims=True)
    return rows.T @ rows / rows.var(axis=1).sum()


def plant(study, size, genes=slice(None)):
    study.expression[genes] += size * study.dosages[study.causal[genes]]


def add_factors(study, count, size):
    random = np.random.default_rng(7)
    factors = random.standard_normal((count, len(study.samples)))
    study.expression += size * random.standard_normal((len(study.genes), count)) @ factors
    return factors


def scan(study, **options):
    return study.scan(**{"finemap": False, "window": 100_000} | options)


def assert_level(pvalues, least=0.6):
    pvalues, levels = pvalues.dropna().to_numpy(), np.array([0.05, 0.01])
    rates = (pvalues[:, None] <= levels).mean(axis=0)
    assert (rates <= levels + 3 * np.sqrt(levels / len(pvalues))).all(), rates
    assert rates[0] >= least * levels[0], rates
