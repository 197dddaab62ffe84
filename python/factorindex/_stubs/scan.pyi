from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Floats

NULL_BASES: int

class _Evidence(TypedDict):
    factors: Floats
    offset: float

class _Draws(TypedDict):
    statistics: NDArray[np.float32]
    maxima: NDArray[np.float32]

def score_rows(values: Floats, table: Floats) -> Floats: ...
def row_products(rows: NDArray[Any], vectors: Floats, squared: bool, threads: int) -> Floats: ...
def multiply_blocks(rows: NDArray[Any], scales: Floats, blocks: object, threads: int) -> Floats: ...
def bayes_factors(correlations: Floats, dimension: float) -> _Evidence: ...
def dosage_shapes(dosages: NDArray[np.float32]) -> Floats: ...
def normal_equivalents(
    skewness: Floats, correlations: Floats, response: Floats, dimension: float
) -> Floats: ...
def null_draws(
    variants: object,
    directions: object,
    windows: Sequence[object],
    threads: int,
) -> _Draws: ...
