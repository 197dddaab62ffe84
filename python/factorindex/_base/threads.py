"""How many threads a call may use."""

import contextlib
import functools
import math
import numbers
import os
from pathlib import Path

MAX_THREADS = 1024
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def thread_count(n_threads: int | None) -> int:
    """Return the count asked for or, by default, what the process is allowed."""
    if n_threads is None:
        return _default_count()
    if isinstance(n_threads, bool) or not isinstance(n_threads, numbers.Integral):
        raise TypeError(f"n_threads must be a whole number or None, not {n_threads!r}")
    if not 1 <= n_threads <= MAX_THREADS:
        raise ValueError(
            f"n_threads must be between 1 and {MAX_THREADS}, not {n_threads}; "
            "pass None to use every core"
        )
    return int(n_threads)


def _default_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(cores or 1, _cpu_quota(_OWN_CGROUPS, _CGROUPS))
    # joblib and Dask limit their workers through OMP_NUM_THREADS.
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "").partition(",")[0].strip()
        if value.isdecimal() and int(value) > 0:
            return min(int(value), cores)
    return cores


@functools.cache
def _cpu_quota(membership: Path, root: Path) -> int:
    """The cores' worth of time that a container or a service is allowed, rounded up."""
    try:
        groups = [line.split(":", 2) for line in membership.read_text().splitlines()]
    except OSError:
        return MAX_THREADS
    cores = MAX_THREADS
    for _, controllers, name in groups:
        # Version 2 has one tree for all controllers, and version 1 has one for each.
        if controllers and "cpu" not in controllers.split(","):
            continue
        top = root / "cpu" if controllers else root
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        # A parent's limit binds too, and a container sees its own group at the top.
        for group in [own := Path(name.lstrip("/")), *own.parents]:
            with contextlib.suppress(OSError, ValueError):
                words = " ".join((top / group / file).read_text() for file in files).split()
                quota, period = map(int, words)
                cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores
