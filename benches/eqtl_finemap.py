"""Credible sets for planted variants on real genotypes, beside susieR's.

    python benches/eqtl_finemap.py sets close|near|far|relatives [--genes 600] [--peer 150]
    python benches/eqtl_finemap.py speed [--genes 12]

Each gene has one to three causal variants, which explain 3% to 15% of the variance each. Their
chance falls with the distance d as (1 + d / 10 kb)^−1.5 under "close", as (1 + d / 20 kb)^−1 under
"near", and not at all under "far". "relatives" is "near" in sibships of four, with a family effect
of 40% of the noise. susieR (Debian's r-cran-susier) gets the first genes, and its answers are kept
in data/.
"""

import argparse
import hashlib
import pickle
import subprocess
import tempfile
import time
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22
from scipy import special
from threadpoolctl import threadpool_limits

from factorindex import eqtl
from factorindex.eqtl._inputs.genotypes import Region, open_genotypes

WINDOW = 10**6
DECAYS = {"close": (1e4, 1.5), "near": (2e4, 1), "far": (1, 0), "relatives": (2e4, 1)}
SUSIE = """
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), n)
library(susieR)
seconds <- system.time(fit <- susie(data[, -1], data[, 1], L = 10, min_abs_corr = 0.5))
cat(seconds[[1]] + seconds[[2]], "\\n", fit$pip, "\\n")
for (set in fit$sets$cs) cat(set - 1, "\\n")
"""


