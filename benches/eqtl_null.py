"""How often the gene and spread tests reject, with null expression on real genotypes.

python benches/eqtl_null.py [CASE ...] [--samples N ...] [--tests N] [--data fastqtl-doc]
"""

import argparse

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22, fetch
from factorindex import eqtl
from factorindex.eqtl.genotypes import Block, open_genotypes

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
    parser.add_argument("--tests", type=int, default=20_000)
    parser.add_argument("--data", default="qtltools-example")
    parser.add_argument("--window", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    genotypes, _, covariates = chromosome_22()
    if options.data == "fastqtl-doc":
        folder = fetch(options.data)
        genotypes, covariates = folder / "genotypes.vcf.gz", folder / "covariates.txt.gz"
    source, table = open_genotypes(genotypes), pd.read_csv(covariates, sep=r"\s+", index_col=0)
    block = Block.join(list(source.stream(np.arange(len(source.samples)))), len(source.samples))
    sites = block.variants[["chrom", "pos", "variant_id", "ref", "alt"]]

    print("| Expression | n | Gene test | Spread test |\n|---|---|---|---|")
    for n in options.samples:
        for case in options.cases:
            random = np.random.default_rng([options.seed, n, *case.encode()])
            used = random.permutation(len(source.samples))[:n]
            samples, dosages = [source.samples[i] for i in used], block.dosages[:, used]
            varying = np.flatnonzero(dosages.var(axis=1) > 0.02)
            causal = random.choice(varying, options.tests)
            shifts = standardize(dosages[causal]) * random.uniform(0, 1.2, (options.tests, 1))
            known = standardize(table[samples].to_numpy())
            mixed = standardize(random.standard_normal((options.tests, len(known))) @ known)
            values = (NULLS | SHIFTS)[case](random.standard_normal(shifts.shape), mixed, shifts)
            start = (sites["pos"].to_numpy()[causal] + random.laplace(0, 3e4, len(causal))).astype(
                int
            )
            bed = pd.DataFrame(
                {"chr": "22", "start": start, "end": start + 1, "id": range(len(start))}
            )
            genes = eqtl.map_cis(
                pd.DataFrame(dosages, columns=samples),
                pd.concat([bed, pd.DataFrame(values, columns=samples)], axis=1),
                table,
                variants=sites,
                window=options.window,
                models=False,
            ).genes
            gene_test = rates(genes["pval_gene"]) if case in NULLS else ""
            print(f"| {case} | {n} | {gene_test} | {rates(genes['pval_spread'])} |", flush=True)


def standardize(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


def rates(pvalues: pd.Series) -> str:
    pvalues = pvalues.dropna()
    return ", ".join(f"{(pvalues <= level).mean():.4f}" for level in LEVELS) if len(pvalues) else ""


if __name__ == "__main__":
    main()
