"""What large or gappy inputs cost a scan: python benches/eqtl_input_sizes.py [wide nominal gaps]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22, factorindex

from factorindex.eqtl._outputs.bed import write_bed


def bed(samples: list[str], chrom: str, sites: np.ndarray) -> pd.DataFrame:
    values = np.random.default_rng(0).standard_normal((len(sites), len(samples))).round(3)
    genes = {"chr": chrom, "start": sites - 1, "end": sites, "id": np.arange(len(sites))}
    return pd.concat([pd.DataFrame(genes), pd.DataFrame(values, columns=samples)], axis=1)


def wide(folder: Path, n: int = 2000, genes: int = 20_000, variants: int = 20_000) -> None:
    """Variants are 100 kb apart, so that the memory is the expression's."""
    samples = [f"s{i}" for i in range(n)]
    write_bed(folder / "wide.bed.gz", bed(samples, "1", 100_000 * np.arange(1, genes + 1)))
    codes = np.random.default_rng(1).choice(np.uint8([0, 2, 2, 3]), (variants, n // 4, 4))
    packed = codes @ np.uint8([1, 4, 16, 64])
    (folder / "calls.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    lines = (f"1\tv{j}\t0\t{100_000 * j + 1}\tG\tA\n" for j in range(variants))
    (folder / "calls.bim").write_text("".join(lines))
    (folder / "calls.fam").write_text("".join(f"0 {x} 0 0 0 -9\n" for x in samples))
    seconds, peak = factorindex("cis", folder / "calls", folder / "wide.bed.gz", folder / "out")
    print(f"{genes:,} genes by {n:,} samples: {peak:.0f} MB, {seconds:.0f} s")


def nominal(folder: Path, genes: int = 3000) -> None:
    """All within 300 kb, on real genotypes."""
    prefix = chromosome_22()[0]
    samples = pd.read_csv(prefix.with_suffix(".psam"), sep="\t")["#IID"].tolist()
    write_bed(folder / "near.bed.gz", bed(samples, "22", 44_500_000 + 100 * np.arange(genes)))
    command = ["cis", prefix, folder / "near.bed.gz", folder / "out", "--no-models"]
    without, peak = (factorindex(*command, *more)[1] for more in ([], ["--nominal"]))
    print(f"--nominal for {genes:,} genes: {peak - without:.0f} MB more than {without:.0f}")


def gaps(folder: Path) -> None:
    prefix, expression, covariates = chromosome_22()
    table = pd.read_csv(expression, sep="\t")
    values = table.iloc[:, 6:]
    gapped = values.mask(np.random.default_rng(0).random(values.shape) < 0.02)
    write_bed(folder / "gaps.bed.gz", pd.concat([table.iloc[:, :4], gapped], axis=1))
    options = [folder / "out", "--covariates", covariates, "--threads", 1]
    whole, slow = (
        factorindex("cis", prefix, x, *options)[0] for x in (expression, folder / "gaps.bed.gz")
    )
    print(f"2% of the expression missing: {slow / whole:.2f} times {whole:.1f} s")


if __name__ == "__main__":
    for measure in (wide, nominal, gaps):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch))
