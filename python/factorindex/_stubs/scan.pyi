import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Floats

def score_rows(values: Floats, table: Floats) -> Floats: ...
def test_genes(
    variants: tuple[NDArray[np.float32], Floats],
    basis: Floats,
    score_table: Floats,
    genes: list[tuple[Floats, Floats, list[tuple[int, int]], Floats, int | None]],
    settings: tuple[int, int, int],
    threads: int,
) -> list[tuple[Floats, float, Floats, float, float] | str]: ...
def train_weights(
    variants: tuple[NDArray[np.float32], Floats, Floats],
    training: tuple[NDArray[np.uintp], Floats, Floats],
    model: tuple[int, int, int, list[tuple[float, float]]],
) -> tuple[NDArray[np.uintp], Floats, Floats]: ...
