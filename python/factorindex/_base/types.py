"""Type aliases shared across the package."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Quoted, since looking up np.random would import it.
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"
