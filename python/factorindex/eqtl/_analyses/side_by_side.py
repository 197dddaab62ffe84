"""One step for each of many genes, on threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(step: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    if threads == 1:
        return [step(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(step, items))
    finally:
        pool.shutdown(cancel_futures=True)
