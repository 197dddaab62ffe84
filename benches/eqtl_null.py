"""How often the gene and spread tests reject, with null expression on real genotypes.

python benches/eqtl_null.py [CASE ...] [--samples N ...] [--seeds N ...] [--data fastqtl-doc]
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22, fetch

from factorindex import eqtl
from factorindex.eqtl._inputs.genotypes import Block, open_genotypes

GENES = 5000  # for each seed
LEVELS = (0.05, 0.01, 0.001)
# From standard normal noise e, a combination c of the covariates, and a variant's effect g.
NULLS = {
    "normal": lambda e, c, g: e + c,
    "skewed": lambda e, c, g: np.exp(e + c),
    "heavy": lambda e, c, g: np.sinh(1.2 * e) + 4 * c,
    "zeros90": lambda e, c, g: zeros(e, 0.9),
    "zeros90-covariates": lambda e, c, g: zeros(e + c, 0.9),
    "zeros50": lambda e, c, g: zeros(e + c, 0.5),
    "zeros9": lambda e, c, g: zeros(e, 0.09),
}
SHIFTS = {
    "shift": lambda e, c, g: e + c + g,
    "shift-skewed": lambda e, c, g: np.exp(0.7 * e) + g,
    "shift-log": lambda e, c, g: np.exp(e + c + g),
    "spread": lambda e, c, g: e * np.exp(0.25 * np.sign(g)) + c,
}


def zeros(values: np.ndarray, share: float) -> np.ndarray:
    return np.exp(values) * (values > np.quantile(values, share, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*NULLS, *SHIFTS])
    parser.add_argument("--samples", nargs="*", type=int, default=[100, 358])
    parser.add_argument("--seeds", nargs="*", type=int, default=[1, 2, 3, 4])
    parser.add_argument("--data", default="qtltools-example")
    parser.add_argument("--window", type=int, default=1_000_000)
    options = parser.parse_args()
    genotypes, _, covariates = chromosome_22()
    if options.data == "fastqtl-doc":
        folder = fetch(options.data)
        genotypes, covariates = folder / "genotypes.vcf.gz", folder / "covariates.txt.gz"
    source = open_genotypes(genotypes)
    known = pd.read_csv(covariates, sep=r"\s+", index_col=0)[source.samples]
    block = Block.join(list(source.stream(np.arange(len(source.samples)))), len(source.samples))

    print("| Expression | n | Gene test | Spread test |\n|---|---|---|---|")
    for n, case in itertools.product(options.samples, options.cases):
        randoms = (np.random.default_rng([seed, n, *case.encode()]) for seed in options.seeds)
        genes = pd.concat(scan(block, known, case, n, options.window, each) for each in randoms)
        gene_test = rates(genes["pval_gene"]) if case in NULLS else ""
        print(f"| {case} | {n} | {gene_test} | {rates(genes['pval_spread'])} |", flush=True)


def scan(
    block: Block, known: pd.DataFrame, case: str, n: int, window: int, random: np.random.Generator
) -> pd.DataFrame:
    """Genes in n random samples, each some 30 kb from a variant that may shift it."""
    used = random.permutation(known.shape[1])[:n]
    known, dosages = known.iloc[:, used], block.dosages[:, used]
    causal = random.choice(np.flatnonzero(dosages.var(axis=1) > 0.02), GENES)
    shifts = standardize(dosages[causal]) * random.uniform(0, 1.2, (GENES, 1))
    mixed = standardize(random.standard_normal((GENES, len(known))) @ standardize(known.to_numpy()))
    values = (NULLS | SHIFTS)[case](random.standard_normal(shifts.shape), mixed, shifts)
    start = block.variants["pos"].to_numpy()[causal] + random.laplace(0, 3e4, GENES).astype(int)
    bed = pd.DataFrame({"chr": "22", "start": start, "end": start + 1, "id": range(GENES)})
    return eqtl.map_cis(
        pd.DataFrame(dosages, columns=known.columns),
        pd.concat([bed, pd.DataFrame(values, columns=known.columns)], axis=1),
        known,
        variants=block.variants,
        window=window,
        models=False,
    ).genes


def standardize(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


def rates(pvalues: pd.Series) -> str:
    pvalues = pvalues.dropna()
    return ", ".join(f"{(pvalues <= level).mean():.4f}" for level in LEVELS) if len(pvalues) else ""


if __name__ == "__main__":
    main()
