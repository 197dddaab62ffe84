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
import pandas as pd
from eqtl_data import factorindex, run

from factorindex import eqtl

# Samples, genes, and variants for each gene. A window holds eight genes' variants.
COHORTS = {"small": (358, 80, 500), "large": (3580, 80, 500)}
BASELINE_GENES = 4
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

    def cis(genotypes: str, *options: str) -> tuple[float, float]:
        return factorindex("cis", folder / genotypes, *inputs, *options)

    def python(code: str) -> float:
        return run(sys.executable, "-c", f"import pandas as pd; {code}", cwd=folder)[0]

    glm = "plink2 --glm", plink_regressions(folder, cohort)
    rows = [("cis, pgen", *cis("two"), *glm)]
    sources = {"bed": "one", "BCF": "i.bcf", "VCF": "i.vcf.gz", "VCF with no index": "c.vcf.gz"}
    rows += [(f"cis, {kind}", *cis(path), *glm) for kind, path in sources.items()]
    rows += [(f"cis {x}", *cis("two", x), *glm) for x in ("--no-models", "--weights", "--nominal")]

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
            columns = ["command", "seconds", "MB", "baseline", "its seconds"]
            table = pd.DataFrame(survey(cohort_name, Path(scratch)), columns=columns)
        table["ratio"] = table["its seconds"] / table["seconds"]
        print("{}: {} samples, {} genes".format(cohort_name, *COHORTS[cohort_name]))
        print(table.round(2).round({"MB": 0}).to_string(index=False), flush=True)
