"""Time `factor_analysis` beside scikit-learn's PCA.

Run `python benches/factors.py`, or name the parts to run: cases of the table, `memory`, `machine`.
With `--avx2` first, AVX-512 is hidden from every library, ours and the peer's (Linux; needs `cc`).
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from timing import peak_bytes, print_row, seconds, show

import factorindex as fi
from factorindex import _core
from factorindex._base.threads import thread_count
from factorindex._factors.design import make_design

# name: (n, p, true factors, n_factors, form)
CASES: dict[str, tuple[int, int, int, Any, str]] = {
    "small": (300, 500, 6, 6, "float64"),
    "square": (1000, 1000, 6, 6, "float64"),
    "medium": (3000, 2000, 6, 6, "float64"),
    "wide": (2000, 50_000, 6, 6, "float64"),
    "short": (100, 20_000, 6, 6, "float64"),
    "tall": (100_000, 200, 6, 6, "float64"),
    "narrow": (8000, 120, 6, 6, "float64"),
    "narrow-float32": (20_000, 300, 6, 6, "float32"),
    "million": (1_000_000, 200, 6, 6, "float64"),
    "many": (1500, 4000, 30, 30, "float64"),
    "float32": (1500, 4000, 6, 6, "float32"),
    "int8": (1500, 4000, 6, 6, "int8"),
    "fortran": (1500, 4000, 6, 6, "Fortran order"),
    "frame": (1500, 4000, 6, 6, "pandas"),
    "auto-small": (300, 500, 6, "auto", "float64"),
    "auto": (1500, 4000, 6, "auto", "float64"),
    "flat-small": (300, 500, 0, 6, "float64"),
    "flat-square": (1000, 1000, 0, 6, "float64"),
    "flat": (1500, 4000, 0, 6, "float64"),
    "flat-wide": (2000, 20_000, 0, 6, "float64"),
}
# Above this many values the peers, which copy X, are left out.
PEER_LIMIT = 10**8
SOLVERS = "arpack", "randomized", "covariance_eigh"


def simulate(n: int, p: int, factors: int) -> NDArray[np.float64]:
    """Standard normal factors, loadings and noise, with no second array of X's size."""
    random = np.random.default_rng(0)
    x, loadings = random.standard_normal((n, p)), random.standard_normal((factors, p))
    for rows in np.array_split(x, min(n, 100)):
        rows += random.standard_normal((len(rows), factors)) @ loadings
    return x


def compare(name: str) -> None:
    n, p, factors, asked, form = CASES[name]
    x: Any = simulate(n, p, factors)
    converters: dict[str, Any] = {"Fortran order": np.asfortranarray, "pandas": pd.DataFrame}
    x = converters[form](x) if form in converters else x.astype(form, copy=False)
    q = fi.factor_analysis(x, asked).n_factors
    ours = seconds(lambda: fi.factor_analysis(x, asked))
    # The last solver forms a p × p matrix, which is for tall data.
    solvers = () if n * p > PEER_LIMIT else SOLVERS if p <= n else SOLVERS[:2]
    times = [
        seconds(partial(PCA(q, svd_solver=s, random_state=0).fit_transform, x)) for s in solvers
    ]
    peers = [*map(show, times), *["–"] * (len(SOLVERS) - len(times))]
    peers.append(f"{min(times) / ours:.1f}" if times else "–")
    print_row(f"{n:,} × {p:,}", form, factors or "none (flat)", asked, show(ours), *peers)


def memory() -> None:
    setup = f"import sys; sys.path[:] = {sys.path!r}; import numpy as np, factorindex as fi\n"
    setup += "x = np.random.default_rng(0).standard_normal((2000, 50_000))\n"
    for name, more in ("six factors", "x[:, :6] *= 300"), ("flat spectrum", ""):
        peak = peak_bytes(setup + more, "fi.factor_analysis(x, 6)")
        print(f"Peak memory of the process at 2,000 × 50,000, {name}: {peak / 8e8:.2f} times X")


def machine() -> None:
    x, square = simulate(3000, 10_000, 6), simulate(2000, 2000, 0)
    threads, weights = thread_count(None), np.ones((10_000, 6))
    projection = make_design(x, None, False, threads).projection(weights, np.zeros(0))
    bandwidth = x.nbytes / seconds(lambda: x @ np.ones(10_000))
    ours = x.nbytes / seconds(lambda: projection.apply(x, None, threads))
    print(f"A centred product: {ours / 1e9:.0f} GB/s, {ours / bandwidth:.0%} of BLAS's dgemv")
    both = seconds(lambda: fi.factor_analysis(x, 6))
    print(
        f"Six factors at 3,000 × 10,000: as long as {both * bandwidth / x.nbytes:.1f} dgemv passes"
    )
    peak = 2 * 2000**3 / seconds(partial(np.matmul, square, square.copy()))
    tall = simulate(40_000, 300, 0)
    ours = 40_000 * 300**2 / seconds(lambda: fi.factor_analysis(tall, 6))
    print(f"Through the Gram matrix: {ours / 1e9:.0f} Gflop/s, {ours / peak:.0%} of BLAS's dgemm")
    for p in 500, 2000:
        job = partial(fi.factor_analysis, simulate(3000, p, 6), 6)
        gain = seconds(partial(job, n_threads=1)) / seconds(partial(job, n_threads=2))
        print(f"Two threads against one at 3,000 × {p:,}: {gain:.2f} times as fast")


def without_avx512(names: list[str]) -> int:
    """Run again, in a process whose processor seems to stop at AVX2."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("without_avx512.c"), f"{folder}/hide.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        command = [sys.executable, __file__, *names]
        return subprocess.run(command, env=os.environ | {"LD_PRELOAD": library}).returncode


if __name__ == "__main__":
    if sys.argv[1:2] == ["--avx2"]:
        sys.exit(without_avx512(sys.argv[2:]))
    others = {"memory": memory, "machine": machine}
    names = sys.argv[1:] or [*CASES, *others]
    if names[0] in CASES:
        print(f"With {_core.instruction_set()}:\n")
        columns = "X", "Form", "True factors", "n_factors", "Ours", *SOLVERS, "Ratio"
        print_row(*columns, header=True)
    for name in names:
        others[name]() if name in others else compare(name)
