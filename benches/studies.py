"""What the simulation studies share: repeats over processes, and the error of a subspace."""

import argparse
import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import factorindex as fi

T = TypeVar("T")


def options(description: str | None, repeats: int, parts: Iterable[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--repeats", type=int, default=repeats)
    if parts := list(parts):
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser.parse_args()


def repeat(job: Callable[[int], T], repeats: int) -> list[T]:
    """Return `job(0)`, `job(1)`, ..., computed with one process and one thread for each core."""
    os.environ["OMP_NUM_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=_quieten) as pool:
        return list(pool.map(job, range(repeats), chunksize=max(1, repeats // 40)))


def _quieten() -> None:
    # The studies count such fits themselves.
    warnings.simplefilter("ignore", fi.ConvergenceWarning)


def subspace_error(a: NDArray[Any], b: NDArray[Any]) -> float:
    """The sine of the largest angle between two column spaces."""
    a, b = np.linalg.qr(a)[0], np.linalg.qr(b)[0]
    return float(np.linalg.norm(b - a @ (a.T @ b), 2))
