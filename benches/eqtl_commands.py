"""Each eQTL command as a whole process, on simulated cohorts, beside a baseline.

    python benches/eqtl_commands.py [small] [large]

The baseline of `cis` is plink2's --glm: one regression for each gene and variant of a window, with
the covariates, and no gene-level test. It runs a few genes, and is scaled to them all. The others'
baselines are in the table. This needs plink2 and bcftools.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from eqtl_data import factorindex, run
from timing import print_row, show

from factorindex import eqtl

# Samples, genes, and variants for each gene. A window holds eight genes' variants.
COHORTS = {"small": (270, 70, 600), "large": (2700, 70, 600)}
BASELINE_GENES = 4
PREDICT = """import numpy as np, pgenlib; weights = pd.read_csv('out.weights.tsv.gz', sep='\\t')
sites = pd.Index(pd.read_csv('two.pvar', sep='\\t', comment='#', header=None)[2])
reader = pgenlib.PgenReader(b'two.pgen')
rows = sites.get_indexer(weights['variant_id']).astype('u4')
calls = np.empty((len(rows), reader.get_raw_sample_ct()), 'f4')
reader.read_dosages_list(rows, calls)
pd.DataFrame(calls).mul(weights['weight'], axis=0).groupby(weights['phenotype_id']).sum()"""
EXPORT = """import sqlite3
pd.read_csv('out.weights.tsv.gz', sep='\\t').to_sql('weights', sqlite3.connect('x.db'))
pd.read_parquet('out.covariances.parquet').to_csv('x.txt.gz')"""
PCA = """import numpy as np, pgenlib; from sklearn.decomposition import PCA
reader = pgenlib.PgenReader(b'two.pgen'); rows = np.arange(0, reader.get_variant_ct(), 40, 'u4')
calls = np.empty((len(rows), reader.get_raw_sample_ct()), 'f4')
reader.read_dosages_list(rows, calls); PCA(3).fit(calls.T)
genes = pd.read_csv('c.bed.gz', sep='\\t').iloc[:, 4:].rank().rank(axis=1)
PCA(35).fit(genes.T); genes.to_csv('x.csv.gz')"""


def write_cohort(folder: Path, n: int, n_genes: int, per_gene: int) -> eqtl.SimulatedCohort:
    cohort = eqtl.simulate_cohort(n, n_genes, variants_per_gene=per_gene, rng=1)
    for k in range(20):
        cohort.covariates.loc[f"pc{k}"] = np.random.default_rng(k).standard_normal(n)
    cohort.write(folder / "c")
    for command in [
        "bcftools view c.vcf.gz -Ob -o i.bcf",
        "bcftools view i.bcf -Oz1 -o i.vcf.gz",
        "bcftools index i.bcf",
        "bcftools index i.vcf.gz",
        "plink2 --bcf i.bcf --make-pgen --out two --silent",
        "plink2 --pfile two --make-bed --out one --silent",
        "plink2 --pfile two --export bgen-1.2 bits=8 ref-first id-paste=iid --out three --silent",
    ]:
        subprocess.run(command.split(), cwd=folder, check=True)
    return cohort


def plink_regressions(folder: Path, cohort: eqtl.SimulatedCohort) -> float:
    genes = cohort.phenotypes.set_index("phenotype_id")
    genes.iloc[:, 3:].T.rename_axis("IID").to_csv(folder / "pheno.txt", sep="\t")
    covariates = cohort.covariates.T.rename(columns={"sex": "group"})
    covariates.rename_axis("IID").to_csv(folder / "covar.txt", sep="\t")
    seconds = 0.0
    for name, gene in genes[5 : 5 + BASELINE_GENES].iterrows():
        command = f"plink2 --pfile two --pheno pheno.txt --pheno-name {name} --covar covar.txt"
        command += f" --glm hide-covar --chr {gene['chr']} --from-bp {gene['end'] - 10**6}"
        seconds += run(*f"{command} --to-bp {gene['end'] + 10**6}".split(), cwd=folder)[0]
    return seconds * len(genes) / BASELINE_GENES


def survey(name: str, folder: Path) -> list[tuple[str, float, float, str, float]]:
    cohort = write_cohort(folder, *COHORTS[name])
    inputs = [folder / "c.bed.gz", folder / "out", "--covariates", folder / "c.covariates.tsv"]

    def cis(genotypes: str, *options: object) -> tuple[float, float]:
        return factorindex("cis", folder / genotypes, *inputs, *options)

    def python(code: str) -> float:
        return run(sys.executable, "-c", f"import pandas as pd; {code}", cwd=folder)[0]

    glm = "plink2 --glm", plink_regressions(folder, cohort)
    rows = [("cis, pgen", *cis("two"), *glm)]
    sources = {"bed": "one", "BCF": "i.bcf", "VCF": "i.vcf.gz", "VCF with no index": "c.vcf.gz"}
    sources["BGEN with no index"] = "three.bgen"
    rows += [(f"cis, {kind}", *cis(path), *glm) for kind, path in sources.items()]
    cohort.covariates.loc[["age"]].to_csv(folder / "context.txt", sep="\t")
    rows.append(("cis --interaction", *cis("two", "--interaction", folder / "context.txt"), *glm))
    for flags in "--no-models --no-finemap", "--nominal", "--lbf", "--weights":
        rows.append((f"cis {flags}", *cis("two", *flags.split()), *glm))
    exported = factorindex("export", "predictdb", folder / "out")
    rows.append(("export", *exported, "pandas: to_sql and to_csv", python(EXPORT)))
    predict = "from factorindex import eqtl; eqtl.predict_expression('two', 'out.weights.tsv.gz')"
    predicted = run(sys.executable, "-c", predict, cwd=folder)
    rows.append(("predict_expression", *predicted, "pandas and pgenlib", python(PREDICT)))
    every = "plink2 --pfile two --pheno pheno.txt --covar covar.txt --glm hide-covar --pfilter 1e-5"
    every_pair = "plink2 --glm, every gene at once", run(*every.split(), cwd=folder)[0]
    rows.append(("trans", *factorindex("trans", folder / "two", *inputs), *every_pair))

    plots = "import matplotlib.pyplot as plt; genes = pd.read_csv('out.genes.tsv.gz', sep='\\t'); "
    plots += "[genes.plot(y='slope').figure.savefig('x.png') for _ in range(8)]; genes.to_html()"
    rows.append(
        ("report", *factorindex("report", folder / "out"), "pandas: 8 plots", python(plots))
    )
    for index in range(1, 3):
        cis("two", "--nominal", "--chunk", f"{index}/2")
    join = "pd.concat(pd.read_parquet(f'out.chunk-{i}-of-2.nominal.parquet') for i in (1, 2))"
    joining = python(f"{join}.to_parquet('x.parquet')")
    rows.append(("merge", *factorindex("merge", folder / "out"), "pandas.concat", joining))
    pca = python(PCA)
    rows.append(("prepare", *factorindex("prepare", folder / "two", *inputs), "sklearn PCA", pca))
    return rows


if __name__ == "__main__":
    for cohort_name in sys.argv[1:] or COHORTS:
        with tempfile.TemporaryDirectory() as scratch:
            rows = survey(cohort_name, Path(scratch))
        print("\n{}: {} samples, {} genes\n".format(cohort_name, *COHORTS[cohort_name]))
        print_row("Command", "Time", "Peak MB", "Baseline", "Its time", "Ratio", header=True)
        for command, ours, peak, baseline, theirs in rows:
            print_row(
                command, show(ours), f"{peak:.0f}", baseline, show(theirs), f"{theirs / ours:.2f}"
            )
