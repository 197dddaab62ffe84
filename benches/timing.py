"""Small helpers that the benchmarks share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

# OpenBLAS keeps its threads spinning for about 80 ms after a product.
_SETTLE_SECONDS = 0.12


def seconds(job: Callable[[], object], budget: float = 0.3) -> float:
    """Return the median time of `job`, which is repeated for about `budget` seconds."""
    time.sleep(_SETTLE_SECONDS)
    times: list[float] = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 4 * budget):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def peak_bytes(setup: str, job: str) -> int:
    """Return the peak memory of a new interpreter that runs both pieces of code (Linux)."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", "\n".join([setup, job, report])]
    return 1024 * int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def show(duration: float) -> str:
    return f"{duration:.3g} s" if duration >= 0.9995 else f"{1000 * duration:.3g} ms"


def print_row(*cells: object, header: bool = False) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))


def print_comparison(
    task: str, ours: Callable[[], object], baseline: str, theirs: Callable[[], object]
) -> None:
    """Print a row with both times, and their ratio, which is above 1 where ours is the shorter."""
    first, second = seconds(ours), seconds(theirs)
    print_row(task, show(first), baseline, show(second), f"{second / first:.2f}")
