"""Debian's GEUVADIS data for the eQTL benchmarks, in the formats that each program reads."""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from fit_geuvadis import fetch


def chromosome_22() -> tuple[Path, Path, Path]:
    """The pgen prefix (made with plink2), the expression and the covariates of qtltools-example."""
    folder = fetch("qtltools-example")
    prefix = folder / "genotypes"
    if not prefix.with_suffix(".pgen").exists():
        convert = [
            "--vcf",
            folder / "genotypes.chr22.vcf.gz",
            "--make-pgen",
            "--output-chr",
            "chrM",
        ]
        subprocess.run(["plink2", *convert, "--out", prefix, "--silent"], check=True)
    return prefix, folder / "genes.50percent.chr22.bed.gz", folder / "genes.covariates.pc50.txt.gz"


def run(*command: object, cwd: Path | None = None) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole process."""
    # A child's peak starts from its parent's, so a small process stands between.
    timer = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-S", "-c", timer, *map(str, command)]
    done = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def factorindex(*arguments: object) -> tuple[float, float]:
    return run(sys.executable, "-m", "factorindex", *arguments, "--quiet")
