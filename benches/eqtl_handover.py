"""Thresholds, groups, fold changes and exported files, beside the programs that users know.

    python benches/eqtl_handover.py thresholds PYTHON    # an interpreter that has tensorQTL
    python benches/eqtl_handover.py groups PYTHON
    python benches/eqtl_handover.py coloc RSCRIPT        # an Rscript that has coloc
    python benches/eqtl_handover.py twas PYTWAS          # the pytwas command
    python benches/eqtl_handover.py null-groups
    python benches/eqtl_handover.py folds

All plant effects on the real genotypes of chromosome 22. tensorQTL's answers are kept in data/.
"""

import hashlib
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22
from eqtl_finemap import Study, simulate
from scipy import stats

from factorindex import eqtl

TENSORQTL = """
import sys, numpy as np, pandas as pd
from tensorqtl import cis
data, size = np.load(sys.argv[1]), int(sys.argv[3])
variants = pd.DataFrame({"chrom": "22", "pos": data["pos"]}).rename(index=str)
genes = pd.DataFrame({"chr": "22", "pos": data["starts"]}).rename(index=str)
genes = genes.sort_values("pos", kind="stable")
cis.map_cis(
    pd.DataFrame(data["dosages"]).rename(index=str), variants,
    pd.DataFrame(data["expression"]).rename(index=str).loc[genes.index], genes,
    group_s=pd.Series(genes.index.astype(int) // size, genes.index) if size > 1 else None,
    nperm=1000, seed=0, verbose=False,
).to_csv(sys.argv[2])
"""
COLOC = """
ours <- as.matrix(read.csv("lbf.csv", row.names = 1))
trait <- as.matrix(read.csv("trait.csv", row.names = 1))
genes <- read.csv("genes.csv")$phenotype_id
for (gene in unique(genes)) for (kind in 1:2) {
  own <- function(x) {
    x <- t(x[genes == gene, , drop = FALSE])
    colnames(x) <- sub(".*:", "", colnames(x))
    x
  }
  found <- coloc::coloc.bf_bf(own(ours), own(trait[, kind, drop = FALSE]))$summary
  cat(kind, max(found$PP.H4.abf), max(found$PP.H3.abf), "\\n")
}
"""
EXONS = 6


