"""The scan's peak memory on chromosome 22, and on copies of it as further chromosomes.

python benches/eqtl_memory.py [COPIES ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from eqtl_data import chromosome_22, factorindex

genotypes, phenotypes, covariates = chromosome_22()
with tempfile.TemporaryDirectory() as name:
    prefix = Path(name, "copies")
    convert = ["plink2", "--pfile", genotypes, "--make-bed", "--out", prefix, "--silent"]
    subprocess.run(convert, check=True)
    calls = prefix.with_suffix(".bed").read_bytes()
    sites = pd.read_csv(prefix.with_suffix(".bim"), sep="\t", header=None).iloc[:, 1:]
    genes = pd.read_csv(phenotypes, sep="\t")
    for copies in map(int, sys.argv[1:] or [1, 6]):
        chromosomes = range(1, copies + 1)
        prefix.with_suffix(".bed").write_bytes(calls[:3] + calls[3:] * copies)
        bim = pd.concat(dict.fromkeys(chromosomes, sites)).droplevel(1)
        bim.to_csv(prefix.with_suffix(".bim"), sep="\t", header=False)
        bed = [genes.assign(**{"#chr": k, "gene": genes["gene"] + f"_{k}"}) for k in chromosomes]
        pd.concat(bed).to_csv(Path(name, "genes.txt"), sep="\t", index=False)
        inputs = [prefix, Path(name, "genes.txt"), Path(name, "out"), "--covariates", covariates]
        print("{} chromosomes: {:.1f} s, {:.0f} MB".format(copies, *factorindex("cis", *inputs)))