@dataclass
class Study:
    dosages: np.ndarray
    pos: np.ndarray
    starts: np.ndarray
    expression: np.ndarray
    causal: list[np.ndarray]

    def window(self, gene: int) -> slice:
        start = self.starts[gene]
        return slice(*self.pos.searchsorted([start - WINDOW, start + WINDOW + 1]))

    def frames(self, genes: int, reach: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Genotypes and phenotypes. Variant j is rsj, and gene k is k."""
        samples = [f"s{i:03}" for i in range(self.dosages.shape[1])]
        sites = pd.DataFrame({"chrom": "22", "pos": self.pos, "ref": "A", "alt": "G"})
        sites["variant_id"] = "rs" + sites.index.astype(str)
        starts = self.starts[:genes]
        bed = pd.DataFrame({"chr": "22", "start": starts - 1 - reach, "end": starts + reach})
        bed["gene"] = bed.index.astype(str)
        return (
            sites.join(pd.DataFrame(self.dosages, columns=samples)),
            bed.join(pd.DataFrame(self.expression[:genes], columns=samples)),
        )

    def scan(self, genes: int, flat: bool = False, **options: object) -> eqtl.CisResult:
        """A gene that fills its window has a flat prior."""
        usual = {"window": WINDOW * (not flat), "normalize": False, "models": False, "n_threads": 1}
        return eqtl.map_cis(*self.frames(genes, WINDOW * flat), **usual | options)


def simulate(case: str, genes: int, seed: int) -> Study:
    genotypes, phenotypes, _ = chromosome_22()
    source = open_genotypes(genotypes)
    block = source.read(Region("22", 1, 10**9), np.arange(len(source.samples)))
    dosages, pos = block.dosages, block.variants["pos"].to_numpy()
    if case == "relatives":
        dosages = siblings(genotypes.parent / "genotypes.chr22.vcf.gz", seed)
    common = np.abs(dosages.mean(axis=1) - 1) <= 0.98
    starts = pd.read_csv(phenotypes, sep="\t")["end"].to_numpy()
    n = dosages.shape[1]
    study = Study(dosages[common], pos[common], np.zeros(genes, int), np.zeros((genes, n)), [])
    for gene in range(genes):
        random = np.random.default_rng([seed, gene])
        study.starts[gene] = random.choice(starts)
        window = study.window(gene)
        scale, power = DECAYS[case]
        chance = 1 / (1 + np.abs(study.pos[window] - study.starts[gene]) / scale) ** power
        count = gene % 3 + 1
        causal = window.start + random.choice(len(chance), count, False, chance / chance.sum())
        x, shares = study.dosages[causal].astype(float), random.uniform(0.03, 0.15, count)
        slopes = random.choice([-1, 1], count) * np.sqrt(shares) / x.std(axis=1)
        noise = random.normal(size=n)
        if case == "relatives":
            noise = np.sqrt(0.6) * noise + np.sqrt(0.4) * random.normal(size=n // 4).repeat(4)
        study.expression[gene] = slopes @ x + np.sqrt(1 - shares.sum()) * noise
        study.causal.append(causal)
    return study


def siblings(vcf: Path, seed: int) -> np.ndarray:
    """Four children for each of 90 couples, with one crossover in each chromosome."""
    import cyvcf2

    parents = np.array([record.genotype.array()[:180, :2] for record in cyvcf2.VCF(vcf)], np.int8)
    random, rows = np.random.default_rng(seed), np.arange(len(parents))
    children = np.zeros((len(parents), 360), np.float32)
    for child, side in np.ndindex(360, 2):
        copy = (rows > random.integers(len(rows))) ^ random.integers(2)
        children[:, child] += parents[rows, child // 4 * 2 + side, copy]
    return children


def susie(study: Study, gene: int, cached: bool = True) -> tuple[float, np.ndarray, list]:
    """Its CPU seconds, inclusion probabilities and sets."""
    window = study.window(gene)
    data = np.vstack([study.expression[gene], study.dosages[window]]).tobytes()
    kept = chromosome_22()[0].parent / "susie" / hashlib.sha1(data).hexdigest()
    if cached and kept.exists():
        return pickle.loads(kept.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data")).write_bytes(data)
        command = ["Rscript", "-e", SUSIE, path, str(study.dosages.shape[1])]
        lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    seconds, pips, *sets = (np.array(line.split(), float) for line in lines)
    answer = seconds[0], pips, [window.start + each.astype(int) for each in sets]
    kept.parent.mkdir(exist_ok=True)
    kept.write_bytes(pickle.dumps(answer))
    return answer


def describe(name: str, sets: list[list[np.ndarray]], study: Study) -> None:
    pairs = list(zip(sets, study.causal, strict=False))
    holds = [np.isin(each, causal).any() for own, causal in pairs for each in own]
    found = sum(np.isin(causal, np.concatenate([[], *own])).sum() for own, causal in pairs)
    sizes = [len(each) for own in sets for each in own]
    print(
        f"{name}, {len(sets)} genes: {len(sizes)} sets, {np.mean(holds):.1%} hold a causal one; "
        f"found {found} of {sum(len(causal) for _, causal in pairs)}; "
        f"size: median {np.median(sizes):g}, mean {np.mean(sizes):.1f}"
    )


def sets(case: str, genes: int, peer: int, seed: int) -> None:
    study = simulate(case, genes, seed)
    ours: list[list[np.ndarray]] = [[] for _ in range(genes)]
    for (gene, _), own in study.scan(genes).credible_sets.groupby(["phenotype_id", "cs_id"]):
        ours[int(gene)].append(own["variant_id"].str[2:].astype(int).to_numpy())
    describe("factorindex", ours, study)
    if not peer:
        return
    theirs = [susie(study, gene) for gene in range(peer)]
    describe("factorindex", ours[:peer], study)
    describe("susieR", [answer[2] for answer in theirs], study)
    both = [
        [len(one), len(other)]
        for own, answer, causal in zip(ours, theirs, study.causal, strict=False)
        for one in own
        for other in answer[2]
        if np.isin(causal, np.intersect1d(one, other)).any()
    ]
    print("Mean sizes where both hold a variant: {:.1f} and {:.1f}".format(*np.mean(both, axis=0)))

    pairs = []
    factors = study.scan(peer, flat=True, lbf=True, null_model="linear").lbf
    for gene, own in factors.groupby("phenotype_id"):
        values = own.filter(like="lbf_variable").to_numpy()
        places = special.softmax(values[:, values.any(axis=0)], axis=0)
        pairs.append([1 - (1 - places).prod(axis=1), theirs[int(gene)][1]])
    each = [np.corrcoef(pair)[0, 1] for pair in pairs if pair[0].any() and pair[1].any()]
    print(
        f"Flat prior: r = {np.corrcoef(np.hstack(pairs))[0, 1]:.4f} with susieR's probabilities; "
        f"the median gene has {np.median(each):.4f}"
    )


def speed(genes: int) -> None:
    """Ours is all that the scan does to fine-map a gene: the fit, its sets and its signals."""
    from factorindex.eqtl._analyses import finemap

    study, seconds, peaks, inner = simulate("near", genes, 0), [], [], finemap.fine_map_gene

    def timed(gene, *rest):
        began = time.process_time()
        findings = inner(gene, *rest)
        seconds.append((int(gene.gene.name), time.process_time() - began))
        tracemalloc.start()
        inner(gene, *rest)
        peaks.append(tracemalloc.get_traced_memory()[1] / len(gene.prior))
        tracemalloc.stop()
        return findings

    finemap.fine_map_gene = timed
    study.scan(genes)
    times = np.array([(ours, susie(study, gene, cached=False)[0]) for gene, ours in seconds])
    ours, theirs = times.mean(axis=0)
    print(
        f"{len(times)} genes: {1000 * ours:.1f} ms each, and susieR {theirs:.2f} s; the ratio is "
        f"{theirs / ours:.0f}, and at least {(times[:, 1] / times[:, 0]).min():.0f}; "
        f"NumPy's arrays peak at {np.median(peaks):.0f} bytes a variant"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["sets", "speed"])
    parser.add_argument("case", nargs="?", choices=list(DECAYS), default="near")
    parser.add_argument("--genes", type=int)
    parser.add_argument("--peer", type=int, default=150)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with threadpool_limits(1):
        if given.what == "sets":
            sets(given.case, given.genes or 600, given.peer, given.seed)
        else:
            speed(given.genes or 12)
