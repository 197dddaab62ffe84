from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Floats

def score_rows(values: Floats, table: Floats) -> Floats: ...

class _Tested(TypedDict):
    correlations: Floats
    length: float
    parts: Floats
    pvalue: float
    spread: float

def test_genes(
    variants: object,
    basis: Floats,
    score_table: Floats,
    genes: Sequence[object],
    settings: object,
    threads: int,
) -> list[_Tested | str]: ...
def train_weights(
    variants: tuple[NDArray[np.float32], Floats, Floats],
    training: tuple[NDArray[np.uintp], Floats, Floats],
    model: tuple[int, int, int, list[tuple[float, float]]],
) -> tuple[NDArray[np.uintp], Floats, Floats]: ...
