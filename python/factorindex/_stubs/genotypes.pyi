from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Floats

class _Summaries(TypedDict):
    called: Floats
    sum: Floats
    squares: Floats
    range: Floats
    with_alt: Floats
    with_ref: Floats
    sum_with_alt: Floats

def summarize_dosages(dosages: NDArray[np.float32], threads: int) -> _Summaries: ...
