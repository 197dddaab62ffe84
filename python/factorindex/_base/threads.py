"""How many threads a call may use."""

import numbers
import os

MAX_THREADS = 1024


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
    # joblib and Dask limit their workers through OMP_NUM_THREADS.
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "").partition(",")[0].strip()
        if value.isdecimal() and int(value) > 0:
            return min(int(value), cores or 1)
    return cores or 1
