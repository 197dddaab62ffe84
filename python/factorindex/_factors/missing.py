"""Fill the missing values of a training X, by turns with finding its factors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.records import DesignFields
from factorindex._base.types import Flags, Floats
from factorindex._factors.factor_model import FactorModel, factor_model

_MOST_ROUNDS, _MOST_FACTORS = 40, 30
# The rounds end when the filled values move by less than this share of their columns' noise.
_SETTLED = 0.1


def filled(
    x: NDArray[Any], missing: Flags, measure: Callable[[Floats], DesignFields], threads: int
) -> tuple[Floats, FactorModel | None]:
    """Return a complete copy of `x`, and what filled it. A column with no values is a constant."""
    values = np.array(x, dtype=np.float64, order="C")
    rows, columns = np.nonzero(missing)
    values[rows, columns] = _means(values, missing)[columns]
    # With every factor from the start, some would be the first guesses' errors, and keep them.
    count, model = 2, None
    for _ in range(_MOST_ROUNDS):
        design = measure(values)
        free = len(values) - design.basis.shape[1]
        varying = int(np.count_nonzero(design.deviation))
        if (most := min(free // 3, varying - 1, _MOST_FACTORS)) < 1:
            break
        loadings = _core.find_factors(design, "ic2", min(count, most), threads)["loadings"]
        model, before = factor_model(design, loadings), values[rows, columns]
        # Among the rows that made them, noise gives factors this much larger than its variance.
        # With less doubt, a row's wrong guesses become a factor, which then confirms them.
        model.fill(values, missing, design.basis, threads, doubt=1 + varying / free)
        move = np.square((values[rows, columns] - before) * model.inverse_noise[columns]).mean()
        if loadings.shape[1] == count < most:
            count += max(count // 4, 2)
        elif move < _SETTLED**2:
            break
    return values, model


def _means(values: Floats, missing: Flags) -> Floats:
    """Measured from each column's least value, so that a constant column stays one exactly."""
    least = np.nan_to_num(np.fmin.reduce(values, axis=0))
    counts = np.maximum(len(values) - missing.sum(axis=0), 1)
    return np.asarray(least + np.sum(values - least, axis=0, where=~missing) / counts)