def tensorqtl(python: str, study: Study, group_size: int) -> pd.DataFrame:
    arrays = {name: getattr(study, name) for name in ("dosages", "pos", "starts", "expression")}
    key = hashlib.sha1(study.expression.tobytes()).hexdigest()
    kept = chromosome_22()[0].parent / f"tensorqtl-{key}.csv"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "data.npz"), **arrays)
            command = [python, "-c", TENSORQTL, path, kept, str(group_size)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return pd.read_csv(kept, dtype={"phenotype_id": str}).set_index("phenotype_id")


def thresholds(python: str) -> None:
    study = simulate("near", 120, 2)
    study.expression[::2] = np.random.default_rng(0).normal(size=study.expression[::2].shape)
    theirs = tensorqtl(python, study, 1)
    result = study.scan(120, null_model="linear", finemap=False)
    genes = result.genes.set_index("phenotype_id").loc[theirs.index]
    ours = genes["pval_nominal_threshold"]
    level = stats.beta.cdf(ours, genes["beta_shape1"], genes["beta_shape2"]).mean()
    their = stats.beta.ppf(level, theirs["beta_shape1"], theirs["beta_shape2"])
    # tensorQTL's Beta law is of p-values at a fitted number of degrees of freedom.
    t = stats.t.isf(their / 2, theirs["true_df"]) / np.sqrt(theirs["true_df"])
    converted = 2 * stats.t.sf(t * np.sqrt(356), 356)
    for name, ratios in [("as it gives them", ours / their), ("as nominal p", ours / converted)]:
        print(
            f"Ours over tensorQTL's, {name}, at level {level:.3f}: median {ratios.median():.2f}, "
            f"{ratios.min():.2f} to {ratios.max():.2f}; {ratios.between(1 / 1.5, 1.5).mean():.0%} "
            "within a factor of 1.5"
        )
    random, passed = np.random.default_rng(1), []
    for k, gene in list(enumerate(genes.index))[::6]:
        x = stats.zscore(study.dosages[study.window(int(gene))], axis=1)
        y = stats.zscore(random.standard_normal((358, 4000), np.float32))
        r = np.abs(x @ y).max(axis=0) / 358
        smallest = 2 * stats.t.sf(r * np.sqrt(356 / (1 - r**2)), 356)
        passed.append([np.mean(smallest <= each[k]) for each in (ours.to_numpy(), their)])
    print("Null genes with a pair: ours {:.3f}, tensorQTL {:.3f}".format(*np.mean(passed, axis=0)))
    egenes = genes.index[genes["qval"] <= 0.05]
    print(f"{egenes.isin(result.pairs['phenotype_id']).sum()} of {len(egenes)} eGenes have a pair")


def exons(count: int, share: float) -> Study:
    """Six exons a gene, correlated from 0 to 0.9. A variant explains `share` of one of them."""
    study, random = simulate("near", count, 3), np.random.default_rng(3)
    n, shared = study.dosages.shape[1], np.resize([0, 0.3, 0.6, 0.9], count)[:, None, None]
    values = np.sqrt(shared) * random.normal(size=(count, 1, n))
    values = values + np.sqrt(1 - shared) * random.normal(size=(count, EXONS, n))
    x = stats.zscore(study.dosages[[causal[0] for causal in study.causal]], axis=1)
    values[:, 2] = np.sqrt(1 - share) * values[:, 2] + np.sqrt(share) * x
    return Study(study.dosages, study.pos, study.starts.repeat(EXONS), values.reshape(-1, n), [])


def group_pvalues(study: Study) -> pd.Series:
    groups = {str(k): str(k // EXONS) for k in range(len(study.starts))}
    return study.scan(len(groups), groups=groups, finemap=False).groups["pval_group"]


def groups(python: str) -> None:
    study = exons(100, 0.05)
    theirs = tensorqtl(python, study, EXONS)["pval_beta"]
    for name, p in [("tensorQTL", theirs), ("factorindex", group_pvalues(study))]:
        print(f"{name}: {(p <= 0.05).sum()} of {len(p)} at 0.05, and {(p <= 1e-3).sum()} at 0.001")


def null_groups() -> None:
    p = group_pvalues(exons(1500, 0))
    print(
        f"{len(p)} null groups: {(p <= 0.05).mean():.4f} at 0.05, {(p <= 0.01).mean():.4f} at 0.01"
    )


def single_variants(genes: int) -> tuple[Study, np.ndarray]:
    """One variant a gene, with 15% of the variance; and the variants."""
    study, random = simulate("near", genes, 4), np.random.default_rng(4)
    causal = np.array([own[0] for own in study.causal])
    noise = random.normal(size=study.expression.shape)
    study.expression = 0.42 * stats.zscore(study.dosages[causal], axis=1) + noise
    return study, causal


def trait_scores(study: Study, gene: int, variant: int, z: float, random) -> np.ndarray:
    """The z-scores of a large GWAS in the gene's window, in which one variant has mean `z`."""
    x = stats.zscore(study.dosages[study.window(gene)].astype(float), axis=1)
    n = x.shape[1]
    return x @ (z * stats.zscore(study.dosages[variant]) / n + random.normal(size=n) / np.sqrt(n))


def coloc(rscript: str) -> None:
    (study, causal), random = single_variants(20), np.random.default_rng(5)
    with tempfile.TemporaryDirectory() as name:
        folder, traits = Path(name), []
        eqtl.write_cis(*study.frames(20), folder / "scan", lbf=True, models=False)
        factors = pd.read_parquet(folder / "scan.lbf.parquet")
        for gene in factors["phenotype_id"].unique().astype(int):
            ld = np.abs(trait_scores(study, gene, causal[gene], 1e6, random)) / 1e6
            distinct = study.window(gene).start + np.abs(ld - 0.3).argmin()
            z = np.column_stack(
                [trait_scores(study, gene, j, 8, random) for j in (causal[gene], distinct)]
            )
            traits.append(0.5 * (np.log(0.02) + 0.98 * z**2))
        # The simulated alleles are all A and G, so two variants can share a spelling.
        index = factors["phenotype_id"] + ":" + factors["variant_id"]
        factors.filter(like="lbf_variable").set_axis(index).to_csv(folder / "lbf.csv")
        factors[["phenotype_id"]].to_csv(folder / "genes.csv")
        pd.DataFrame(np.vstack(traits), index).to_csv(folder / "trait.csv")
        (folder / "check.R").write_text(COLOC)
        done = subprocess.run([rscript, "check.R"], cwd=folder, check=True, capture_output=True)
    kind, shared, _ = np.loadtxt(io.BytesIO(done.stdout)).T
    for k, case in [(1, "A shared variant"), (2, "A distinct one, at |r| = 0.3")]:
        own = shared[kind == k]
        print(
            f"{case}: PP.H4 > 0.8 in {(own > 0.8).sum()} of {len(own)}, median {np.median(own):.3g}"
        )


def twas(pytwas: str) -> None:
    (study, causal), random = single_variants(200), np.random.default_rng(6)
    apart = np.unique(study.starts // 3_000_000, return_index=True)[1]
    apart = apart[np.diff(study.starts[apart], prepend=0) > 2_000_000]
    study = Study(study.dosages, study.pos, study.starts[apart], study.expression[apart], [])
    planted, scores = np.resize([8, 0, -8], len(apart)), np.zeros(len(study.pos))
    for gene, z in enumerate(planted):
        scores[study.window(gene)] = trait_scores(study, gene, causal[apart[gene]], z, random)
    genotypes, phenotypes = study.frames(len(apart))
    phenotypes["gene"] = "g" + phenotypes["gene"]
    # Half of the GWAS's variants count the other allele.
    flip = random.random(len(scores)) < 0.5
    gwas = {"SNP": genotypes["variant_id"], "Z": np.where(flip, -scores, scores)}
    gwas |= {"A1": np.where(flip, "A", "G"), "A2": np.where(flip, "G", "A")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(gwas).to_csv(folder / "gwas.txt", sep="\t", index=False)
        eqtl.write_cis(genotypes, phenotypes, folder / "scan", weights=True, models=False)
        database, covariances = eqtl.export_predictdb(folder / "scan")
        command = [pytwas, "spredixcan", "--model_db_path", database, "--covariance", covariances]
        command += ["--gwas_file", "gwas.txt", "--zscore_column", "Z", "--output_file", "out.csv"]
        subprocess.run(command, cwd=folder, check=True)
        found = pd.read_csv(folder / "out.csv").set_index("gene").loc[phenotypes["gene"]]
    print(found[["zscore", "pred_perf_r2", "n_snps_used"]].assign(planted=planted).round(2))


def folds() -> None:
    (study, causal), random = single_variants(400), np.random.default_rng(7)
    means = 2.0 + study.dosages[causal]
    noisy = means * random.lognormal(0, 0.3, means.shape)
    for name, values in [("Log-normal", noisy), ("Counts near 5", random.poisson(2 * noisy))]:
        study.expression = values.astype(float)
        signals = study.scan(400, normalize=True).signals.query("rank == 1")
        genes, leads = (
            signals["phenotype_id"].astype(int),
            signals["variant_id"].str[2:].astype(int),
        )
        # A lead in LD with the variant may count its other allele.
        ld = [
            np.corrcoef(study.dosages[[j, k]])[0, 1]
            for j, k in zip(causal[genes], leads, strict=True)
        ]
        estimates = signals["log2_afc"] * np.sign(ld)
        covered = (estimates - 1).abs() < 1.96 * signals["log2_afc_se"]
        print(
            f"{name}: {len(signals)} signals, mean fold change {2 ** estimates.mean():.3f}; "
            f"{covered.mean():.1%} of the 95% intervals hold 2"
        )


if __name__ == "__main__":
    checks = [thresholds, groups, null_groups, coloc, twas, folds]
    named = {check.__name__.replace("_", "-"): check for check in checks}
    if len(sys.argv) < 2 or sys.argv[1] not in named:
        sys.exit(__doc__)
    named[sys.argv[1]](*sys.argv[2:])
