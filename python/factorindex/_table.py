"""Results as named columns, which pandas and Polars both take as they are."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from factorindex._labels import Names
from factorindex._selection import bh_adjusted

if TYPE_CHECKING:
    from factorindex.result import Fit

Columns: TypeAlias = dict[str, Any]


def variable_names(names: Names | None, p: int) -> list[str]:
    return [f"x{j}" for j in range(p)] if names is None else list(names)


def effects_table(fit: "Fit", level: float) -> Columns:
    lower, upper = fit.conf_int(level)
    parts = {"effect": fit.effects, "effect_se": fit.effects_se, "lower": lower, "upper": upper}
    columns: Columns = {"variable": variable_names(fit.feature_names, len(fit.effects))}
    for a in range(fit.n_indices):
        suffix = f"_{a + 1}" if fit.n_indices > 1 else ""
        columns |= {name + suffix: np.array(values[:, a]) for name, values in parts.items()}
    return columns | {"pvalue": fit.pvalues.copy(), "qvalue": bh_adjusted(fit.pvalues)}
