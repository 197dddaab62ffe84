from typing import Any

from numpy.typing import NDArray

from factorindex._design import Design
from factorindex._types import Floats

__version__: str

def instruction_set() -> str: ...
def measure_columns(
    x: NDArray[Any], name: str, basis: Floats, scaled: bool, threads: int
) -> tuple[list[Floats], Floats]: ...
def centred_product(
    x: NDArray[Any], mean: Floats, remainder: Floats, weights: Floats, threads: int
) -> Floats: ...
def find_factors(
    design: Design, rule: str, limit: float, threads: int
) -> tuple[list[Floats], list[Floats], float]: ...
